//! Hoisting the control flow of an if-converted body out of a loop, where it is the same in every iteration.
//!
//! ```text
//! setp.lt.u64 %p0, %index, %len;        before the loop:  the same, then  @%block1 or.b32 %route, %route, 1;
//! %block1 = %active && %p0;       =>    in the loop:      %block1 = %route & 1 != 0;
//! @%block1 ld.b32 %r0, [%rd0];                            @%block1 ld.b32 %r0, [%rd0];
//! ```
//!
//! A stencil's tests of its index take more instructions than its arithmetic, and the driver repeats them in each
//! iteration because it has only seven predicate registers. A *route* holds their outcome, with one bit for each block.

use indexmap::IndexSet;

use super::Predicated;
use crate::{Body, Effects, Instruction, Opcode, Port, Reg, RegisterMap, Type, op};

impl Predicated {
    fn only_steers(&self, instruction: &Instruction) -> bool {
        instruction.writes().any(|register| self.steers(register))
    }

    /// The predicates of the blocks that guard something. Each one's bit in a route is its position here.
    fn guards(&self) -> IndexSet<Reg> {
        self.body.instructions().filter_map(|it| it.guard).map(|guard| guard.register).collect()
    }

    /// Whether its route follows from the ports that are `fixed` and from [`active`](Self::active) alone.
    pub fn has_route(&self, fixed: impl Fn(Port) -> bool) -> bool {
        let mut is_fixed = RegisterMap::new(&self.body.registers, false);
        is_fixed[self.active] = true;
        for instruction in self.body.instructions() {
            let is_pure = match instruction.port() {
                Some((_, port)) => instruction.opcode() == Opcode::In && fixed(port),
                None => instruction.effects() == Effects::NONE,
            };
            // A guarded write may leave the old value.
            let kept = instruction.writes().filter(|_| instruction.guard.is_some());
            let follows = is_pure && instruction.reads().chain(kept).all(|register| is_fixed[register]);
            if self.only_steers(instruction) && !follows {
                return false;
            }
            instruction.writes().for_each(|register| is_fixed[register] = follows);
        }
        self.guards().len() <= 32
    }

    /// The body, which then also leaves its route in the register that is returned.
    pub fn learning_route(&self) -> (Body, Reg) {
        let mut body = self.body.clone();
        let route = body.copy(Type::B32, 0);
        for (block, bit) in self.guards().into_iter().zip(0..) {
            body.emit_if(block, op!(or.b32), (route, route, 1_u32 << bit));
        }
        (body, route)
    }

    /// The body as it takes the route in the register that is returned, which must be one that is not broken. It
    /// neither reads `active` nor sets `broken`.
    pub fn following_route(&self) -> (Body, Reg) {
        let mut body = self.body.emptied();
        let route = body.register(Type::B32);
        for (block, bit) in self.guards().into_iter().zip(0..) {
            let own = body.compute(op!(and.b32), (route, 1_u32 << bit));
            body.emit(op!(setp.ne.u32), (block, own, 0));
        }
        self.body.instructions().filter(|it| !self.only_steers(it)).for_each(|it| body.push(it.clone()));
        (body, route)
    }
}
