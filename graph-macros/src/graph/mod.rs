//! `cuda_graph!`: parse, check, expand.
//!
//! Each of the first two stages reports all of its errors together. Expansion has no error path: types, argument
//! counts and mutability are left to rustc, on code that carries the user's spans.

mod check;
mod excerpt;
mod expand;
mod parse;
mod syntax;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;

pub fn cuda_graph(tokens: TokenStream) -> TokenStream {
    let (graph, verdict) = analyze(tokens);
    expand::graph(&graph, verdict.err())
}

/// A graph with mistakes is expanded too, or an empty one if it does not parse. So rustc adds its type errors to the
/// same report, and finds no fault with the code around the macro.
fn analyze(tokens: TokenStream) -> (syntax::Block, syn::Result<()>) {
    match parse::parse(tokens) {
        Ok(mut graph) => {
            let verdict = check::check(&mut graph);
            (graph, verdict)
        }
        Err(errors) => (syntax::Block { items: Vec::new() }, Err(errors)),
    }
}
