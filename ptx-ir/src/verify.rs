//! Checks that a module is well formed:
//!
//! - Items have distinct names, and every symbol names one.
//! - Every register, label and variable is within its function's count, and each label that is used is placed once.
//! - A known instruction has a number of operands that the table allows, and writes only registers.
//! - Each register of a computation has the width of its type. A `cvt` or a `ld` may use wider ones.
//! - A direct call passes as many arguments as its callee takes.
//!
//! It does not check that a target has an instruction: ptxas does.

use std::collections::HashMap;

use crate::effects::row;
use crate::{Body, Class, Datum, Effects, Instruction, Item, Module, Opcode, Operand, Statement, Type};

/// The first broken rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct VerifyError(String);

fn require(holds: bool, broken: impl FnOnce() -> String) -> Result<(), VerifyError> {
    if holds { Ok(()) } else { Err(VerifyError(broken())) }
}

impl Module {
    /// Checks its items, and how they refer to each other.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let mut items = HashMap::new();
        for item in &self.items {
            require(items.insert(item.name(), item).is_none(), || format!("`{}` is defined twice", item.name()))?;
        }
        let is_defined = |name: &crate::Symbol| {
            require(name.starts_with('%') || &**name == "WARP_SZ" || items.contains_key(name), || {
                format!("`{name}` is not defined")
            })
        };
        let check = |item: &Item| match item {
            Item::Variable(global) => global.values.iter().try_for_each(|datum| match datum {
                Datum::Address { symbol, .. } => is_defined(symbol),
                Datum::Number(_) => Ok(()),
            }),
            Item::Function(function) => {
                function.body.verify()?;
                for instruction in function.body.instructions() {
                    instruction
                        .leaves()
                        .try_for_each(|it| if let Operand::Symbol(it) = it { is_defined(it) } else { Ok(()) })?;
                    if let Some(Operand::Symbol(callee)) = instruction.callee() {
                        let given = instruction.sources().get(1).map_or(0, |arguments| arguments.parts().len());
                        let taken = items.get(callee).and_then(|it| it.function()).map(|it| it.parameters.len());
                        require(taken == Some(given), || format!("`{instruction}` does not fit its callee"))?;
                    }
                }
                Ok(())
            }
        };
        self.items
            .iter()
            .try_for_each(|it| check(it).map_err(|error| VerifyError(format!("in `{}`: {error}", it.name()))))
    }
}

impl Body {
    /// Checks all that needs no other item.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let mut is_placed = vec![false; self.labels as usize];
        for statement in &self.statements {
            if let Statement::Label(label) = statement {
                let was_placed = is_placed.get_mut(label.0 as usize).map(|it| std::mem::replace(it, true));
                require(was_placed == Some(false), || format!("`$L{}` is unknown, or is placed twice", label.0))?;
            }
        }
        for instruction in self.instructions() {
            let fault = self.fault(instruction, &is_placed);
            require(fault.is_none(), || format!("`{instruction}` {}", fault.unwrap_or_default()))?;
        }
        Ok(())
    }

    fn fault(&self, instruction: &Instruction, is_placed: &[bool]) -> Option<&'static str> {
        let (table, operands) = (row(&instruction.operation), &instruction.operands);
        let is_unknown =
            |leaf: &Operand| matches!(leaf, Operand::Variable(id) if id.0 as usize >= self.variables.len());
        let is_writable = |leaf: &Operand| matches!(leaf, Operand::Register(_) | Operand::Sink);
        Some(match () {
            _ if instruction
                .reads()
                .chain(instruction.writes())
                .any(|it| it.number >= self.registers.count(it.class)) =>
            {
                "has an undeclared register"
            }
            _ if instruction.leaves().any(is_unknown) => "has an undeclared variable",
            _ if instruction.labels().any(|label| is_placed.get(label.0 as usize) != Some(&true)) => {
                "goes to a label that is not placed"
            }
            _ if table.effects == Effects::BRANCHES && instruction.labels().next().is_none() => "names no label",
            _ if instruction.guard.is_some_and(|it| it.register.class != Class::Pred) => {
                "has a guard that is no predicate"
            }
            _ if !(table.operands[0]..=table.operands[1]).contains(&operands.len()) => {
                "has the wrong number of operands"
            }
            _ if table.has_result
                && (matches!(operands[0], Operand::Address(..)) || !operands[0].leaves().iter().all(is_writable)) =>
            {
                "has a result that is no register"
            }
            _ if table.has_result && !has_right_widths(instruction, table.effects) => {
                "has a register of the wrong width"
            }
            _ => return None,
        })
    }
}

fn has_right_widths(Instruction { operation, operands, .. }: &Instruction, effects: Effects) -> bool {
    let may_be_wider = matches!(operation.opcode, Opcode::Cvt | Opcode::Ld);
    let fits = |operand: &Operand, ty: Option<Type>| {
        let widths = operand.register().zip(ty).map(|(register, ty)| (register.bits(), ty.bits()));
        widths.is_none_or(|(register, ty)| register == ty || may_be_wider && register > ty)
    };
    let mut sources = operands.iter().enumerate().skip(1).filter(|_| effects.within(Effects::CARRIES));
    fits(&operands[0], operation.result_type()) && sources.all(|(at, it)| fits(it, operation.source_type(at)))
}
