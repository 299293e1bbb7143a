//! Statements that hold blocks.

use syn::parse::ParseStream;
use syn::{Expr, Pat, RangeLimits, Token, token};

use super::value::value;
use super::{block, keyword};
use crate::graph::excerpt::Excerpt;
use crate::graph::syntax::{Arm, Block, Counted, For, Kind, Loop, Pattern, Value, bare, integer};
use crate::report::mistake;

/// The expression between a keyword and its block.
fn head(input: ParseStream) -> syn::Result<Value> {
    value(&Expr::parse_without_eager_brace(input)?)
}

pub fn conditional(input: ParseStream) -> syn::Result<Kind> {
    let mut branches = Vec::new();
    while input.parse::<Option<Token![if]>>()?.is_some() {
        branches.push((head(input)?, block::braced(input)?));
        if input.parse::<Option<Token![else]>>()?.is_none() {
            return Ok(Kind::If { branches, otherwise: None });
        }
    }
    Ok(Kind::If { branches, otherwise: Some(block::braced(input)?) })
}

pub fn selection(input: ParseStream) -> syn::Result<Kind> {
    input.parse::<Token![match]>()?;
    let selector = head(input)?;
    let content;
    syn::braced!(content in input);
    let mut arms = Vec::new();
    while !content.is_empty() {
        arms.push(arm(&content)?);
    }
    Ok(Kind::Match { selector, arms })
}

fn arm(input: ParseStream) -> syn::Result<Arm> {
    let patterns = match Pat::parse_multi_with_leading_vert(input)? {
        Pat::Or(alternatives) => alternatives.cases.iter().map(pattern).collect::<syn::Result<_>>()?,
        single => vec![pattern(&single)?],
    };
    if let Some(guard) = input.parse::<Option<Token![if]>>()? {
        return Err(mistake(guard, "a `match` in a graph has no guards", "put an `if` inside the arm"));
    }
    input.parse::<Token![=>]>()?;
    let (body, needs_comma) = if input.peek(token::Brace) {
        (block::braced(input)?, false)
    } else {
        let item = block::item(input)?;
        let needs_comma = !block::ends_with_braces(&item) && !input.is_empty();
        (Block { items: vec![item] }, needs_comma)
    };
    if needs_comma || input.peek(Token![,]) {
        input.parse::<Token![,]>()?;
    }
    Ok(Arm { patterns, body })
}

fn pattern(pattern: &Pat) -> syn::Result<Pattern> {
    let source = Excerpt::new(pattern);
    match pattern {
        Pat::Wild(_) => Ok(Pattern { literal: None, source }),
        Pat::Lit(literal) if let Some(number) = integer(&Expr::Lit(literal.clone())) => {
            Ok(Pattern { literal: Some((Expr::Lit(literal.clone()), number)), source })
        }
        _ => Err(mistake(
            pattern,
            "a `match` in a graph takes integer literals and `_`",
            "list the values, as in `1 | 2 | 3`, or use `if` and `else if`",
        )),
    }
}

pub fn while_loop(input: ParseStream) -> syn::Result<Kind> {
    input.parse::<Token![while]>()?;
    Ok(Kind::Loop(Loop {
        condition: head(input)?,
        body: block::braced(input)?,
        tests_first: true,
        relies_on: Vec::new(),
    }))
}

pub fn do_loop(input: ParseStream) -> syn::Result<Kind> {
    input.parse::<Token![do]>()?;
    let body = block::braced(input)?;
    input.parse::<Token![while]>()?;
    Ok(Kind::Loop(Loop { condition: head(input)?, body, tests_first: false, relies_on: Vec::new() }))
}

pub fn repeat(input: ParseStream) -> syn::Result<Kind> {
    input.parse::<keyword::repeat>()?;
    let counter = if input.parse::<Option<Token![_]>>()?.is_some() { None } else { Some(input.parse()?) };
    input.parse::<Token![in]>()?;
    let range = Expr::parse_without_eager_brace(input)?;
    let Expr::Range(syn::ExprRange { start: Some(start), limits, end: Some(end), .. }) = bare(&range) else {
        let help = "write `repeat i in 0..n`, and multiply `i` for larger steps; \
                    to go over Rust values while the graph is built, use `for`";
        return Err(mistake(range, "`repeat` takes a range of the form `start..end` or `start..=last`", help));
    };
    let inclusive = matches!(limits, RangeLimits::Closed(_));
    let range = Counted { counter, start: value(start)?, end: value(end)?, inclusive };
    Ok(Kind::Repeat(range, block::braced(input)?))
}

pub fn build_time_loop(input: ParseStream) -> syn::Result<Kind> {
    input.parse::<Token![for]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    input.parse::<Token![in]>()?;
    Ok(Kind::For(For { pattern, iterator: Expr::parse_without_eager_brace(input)?, body: block::braced(input)? }))
}
