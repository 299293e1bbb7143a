//! Statements that hold blocks.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use super::block::block;
use super::memory::place;
use super::value::{condition, value};
use super::{add, local, support};
use crate::graph::syntax::{Arm, Block, Counted, Loop, Value};

fn optional(body: Option<&Block>) -> TokenStream {
    match body.map(block) {
        Some(body) => quote!(::core::option::Option::Some(#body)),
        None => quote!(::core::option::Option::None),
    }
}

pub fn conditional(span: Span, branches: &[(Value, Block)], otherwise: Option<&Block>) -> TokenStream {
    let conditions = branches.iter().map(|(test, _)| condition(test));
    let (bodies, otherwise) = (branches.iter().map(|(_, body)| block(body)), optional(otherwise));
    add(span, "if_else", quote!([#((#conditions, #bodies)),*], #otherwise))
}

pub fn selection(span: Span, selector: &Value, arms: &[Arm]) -> TokenStream {
    let (wild, listed): (Vec<&Arm>, Vec<&Arm>) =
        arms.iter().partition(|arm| arm.patterns.iter().any(|pattern| pattern.literal.is_none()));
    let listed = listed.into_iter().map(|arm| {
        let literals = arm.patterns.iter().flat_map(|pattern| &pattern.literal).map(|(literal, _)| literal);
        let body = block(&arm.body);
        quote!((::std::vec![#(#literals),*], #body))
    });
    let (selector, otherwise) = (value(selector), optional(wild.first().map(|arm| &arm.body)));
    add(span, "switch", quote!(#selector, [#(#listed),*], #otherwise))
}

pub fn conditional_loop(span: Span, repeated: &Loop) -> TokenStream {
    let (condition, body) = (condition(&repeated.condition), block(&repeated.body));
    let call = if repeated.tests_first {
        add(span, "while_loop", quote!(#condition, #body))
    } else {
        add(span, "do_while", quote!(#body, #condition))
    };
    if repeated.relies_on.is_empty() {
        return call;
    }
    let source = &repeated.condition.source;
    let with = |others, variable| support(source, quote!(also_reads), quote!(#others, #variable));
    let variables = repeated.relies_on.iter().map(|variable| place(variable, false));
    let proof = support(source, quote!(loop_ends), variables.fold(quote!(::cuda_graph::macro_support::Fixed), with));
    quote!({
        if false {
            #proof;
        }
        #call
    })
}

pub fn repeat(span: Span, Counted { counter, start, end, inclusive }: &Counted, body: &Block) -> TokenStream {
    let range = local("range");
    let (first, last) = (value(start), value(end));
    let function = if *inclusive { quote!(Counter::inclusive) } else { quote!(Counter::new) };
    let bounds = support(&end.source, function, quote!(#first, #last));
    let label = counter.as_ref().map(Ident::to_string).map(|name| quote!(.label(#name)));
    let counter = counter.as_ref().map(|counter| quote!(let #counter = #range.value(); let _ = &#counter;));
    let body = block(body);
    let call = add(span, "repeat", quote!(#range, #body));
    quote!({
        let #range = #bounds #label;
        #counter
        #call
    })
}
