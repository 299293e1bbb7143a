//! Decodes the instructions that only compute. One with several results becomes an operation for each.

use ptx_ir::{Instruction, Modifier, Opcode, Operand, Type};

use super::function::{CARRY, Decoder, SINK};
use super::integer::{self, Integer};
use super::memory::space;
use super::{lanewise, real};
use crate::code::Source;
use crate::float::{Format, Rounding};
use crate::memory::Space;

impl Decoder<'_> {
    pub(super) fn computation(&mut self, instruction: &Instruction) -> Option<()> {
        let Instruction { operation, operands, .. } = instruction;
        let (opcode, (result, inputs)) = (operation.opcode, operands.split_first()?);
        match (opcode, result, inputs) {
            (Opcode::Mov, Operand::Vector(parts), [whole]) => return self.unpack(parts, whole, operation.ty()?),
            (Opcode::Mov, _, [Operand::Vector(parts)]) => return self.pack(result, parts, operation.ty()?),
            // A cache policy changes no result.
            (Opcode::Createpolicy, ..) => {
                self.compute(self.target(result)?, &[], lanewise(|_| 0));
                return Some(());
            }
            _ => {}
        }
        let source = |(at, input)| self.source(input, operation.source_type(at + 1).unwrap_or(Type::B64));
        let mut sources: Vec<_> = inputs.iter().enumerate().map(source).collect::<Option<_>>()?;
        let takes_carry = matches!(opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc);
        let compute = match opcode {
            Opcode::Setp | Opcode::Set => return self.comparison(instruction, &sources),
            _ if takes_carry || operation.has(Modifier::Cc) => {
                sources.resize(3, Source::ZERO);
                sources.extend(takes_carry.then_some(Source::Register(CARRY)));
                let sum = self.temporary()?;
                let sum = self.compute(sum, &sources, integer::with_carry(operation, false)?);
                if operation.has(Modifier::Cc) {
                    self.compute(CARRY, &sources, integer::with_carry(operation, true)?);
                }
                sources = vec![sum];
                lanewise(|[sum, ..]| sum)
            }
            Opcode::Cvt => real::conversion(operation)?,
            Opcode::Cvta => {
                let window = space(operation.space()?).window();
                let offset = if operation.has(Modifier::To) { window.wrapping_neg() } else { window };
                lanewise(move |[address, ..]| address.wrapping_add(offset))
            }
            Opcode::Isspacep => {
                let space = space(operation.space()?);
                lanewise(move |[address, ..]| (Space::of_generic(address) == space).into())
            }
            Opcode::Min | Opcode::Max if sources.len() > 2 => return None,
            Opcode::Mov | Opcode::Selp => integer::arithmetic(operation)?,
            _ if operation.ty()?.is_float() => real::arithmetic(operation)?,
            _ => integer::arithmetic(operation)?,
        };
        self.compute(self.target(result)?, &sources, compute);
        Some(())
    }

    fn unpack(&mut self, parts: &[Operand], whole: &Operand, ty: Type) -> Option<()> {
        let (whole, bits) = (self.source(whole, ty)?, Integer::of(ty)?.bits.checked_div(parts.len() as u32)?);
        for (part, at) in parts.iter().zip(0..).filter(|(part, _)| **part != Operand::Sink) {
            self.compute(
                self.target(part)?,
                &[whole],
                lanewise(move |[a, ..]| a >> (at * bits) & u64::MAX >> (64 - bits)),
            );
        }
        Some(())
    }

    fn pack(&mut self, whole: &Operand, parts: &[Operand], ty: Type) -> Option<()> {
        let bits = Integer::of(ty)?.bits.checked_div(parts.len() as u32).filter(|_| parts.len() <= 4)?;
        let parts: Vec<_> = parts.iter().map(|part| self.source(part, Type::B64)).collect::<Option<_>>()?;
        let place = move |part: u64, at: u32| (part & u64::MAX >> (64 - bits)).unbounded_shl(at * bits);
        let pack = lanewise(move |[a, b, c, d]| place(a, 0) | place(b, 1) | place(c, 2) | place(d, 3));
        self.compute(self.target(whole)?, &parts, pack);
        Some(())
    }

    fn comparison(&mut self, Instruction { operation, operands, .. }: &Instruction, sources: &[Source]) -> Option<()> {
        let (test, ty, [to, negated]) = (operation.comparison()?, operation.ty()?, self.targets(&operands[0])?);
        let compare = match ty.is_float() {
            true => real::comparison(test, ty, operation.has(Modifier::Ftz))?,
            false => integer::comparison(test, ty)?,
        };
        if operation.opcode == Opcode::Setp && sources.len() == 2 && negated == SINK {
            self.compute(to, sources, compare);
            return Some(());
        }
        let result = operation.result_type()?;
        let truth = Format::of(result).map_or(Integer::of(result)?.mask, |it| it.round(1.0, Rounding::Nearest));
        let (is_and, is_or, outcome) = (operation.has(Modifier::And), operation.has(Modifier::Or), self.temporary()?);
        let inputs = [self.compute(outcome, sources, compare), sources.get(2).copied().unwrap_or(Source::ZERO)];
        let mut results = [(negated, 1), (to, 0)];
        // The result that replaces the third operand comes last.
        results.sort_by_key(|&(to, _)| inputs[1] == Source::Register(to));
        for (to, flip) in results.into_iter().filter(|&(to, _)| to != SINK) {
            let combine = move |a: u64, b: u64| {
                if is_and {
                    a & b
                } else if is_or {
                    a | b
                } else {
                    a ^ b
                }
            };
            self.compute(to, &inputs, lanewise(move |[a, b, ..]| (combine(a ^ flip, b) & 1).wrapping_neg() & truth));
        }
        Some(())
    }
}
