//! Calls, returns and exits, and the threads' local memory.
//!
//! The threads of a path that make a call share a frame, so a variable has one address in all of them.

use super::{Path, Registers, Turn};
use crate::Machine;
use crate::code::{Action, Call, Kernel, LANES, LINKAGE, Lanes, Passed, Source, each, first};
use crate::memory::{Bytes, CODE, Space, Window};
use crate::report::{Checked, Kind, fault};

pub(super) struct Frame {
    pub function: usize,
    pub registers: Registers,
    /// The range of its variables in local memory.
    pub base: u32,
    pub top: u32,
    /// The bytes of a real stack that it and its callers take.
    stack: u32,
    /// The threads that have neither returned nor exited. With none, the frame is free.
    lanes: Lanes,
    /// The frame and the instruction that called it.
    caller: Option<(usize, u32)>,
}

impl Frame {
    pub fn new(
        kernel: &Kernel,
        function: usize,
        lanes: Lanes,
        caller: Option<(&Self, Path)>,
        machine: &mut Machine,
    ) -> Self {
        let (code, mut registers) = (&kernel.functions[function], machine.spare_registers.pop().unwrap_or_default());
        registers.reset(code.registers);
        let (base, stack) =
            caller.map_or((0, 0), |(it, _)| ((it.top + LINKAGE).next_multiple_of(code.alignment), it.stack));
        let caller = caller.map(|(_, path)| (path.frame, path.pc));
        Self { function, registers, base, top: base + code.frame, stack: stack + code.stack, lanes, caller }
    }

    fn remove(&mut self, lanes: Lanes, machine: &mut Machine) {
        if self.lanes != 0 && self.lanes & !lanes == 0 {
            machine.spare_registers.push(std::mem::take(&mut self.registers));
        }
        self.lanes &= !lanes;
    }
}

/// The local memory of a warp's threads, one after the other.
#[derive(Default)]
pub(super) struct Stack(Vec<u8>);

impl Stack {
    fn stride(&self) -> usize {
        self.0.len() / LANES
    }

    /// Gives each thread at least `top` bytes.
    pub fn reach(&mut self, top: u32) {
        let (old, new) = (self.stride(), (top as usize).max(2 * self.stride()));
        if top as usize > old {
            let mut bytes = vec![0; new * LANES];
            (0..LANES).for_each(|lane| bytes[lane * new..][..old].copy_from_slice(&self.0[lane * old..][..old]));
            self.0 = bytes;
        }
    }

    /// The first `top` bytes of each thread.
    pub fn window(&mut self, top: u32) -> Window<'_> {
        let (space, stride) = (Space::Local, self.stride());
        Window { space, start: space.start(), len: top.into(), stride, bytes: Bytes::Own(&mut self.0), shadow: None }
    }
}

impl Turn<'_, '_> {
    pub(super) fn call(&mut self, path: Path, call: &Call, address: u64) -> Checked {
        let (kernel, number, lane) = (self.kernel, address.wrapping_sub(CODE) as usize, first(path.lanes));
        let Some(function) = kernel.functions.get(number) else {
            return fault(Kind::OutOfBounds, lane, format!("{address:#x} is the address of no function"));
        };
        if function.ops.is_empty() {
            self.external(path, &function.name, call)?;
            self.warp.park(Path { pc: path.pc + 1, ..path });
            return Ok(());
        }
        self.machine.has_given_up |= self.machine.failure_handler == Some(&function.name);
        let frames = &mut self.warp.frames;
        let frame = Frame::new(kernel, number, path.lanes, Some((&frames[path.frame], path)), self.machine);
        if frame.stack > self.grid.stack {
            let (name, needed, size) = (&function.name, frame.stack, self.grid.stack);
            let detail = format!("calling `{name}` takes at least {needed} bytes of stack, and a thread has {size}");
            return fault(Kind::StackOverflow, lane, detail);
        }
        self.warp.stack.reach(frame.top);
        while frames.pop_if(|frame| frame.lanes == 0).is_some() {}
        frames.push(frame);
        let callee = frames.len() - 1;
        self.pass(path.lanes, (path.frame, &call.arguments), (callee, &function.parameters))?;
        self.warp.park(Path { frame: callee, pc: 0, ..path });
        Ok(())
    }

    pub(super) fn leave(&mut self, path: Path) -> Checked {
        let Frame { caller: Some((frame, pc)), function, .. } = self.warp.frames[path.frame] else {
            return self.exit(path);
        };
        let caller = Path { frame, pc, ..path };
        let Action::Call(call) = &self.warp.op(&caller, self.kernel).action else {
            unreachable!("a call made the frame")
        };
        if !call.results.is_empty() {
            self.pass(path.lanes, (path.frame, &self.kernel.functions[function].results), (frame, &call.results))?;
        }
        self.warp.frames[path.frame].remove(path.lanes, self.machine);
        self.warp.park(Path { pc: pc + 1, ..caller });
        Ok(())
    }

    pub(super) fn exit(&mut self, path: Path) -> Checked {
        self.warp.frames.iter_mut().for_each(|frame| frame.remove(path.lanes, self.machine));
        self.warp.live &= !path.lanes;
        self.warp.has_effect = true;
        if self.warp.live == 0 {
            self.block.live &= !(1 << self.warp.number);
        }
        self.stop_waiting_for_exited()
    }

    /// The first 8 bytes of an argument, in one lane.
    pub(super) fn argument(&mut self, path: Path, passed: Passed, lane: usize) -> Checked<u64> {
        match passed {
            Passed::Value(source) => Ok(self.operand(path, source, 64, "an argument")?[lane]),
            Passed::Variable { offset, size } => {
                let at = lane * self.warp.stack.stride() + (self.warp.frames[path.frame].base + offset) as usize;
                Ok(Bytes::Own(&mut self.warp.stack.0).get(at, size.min(8) as usize))
            }
        }
    }

    /// Copies arguments or results from one frame to another.
    pub(super) fn pass(&mut self, lanes: Lanes, from: (usize, &[Passed]), to: (usize, &[Passed])) -> Checked {
        if from.1.len() < to.1.len() {
            let detail = format!("the call passes {} values where {} are needed", from.1.len(), to.1.len());
            return fault(Kind::Unknown, first(lanes), detail);
        }
        let (frames, stride, stack) = (&mut self.warp.frames, self.warp.stack.stride(), &mut self.warp.stack.0);
        let bases = [frames[from.0].base, frames[to.0].base];
        let at = |side: usize, offset: u32, lane: usize| lane * stride + (bases[side] + offset) as usize;
        for (&source, &target) in from.1.iter().zip(to.1) {
            match (source, target) {
                (Passed::Value(source), Passed::Value(Source::Register(register))) => {
                    let pair = frames[from.0].registers.pair(source, &self.kernel.constants);
                    frames[to.0].registers.set_pair(register, lanes, &pair);
                }
                (Passed::Value(source), Passed::Variable { offset, size }) => {
                    let row = frames[from.0].registers.row(source, &self.kernel.constants);
                    each(lanes).for_each(|it| Bytes::Own(stack).set(at(1, offset, it), size.min(8) as usize, row[it]));
                }
                (Passed::Variable { offset, size }, Passed::Value(Source::Register(register))) => {
                    let bytes = Bytes::Own(stack);
                    frames[to.0]
                        .registers
                        .set(register, lanes, |it| bytes.get(at(0, offset, it), size.min(8) as usize));
                }
                (Passed::Variable { offset: source, size }, Passed::Variable { offset: target, size: room }) => {
                    for lane in each(lanes) {
                        let start = at(0, source, lane);
                        stack.copy_within(start..start + size.min(room) as usize, at(1, target, lane));
                    }
                }
                (_, Passed::Value(Source::Constant(_))) => {
                    return fault(Kind::Unknown, first(lanes), "a result cannot go to a constant");
                }
            }
        }
        Ok(())
    }
}
