//! Scalar expressions. Each expands to an `Expr<T>`, whose `T` rustc infers.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{BinOp, Expr, UnOp};

use super::memory::{leaf, view};
use super::{local, support};
use crate::graph::excerpt::{Excerpt, text};
use crate::graph::syntax::{Form, Value, bare};

pub fn value(scalar: &Value) -> TokenStream {
    expression(scalar, false)
}

/// The value of an assignment `spreads` if its leaves can be buffers, which its target then collects.
pub fn expression(scalar: &Value, spreads: bool) -> TokenStream {
    let (source, host, target) = (&scalar.source, local("host"), local("target"));
    let inner = |operand| expression(operand, spreads);
    let spread = |leaf, label: String| support(source, quote!(spread), quote!(&#host, &#target, #leaf, #label));
    match &*scalar.form {
        Form::Constant(constant) => support(source, quote!(constant), constant.to_token_stream()),
        Form::Host(code) if spreads => spread(leaf(code), text(&code.expr)),
        Form::Host(code) if code.route.is_some() => {
            let borrowed = leaf(code);
            support(source, quote!(part), quote!(&#host, #borrowed))
        }
        Form::Host(code) => support(source, quote!(leaf), leaf(code)),
        Form::View(range) if spreads => {
            let window = support(source, quote!(Window::new), view(range));
            spread(quote!(&#window), text(&range.place))
        }
        // The resolver has refused this.
        Form::View(_) => quote!(::cuda_graph::macro_support::refused()),
        Form::Array(elements) => {
            let elements = elements.iter().map(value);
            support(source, quote!(array), quote!([#(#elements),*]))
        }
        Form::Index(base, index) => {
            let (index, base) = (size(index), leaf(base));
            support(source, quote!(element), quote!(&#host, #index, #base))
        }
        Form::Unary(UnOp::Neg(_), operand) => support(source, quote!(op::neg), inner(operand)),
        Form::Unary(_, operand) => support(source, quote!(op::not), inner(operand)),
        Form::Binary(left, operator, right) => binary(source, inner(left), *operator, inner(right)),
        Form::Cast(operand, to) => {
            let (span, operand) = (source.end, inner(operand));
            let function = quote_spanned!(source.start=> ::cuda_graph::macro_support::Expr::cast);
            quote_spanned!(span=> #function::<#to>(#operand))
        }
        Form::Select(test, then, otherwise) => select(source, [test, then, otherwise], spreads),
        Form::Math(function, operands) => {
            let operands = operands.iter().map(inner);
            support(source, quote!(op::#function), quote!(#(#operands),*))
        }
    }
}

/// A value that must be a `bool`.
pub fn condition(test: &Value) -> TokenStream {
    support(&test.source, quote!(condition), value(test))
}

/// An index, a bound or a length. Any integer type will do, so bare literals would otherwise be `i32`.
pub fn size(size: &Value) -> TokenStream {
    match &*size.form {
        Form::Constant(constant) if is_untyped(constant) => {
            support(&size.source, quote!(constant::<::core::primitive::usize>), constant.to_token_stream())
        }
        _ => value(size),
    }
}

fn is_untyped(constant: &Expr) -> bool {
    match bare(constant) {
        Expr::Lit(literal) => literal.lit.suffix().is_empty(),
        Expr::Binary(binary) => is_untyped(&binary.right) && is_untyped(&binary.left),
        Expr::Unary(unary) => is_untyped(&unary.expr),
        _ => false,
    }
}

pub fn binary(source: &Excerpt, left: TokenStream, operator: BinOp, right: TokenStream) -> TokenStream {
    let function = match operator {
        BinOp::Add(_) => quote!(op::add),
        BinOp::Sub(_) => quote!(op::sub),
        BinOp::Mul(_) => quote!(op::mul),
        BinOp::Div(_) => quote!(op::div),
        BinOp::Rem(_) => quote!(op::rem),
        BinOp::BitAnd(_) => quote!(op::bitand),
        BinOp::BitOr(_) => quote!(op::bitor),
        BinOp::BitXor(_) => quote!(op::bitxor),
        BinOp::Shl(_) => quote!(op::shl),
        BinOp::Shr(_) => quote!(op::shr),
        BinOp::Eq(_) => quote!(op::eq),
        BinOp::Ne(_) => quote!(op::ne),
        BinOp::Lt(_) => quote!(op::lt),
        BinOp::Le(_) => quote!(op::le),
        BinOp::Gt(_) => quote!(op::gt),
        BinOp::Ge(_) => quote!(op::ge),
        _ => unreachable!("the parser gives logic and assignments forms of their own"),
    };
    support(source, function, quote!(#left, #right))
}

/// A side that a host condition rules out is not evaluated, so `if k > 0 { table[k - 1] } else { 0 }` is fine.
fn select(source: &Excerpt, [test, then, otherwise]: [&Value; 3], spreads: bool) -> TokenStream {
    let (choice, test) = (local("choice"), support(&test.source, quote!(condition), expression(test, spreads)));
    let sides = [(true, then), (false, otherwise)].map(|(outcome, side)| {
        let side = expression(side, spreads);
        quote! {
            if ::cuda_graph::macro_support::may_be(&#choice, #outcome) {
                ::core::option::Option::Some(#side)
            } else {
                ::core::option::Option::None
            }
        }
    });
    let chosen = support(source, quote!(choose), quote!(&#choice, #(#sides),*));
    quote_spanned!(source.start=> { let #choice = #test; #chosen })
}
