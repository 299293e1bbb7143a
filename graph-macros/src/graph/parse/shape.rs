//! `<<<n>>>` and `<<<grid, block, shared_bytes>>>`.

use proc_macro2::{TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, Token, token};

use super::value::value;
use crate::graph::syntax::{Launch, Shape, Value, bare};
use crate::report::mistake;

const FORMS: &str = "write `<<<n>>>`, `<<<grid, block>>>` or `<<<grid, block, shared_bytes>>>`, then the arguments";

pub fn is_next(input: ParseStream) -> bool {
    input.peek(Token![<]) && input.peek2(Token![<]) && input.peek3(Token![<])
}

fn closes(input: ParseStream) -> bool {
    let ahead = input.fork();
    (0..3).all(|_| ahead.parse::<Token![>]>().is_ok()) && ahead.peek(token::Paren)
}

pub fn shape(input: ParseStream) -> syn::Result<Shape> {
    if !is_next(input) {
        return Ok(Shape::Implied);
    }
    let three = || (0..3).map(|_| input.parse::<TokenTree>()).collect::<syn::Result<TokenStream>>();
    let opening = three()?;
    // The closing `>>>` would parse as a shift, so the contents are cut out first.
    let mut contents = TokenStream::new();
    while !closes(input) {
        if input.is_empty() || input.peek(Token![;]) {
            return Err(mistake(opening, "this `<<<` has no `>>>(..)`", FORMS));
        }
        contents.extend([input.parse::<TokenTree>()?]);
    }
    let closing = three()?;
    let parts = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(contents.clone())?;
    match parts.iter().collect::<Vec<_>>()[..] {
        [extent] => Ok(Shape::Extent(value(extent)?)),
        [grid, block] => launch(grid, block, None).map(Shape::Launch),
        [grid, block, shared_bytes] => launch(grid, block, Some(shared_bytes)).map(Shape::Launch),
        _ => {
            let message = format!("a launch shape has 1 to 3 parts, not {}", parts.len());
            Err(mistake(quote::quote!(#opening #contents #closing), message, FORMS))
        }
    }
}

pub fn launch(grid: &Expr, block: &Expr, shared_bytes: Option<&Expr>) -> syn::Result<Launch> {
    Ok(Launch {
        grid: dimensions(grid)?,
        block: dimensions(block)?,
        shared_bytes: shared_bytes.map(value).transpose()?,
    })
}

fn dimensions(expr: &Expr) -> syn::Result<Vec<Value>> {
    match bare(expr) {
        Expr::Tuple(tuple) if (1..=3).contains(&tuple.elems.len()) => tuple.elems.iter().map(value).collect(),
        Expr::Tuple(_) => {
            Err(mistake(expr, "a grid or a block has 1 to 3 dimensions", "write `x`, `(x, y)` or `(x, y, z)`"))
        }
        _ => Ok(vec![value(expr)?]),
    }
}
