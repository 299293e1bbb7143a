//! `unroll!`: a `for` loop becomes a closure that graph-device calls once for each iteration, with no loop.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{Error, Expr, ExprForLoop, ExprRange, Ident, Item, RangeLimits, Result};

/// Expands `unroll! { for pattern in start..end { body } }`.
pub fn unroll(tokens: TokenStream) -> TokenStream {
    syn::parse2(tokens).and_then(expand).unwrap_or_else(Error::into_compile_error)
}

fn expand(ExprForLoop { label, pat, expr, body, .. }: ExprForLoop) -> Result<TokenStream> {
    let Expr::Range(ExprRange { start: Some(start), limits, end: Some(end), .. }) = &*expr else {
        let message = "`unroll!` takes a range of `usize` constants\nhelp: write `for i in 0..N`, and index with `i`";
        return Err(Error::new_spanned(expr, message));
    };
    let mut exit = Exit(None);
    exit.visit_block(&body);
    if let Some(tokens) = exit.0 {
        let message = "an unrolled loop cannot return from its function\nhelp: set a variable, and `break`";
        return Err(Error::new_spanned(tokens, message));
    }
    let end = if matches!(limits, RangeLimits::Closed(_)) { quote!((#end) + 1) } else { quote!(#end) };
    let [index, has_run] = ["index", "has_run"].map(|name| Ident::new(name, Span::mixed_site()));
    // The `loop` runs the body once, and is what its `break` and `continue` refer to.
    Ok(quote! {
        ::graph_device::unrolling::each::<{ #start }, { #end }>(#[inline(always)] |#index| {
            let mut #has_run = false;
            #label loop {
                if ::core::mem::replace(&mut #has_run, true) {
                    return ::graph_device::unrolling::Next::Continue;
                }
                let #pat = #index;
                #body
            }
            #[allow(unreachable_code)]
            ::graph_device::unrolling::Next::Break
        })
    })
}

/// Finds a `return` or a `?` that would leave the function around the loop.
struct Exit(Option<TokenStream>);

impl Visit<'_> for Exit {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Return(_) | Expr::Try(_) => self.0 = Some(expr.to_token_stream()),
            Expr::Closure(_) => {}
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_item(&mut self, _: &Item) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_unrolled_is_refused() {
        let expansion = |tokens| unroll(tokens).to_string();
        assert!(expansion(quote!(for x in row.iter() {})).contains("takes a range of `usize` constants"));
        assert!(
            expansion(quote!(for i in 0..4 {
                if i == n {
                    return;
                }
            }))
            .contains("cannot return")
        );
        assert!(
            expansion(quote!(for i in 0..4 {
                row.get(i)?;
            }))
            .contains("cannot return")
        );
        assert!(
            !expansion(quote!(for i in 0..4 {
                apply(|| {
                    return i;
                });
            }))
            .contains("compile_error")
        );
    }
}
