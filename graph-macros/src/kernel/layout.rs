//! The macro's part in checking that the host and the GPU give each parameter the same type.
//!
//! `nvptx-builder` does the comparing, from the debug info of [markers](marker).

use nvptx_builder::marker;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, ItemFn};

use super::signature::Signature;

/// The markers of a kernel's instances, and an error for each parameter on which the two builds disagree.
pub fn check(function: &ItemFn, signature: &Signature) -> TokenStream {
    let name = &function.sig.ident;
    let line = name.span().unwrap().line();
    let instances = signature.instances.iter().map(|arguments| quote!(#name<#(#arguments),*>).to_string());
    let names: Vec<_> = instances.map(|instance| marker::name(&instance, line)).collect();
    let markers = markers(function, signature, &names);
    if marker::is_probe() {
        return markers;
    }
    let errors = errors(name, signature, &names).unwrap_or_else(|cause| fail_last(&cause));
    quote!(#[cfg(target_arch = "nvptx64")] #markers #errors)
}

fn markers(function: &ItemFn, signature: &Signature, names: &[String]) -> TokenStream {
    let (kernel, generics) = (&function.sig.ident, &function.sig.generics);
    let (declared, used, bounds) = generics.split_for_impl();
    let fields = signature.parameters.iter().map(|parameter| &parameter.name);
    let kinds = signature.parameters.iter().map(|parameter| parameter.kind_type());
    let statics = names.iter().zip(&signature.instances).map(|(name, arguments)| {
        let name = format_ident!("{name}");
        quote!(static #name: [__Parameters<#(#arguments),*>; 0] = [];)
    });
    quote! {
        const _: () = {
            struct __Parameters #declared #bounds {
                #(#fields: ::graph_device::abi::Layout<#kinds>,)*
                __kernel: ::core::marker::PhantomData<fn(#kernel #used)>,
            }
            #(#statics)*
        };
    }
}

fn errors(kernel: &Ident, signature: &Signature, markers: &[String]) -> Result<TokenStream, String> {
    let mut errors = TokenStream::new();
    for marker in markers {
        for found in marker::disagreements(marker, &kernel.to_string())? {
            let parameter = found.parameter.and_then(|position| signature.parameters.get(position));
            let span: Span = parameter.map_or(kernel.span(), |parameter| parameter.name.span());
            errors.extend(Error::new(span, found.message).into_compile_error());
        }
    }
    Ok(errors)
}

/// Fails the build only if the crate has no other error, which would be the cause, and which rustc words better.
///
/// rustc looks for a static library once the code has compiled, and prints the name of one that does not exist.
fn fail_last(cause: &str) -> TokenStream {
    let library = format!("(none; {cause})");
    quote!(
        #[link(name = #library, kind = "static")]
        unsafe extern "C" {}
    )
}
