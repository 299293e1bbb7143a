//! Numbers, and the constant expressions that inline PTX may have in their place.

use super::Result;
use super::lex::Tokens;
use crate::Operand;

fn literal(token: &str) -> Option<Operand> {
    let integer =
        |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok().map(Operand::from);
    match token.as_bytes() {
        [b'0', b'f' | b'F', ..] => u32::from_str_radix(&token[2..], 16).ok().map(Operand::F32),
        [b'0', b'd' | b'D', ..] => u64::from_str_radix(&token[2..], 16).ok().map(Operand::F64),
        [b'0', b'x' | b'X', ..] => integer(&token[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&token[2..], 2),
        [b'0'..=b'9', ..] if token.contains(['.', 'e', 'E']) => {
            token.parse().ok().map(|it: f64| Operand::F64(it.to_bits()))
        }
        [b'0', ..] => integer(token, 8),
        [b'1'..=b'9', ..] => integer(token, 10),
        _ => None,
    }
}

fn signed(tokens: &mut Tokens) -> Result<Option<Operand>> {
    if !tokens.eat("-") {
        return Ok(tokens.eat_with(literal));
    }
    Ok(Some(match tokens.read("a number", literal)? {
        Operand::F32(bits) => Operand::F32(bits ^ 1 << 31),
        Operand::F64(bits) => Operand::F64(bits ^ 1 << 63),
        Operand::Integer(value) => Operand::Integer(value.wrapping_neg()),
        other => other,
    }))
}

fn integer(tokens: &mut Tokens) -> Result<i64> {
    match signed(tokens)? {
        Some(Operand::Integer(value)) => Ok(value),
        _ => Err(tokens.unexpected("an integer")),
    }
}

fn product(tokens: &mut Tokens, mut value: i64) -> Result<i64> {
    while tokens.eat("*") {
        value = value.wrapping_mul(integer(tokens)?);
    }
    Ok(value)
}

/// The sum of the terms that follow, each after its sign. With none it is 0.
pub(super) fn offset(tokens: &mut Tokens) -> Result<i64> {
    let mut sum = 0_i64;
    while tokens.eat("+") || tokens.peek() == "-" {
        let first = integer(tokens)?;
        sum = sum.wrapping_add(product(tokens, first)?);
    }
    Ok(sum)
}

/// A float, or a sum of products of integers, if one follows.
pub(super) fn number(tokens: &mut Tokens) -> Result<Option<Operand>> {
    match signed(tokens)? {
        Some(Operand::Integer(first)) => Ok(Some(product(tokens, first)?.wrapping_add(offset(tokens)?).into())),
        other => Ok(other),
    }
}

/// A length, an alignment or the like.
pub(super) fn count(tokens: &mut Tokens) -> Result<u64> {
    tokens
        .read("a count", |token| if let Operand::Integer(it @ 0..) = literal(token)? { Some(it as u64) } else { None })
}
