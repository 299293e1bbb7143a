//! Assigns rows to a function's virtual registers, so that a warp's registers stay in the host's cache.
//!
//! A register that lives between two labels, and is written before it is read, shares its row with others like it.
//! Any other register has a row of its own, so it is still known which of its lanes are unwritten.

use ptx_ir::{Body, Reg, RegisterMap, Statement};

use crate::code::Register;

#[derive(Clone, Copy)]
struct Life {
    /// How many labels precede its first mention.
    region: usize,
    last: usize,
    is_temporary: bool,
}

/// The row of each register, from `first` on, and the number of rows with those.
pub(super) fn assign(
    body: &Body,
    pinned: impl Iterator<Item = Reg>,
    first: Register,
) -> (RegisterMap<Register>, Register) {
    let (mut lives, mut region) = (RegisterMap::new(&body.registers, None::<Life>), 0);
    let (mut rows, mut count) = (RegisterMap::new(&body.registers, Register::MAX), first);
    let mut fresh = || {
        count += 1;
        count - 1
    };
    for register in pinned {
        (lives[register], rows[register]) = (Some(Life { region, last: 0, is_temporary: false }), fresh());
    }
    for (at, statement) in body.statements.iter().enumerate() {
        region += usize::from(matches!(statement, Statement::Label(_)));
        let Some(instruction) = statement.instruction() else { continue };
        let writes = instruction.writes().map(|register| (register, instruction.guard.is_none()));
        for (register, defines) in instruction.reads().map(|register| (register, false)).chain(writes) {
            let life = lives[register].get_or_insert(Life { region, last: at, is_temporary: defines });
            (life.last, life.is_temporary) = (at, life.is_temporary && life.region == region);
        }
    }
    let mut free = Vec::new();
    for (at, statement) in body.statements.iter().enumerate() {
        let Some(instruction) = statement.instruction() else { continue };
        let mentioned = || instruction.reads().chain(instruction.writes());
        for register in mentioned() {
            if rows[register] == Register::MAX {
                let reused = lives[register].filter(|life| life.is_temporary).and_then(|_| free.pop());
                rows[register] = reused.unwrap_or_else(&mut fresh);
            }
        }
        for register in mentioned() {
            free.extend(lives[register].take_if(|life| life.is_temporary && life.last == at).map(|_| rows[register]));
        }
    }
    (rows, count)
}
