//! Places, views and the targets of assignments.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;

use super::value::size;
use super::{local, support};
use crate::graph::excerpt::{Excerpt, text};
use crate::graph::syntax::{Memory, Target, bare};

/// Borrows what `expr` refers to. As a method call, it sees through references and smart pointers.
pub fn place(expr: &Expr, mutable: bool) -> TokenStream {
    let span = Excerpt::new(expr).end;
    // syn puts parentheses around the receiver only where precedence needs them.
    let call = syn::ExprMethodCall {
        attrs: Vec::new(),
        receiver: Box::new(bare(expr).clone()),
        dot_token: syn::Token![.](span),
        method: Ident::new(if mutable { "as_graph_operand_mut" } else { "as_graph_operand" }, span),
        turbofish: None,
        paren_token: syn::token::Paren(span),
        args: syn::punctuated::Punctuated::new(),
    };
    call.into_token_stream()
}

/// A `View`, a `ViewMut` or `Rows`.
pub fn view(memory: &Memory) -> TokenStream {
    let (borrowed, label, span) = (place(&memory.place, memory.mutable), text(&memory.place), memory.source.end);
    let function = if memory.mutable { quote!(write) } else { quote!(read) };
    let whole = support(&memory.source, function, quote!(#borrowed, #label));
    let start = memory.range.iter().flat_map(|bounds| &bounds.start).map(size);
    let end = memory.range.iter().filter_map(|bounds| {
        let end = bounds.end.as_ref()?;
        Some(if bounds.inclusive { support(&end.source, quote!(after), size(end)) } else { size(end) })
    });
    let width = memory.row_width.iter().map(size);
    quote_spanned!(span=> #whole #(.start(#start))* #(.end(#end))* #(.rows(#width))*)
}

/// A `ViewMut` that starts at the value to assign.
pub fn target(target: &Target) -> TokenStream {
    let (borrowed, label) = (place(&target.place, true), text(&target.place));
    match target.index.as_ref().map(size) {
        None => support(&target.source, quote!(scalar_target), quote!(#borrowed, #label)),
        // The index comes first, since it may read the buffer.
        Some(index) => {
            let host = local("host");
            support(&target.source, quote!(element_target), quote!(&#host, #index, #borrowed, #label))
        }
    }
}
