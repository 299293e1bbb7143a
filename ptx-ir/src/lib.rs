//! Typed PTX.
//!
//! A [`Module`] holds variables and [`Function`]s. A function's [`Body`] is a flat list of labels and [`Instruction`]s,
//! which numbers its own registers, labels and variables: the parser resolves nested scopes and names, and the printer
//! makes up new ones. So a body can be cut, copied or [inlined](Body::adopt) with no thought for names.
//!
//! ```
//! use ptx_ir::{Function, op};
//! let mut function = Function::parse(".func f(.reg .b64 %a) { { .reg .b32 x; mov.b64 {_, x}, %a; } }")?;
//! let high = function.body.instructions().flat_map(|it| it.writes()).next().unwrap();
//! function.body.compute(op!(add.u32), (high, 1));
//! assert_eq!(function.body.to_string(), "    mov.b64 {_, %r0}, %rd0;\n    add.u32 %r1, %r0, 1;\n");
//! # Ok::<_, ptx_ir::ParseError>(())
//! ```
//!
//! One table says what each instruction reads, writes and does: see [`Effects`]. An instruction with a word that this
//! crate does not know is kept as it came, and has every effect.
//!
//! # Markers
//!
//! Some comments are instructions here. They are how a kernel's body meets the code that it is inlined into, and the GPU.
//!
//! | Marker | Meaning |
//! |---|---|
//! | `// graph.body ID` | this function is the body with that id |
//! | `// graph.in R, P, W` | register `R` gets word `W` of parameter `P`, which together are a [`Port`] |
//! | `// graph.out R, P, W` | that port gets register `R` |
//! | `// graph.panic FILE, LENGTH, LINE, COLUMN` | the thread has panicked |
//! | `// graph.multiply.TYPE SUMS, UPPER, LOWER, RIGHT, BEFORE` | a [product of tiles](rewrite::lower_tile_products) |
//! | `// graph.least.f32 R, A, B`, and `greatest` | an [extreme that keeps NaN](rewrite::lower_extremes) |

pub mod analysis;
mod builder;
mod effects;
mod instruction;
mod module;
mod operation;
mod parse;
mod print;
mod register;
pub mod rewrite;
mod verify;
mod words;

pub use builder::Renumbering;
pub use effects::Effects;
pub use instruction::{Guard, Instruction, Label, Operand, Operands, Port, Prototype, Symbol, VariableId};
pub use module::{Body, Datum, Directive, Function, Global, Item, Linkage, Module, Statement, Variable};
pub use operation::{MaybeQualifier, Operation, Qualifier};
pub use parse::{Index, ParseError};
pub use register::{Class, Reg, RegisterMap, Registers};
pub use verify::VerifyError;
pub use words::{Comparison, Modifier, Opcode, Space, Special, Type};

/// The words under the names that [`op!`] knows them by.
#[doc(hidden)]
pub mod spelled {
    pub use crate::words::opcodes;

    pub mod qualifiers {
        pub use crate::words::comparisons::*;
        pub use crate::words::modifiers::*;
        pub use crate::words::spaces::*;
        pub use crate::words::types::*;
    }
}
