//! Writing code into a [`Body`].

use crate::{
    Body, Class, Comparison, Guard, Instruction, Label, Operand, Operands, Operation, Reg, Statement, Type, Variable,
    VariableId, op,
};

impl Body {
    /// A new register that holds exactly a `ty`.
    pub fn register(&mut self, ty: Type) -> Reg {
        self.registers.add(Class::of(ty), 1)
    }

    /// A new label, which [`mark`](Self::mark) has to place.
    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// A new variable.
    pub fn declare(&mut self, variable: Variable) -> VariableId {
        self.variables.push(variable);
        VariableId(self.variables.len() as u32 - 1)
    }

    /// Adds a statement.
    pub fn push(&mut self, statement: impl Into<Statement>) {
        self.statements.push(statement.into());
    }

    /// Places `label` here.
    pub fn mark(&mut self, label: Label) {
        self.push(Statement::Label(label));
    }

    /// Marks `label`, and takes back a jump to it that stands right before.
    pub(crate) fn start_block(&mut self, label: Label) {
        self.statements.pop_if(|last| *last == Instruction::new(op!(bra), label).into());
        self.mark(label);
    }

    /// Adds an instruction.
    pub fn emit(&mut self, operation: Operation, operands: impl Operands) {
        self.push(Instruction::new(operation, operands));
    }

    /// Adds an instruction that runs only where `guard` holds.
    pub fn emit_if(&mut self, guard: impl Into<Guard>, operation: Operation, operands: impl Operands) {
        self.emit_when(Some(guard.into()), operation, operands);
    }

    /// Adds an instruction that may have a guard.
    pub fn emit_when(&mut self, guard: Option<Guard>, operation: Operation, operands: impl Operands) {
        self.push(Instruction::new(operation, operands).when(guard));
    }

    /// Adds an instruction whose result goes to a new register.
    pub fn compute(&mut self, operation: Operation, sources: impl Operands) -> Reg {
        let result = self.register(operation.result_type().expect("the operation states the type of its result"));
        self.emit(operation, (result, sources));
        result
    }

    /// A new register with a copy of `value`.
    pub fn copy(&mut self, ty: Type, value: impl Into<Operand>) -> Reg {
        self.compute(op!(mov.{ty}), value.into())
    }

    /// Copies `value` into the register `target`.
    pub fn assign(&mut self, target: Reg, value: impl Into<Operand>) {
        self.emit(op!(mov.{target.ty()}), (target, value.into()));
    }

    /// Compares a register with a value, as unsigned integers.
    pub fn test(&mut self, left: Reg, comparison: Comparison, right: impl Into<Operand>) -> Reg {
        self.compute(op!(setp.{comparison}.{left.unsigned()}), (left, right.into()))
    }

    /// `dividend / divisor`, unsigned, which ptxas would work out in full even for a power of two. A dividend of 32 bits
    /// has to be below 2³¹.
    pub fn quotient(&mut self, dividend: Reg, divisor: u64) -> Reg {
        let (ty, shift) = (dividend.unsigned(), divisor.ilog2());
        if divisor.is_power_of_two() {
            return self.compute(op!(shr.{ty}), (dividend, shift));
        }
        if ty == Type::U64 {
            // The factor has 65 bits, of which the first stands for the dividend itself. Halving keeps their sum in range.
            let factor = (((2_u128 << shift) - u128::from(divisor)) << 64) / u128::from(divisor) + 1;
            let scaled = self.compute(op!(mul.hi.u64), (dividend, factor as u64));
            let rest = self.compute(op!(sub.u64), (dividend, scaled));
            let half = self.compute(op!(shr.u64), (rest, 1));
            let sum = self.compute(op!(add.u64), (half, scaled));
            return self.compute(op!(shr.u64), (sum, shift));
        }
        if ty != Type::U32 || shift >= 32 {
            return self.compute(op!(div.{ty}), (dividend, divisor));
        }
        // Rounding the factor up errs by less than the divisor, which a dividend of 31 bits cannot raise to a whole step.
        let scaled = self.compute(op!(mul.hi.u32), (dividend, (1_u64 << (32 + shift)).div_ceil(divisor)));
        self.compute(op!(shr.u32), (scaled, shift))
    }

    /// The same for `dividend % divisor`.
    pub fn remainder(&mut self, dividend: Reg, divisor: u64) -> Reg {
        let (quotient, ty) = (self.quotient(dividend, divisor), Type::signed(dividend.bits()));
        self.compute(op!(mad.lo.{ty}), (quotient, (divisor as i64).wrapping_neg(), dividend))
    }

    /// An unsigned register as one of `bits`.
    pub fn resize(&mut self, from: Reg, bits: u32) -> Reg {
        if from.bits() == bits { from } else { self.compute(op!(cvt.{Type::unsigned(bits)}.{from.unsigned()}), from) }
    }

    /// Goes to `label`.
    pub fn jump(&mut self, label: Label) {
        self.emit(op!(bra), label);
    }

    /// Goes to `label` where `guard` holds.
    pub fn jump_if(&mut self, guard: impl Into<Guard>, label: Label) {
        self.emit_if(guard, op!(bra), label);
    }

    /// Makes room for the registers and labels of `other`, whose statements can then be added through the result.
    /// `variables` are what each of its variables is to be here.
    pub fn adopt(&mut self, other: &Self, variables: Vec<VariableId>) -> Renumbering {
        self.labels += other.labels;
        let firsts = Class::ALL.map(|class| self.registers.add(class, other.registers.count(class)).number);
        Renumbering { firsts, first_label: self.labels - other.labels, variables }
    }
}

/// What the registers, labels and variables of one body are called in another, into which it is inlined.
pub struct Renumbering {
    firsts: [u32; 6],
    first_label: u32,
    variables: Vec<VariableId>,
}

impl Renumbering {
    /// The new name of a register.
    pub fn register(&self, register: Reg) -> Reg {
        Reg { number: register.number + self.firsts[register.class as usize], ..register }
    }

    /// The new name of a label.
    pub fn label(&self, label: Label) -> Label {
        Label(label.0 + self.first_label)
    }

    /// An instruction with the new names.
    pub fn instruction(&self, instruction: &Instruction) -> Instruction {
        let guard = instruction.guard.map(|guard| Guard { register: self.register(guard.register), ..guard });
        let mut renamed = Instruction { guard, line: 0, ..instruction.clone() };
        for leaf in renamed.leaves_mut() {
            match leaf {
                Operand::Register(register) | Operand::Not(register) => *register = self.register(*register),
                Operand::Variable(variable) => *variable = self.variables[variable.0 as usize],
                Operand::Label(label) => *label = self.label(*label),
                Operand::Table(labels) => labels.iter_mut().for_each(|label| *label = self.label(*label)),
                _ => {}
            }
        }
        renamed
    }
}
