//! Sinking: statements that wait for something move down to where the thread first has need of it.
//!
//! ```text
//! griddepcontrol.wait;                add.u64 %rd1, %rd0, 8;
//! add.u64 %rd1, %rd0, 8;              @%p0 bra DETOUR;
//! @%p0 bra PANIC;               =>    griddepcontrol.wait;
//! ld.global.b32 %r0, [%rd1];          ld.global.b32 %r0, [%rd1]; …
//!                                     DETOUR: griddepcontrol.wait; bra PANIC;
//! ```
//!
//! A thread then works out its addresses and checks its bounds in time that it would have spent waiting. Every path still runs
//! the statements once, before it touches memory, meets another thread, enters a loop or ends.

use std::collections::HashMap;
use std::ops::Range;

use crate::Comparison::Ne;
use crate::{Body, Effects, Instruction, Label, Modifier, Opcode, Space, Statement};

/// Moves the instructions at the positions `run` down. They do not branch, and no branch leads past them. The body ends with
/// an instruction that never goes on.
///
/// ptxas moves them back up to the last branch. If the run `is_anchored`, that cannot take it past the work for the next address.
pub fn sink(body: &mut Body, run: Range<usize>, is_anchored: bool) {
    let mut rest = body.statements.split_off(run.start);
    let sunk = Vec::from_iter(rest.drain(..run.len()));
    let mut unseen = HashMap::<Label, usize>::new();
    rest.iter()
        .filter_map(Statement::instruction)
        .flat_map(Instruction::labels)
        .for_each(|to| *unseen.entry(to).or_default() += 1);

    // Whether the statements are still to be run, unless no thread comes here; and the branches that are taken before they are.
    let (mut is_due, mut early) = (Some(true), Vec::new());
    for statement in rest {
        match &statement {
            Statement::Label(label) => {
                let is_due_here = is_due.unwrap_or_else(|| early.iter().any(|it: &(usize, Label)| it.1 == *label));
                let stays_due = is_due_here && unseen.get(label).is_none_or(|&count| count == 0);
                if stays_due {
                    early.retain(|it| it.1 != *label);
                } else if is_due == Some(true) {
                    body.statements.extend(sunk.iter().cloned());
                }
                is_due = Some(stays_due);
            }
            Statement::Instruction(it) => {
                if is_due == Some(true) && !can_pass(it, &sunk) {
                    if is_anchored {
                        anchor(body, &sunk, it);
                    }
                    body.statements.extend(sunk.iter().cloned());
                    is_due = Some(false);
                }
                for to in it.labels().filter(|_| is_due == Some(true)) {
                    early.push((body.statements.len(), to));
                    unseen.entry(to).and_modify(|count| *count -= 1);
                }
                is_due = is_due.filter(|_| !it.never_goes_on());
            }
            Statement::Pragma(_) => {}
        }
        body.push(statement);
    }
    let mut detours = HashMap::new();
    for (at, to) in early {
        let detour = *detours.entry(to).or_insert_with(|| {
            let detour = body.label();
            body.mark(detour);
            body.statements.extend(sunk.iter().cloned());
            body.jump(to);
            detour
        });
        if let Statement::Instruction(branch) = &mut body.statements[at] {
            branch.operands[0] = detour.into();
        }
    }
}

/// Runs the first of the `sunk` once more, under a guard that depends on the address of the `next` instruction.
fn anchor(body: &mut Body, sunk: &[Statement], next: &Instruction) {
    let base = next.address().and_then(|it| it.0.register());
    if let Some((base, first)) = base.zip(sunk.first().and_then(Statement::instruction)) {
        let guard = body.test(base, Ne, 1);
        body.push(first.clone().when(Some(guard.into())));
    }
}

fn can_pass(instruction: &Instruction, sunk: &[Statement]) -> bool {
    let is_harmless = match instruction.opcode() {
        Opcode::Bra | Opcode::Bar => true,
        // The results of a call come after it, so this is an argument of the kernel.
        Opcode::Ld => instruction.operation.space() == Some(Space::Param) || instruction.operation.has(Modifier::Nc),
        _ => instruction.effects().within(Effects::CARRIES),
    };
    let conflicts = |earlier: &Instruction, later: &Instruction| {
        earlier.writes().any(|written| later.reads().chain(later.writes()).any(|it| it == written))
    };
    let mut others = sunk.iter().filter_map(Statement::instruction);
    is_harmless && !others.any(|it| conflicts(it, instruction) || conflicts(instruction, it))
}
