//! One statement, as one call on its block's builder.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{BinOp, Expr, Path, Type};

use super::memory::{place, target, view};
use super::value::{binary, size, value};
use super::{add, block, control, local, support};
use crate::graph::excerpt::Excerpt;
use crate::graph::syntax::{Argument, Form, Kind, Launch, Memory, Shape, Statement, Target, Value, bare};

/// Rust statements that add `statement`, and bind its node to the pattern `node`.
pub fn statement(statement: &Statement, node: &TokenStream) -> TokenStream {
    let span = statement.span;
    let call = match &statement.kind {
        Kind::Alloc { variable, element, length } => return declare(span, "alloc", node, variable, element, length),
        Kind::Scalar { variable, element, value: first } => {
            return declare(span, "scalar", node, variable, element, value(first));
        }
        Kind::Kernel { path, shape, parentheses, arguments, unsafety } => {
            let call = kernel(span, path, shape, *parentheses, arguments);
            // Only the arguments can need this, and the macro's own span keeps rustc from calling it unused.
            if unsafety.is_some() { quote!(unsafe { #call }) } else { call }
        }
        Kind::Foreign { kernel, launch, arguments, unsafety } => {
            let call = foreign(span, kernel, launch, arguments);
            quote_spanned!(*unsafety=> unsafe { #call })
        }
        Kind::Capture { closure, operands, unsafety } => {
            let call = add(span, "capture", lend(span, operands, "to_stream", closure));
            quote_spanned!(*unsafety=> unsafe { #call })
        }
        Kind::Host { closure, operands } => add(span, "host", lend(span, operands, "to_host", closure)),
        Kind::Assign { target, operator, value } => assign(span, target, *operator, value),
        Kind::Free(variable) => add(span, "free", place(&syn::parse_quote!(#variable), false)),
        Kind::Copy { source, destination } => add(span, "copy", pair(view(source), view(destination))),
        Kind::Fill { destination, value: with } => add(span, "fill", pair(view(destination), value(with))),
        Kind::Swap(first, second) => add(span, "swap", pair(view(first), view(second))),
        Kind::Send { sender, value: sent } => add(span, "send", pair(quote!(#sender), value(sent))),
        Kind::Empty => add(span, "empty", quote!()),
        Kind::Record(event) => add(span, "record", event),
        Kind::Wait(event) => add(span, "wait", event),
        Kind::Child(child) => add(span, "graph", child),
        Kind::If { branches, otherwise } => control::conditional(span, branches, otherwise.as_ref()),
        Kind::Match { selector, arms } => control::selection(span, selector, arms),
        Kind::Loop(repeated) => control::conditional_loop(span, repeated),
        Kind::Repeat(range, body) => control::repeat(span, range, body),
        Kind::Break => add(span, "break_loop", quote!()),
        Kind::For(repeated) => add(span, "group", block::repeated_block(repeated)),
    };
    quote!(let #node = #call;)
}

fn pair(first: TokenStream, second: TokenStream) -> TokenStream {
    quote!(#first, #second)
}

fn declare(
    span: Span,
    method: &str,
    node: &TokenStream,
    variable: &Ident,
    element: &Option<Type>,
    argument: impl ToTokens,
) -> TokenStream {
    let (builder, method, label) = (local("builder"), Ident::new(method, span), variable.to_string());
    let element = element.as_ref().map(|element| quote!(::<#element>));
    let call = quote_spanned!(span=> #builder.#method #element(#argument));
    // The mutable borrow keeps rustc from warning about a temporary that is only read, or never used.
    quote! {
        let (#node, mut #variable) = #call;
        #builder.label(&*&mut #variable, #label);
    }
}

fn argument(argument: &Argument) -> TokenStream {
    match argument {
        Argument::Memory(memory) => view(memory),
        Argument::Value(Value { form, source }) if let Form::Host(expr) = &**form => {
            support(source, quote!(by_value), place(expr, false))
        }
        Argument::Value(scalar) => value(scalar),
    }
}

fn kernel(span: Span, path: &Path, shape: &Shape, parentheses: Span, arguments: &[Argument]) -> TokenStream {
    let (source, arguments) = (Excerpt::new(path), arguments.iter().map(argument));
    let arguments = quote_spanned!(parentheses=> (#(#arguments),*));
    let call = quote_spanned!(span=> #path::call #arguments);
    let over_elements = || support(&source, quote!(over_elements), call.clone());
    match shape {
        Shape::Implied => add(span, "call", over_elements()),
        Shape::Extent(extent) => add(span, "call_over", pair(size(extent), over_elements())),
        Shape::Launch(shape) => {
            add(span, "call_shaped", pair(launch(span, shape), support(&source, quote!(over_threads), call)))
        }
    }
}

fn foreign(span: Span, kernel: &Expr, shape: &Launch, arguments: &[Argument]) -> TokenStream {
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

fn lend(span: Span, operands: &[Memory], method: &str, closure: &Expr) -> TokenStream {
    let (views, method) = (operands.iter().map(view), Ident::new(method, span));
    quote_spanned!(span=> ::cuda_graph::macro_support::Lend((#(#views,)*)).#method(#closure))
}

fn assign(span: Span, left: &Target, operator: Option<BinOp>, right: &Value) -> TokenStream {
    let (view, expression) = (target(left), value(right));
    let Some(operator) = operator else { return add(span, "assign", pair(view, expression)) };
    let (written, result) = (local("target"), local("value"));
    let current = support(&left.source, quote!(current), quote!(&#written));
    let expression = binary(&Excerpt::new(operator), current, operator, expression);
    let call = add(span, "assign", quote!(#written, #result));
    quote!({
        let #written = #view;
        let #result = #expression;
        #call
    })
}
