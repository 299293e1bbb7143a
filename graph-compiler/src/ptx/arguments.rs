//! A kernel's arguments: one block of bytes, which the host fills in from this description.

use ptx_ir::{Body, Operand, Operation, Space, Variable, VariableId, op};

use crate::Site;
use crate::abi::word;
use crate::hash::HashMap;
use crate::plan::Condition;
use crate::term::{Slot, Term};

/// CUDA's limit on the arguments of a kernel.
const INLINE_BYTES: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// Reads no memory and cannot fail.
    Value(Term),
    /// This many bytes into a slot.
    Address(Slot, u64),
    /// The address of the executable's [`Status`](crate::abi::Status).
    Status,
    /// The address of the kernel's own scratch memory.
    Scratch,
    Site(Site),
    /// The handle of a conditional node.
    Condition(Condition),
}

impl Argument {
    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Value(term) => term.ty.size() as u64,
            Self::Site(_) => 4,
            Self::Address(..) | Self::Status | Self::Scratch | Self::Condition(_) => 8,
        }
    }
}

pub struct Arguments {
    /// Each with its offset.
    pub list: Vec<(u64, Argument)>,
    pub size: u64,
    /// Whether they are in a table in device memory, whose address is then the kernel's only argument.
    pub in_table: bool,
}

impl Arguments {
    pub(super) fn fit_inline(&self) -> bool {
        self.size <= INLINE_BYTES
    }
}

/// Collects the arguments that a kernel reads, as its code is written.
pub(super) struct Reader {
    arguments: Arguments,
    /// Where each argument is that several uses share.
    offsets: HashMap<Argument, u64>,
    parameter: VariableId,
}

impl Reader {
    pub fn new(body: &mut Body, in_table: bool) -> Self {
        let (arguments, parameter) =
            (Arguments { list: Vec::new(), size: 8, in_table }, body.declare(Variable::bytes(Space::Param, 8, 8)));
        Self { arguments, offsets: HashMap::default(), parameter }
    }

    /// The offset of a new argument.
    pub fn add(&mut self, argument: Argument) -> u64 {
        let Arguments { list, size, .. } = &mut self.arguments;
        let end = list.last().map_or(0, |(offset, last)| offset + last.size());
        let offset = end.next_multiple_of(word(argument.size()));
        *size = (*size).max(offset + argument.size());
        list.push((offset, argument));
        offset
    }

    /// The offset of an argument, which is added unless this has been asked for it before.
    pub fn shared(&mut self, argument: Argument) -> u64 {
        self.offsets.get(&argument).copied().unwrap_or_else(|| {
            let offset = self.add(argument.clone());
            *self.offsets.entry(argument).or_insert(offset)
        })
    }

    /// The load that reads an argument, less its type, and the address that offsets count from.
    pub fn start(&self, body: &mut Body) -> (Operation, Operand) {
        match self.arguments.in_table {
            true => (op!(ld.global.nc), body.compute(op!(ld.param.b64), Operand::address(self.parameter, 0)).into()),
            false => (op!(ld.param), self.parameter.into()),
        }
    }

    /// Gives the kernel's parameter its size.
    pub fn finish(self, body: &mut Body) -> (Operand, Arguments) {
        if !self.arguments.in_table {
            body.variables[self.parameter.0 as usize].len = Some(self.arguments.size);
        }
        (self.parameter.into(), self.arguments)
    }
}
