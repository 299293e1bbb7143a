//! The guard that reads MIR.
//!
//! `core` has no `f32::exp`, so in the device build `x.exp()` can only be a trait's method. Wherever `std` is linked,
//! its inherent method wins over the trait's. Generic code and `Trait::exp(x)` mean the trait's method everywhere.

use super::Violation;
use crate::methods::{EXACT, INEXACT};

/// The calls of the float methods that `std` also has.
#[derive(Default)]
pub(super) struct FloatMethods<'a> {
    pub violations: Vec<Violation>,
    /// The place and the name of each call of an inexact method of graph-device.
    own: Vec<(&'a str, &'a str)>,
    /// The places that `#[kernel]` has marked.
    redirectable: Vec<&'a str>,
}

impl<'a> FloatMethods<'a> {
    /// Reads one function's MIR, in which a callee is described by two comments:
    ///
    /// ```text
    /// // + span: src/lib.rs:7:29: 7:32
    /// // + const_: Const { ty: fn(f32) -> f32 {<f32 as Float>::exp}, val: Value(<f32 as Float>::exp) }
    /// ```
    pub fn read(&mut self, mir: &'a str) {
        let function = mir.split('`').nth(1).unwrap_or_default();
        let mut span = None;
        for comment in mir.lines().filter_map(|line| line.trim_start().strip_prefix("// + ")) {
            if let Some(text) = comment.strip_prefix("span: ") {
                span = Span::parse(text);
            } else if let (Some((_, callee)), Some(span)) = (comment.split_once("val: Value("), &span) {
                self.note(function, callee, span);
            }
        }
    }

    fn note(&mut self, function: &str, callee: &'a str, span: &Span<'a>) {
        if callee.starts_with("graph_device::methods::redirectable") {
            self.redirectable.push(span.start);
        }
        let Some((float, owner, method)) = trait_method(callee) else { return };
        // Only in a method call is the callee written as its bare name.
        let is_method_call = span.width == method.len();
        let is_exact = EXACT.contains(&method);
        if owner.starts_with("graph_device::") {
            // `std` takes over `f32::exp` too. No trait of graph-device has so short a name.
            if !is_exact && (is_method_call || span.width == "f32::".len() + method.len()) {
                self.own.extend(INEXACT.contains(&method).then_some((span.start, method)));
            }
        } else if is_method_call
            && (INEXACT.contains(&method) || method == "abs_sub" || is_exact && !owner.starts_with("num_traits::"))
        {
            let [place, function, float, method] = [span.start, function, float, method].map(str::to_owned);
            self.violations.push(Violation::FloatMethod { place, function, float, method });
        }
    }

    /// The text of [`methods::FILE`](crate::methods::FILE).
    pub fn listing(&self) -> String {
        let kind = |place| if self.redirectable.contains(place) { "redirect" } else { "exposed" };
        self.own.iter().map(|(place, method)| format!("{} {method} {place}\n", kind(place))).collect()
    }
}

pub(super) fn replacement(method: &str) -> String {
    let own = if method == "abs_sub" { String::new() } else { format!("use `math::{method}`, or ") };
    format!("{own}name the trait, as in `Trait::{method}(x)`")
}

/// The type, the trait and the method in `<f32 as Trait>::method)`.
fn trait_method(callee: &str) -> Option<(&str, &str, &str)> {
    let (float, rest) = callee.strip_prefix('<')?.split_once(" as ")?;
    let float = float.trim_start_matches('&');
    let (owner, rest) = rest.split_once(">::")?;
    matches!(float, "f32" | "f64").then_some((float, owner, rest.split([')', ':']).next()?))
}

/// Text on one line.
struct Span<'a> {
    /// `FILE:LINE:COLUMN`.
    start: &'a str,
    width: usize,
}

impl<'a> Span<'a> {
    /// Parses `FILE:LINE:COLUMN: LINE:COLUMN`.
    fn parse(text: &'a str) -> Option<Self> {
        let (start, end) = text.rsplit_once(": ")?;
        let [from, to] = [start, end].map(|place| place.rsplit_once(':')?.1.parse::<usize>().ok());
        Some(Self { start, width: to?.checked_sub(from?)? })
    }
}
