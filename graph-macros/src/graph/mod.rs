//! `cuda_graph!`: parse, check, expand.
//!
//! Each of the first two stages reports all of its errors together. Expansion has no error path: types, argument
//! counts and mutability are left to rustc, on code that carries the user's spans.

mod check;
mod excerpt;
mod expand;
mod parse;
mod report;
mod syntax;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;

pub fn cuda_graph(tokens: TokenStream) -> TokenStream {
    match checked(tokens) {
        Ok(graph) => expand::graph(&graph),
        Err(errors) => expand::rejected(errors),
    }
}

fn checked(tokens: TokenStream) -> syn::Result<syntax::Block> {
    let mut graph = parse::parse(tokens)?;
    check::check(&mut graph)?;
    Ok(graph)
}
