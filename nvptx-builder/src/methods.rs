//! How a float's method, such as `x.exp()`, keeps the bits of `math::exp` in the host build.
//!
//! In the device build the method is graph-device's. If any dependency of the host build links `std`, method lookup finds
//! `std`'s there, whose bits differ unless the method is [exact](EXACT). A macro sees no types, so the work is shared:
//!
//! 1. In the device build, `#[kernel]` marks the position of each call in its function that has an [inexact](INEXACT) name.
//! 2. The guard reads from MIR which calls are on floats, and writes those to a file in `OUT_DIR`.
//! 3. In the host build, `#[kernel]` redirects the ones that it marked to graph-device. If there are others, it makes the
//!    build fail where `std` is linked.

use std::path::Path;
use std::{env, fs};

/// The file in `OUT_DIR`. Each line is `redirect` or `exposed`, a method, and its `FILE:LINE:COLUMN`.
pub(crate) const FILE: &str = "methods.txt";

/// The methods that `std` adds to floats, and whose result IEEE 754 fixes.
pub const EXACT: &[&str] =
    &["ceil", "div_euclid", "floor", "fract", "mul_add", "rem_euclid", "round", "round_ties_even", "sqrt", "trunc"];

/// The others that it adds, and that graph-device's `math` has under the same name.
pub const INEXACT: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "exp", "exp2", "exp_m1",
    "hypot", "ln", "ln_1p", "log", "log10", "log2", "powf", "powi", "sin", "sin_cos", "sinh", "tan", "tanh",
];

/// The calls of graph-device's inexact methods in one kernel crate.
pub struct Calls(String);

/// Those of the crate that this process is compiling. The device build has none.
pub fn calls() -> Calls {
    let text = env::var_os("OUT_DIR").and_then(|dir| fs::read_to_string(Path::new(&dir).join(FILE)).ok());
    Calls(text.unwrap_or_default())
}

impl Calls {
    /// The method and the place of each call of one kind.
    fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.lines().filter_map(move |line| line.strip_prefix(kind)?.trim_start().split_once(' '))
    }

    /// Whether the method at this position is called on a float. The two builds can spell a file's folder differently.
    pub fn is_redirected(&self, file: &str, line: usize, column: usize) -> bool {
        let wanted = format!("{file}:{line}:{column}");
        self.of_kind("redirect").any(|(_, place)| Path::new(place).file_name() == Path::new(&wanted).file_name())
    }

    /// What to say if `std` is linked, unless that does no harm.
    pub fn refusal(&self) -> Option<String> {
        let fixes: String =
            self.of_kind("exposed").map(|(method, place)| format!("\n{place}: use `math::{method}`")).collect();
        let cause = "this build links `std`, whose float methods give other bits than the GPU's, and outside a \
                     `#[kernel]` function they take the place of graph-device's";
        (!fixes.is_empty()).then(|| format!("{cause}{fixes}"))
    }
}
