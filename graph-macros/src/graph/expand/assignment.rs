//! Assignments: to one element, to a scalar, or to every element of a buffer or a range.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::BinOp;

use super::memory::{place, view};
use super::value::{binary, expression, size};
use super::{add, local, support};
use crate::graph::excerpt::{Excerpt, text};
use crate::graph::syntax::{Target, Value};

pub fn assign(span: Span, left: &Target, operator: Option<BinOp>, right: &Value) -> TokenStream {
    let [host, builder, written, result] = ["host", "builder", "target", "value"].map(local);
    let target = match left {
        Target::Whole(whole) => {
            let (borrowed, label) = (place(whole, true), text(whole));
            support(&Excerpt::new(whole), quote!(whole_target), quote!(#borrowed, #label))
        }
        Target::Range(range) => support(&range.source, quote!(range_target), view(range)),
        // The index comes first, since it may read the buffer.
        Target::Element { buffer, index, source } => {
            let (index, borrowed, label) = (size(index), place(buffer, true), text(buffer));
            support(source, quote!(element_target), quote!(&#host, #index, #borrowed, #label))
        }
    };
    let assigned = |value: TokenStream| match left {
        Target::Element { .. } => add(span, "assign", quote!(#written, #value)),
        _ => quote_spanned!(span=> ::cuda_graph::macro_support::assign(&mut #builder, #written, #value)),
    };
    let (current, spreads) = match left {
        Target::Element { source, .. } => (support(source, quote!(current), quote!(&#written)), false),
        _ => (quote_spanned!(span=> #written.current()), true),
    };
    let value = match (operator, expression(right, spreads)) {
        (Some(operator), value) => binary(&Excerpt::new(operator), current, operator, value),
        (None, value) => value,
    };
    let call = assigned(support(&right.source, quote!(argument), quote!(#result)));
    quote!({
        let #written = #target;
        let #result = #value;
        #call
    })
}
