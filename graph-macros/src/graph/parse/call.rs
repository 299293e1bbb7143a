//! Statements that look like calls: kernels and the built-in nodes.

use proc_macro2::{Ident, Span};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Expr, Path, Token, token};

use super::memory::{argument, lent, operand};
use super::statement::Parsed;
use super::value::value;
use super::{keyword, shape};
use crate::graph::excerpt::text;
use crate::graph::syntax::{Argument, Kind, Shape, identifier};
use crate::report::mistake;

/// How each built-in is written.
fn usage(name: &str) -> Option<&'static str> {
    Some(match name {
        "alloc" => "let t = alloc::<T>(length);",
        "scalar" => "let s = scalar(value);",
        "free" => "free(t);",
        "copy" => "copy(&source, &mut destination);",
        "fill" => "fill(&mut destination, value);",
        "swap" => "swap(&mut a, &mut b);",
        "send" => "send(&sender, value);",
        "empty" => "empty();",
        "host" => "host(|input, output| .., &input, &mut output);",
        "record" => "record(&event);",
        "wait" => "wait(&event);",
        "graph" => "graph(&child);",
        "capture" => "unsafe { capture(|stream, input, output| .., &input, &mut output) }",
        "foreign" => "unsafe { foreign(kernel<<<grid, block>>>(arguments)) }",
        _ => return None,
    })
}

pub fn misuse(name: &Ident, problem: &str) -> syn::Error {
    let usage = usage(&name.to_string()).unwrap_or_default();
    mistake(name, format!("`{name}` {problem}"), format!("write `{usage}`"))
}

/// Whether a path comes next, and then arguments or a launch shape.
pub fn is_next(input: ParseStream) -> bool {
    let ahead = input.fork();
    path(&ahead).is_ok() && (shape::is_next(&ahead) || ahead.peek(token::Paren) && ends_after_group(&ahead))
}

/// Tells `f(x);` from an assignment to `f(x).total`.
fn ends_after_group(input: ParseStream) -> bool {
    !(input.peek2(Token![.]) || input.peek2(token::Bracket))
}

/// A path as expressions write it, which stops before a `<` that follows no `::`.
fn path(input: ParseStream) -> syn::Result<Path> {
    input.parse::<syn::ExprPath>().and_then(|path| match path.qself {
        None if path.path.is_ident("self") => Err(syn::Error::new_spanned(path, "`self` is no kernel")),
        None => Ok(path.path),
        Some(_) => Err(syn::Error::new_spanned(path, "expected the name of a kernel")),
    })
}

fn parenthesized(input: ParseStream) -> syn::Result<Vec<Expr>> {
    let content;
    syn::parenthesized!(content in input);
    Ok(content.parse_terminated(Expr::parse, Token![,])?.into_iter().collect())
}

fn arguments(exprs: &[Expr]) -> syn::Result<Vec<Argument>> {
    exprs.iter().map(argument).collect()
}

pub fn unsafe_call(input: ParseStream) -> syn::Result<Parsed> {
    let keyword = input.parse::<Token![unsafe]>()?;
    let not_one_call = || {
        let help = "give each kernel, `capture` and `foreign` an `unsafe { .. }` of its own";
        mistake(keyword, "an `unsafe` block in a graph holds exactly one call", help)
    };
    let content;
    syn::braced!(content in input);
    let parsed = if content.peek(keyword::foreign) && content.peek2(token::Paren) {
        foreign(&content, keyword.span)?
    } else if is_next(&content) {
        call(&content, Some(keyword.span))?
    } else {
        return Err(not_one_call());
    };
    content.parse::<Option<Token![;]>>()?;
    if content.is_empty() { Ok(parsed) } else { Err(not_one_call()) }
}

pub fn call(input: ParseStream, unsafety: Option<Span>) -> syn::Result<Parsed> {
    let path = path(input)?;
    let title = format!("{}(..)", text(&path));
    let span = path.segments.last().map_or_else(Span::call_site, |segment| segment.ident.span());
    let shape = shape::shape(input)?;
    let kind = match (path.get_ident().filter(|name| usage(&name.to_string()).is_some()), &shape) {
        (Some(name), Shape::Implied) => built_in(name, input, unsafety)?,
        _ if path.segments.len() == 1 && path.segments[0].ident == "alloc" => {
            return Err(misuse(&path.segments[0].ident, "needs a `let` to name its memory"));
        }
        _ => {
            let parentheses = input.cursor().token_tree().map_or(span, |(group, _)| group.span());
            Kind::Kernel { path, shape, parentheses, arguments: arguments(&parenthesized(input)?)?, unsafety }
        }
    };
    Ok(Parsed { title, span, kind })
}

fn built_in(name: &Ident, input: ParseStream, unsafety: Option<Span>) -> syn::Result<Kind> {
    let word = name.to_string();
    match (word.as_str(), unsafety) {
        ("capture" | "foreign", None) => return Err(misuse(name, "runs code that the graph cannot check")),
        ("alloc" | "scalar", _) => return Err(misuse(name, "needs a `let` to name its memory")),
        ("capture", _) | (_, None) => {}
        (_, Some(_)) => return Err(misuse(name, "is safe, and takes no `unsafe` block")),
    }
    Ok(match (word.as_str(), &parenthesized(input)?[..]) {
        ("copy", [source, destination]) => {
            Kind::Copy { source: operand(name, source, false)?, destination: operand(name, destination, true)? }
        }
        ("fill", [destination, with]) => {
            Kind::Fill { destination: operand(name, destination, true)?, value: value(with)? }
        }
        ("swap", [first, second]) => Kind::Swap(operand(name, first, true)?, operand(name, second, true)?),
        ("send", [sender, sent]) => Kind::Send { sender: sender.clone(), sent: super::channel::sent(name, sent)? },
        ("empty", []) => Kind::Empty,
        ("record", [event]) => Kind::Record(event.clone()),
        ("wait", [event]) => Kind::Wait(event.clone()),
        ("graph", [child]) => Kind::Child(child.clone()),
        ("free", [temporary]) => match identifier(temporary) {
            Some(variable) => Kind::Free(variable.clone()),
            None => return Err(misuse(name, "takes the bare name that `let` gave to the memory")),
        },
        ("host", [closure, rest @ ..]) => Kind::Host { closure: closure.clone(), operands: lent(rest)? },
        ("capture", [closure, rest @ ..]) if let Some(unsafety) = unsafety => {
            Kind::Capture { closure: closure.clone(), operands: lent(rest)?, unsafety }
        }
        (_, found) => return Err(wrong_count(name, found.len())),
    })
}

pub fn wrong_count(name: &Ident, count: usize) -> syn::Error {
    misuse(name, &format!("does not take {count} argument{}", if count == 1 { "" } else { "s" }))
}

/// `foreign(kernel<<<grid, block>>>(arguments))` or `foreign(&kernel, grid, block, arguments)`.
fn foreign(input: ParseStream, unsafety: Span) -> syn::Result<Parsed> {
    let name: Ident = input.parse()?;
    let content;
    syn::parenthesized!(content in input);
    let mut head = proc_macro2::TokenStream::new();
    let ahead = content.fork();
    while !(ahead.is_empty() || ahead.peek(Token![,]) || shape::is_next(&ahead)) {
        head.extend([ahead.parse::<proc_macro2::TokenTree>()?]);
    }
    let no_shape = || misuse(&name, "needs a kernel, a grid and a block");
    let kind = if shape::is_next(&ahead) {
        syn::parse::discouraged::Speculative::advance_to(&content, &ahead);
        let Shape::Launch(launch) = shape::shape(&content)? else { return Err(no_shape()) };
        let arguments = arguments(&parenthesized(&content)?)?;
        content.parse::<Option<Token![,]>>()?;
        Kind::Foreign { kernel: syn::parse2(head)?, launch, arguments, unsafety }
    } else {
        let parts: Vec<Expr> = Punctuated::<Expr, Token![,]>::parse_terminated(&content)?.into_iter().collect();
        let [kernel, grid, block, rest @ ..] = &parts[..] else { return Err(no_shape()) };
        let launch = shape::launch(grid, block, None)?;
        Kind::Foreign { kernel: kernel.clone(), launch, arguments: arguments(rest)?, unsafety }
    };
    Ok(Parsed { title: "foreign(..)".to_owned(), span: name.span(), kind })
}
