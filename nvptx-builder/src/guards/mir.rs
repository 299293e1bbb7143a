//! The guard that reads MIR.
//!
//! `core` has no `f32::exp`, so in the device build `x.exp()` can only be a trait's method. Wherever `std` is linked,
//! its inherent method wins over the trait's. Generic code and `Trait::exp(x)` mean the trait's method everywhere.

use super::Violation;

/// The methods that `std` adds to floats and that graph-device's `math` has under the same name.
const IN_MATH: &[&str] = &[
    "acos", "asin", "atan", "atan2", "cbrt", "ceil", "cos", "cosh", "exp", "exp2", "exp_m1", "floor", "hypot", "ln",
    "ln_1p", "log10", "log2", "mul_add", "powf", "powi", "round", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
];

/// The others that it adds.
const NOT_IN_MATH: &[&str] =
    &["abs_sub", "acosh", "asinh", "atanh", "div_euclid", "fract", "log", "rem_euclid", "round_ties_even", "sin_cos"];

pub(super) fn replacement(method: &str) -> String {
    if IN_MATH.contains(&method) {
        format!("`math::{method}`")
    } else {
        format!("the functions of `math`, or name the trait, as in `Trait::{method}(x)`")
    }
}

/// Reads one function's MIR, in which a callee is described by two comments:
///
/// ```text
/// // + span: src/lib.rs:7:29: 7:32
/// // + const_: Const { ty: fn(f32) -> f32 {<f32 as Float>::exp}, val: Value(<f32 as Float>::exp) }
/// ```
pub(super) fn float_methods(mir: &str) -> Vec<Violation> {
    let function = mir.split('`').nth(1).unwrap_or_default();
    let mut violations = Vec::new();
    let mut span = None;
    for comment in mir.lines().filter_map(|line| line.trim_start().strip_prefix("// + ")) {
        if let Some(text) = comment.strip_prefix("span: ") {
            span = Span::parse(text);
        } else if let (Some((float, method)), Some(span)) = (trait_method(comment), &span)
            // Only in a method call is the callee written as its bare name.
            && span.width == method.len()
            && (IN_MATH.contains(&method) || NOT_IN_MATH.contains(&method))
        {
            let [place, function, float, method] = [span.start, function, float, method].map(str::to_owned);
            violations.push(Violation::FloatMethod { place, function, float, method });
        }
    }
    violations
}

/// The type and the method in `val: Value(<f32 as Trait>::method)`.
fn trait_method(constant: &str) -> Option<(&str, &str)> {
    let (float, rest) = constant.split_once("val: Value(<")?.1.split_once(" as ")?;
    let float = float.trim_start_matches('&');
    let method = rest.split_once(">::")?.1.split([')', ':']).next()?;
    matches!(float, "f32" | "f64").then_some((float, method))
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
