//! A graph to `GraphBuilder` calls.
//!
//! Calls carry the spans of the user's tokens, for rustc's messages and for `#[track_caller]`. The variables around
//! them are hygienic, and every path is absolute.

mod assignment;
mod binding;
mod block;
mod call;
mod control;
mod memory;
mod statement;
mod value;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::excerpt::Excerpt;
use super::syntax::Block;

pub fn graph(graph: &Block, errors: Option<syn::Error>) -> TokenStream {
    let errors = errors.map(syn::Error::into_compile_error);
    let (host, body) = (local("host"), block::block(graph));
    quote!({
        #errors
        use ::cuda_graph::macro_support::{Miscounted as _, Narrow as _, OnHost as _, Place as _, Probed as _};
        let #host: ::cuda_graph::macro_support::HostSide = ::core::default::Default::default();
        ::cuda_graph::macro_support::HostSide::build(&#host, #body)
    })
}

/// A variable of the expansion. Hygiene hides it from the user's code; the prefix keeps it apart from the user's
/// constants, which hygiene does not.
fn local(name: &str) -> Ident {
    Ident::new(&format!("__graph_{name}"), Span::mixed_site())
}

/// A call of the support module's `function`, which rustc sees as standing where `source` does.
fn support(source: &Excerpt, function: TokenStream, arguments: TokenStream) -> TokenStream {
    let path = quote!(::cuda_graph::macro_support::#function).into_iter().map(|mut token| {
        token.set_span(source.start);
        token
    });
    quote_spanned!(source.end=> #(#path)*(#arguments))
}

/// `builder.method(arguments)`, which the builder sees as called from `span`.
fn add(span: Span, method: &str, arguments: impl ToTokens) -> TokenStream {
    let (builder, method) = (local("builder"), Ident::new(method, span));
    quote_spanned!(span=> #builder.#method(#arguments))
}
