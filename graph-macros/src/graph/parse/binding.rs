//! `let`, in all of its forms.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{Expr, GenericArgument, Pat, PathArguments, Token};

use super::call::{misuse, wrong_count};
use super::memory::memory;
use super::statement::Parsed;
use super::value::value;
use crate::graph::excerpt::{Excerpt, text};
use crate::graph::syntax::{Binding, Bound, Item, Kind, Let, Statement, bare};
use crate::report::mistake;

pub fn declaration(input: ParseStream) -> syn::Result<Parsed> {
    input.parse::<Token![let]>()?;
    let pattern = Pat::parse_single(input)?;
    let ty = input.parse::<Option<Token![:]>>()?.map(|_| input.parse()).transpose()?;
    input.parse::<Token![=]>()?;
    sort(Binding { pattern, ty, value: input.parse()? })
}

/// Makes `let (a, b) = (x, y);` a `let` for each, so that each can be of any form, unless `y` mentions an earlier `a`.
pub fn split(item: Item) -> syn::Result<Vec<Item>> {
    if let Item::Statement(statement) = &item
        && let (None, Kind::Let(Let::Host(binding))) = (&statement.name, &statement.kind)
        && let (Pat::Tuple(patterns), None, Expr::Tuple(values)) = (&binding.pattern, &binding.ty, bare(&binding.value))
        && patterns.elems.len() == values.elems.len()
        && !patterns.elems.iter().any(|pattern| matches!(pattern, Pat::Rest(_)))
    {
        let (mut earlier, mut items) = (Vec::new(), Vec::new());
        for (pattern, value) in patterns.elems.iter().zip(&values.elems) {
            if mentions(value.to_token_stream(), &earlier) {
                return Ok(vec![item]);
            }
            earlier.extend(Bound::by_pattern(pattern));
            let Parsed { title, span, kind } =
                sort(Binding { pattern: pattern.clone(), ty: None, value: value.clone() })?;
            items.push(Item::Statement(Box::new(Statement { name: None, title, span, kind, inputs: Vec::new() })));
        }
        return Ok(items);
    }
    Ok(vec![item])
}

/// Whether one of `names` is among `tokens`, other than as a field or a method.
fn mentions(tokens: TokenStream, names: &[Ident]) -> bool {
    let mut dots = 0;
    tokens.into_iter().any(|token| {
        let is_dot = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '.');
        let is_member = dots == 1;
        dots = if is_dot { dots + 1 } else { 0 };
        match token {
            TokenTree::Ident(word) => !is_member && names.contains(&word),
            TokenTree::Group(group) => mentions(group.stream(), names),
            _ => false,
        }
    })
}

fn sort(binding: Binding) -> syn::Result<Parsed> {
    let (title, span) = (format!("let {} = ..", text(&binding.pattern)), Excerpt::new(&binding.pattern).end);
    let variable = match &binding.pattern {
        Pat::Ident(syn::PatIdent { by_ref: None, subpat: None, ident, .. }) => ident.clone(),
        _ => return Ok(Parsed { title, span, kind: Kind::Let(Let::Host(binding)) }),
    };
    if let Some((allocator, call)) = allocator(&binding.value) {
        if let Some(ty) = &binding.ty {
            let help = "give the element type in the call: `alloc::<f64>(n)` or `scalar::<f64>(0.0)`";
            return Err(mistake(ty, format!("a `let` with `{}` takes no type", allocator.ident), help));
        }
        return allocation(variable, allocator, call);
    }
    let kind = match bare(&binding.value) {
        Expr::Reference(_) if binding.ty.is_none() => {
            let memory = memory(&binding.value)?;
            if memory.row_width.is_some() {
                let help = format!("name the view, and pass `&{variable}.rows(width)`");
                return Err(mistake(&binding.value, "a `let` cannot name rows", help));
            }
            Kind::Let(Let::Reference(variable, memory))
        }
        Expr::Reference(_) | Expr::Range(_) | Expr::Tuple(_) | Expr::Closure(_) => Kind::Let(Let::Host(binding)),
        _ => Kind::Scalar {
            variable,
            element: binding.ty.clone(),
            value: value(&binding.value)?,
            plain: Some(Box::new(binding)),
            is_steady: false,
        },
    };
    Ok(Parsed { title, span, kind })
}

fn allocation(variable: Ident, allocator: &syn::PathSegment, call: &syn::ExprCall) -> syn::Result<Parsed> {
    let name = &allocator.ident;
    let element = match &allocator.arguments {
        PathArguments::None => None,
        PathArguments::AngleBracketed(list)
            if let [GenericArgument::Type(element)] = Vec::from_iter(&list.args)[..] =>
        {
            Some(element.clone())
        }
        _ => return Err(misuse(name, "takes one type, that of its elements")),
    };
    let [operand] = Vec::from_iter(&call.args)[..] else { return Err(wrong_count(name, call.args.len())) };
    let title = format!("let {variable} = {name}(..)");
    let kind = if name == "alloc" {
        Kind::Alloc { variable, element, length: operand.clone() }
    } else {
        Kind::Scalar { variable, element, value: value(operand)?, plain: None, is_steady: false }
    };
    Ok(Parsed { title, span: name.span(), kind })
}

/// The `alloc` or `scalar` that `expr` calls.
fn allocator(expr: &Expr) -> Option<(&syn::PathSegment, &syn::ExprCall)> {
    let Expr::Call(call) = bare(expr) else { return None };
    let Expr::Path(function) = bare(&call.func) else { return None };
    let [name] = Vec::from_iter(&function.path.segments)[..] else { return None };
    (name.ident == "alloc" || name.ident == "scalar").then_some((name, call))
}
