//! What the instructions on integers, bits and predicates compute.

use ptx_ir::{Comparison, Modifier, Opcode, Operation, Type};

use super::lanewise;
use crate::code::Compute;

/// An integer type.
#[derive(Clone, Copy)]
pub(super) struct Integer {
    pub bits: u32,
    pub mask: u64,
    /// The sign bit, or 0 if it has none.
    sign: u64,
}

impl Integer {
    pub fn of(ty: Type) -> Option<Self> {
        let bits = Some(ty.bits()).filter(|&bits| bits <= 64)?;
        Some(Self { bits, mask: u64::MAX >> (64 - bits), sign: u64::from(ty.is_signed()) << (bits - 1) })
    }

    /// An unsigned number that is ordered as the value is.
    #[inline(always)]
    pub fn key(self, value: u64) -> u64 {
        value & self.mask ^ self.sign
    }

    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        self.key(value).wrapping_sub(self.sign)
    }

    #[inline(always)]
    pub fn value(self, value: u64) -> i128 {
        i128::from(self.key(value)) - i128::from(self.sign)
    }

    /// The nearest value of this type, extended.
    pub fn saturate(self, value: i128) -> u64 {
        value.clamp(-i128::from(self.sign), (self.mask - self.sign).into()) as u64
    }

    /// The low or the high half of a product, or all of it.
    #[inline(always)]
    fn product(self, a: u64, b: u64, shift: u32) -> u64 {
        (self.value(a).wrapping_mul(self.value(b)) >> shift) as u64
    }
}

/// The result of `add`, `sub` or `mad` with a carry in the last operand. If `is_carry`, the carry out instead.
///
/// A subtraction adds the complement, so its carry is set where it does not borrow.
pub(super) fn with_carry(operation: &Operation, is_carry: bool) -> Option<Compute> {
    let ty = Integer::of(operation.ty()?)?;
    let (opcode, half) = (operation.opcode, if operation.has(Modifier::Hi) { ty.bits } else { 0 });
    Some(lanewise(move |[a, b, c, carry]| {
        let (a, b, carry) = match opcode {
            Opcode::Mad | Opcode::Madc => (ty.product(a, b, half), c, carry),
            Opcode::Sub => (a, !b, 1),
            Opcode::Subc => (a, !b, carry),
            _ => (a, b, carry),
        };
        let sum = u128::from(a & ty.mask) + u128::from(b & ty.mask) + u128::from(carry & 1);
        if is_carry { (sum >> ty.bits) as u64 } else { sum as u64 & ty.mask }
    }))
}

pub(super) fn comparison(test: Comparison, ty: Type) -> Option<Compute> {
    let ty = Integer::of(ty)?;
    Some(match test {
        Comparison::Eq => lanewise(move |[a, b, ..]| (ty.key(a) == ty.key(b)).into()),
        Comparison::Ne => lanewise(move |[a, b, ..]| (ty.key(a) != ty.key(b)).into()),
        Comparison::Lt => lanewise(move |[a, b, ..]| (ty.key(a) < ty.key(b)).into()),
        Comparison::Le => lanewise(move |[a, b, ..]| (ty.key(a) <= ty.key(b)).into()),
        Comparison::Gt => lanewise(move |[a, b, ..]| (ty.key(a) > ty.key(b)).into()),
        Comparison::Ge => lanewise(move |[a, b, ..]| (ty.key(a) >= ty.key(b)).into()),
        _ => return None,
    })
}

pub(super) fn arithmetic(operation: &Operation) -> Option<Compute> {
    let (ty, has) = (Integer::of(operation.ty()?)?, |modifier| operation.has(modifier));
    let Integer { bits, mask, sign } = ty;
    let wide = u64::MAX >> 64_u32.saturating_sub(2 * bits);
    Some(match operation.opcode {
        Opcode::Add if has(Modifier::Sat) => lanewise(move |[a, b, ..]| ty.saturate(ty.value(a) + ty.value(b))),
        Opcode::Sub if has(Modifier::Sat) => lanewise(move |[a, b, ..]| ty.saturate(ty.value(a) - ty.value(b))),
        _ if has(Modifier::Sat) => return None,
        Opcode::Add => lanewise(move |[a, b, ..]| a.wrapping_add(b) & mask),
        Opcode::Sub => lanewise(move |[a, b, ..]| a.wrapping_sub(b) & mask),
        // The third operand of a `mul` is zero.
        Opcode::Mul | Opcode::Mad if has(Modifier::Hi) => {
            lanewise(move |[a, b, c, _]| ty.product(a, b, bits).wrapping_add(c) & mask)
        }
        Opcode::Mul | Opcode::Mad if has(Modifier::Wide) => {
            lanewise(move |[a, b, c, _]| ty.extend(a).wrapping_mul(ty.extend(b)).wrapping_add(c) & wide)
        }
        Opcode::Mul | Opcode::Mad => lanewise(move |[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c) & mask),
        Opcode::Div => lanewise(move |[a, b, ..]| ty.value(a).checked_div(ty.value(b)).unwrap_or(-1) as u64 & mask),
        Opcode::Rem => lanewise(move |[a, b, ..]| ty.value(a).checked_rem(ty.value(b)).unwrap_or(-1) as u64 & mask),
        Opcode::Neg => lanewise(move |[a, ..]| a.wrapping_neg() & mask),
        Opcode::Abs => lanewise(move |[a, ..]| ty.extend(a).cast_signed().unsigned_abs()),
        Opcode::Min => lanewise(move |[a, b, ..]| ty.key(a).min(ty.key(b)) ^ sign),
        Opcode::Max => lanewise(move |[a, b, ..]| ty.key(a).max(ty.key(b)) ^ sign),
        Opcode::Dp4a | Opcode::Dp2a => return dot_product(operation),
        _ => return bitwise(operation, ty),
    })
}

fn bitwise(operation: &Operation, ty: Integer) -> Option<Compute> {
    let (Integer { bits, mask, sign }, has) = (ty, |modifier| operation.has(modifier));
    let ones = |count: u64| !u64::MAX.unbounded_shl(count as u32);
    // The bits of a field's start and length that matter.
    let counts = if bits == 64 { u32::MAX.into() } else { 255 };
    let clamps = has(Modifier::Clamp);
    let amount = move |count: u64| if clamps { (count as u32).min(32).into() } else { count & 31 };
    Some(match operation.opcode {
        Opcode::Mov => lanewise(move |[a, ..]| a & mask),
        Opcode::Selp => lanewise(move |[a, b, c, _]| if c & 1 == 1 { a & mask } else { b & mask }),
        Opcode::And => lanewise(move |[a, b, ..]| a & b & mask),
        Opcode::Or => lanewise(move |[a, b, ..]| (a | b) & mask),
        Opcode::Xor => lanewise(move |[a, b, ..]| (a ^ b) & mask),
        Opcode::Not => lanewise(move |[a, ..]| !a & mask),
        Opcode::Cnot => lanewise(move |[a, ..]| (a & mask == 0).into()),
        Opcode::Shl => lanewise(move |[a, b, ..]| a.unbounded_shl(b as u32) & mask),
        Opcode::Shr if sign == 0 => lanewise(move |[a, b, ..]| (a & mask).unbounded_shr(b as u32)),
        Opcode::Shr => lanewise(move |[a, b, ..]| ty.extend(a).cast_signed().unbounded_shr(b as u32) as u64 & mask),
        Opcode::Shf if has(Modifier::L) => lanewise(move |[a, b, c, _]| (b << 32 | a & mask) << amount(c) >> 32),
        Opcode::Shf => lanewise(move |[a, b, c, _]| (b << 32 | a & mask) >> amount(c) & mask),
        Opcode::Popc => lanewise(move |[a, ..]| (a & mask).count_ones().into()),
        Opcode::Clz => lanewise(move |[a, ..]| ((a & mask).leading_zeros() + bits - 64).into()),
        Opcode::Brev => lanewise(move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        Opcode::Bfind => {
            let is_shift = has(Modifier::Shiftamt);
            lanewise(move |[a, ..]| {
                let found = (if a & sign == 0 { a } else { !a } & mask).checked_ilog2();
                found.map_or(u32::MAX, |at| if is_shift { bits - 1 - at } else { at }).into()
            })
        }
        Opcode::Bfe => lanewise(move |[a, start, len, _]| {
            // Extending `a` supplies the bits past its end.
            let (field, len) = (ty.value(a) >> (start & counts).min(64), (len & counts).min(64));
            let is_negative = sign != 0 && len > 0 && field >> (len - 1) & 1 == 1;
            (if is_negative { field as u64 | !ones(len) } else { field as u64 & ones(len) }) & mask
        }),
        Opcode::Bfi => lanewise(move |[a, b, start, len]| {
            let [field, place] = [a, ones(len & counts)].map(|it| it.unbounded_shl((start & counts) as u32));
            (field & place | b & !place) & mask
        }),
        Opcode::Bmsk => lanewise(move |[start, len, ..]| ones(amount(len)) << amount(start) & mask),
        Opcode::Szext => lanewise(move |[a, len, ..]| {
            let is_negative = sign != 0 && a << 1 >> amount(len) & 1 == 1;
            (if is_negative { a | !ones(amount(len)) } else { a & ones(amount(len)) }) & mask
        }),
        Opcode::Lop3 => lanewise(move |[a, b, c, table]| {
            let either = |value: u64, is_set: u64| if is_set == 0 { !value } else { value };
            let rows = (0..8).filter(|row| table >> row & 1 == 1);
            rows.fold(0, |all, row| all | either(a, row & 4) & either(b, row & 2) & either(c, row & 1)) & mask
        }),
        Opcode::Prmt => lanewise(move |[a, b, selectors, _]| {
            let bytes = (b << 32 | a & mask).to_le_bytes();
            let pick = |selector: u64| match (bytes[selector as usize & 7], selector & 8) {
                (byte, 0) => byte,
                (byte, _) => (byte.cast_signed() >> 7).cast_unsigned(),
            };
            u32::from_le_bytes([0, 4, 8, 12].map(|at| pick(selectors >> at))).into()
        }),
        _ => return None,
    })
}

fn dot_product(operation: &Operation) -> Option<Compute> {
    let (count, skipped) =
        (if operation.opcode == Opcode::Dp4a { 4 } else { 2 }, 2 * u32::from(operation.has(Modifier::Hi)));
    let [left, right] = [operation.types().next()?.resized(32 / count), operation.ty()?.resized(8)].map(Integer::of);
    let (left, right) = left.zip(right)?;
    Some(lanewise(move |[a, b, c, _]| {
        let product = |at| left.extend(a >> (at * left.bits)).wrapping_mul(right.extend(b >> (8 * (at + skipped))));
        (0..count).map(product).fold(c, u64::wrapping_add) & u64::from(u32::MAX)
    }))
}
