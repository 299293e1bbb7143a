//! `cuda_graph!`: parse, resolve, check, expand.
//!
//! Parsing reports all of its errors together, and so do the next two stages. Expansion has no error path: types, argument
//! counts and mutability are left to rustc, on code that carries the user's spans.

mod check;
mod excerpt;
mod expand;
mod parse;
mod resolve;
mod syntax;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;

use crate::report::Report;

pub fn cuda_graph(tokens: TokenStream) -> TokenStream {
    let (graph, verdict) = analyze(tokens);
    expand::graph(&graph, verdict.err())
}

/// A graph with mistakes is expanded too, or an empty one if it does not parse. So rustc adds its type errors to the
/// same report, and finds no fault with the code around the macro.
fn analyze(tokens: TokenStream) -> (syntax::Block, syn::Result<()>) {
    match parse::parse(tokens) {
        Ok(mut graph) => {
            let mut report = Report::default();
            resolve::resolve(&mut graph, &mut report);
            let verdict = check::check(&mut graph, report);
            (graph, verdict)
        }
        Err(errors) => (syntax::Block { items: Vec::new() }, Err(errors)),
    }
}
