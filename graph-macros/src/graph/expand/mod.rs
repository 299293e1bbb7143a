//! A checked graph to `GraphBuilder` calls.
//!
//! Calls carry the spans of the user's tokens, for rustc's messages and for `#[track_caller]`. The variables around
//! them are hygienic, and every path is absolute.

mod block;
mod control;
mod memory;
mod statement;
mod value;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::excerpt::Excerpt;
use super::syntax::Block;

pub fn graph(graph: &Block) -> TokenStream {
    let (host, body) = (local("host"), block::block(graph));
    quote!({
        use ::cuda_graph::__private::Place as _;
        let #host = ::cuda_graph::__private::HostSide::default();
        ::cuda_graph::__private::HostSide::build(&#host, #body)
    })
}

/// The errors, and a value of the macro's type so that the code around it adds none.
pub fn rejected(errors: syn::Error) -> TokenStream {
    let errors = errors.into_compile_error();
    quote!({
        #errors
        ::cuda_graph::__private::GraphBuilder::new().build()
    })
}

/// A variable of the expansion. Hygiene hides it from the user's code; the prefix keeps it apart from the user's
/// constants, which hygiene does not.
fn local(name: &str) -> Ident {
    Ident::new(&format!("__graph_{name}"), Span::mixed_site())
}

/// A call of the support module's `function`, which rustc sees as standing where `source` does.
fn support(source: &Excerpt, function: TokenStream, arguments: TokenStream) -> TokenStream {
    let path = quote!(::cuda_graph::__private::#function).into_iter().map(|mut token| {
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
