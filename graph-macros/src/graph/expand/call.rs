//! Calls of kernels.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, Path};

use super::memory::{place, view};
use super::statement::pair;
use super::value::{size, value};
use super::{add, local, support};
use crate::graph::excerpt::{Excerpt, text};
use crate::graph::syntax::{Argument, Form, Launch, Leaf, Shape, Value, bare};

pub fn argument(argument: &Argument) -> TokenStream {
    match argument {
        Argument::Memory(memory) => view(memory),
        Argument::Reference(Value { form, source }) if let Form::Host(Leaf { expr, .. }) = &**form => {
            let (borrowed, label) = (place(expr, false), text(expr));
            support(source, quote!(by_reference), quote!(#borrowed, #label))
        }
        Argument::Value(Value { form, source }) if let Form::Host(Leaf { expr, route: None }) = &**form => {
            support(source, quote!(by_value), place(expr, false))
        }
        Argument::Value(scalar) | Argument::Reference(scalar) => value(scalar),
    }
}

/// `path::call(arguments)`, in the order of checking that the support module's `Arity` describes.
///
/// The path stands in a pattern. Before `::call`, rustc would take a misspelled one for a crate, and suggest `cargo add`.
fn call(span: Span, path: &Path, parentheses: Span, arguments: &[Argument]) -> TokenStream {
    let (mut statements, mut passed, arity) = (TokenStream::new(), Vec::new(), local("arity"));
    let (mut memory, mut values) = (Vec::new(), Vec::new());
    for (number, written) in arguments.iter().enumerate() {
        let [given, variable] = ["given", "argument"].map(|name| local(&format!("{name}_{number}")));
        let evaluated = argument(written);
        statements.extend(quote!(let #given = #evaluated; let #variable;));
        let (source, list) = match written {
            Argument::Memory(view) => (&view.source, &mut memory),
            Argument::Value(value) | Argument::Reference(value) => (&value.source, &mut values),
        };
        passed.push(support(source, quote!(argument), quote!(#variable)));
        list.push(quote!(#variable = #arity.graph_pass(#given);));
    }
    let (passed, count, mut kernel) = (quote_spanned!(parentheses=> (#(#passed),*)), arguments.len(), local("kernel"));
    kernel.set_span(kernel.span().located_at(span));
    let call = quote_spanned!(span=> {
        let #kernel @ #path { .. } = ::core::default::Default::default();
        #kernel.called #passed
    });
    statements.extend(quote! {
        let mut #arity = ::cuda_graph::macro_support::Arity::new([(); #count]);
        *#arity.keep(#call) = { #(#memory)* #(#values)* };
        #arity.made()
    });
    quote_spanned!(span=> { #statements })
}

pub fn kernel(span: Span, path: &Path, shape: &Shape, parentheses: Span, arguments: &[Argument]) -> TokenStream {
    let (source, call) = (Excerpt::new(path), call(span, path, parentheses, arguments));
    let over_elements = || support(&source, quote!(over_elements), call.clone());
    match shape {
        Shape::Implied => add(span, "call", over_elements()),
        Shape::Extent(extent) => add(span, "call_over", pair(size(extent), over_elements())),
        Shape::Launch(shape) => {
            add(span, "call_shaped", pair(launch(span, shape), support(&source, quote!(over_threads), call)))
        }
    }
}

pub fn foreign(span: Span, kernel: &Expr, shape: &Launch, arguments: &[Argument]) -> TokenStream {
    let kernel = match bare(kernel) {
        Expr::Reference(reference) => place(&reference.expr, false),
        kernel => place(kernel, false),
    };
    let (shape, arguments) = (launch(span, shape), arguments.iter().map(argument));
    let arguments = quote_spanned!(span=> [#(::cuda_graph::macro_support::ForeignArgument::from(#arguments)),*]);
    add(span, "foreign", quote!(#kernel, #shape, #arguments))
}

fn launch(span: Span, launch: &Launch) -> TokenStream {
    let [grid, block] = [&launch.grid, &launch.block].map(|sizes| {
        let axes = ["x", "y", "z"].map(|axis| Ident::new(axis, span));
        let calls = axes.iter().zip(sizes.iter().map(size)).map(|(axis, size)| quote_spanned!(span=> #axis(#size)));
        quote_spanned!(span=> ::cuda_graph::macro_support::Dim::#(#calls).*)
    });
    let shared_bytes = launch.shared_bytes.iter().map(size);
    quote_spanned!(span=> ::cuda_graph::macro_support::Shape::new(#grid, #block) #(.shared(#shared_bytes))*)
}
