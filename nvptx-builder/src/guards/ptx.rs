//! The guard that reads PTX, where the calls that LLVM itself adds, such as `memcmp`, can be seen too.

use super::{Violation, demangle, describe};

/// The one function that the driver supplies.
const SUPPLIED: &str = "vprintf";

pub(super) fn undefined(ptx: &str) -> Vec<Violation> {
    let external = ptx.lines().filter_map(|line| line.strip_prefix(".extern "));
    let symbols = external.filter_map(|line| function(line).or_else(|| variable(line)));
    let mut violations = Vec::new();
    for symbol in symbols.filter(|&symbol| symbol != SUPPLIED) {
        let mut users: Vec<_> = users(ptx, symbol).into_iter().map(describe).collect();
        if users.is_empty() {
            users.push("a constant".into());
        }
        violations.extend(users.into_iter().map(|user| Violation::Undefined { user, symbol: demangle(symbol) }));
    }
    violations
}

/// The functions whose instructions, which are indented, name `symbol`.
fn users<'a>(ptx: &'a str, symbol: &str) -> Vec<&'a str> {
    let mut users = Vec::new();
    let mut current = None;
    for line in ptx.lines() {
        if !line.starts_with('\t') {
            current = function(line).or(current);
        } else if words(line).skip(1).any(|word| word == symbol) {
            users.extend(current);
        }
    }
    users
}

/// The name in `.func (.param .b32 result) NAME(`.
fn function(line: &str) -> Option<&str> {
    let rest = line.split_once(".func ")?.1.trim_start();
    words(if rest.starts_with('(') { rest.split_once(')')?.1 } else { rest }).next()
}

/// The name in `.global .align 4 .b8 NAME[4];`.
fn variable(line: &str) -> Option<&str> {
    words(line.strip_prefix(".global ")?.split('[').next()?).last()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !(it.is_alphanumeric() || "_$.%".contains(it))).filter(|word| !word.is_empty())
}
