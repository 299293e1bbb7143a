//! The macro's part in giving `x.exp()` the bits of `math::exp` on the host. [`methods`] has the whole scheme.

use std::sync::atomic::{AtomicBool, Ordering};

use nvptx_builder::methods::{self, Calls};
use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{ItemFn, parse_quote};

/// Redirects the kernel's calls of inexact methods on floats, and returns the items that go beside it.
pub fn redirect(function: &mut ItemFn) -> TokenStream {
    if function.sig.generics.type_params().next().is_some() {
        function.block.stmts.insert(0, import(quote!(Methods)));
    }
    let mut walk = Walk { calls: methods::calls(), markers: TokenStream::new(), has_redirected: false };
    let body = walk.tokens(function.block.to_token_stream());
    if walk.has_redirected {
        *function.block = parse_quote!(#body);
        function.block.stmts.insert(0, import(quote!(FloatMethods)));
    }
    let (markers, refusal) = (walk.markers, refusal_with_std(&walk.calls));
    quote! {
        #[cfg(target_arch = "nvptx64")]
        const _: () = { #markers };
        #refusal
    }
}

fn import(name: TokenStream) -> syn::Stmt {
    parse_quote!(#[allow(unused_imports)] use ::graph_device::methods::#name as _;)
}

/// Goes through tokens and not syntax, so that it reaches the arguments of macros.
struct Walk {
    calls: Calls,
    markers: TokenStream,
    has_redirected: bool,
}

impl Walk {
    fn tokens(&mut self, tokens: TokenStream) -> TokenStream {
        let (mut output, mut follows_dot) = (TokenStream::new(), false);
        for mut token in tokens {
            match &token {
                TokenTree::Group(group) => {
                    let mut walked = Group::new(group.delimiter(), self.tokens(group.stream()));
                    walked.set_span(group.span());
                    token = walked.into();
                }
                TokenTree::Ident(name) if follows_dot && methods::INEXACT.iter().any(|method| name == method) => {
                    output.extend(self.before_method(name.span()));
                }
                _ => {}
            }
            follows_dot = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '.');
            output.extend([token]);
        }
        output
    }

    fn before_method(&mut self, span: Span) -> Option<TokenStream> {
        self.markers.extend(quote_spanned!(span=> const _: fn() = ::graph_device::methods::redirectable;));
        let at = span.unwrap();
        let is_on_float = self.calls.is_redirected(&at.file(), at.line(), at.column());
        self.has_redirected |= is_on_float;
        is_on_float.then(|| quote_spanned!(span=> __by_reference().))
    }
}

/// If some calls are out of every kernel's reach, fails a build in which `std`'s methods would take them over.
///
/// The crate's own unit tests always link `std`, and are let through.
fn refusal_with_std(calls: &Calls) -> Option<TokenStream> {
    // A rustc compiles one crate, which needs the message once.
    static IS_WRITTEN: AtomicBool = AtomicBool::new(false);
    let message = calls.refusal().filter(|_| !IS_WRITTEN.swap(true, Ordering::Relaxed))?;
    Some(quote! {
        #[cfg(not(test))]
        #[allow(dead_code)]
        mod __float_methods_without_std {
            trait Fallback: Sized {
                fn exp(self) {}
            }
            impl Fallback for f32 {}

            const fn returns_nothing<R>(_: fn(f32) -> R) -> bool {
                ::core::mem::size_of::<R>() == 0
            }
            const _: () = ::core::assert!(returns_nothing(|x| x.exp()), "{}", #message);
        }
    })
}
