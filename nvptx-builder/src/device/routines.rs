//! Replacing LLVM instructions with calls of graph-device's routines.
//!
//! On other targets LLVM makes these library calls itself. For the GPU it expands `frem` inexactly, and aborts on a cast
//! between a float and a 128-bit integer.
//!
//! ```text
//! %r = frem float %x, 3.0                              =>   %r = call float @graph_rem_float(float %x, float 3.0)
//! %r = uitofp i128 %n to double                        =>   %r = call double @graph_u128_to_double(i128 %n)
//! %r = call i128 @llvm.fptosi.sat.i128.f32(float %x)   =>   %r = call i128 @graph_float_to_i128(float %x)
//! ```

/// The module with those calls, if it needs any.
pub(super) fn substitute(ir: &str) -> Option<String> {
    let (mut module, mut is_changed) = (String::with_capacity(ir.len()), false);
    for line in ir.lines() {
        let replaced = line
            .strip_prefix("  ")
            .and_then(|line| line.split_once(" = "))
            .and_then(|(result, operation)| Some(format!("  {result} = call {}", call(operation)?)));
        is_changed |= replaced.is_some();
        module.extend([replaced.as_deref().unwrap_or(line), "\n"]);
    }
    is_changed.then_some(module)
}

/// What follows `call` in the replacement of `operation`.
fn call(operation: &str) -> Option<String> {
    // Metadata only promises things, and can go.
    let words: Vec<_> = operation.split(", !").next()?.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let integer = |operation: &str| if operation.contains("ui") { "u128" } else { "i128" };
    match words[..] {
        ["frem", .., float @ ("float" | "double"), x, y] => {
            Some(format!("{float} @graph_rem_{float}({float} {x}, {float} {y})"))
        }
        [cast @ ("sitofp" | "uitofp"), .., "i128", value, "to", float @ ("float" | "double")] => {
            Some(format!("{float} @graph_{}_to_{float}(i128 {value})", integer(cast)))
        }
        [cast @ ("fptosi" | "fptoui"), float @ ("float" | "double"), value, "to", "i128"] => {
            Some(format!("i128 @graph_{float}_to_{}({float} {value})", integer(cast)))
        }
        ["call", ..] | [_, "call", ..] => {
            let (cast, rest) = operation.split_once(" i128 @llvm.fpto")?.1.split_once(".sat.i128.")?;
            let argument = rest.split(['(', ')']).nth(1)?;
            let float = argument.split(' ').next().filter(|float| matches!(*float, "float" | "double"))?;
            let value = rest.rsplit_once(')')?.0.rsplit(' ').next()?;
            Some(format!("i128 @graph_{float}_to_{}({float} {value})", integer(cast)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_attributes_and_metadata_are_dropped() {
        let cases = [
            ("frem nnan double %x, 3.0, !dbg !7", "double @graph_rem_double(double %x, double 3.0)"),
            ("uitofp nneg i128 %n to float", "float @graph_u128_to_float(i128 %n)"),
            ("fptosi float %x to i128", "i128 @graph_float_to_i128(float %x)"),
            (
                "tail call noundef i128 @llvm.fptoui.sat.i128.f64(double nofpclass(nan) %x) #3",
                "i128 @graph_double_to_u128(double %x)",
            ),
        ];
        for (operation, call) in cases {
            assert_eq!(substitute(&format!("  %r = {operation}")), Some(format!("  %r = call {call}\n")));
        }
    }

    #[test]
    fn a_module_without_them_is_left_alone() {
        assert_eq!(substitute("  %frem = uitofp i64 %n to float\n  %r = frem <2 x float> %a, %b\n"), None);
    }
}
