//! Lowering the lesser and the greater of two floats, which are NaN if either is.
//!
//! ```text
//! // graph.greatest.f32 %r2, %r0, %r1    =>    max.NaN.f32 %r2, %r0, %r1;
//! ```
//!
//! A kernel crate is compiled for the oldest GPU, which needs three instructions for it.

use crate::{Body, Instruction, Modifier, Opcode, Statement, op};

/// The NaN that `max.NaN.f32` gives.
pub const CANONICAL_NAN: u32 = 0x7FFF_FFFF;

/// `body` with instructions of the GPU `sm_{target}` in place of each `graph.least` and `graph.greatest`.
pub fn lower_extremes(body: &Body, target: u32) -> Body {
    let mut lowered = body.emptied();
    for statement in &body.statements {
        let marker = statement.instruction().filter(|it| matches!(it.opcode(), Opcode::Least | Opcode::Greatest));
        let Some(marker @ Instruction { guard, operands, .. }) = marker else {
            lowered.push(statement.clone());
            continue;
        };
        let opcode = if marker.opcode() == Opcode::Least { Opcode::Min } else { Opcode::Max };
        if target >= 80 {
            let operation = op!({ opcode }.{ Modifier::PropagateNan }.f32);
            lowered.push(Statement::from(Instruction { operation, ..marker.clone() }));
        } else {
            let has_nan = lowered.compute(op!(setp.nan.f32), marker.sources().to_vec());
            let extreme = lowered.compute(op!({ opcode }.f32), marker.sources().to_vec());
            lowered.emit_when(*guard, op!(selp.b32), (operands[0].clone(), CANONICAL_NAN, extreme, has_nan));
        }
    }
    lowered
}
