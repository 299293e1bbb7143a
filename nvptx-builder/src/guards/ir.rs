//! The guards that read LLVM IR.

use super::{Violation, demangle, describe};

const ORDERINGS: [(&str, &str); 4] =
    [("acquire", "Acquire"), ("release", "Release"), ("acq_rel", "AcqRel"), ("seq_cst", "SeqCst")];

/// rustc makes a static a `global`, not a `constant`, exactly if it is `mut` or has interior mutability.
pub(super) fn mutable_statics(ir: &str) -> impl Iterator<Item = Violation> {
    ir.lines().filter_map(|line| {
        let (_, definition) = line.strip_prefix('@')?.split_once(" = ")?;
        let mut keywords = definition.split(' ');
        // What is `external` is defined elsewhere, and what is `appending` is LLVM's own.
        let kind = keywords.find(|word| matches!(*word, "global" | "constant" | "alias" | "external" | "appending"))?;
        // LLVM splits `NAME` into `NAME.0`, `NAME.1` and so on.
        let name = symbol(line)?.split('.').next()?;
        (kind == "global").then(|| Violation::MutableStatic(demangle(name)))
    })
}

/// Float remainders, casts between floats and 128-bit integers, and atomics that are more than relaxed.
pub(super) fn instructions(ir: &str) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut function = "";
    for line in ir.lines() {
        if line.starts_with("define ") {
            function = symbol(line).unwrap_or_default();
        }
        let Some(instruction) = line.strip_prefix("  ") else { continue };
        let words: Vec<_> = instruction.split([' ', ',']).collect();
        let operation = if let [_, "=", operation @ ..] = &words[..] { operation } else { &words[..] };
        match operation {
            ["frem", ..] => violations.push(Violation::FloatRemainder(describe(function))),
            _ if is_wide_cast(operation) => violations.push(Violation::WideCast(describe(function))),
            ["atomicrmw" | "cmpxchg" | "fence", ..] | ["load" | "store", "atomic", ..] => {
                let used = ORDERINGS.into_iter().filter(|(keyword, _)| operation.contains(keyword));
                violations.extend(used.map(|(_, ordering)| Violation::Ordered { user: describe(function), ordering }));
            }
            _ => {}
        }
    }
    violations
}

fn is_wide_cast(operation: &[&str]) -> bool {
    let saturates = |word: &&str| word.starts_with("@llvm.fpto") && word.contains(".sat.i128.");
    matches!(operation, ["sitofp" | "uitofp" | "fptosi" | "fptoui", rest @ ..] if rest.contains(&"i128"))
        || operation.iter().any(saturates)
}

/// The first `@name` or `@"name"` of a line.
fn symbol(line: &str) -> Option<&str> {
    line.split_once('@')?.1.trim_start_matches('"').split(['"', '(', ' ']).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_definitions_of_globals_are_mutable() {
        let ir = r#"
@A.1 = internal unnamed_addr global i32 0, align 4
@B = private constant [8 x i8] c"a global"
@C = external global i32
@llvm.used = appending global [1 x ptr] [ptr @B]
"#;
        assert_eq!(Vec::from_iter(mutable_statics(ir)), [Violation::MutableStatic("A".into())]);
    }

    #[test]
    fn what_has_not_been_replaced_by_a_routine_is_refused() {
        let ir = "define void @f() {\n  %r = frem float %x, %y\n  %n = uitofp i128 %wide to float\n}";
        assert_eq!(instructions(ir), [Violation::FloatRemainder("`f`".into()), Violation::WideCast("`f`".into())]);
    }

    #[test]
    fn names_and_relaxed_atomics_are_not_orderings() {
        let ir = r#"
define void @f(ptr %acquire) {
  %frem = load atomic i32, ptr %acquire monotonic, align 4
  call void asm "// fence release frem", ""()
}
define void @"g"(ptr %p) {
  %1 = cmpxchg ptr %p, i32 1, i32 2 monotonic acquire, align 4
}
"#;
        assert_eq!(instructions(ir), [Violation::Ordered { user: "`g`".into(), ordering: "Acquire" }]);
    }
}
