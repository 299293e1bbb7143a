//! If-conversion: a short body without its branches.
//!
//! ```text
//!     @%p0 bra $PANIC;                  %broken = %active && %p0
//!     ld.b32 %r0, [%rd0];       =>      %block1 = %active && !%p0
//!     add.s32 %r1, %r0, 1;              mov.b32 %r0, 0;  @%block1 ld.b32 %r0, [%rd0];
//!                                       add.s32 %r1, %r0, 1;
//! ```
//!
//! The driver moves no load across a branch, and every bounds check is one. So a thread with several elements would
//! wait for the loads of each in turn, and a loop would work out the same addresses in every iteration. Here each block
//! has a predicate instead. Only loads, and writes that choose between values, need it as their guard.

use std::collections::HashSet;

use crate::analysis::{Block, Exit, Flow};
use crate::{Body, Class, Effects, Guard, Instruction, Opcode, Reg, RegisterMap, Type, op};

/// Both sides of each branch will run, so the body has to be short.
const LONGEST: usize = 100;

/// A body with no branches.
#[derive(Clone)]
pub struct Predicated {
    /// Its code, which never panics.
    pub body: Body,
    /// The predicate that has to be set before it: whether it is to run. If not, it touches no memory, and what it
    /// gives its ports is meaningless. Every later predicate of the body only steers it.
    pub active: Reg,
    /// The predicate that it sets if it would have panicked.
    pub broken: Reg,
}

/// `None` unless the body is short, has no loop, and only loads and computes.
pub fn if_convert(body: &Body) -> Option<Predicated> {
    let is_plain = |it: &Instruction| it.guard.is_none() && !it.effects().any_of(Effects::STORES);
    let flow = Flow::of(body)
        .filter(|it| it.is_harmless() && it.hot_length() <= LONGEST && it.hot_instructions().all(is_plain))
        .filter(|it| !it.blocks.iter().any(inherits_carry))?;

    let mut flat = body.emptied();
    let [active, broken, edge] = [(); 3].map(|()| flat.register(Type::Pred));
    let blocks: Vec<_> =
        flow.blocks.iter().map(|it| if it.ends_thread() { broken } else { flat.register(Type::Pred) }).collect();
    flat.assign(broken, 0);
    blocks[1..].iter().filter(|&&block| block != broken).for_each(|&block| flat.assign(block, 0));
    flat.assign(blocks[0], active);
    let (mut is_written, mut given) = (RegisterMap::new(&body.registers, false), HashSet::new());
    for at in flow.topological_order()? {
        for instruction in flow.blocks[at].instructions() {
            // The first write of a register or a port can always happen: if its block does not run, either nothing
            // reads it or a later write replaces it.
            let (first, later): (Vec<_>, Vec<_>) =
                instruction.writes().partition(|&it| !std::mem::replace(&mut is_written[it], true));
            let overwrites = match instruction.port() {
                Some((_, port)) if instruction.opcode() == Opcode::Out => !given.insert(port),
                _ => !later.is_empty(),
            };
            let is_guarded = overwrites || instruction.effects().any_of(Effects::LOADS) || is_slow(instruction);
            // Otherwise the register would be live from the start of the kernel.
            first
                .into_iter()
                .filter(|it| is_guarded && it.class.takes_constants())
                .for_each(|register| flat.assign(register, 0));
            flat.push(instruction.clone().when(is_guarded.then_some(blocks[at].into())));
        }
        let mut enter = |successor: usize, condition: Option<Guard>| {
            match condition {
                Some(condition) => flat.emit(op!(and.pred), (edge, blocks[at], condition)),
                None => flat.assign(edge, blocks[at]),
            }
            flat.emit(op!(or.pred), (blocks[successor], blocks[successor], edge));
        };
        match flow.blocks[at].exit {
            Exit::Jump(target) => enter(target, None),
            Exit::Choice { guard, taken, otherwise } => {
                enter(taken, Some(guard));
                enter(otherwise, Some(!guard));
            }
            Exit::Return => {}
            Exit::End(_) | Exit::Table { .. } => unreachable!("the order and `is_harmless` leave these out"),
        }
    }
    Some(Predicated { body: flat, active, broken })
}

/// Whether it reads a carry flag that another block set. A block between the two would overwrite that without running.
fn inherits_carry(block: &Block) -> bool {
    let first = block.instructions().find(|it| it.effects().any_of(Effects::CARRIES));
    first.is_some_and(|it| matches!(it.opcode(), Opcode::Addc | Opcode::Subc | Opcode::Madc))
}

/// Whether it is a call in disguise, which LLVM has put behind a branch for that reason.
fn is_slow(instruction: &Instruction) -> bool {
    matches!(instruction.opcode(), Opcode::Div | Opcode::Rem)
        && matches!(instruction.operation.ty(), Some(Type::U64 | Type::S64))
}

impl Predicated {
    /// Whether `register` is the predicate of a block or an edge, or [`broken`](Self::broken).
    pub(super) fn steers(&self, register: Reg) -> bool {
        register.class == Class::Pred && register.number > self.active.number
    }
}
