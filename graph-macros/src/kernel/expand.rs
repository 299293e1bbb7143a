//! The items that stand beside a kernel's function.
//!
//! The function stays callable. A struct of the same name, which lives in the namespace of types, carries the rest:
//! so one `use` imports both, and `name::call(…)` infers a generic kernel's instance from its arguments.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{GenericArgument, ItemFn};

use super::layout;
use super::parameter::{Kind, Parameter};
use super::signature::Signature;

pub fn kernel(function: &ItemFn, signature: &Signature) -> TokenStream {
    let (visibility, name, generics) = (&function.vis, &function.sig.ident, &function.sig.generics);
    let (declared, _, bounds) = generics.split_for_impl();
    let types = generics.type_params().map(|parameter| &parameter.ident);
    let inline = (!function.attrs.iter().any(|it| it.path().is_ident("inline"))).then(|| quote!(#[inline(always)]));
    let body = body(function, signature);
    let call = call(function, signature);
    let exports = exports(function, signature);
    let instances = signature.instances.iter().map(|arguments| instance(name, arguments));
    let layouts = layout::check(function, signature);
    quote! {
        #inline
        #[allow(clippy::too_many_arguments)]
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #name #declared #bounds {
            types: ::core::marker::PhantomData<(#(#types,)*)>,
        }

        #[allow(dead_code, clippy::too_many_arguments)]
        const _: () = {
            #body
            #call
            #exports
            #(#instances)*
            #layouts
        };
    }
}

fn body(function: &ItemFn, signature: &Signature) -> TokenStream {
    let name = &function.sig.ident;
    let (declared, used, bounds) = function.sig.generics.split_for_impl();
    let turbofish = used.as_turbofish();
    let kind = |parameter: &Parameter| {
        let kind = parameter.kind_type();
        quote_spanned!(parameter.span=> <#kind as ::graph_device::abi::kind::Kind>)
    };
    let kinds: Vec<_> = signature.parameters.iter().map(kind).collect();
    let numbers: Vec<_> = (0..kinds.len()).collect();
    let held: Vec<_> = numbers.iter().map(|number| format_ident!("held_{number}", span = Span::mixed_site())).collect();
    let frame = Ident::new("_frame", Span::mixed_site());
    quote! {
        unsafe impl #declared ::graph_device::abi::Definition for #name #used #bounds {
            const PARAMETERS: &'static [::graph_device::abi::Parameter] = &[#(#kinds::PARAMETER),*];

            #[inline(always)]
            unsafe fn run(#frame: &::graph_device::abi::Frame) {
                unsafe {
                    #(let mut #held = #kinds::fetch::<#numbers>(#frame);)*
                    #name #turbofish(#(#kinds::pass(&mut #held)),*);
                    #(#kinds::finish::<#numbers>(#held, #frame);)*
                }
            }
        }
    }
}

fn call(function: &ItemFn, signature: &Signature) -> TokenStream {
    let name = &function.sig.ident;
    let (declared, used, bounds) = function.sig.generics.split_for_impl();
    let passed: Vec<_> = signature.parameters.iter().filter(|parameter| parameter.is_passed()).collect();
    let names: Vec<_> = passed.iter().map(|parameter| &parameter.name).collect();
    let kinds = passed.iter().map(|parameter| parameter.kind_type());
    let count = passed.len();
    let shape = if signature.shaped { quote!(Threads) } else { quote!(Elements) };
    quote! {
        #[cfg(not(target_arch = "nvptx64"))]
        impl #declared #name #used #bounds {
            /// This kernel with its arguments, for `GraphBuilder`.
            pub fn call<__Operand>(
                #(#names: impl ::graph_device::abi::Argument<#kinds, __Operand>),*
            ) -> ::graph_device::abi::Call<__Operand, ::graph_device::abi::#shape, #count>
            where
                Self: ::graph_device::abi::Instance,
            {
                unsafe {
                    ::graph_device::abi::Call::new(
                        <Self as ::graph_device::abi::Instance>::kernel(),
                        [#(::graph_device::abi::Argument::into_operand(#names)),*],
                    )
                }
            }
        }
    }
}

/// Keeps each instance's body and combiners in the device build, where nothing calls them.
fn exports(function: &ItemFn, signature: &Signature) -> TokenStream {
    let name = &function.sig.ident;
    let (declared, used, bounds) = function.sig.generics.split_for_impl();
    let reductions = signature.parameters.iter().enumerate().filter(|(_, parameter)| parameter.kind == Kind::Reduce);
    let combiners: Vec<_> = reductions
        .map(|(number, Parameter { arguments, .. })| quote!(::graph_device::abi::combiner::<Self, #arguments, #number>))
        .collect();
    let count = 1 + combiners.len();
    let instances = signature.instances.iter().map(|arguments| quote!(#name::<#(#arguments),*>));
    let instance_count = signature.instances.len();
    quote! {
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            impl #declared #name #used #bounds {
                const fn exports() -> [extern "C" fn(); #count]
                where
                    Self: ::graph_device::abi::Instance,
                {
                    [::graph_device::abi::body::<Self>, #(#combiners),*]
                }
            }

            // The pass that reads the crate before optimization needs no function's code.
            #[cfg(not(nvptx_builder_source))]
            #[used]
            static EXPORTS: [[extern "C" fn(); #count]; #instance_count] = [#(#instances::exports()),*];
        };
    }
}

fn instance(name: &Ident, arguments: &[GenericArgument]) -> TokenStream {
    let instance = quote!(#name<#(#arguments),*>);
    let (text, name) = (instance.to_string(), name.to_string());
    let description = quote! {
        static KERNEL: ::graph_device::abi::Kernel = unsafe {
            ::graph_device::abi::Kernel::new::<#instance>(
                #name,
                ::core::include_str!(::core::concat!(
                    ::core::env!("OUT_DIR", "a kernel crate needs a build.rs that calls `nvptx_builder::build()`"),
                    "/kernels.ptx"
                )),
            )
        };
        &KERNEL
    };
    // The static would make the probe generate the kernel's code.
    let description = if nvptx_builder::marker::is_probe() { quote!(loop {}) } else { description };
    quote! {
        unsafe impl ::graph_device::abi::Instance for #instance {
            const ID: u64 = ::graph_device::abi::id(::core::concat!(
                ::core::module_path!(), " ", #text, " ", ::core::line!(), " ", ::core::column!()
            ));

            #[cfg(not(target_arch = "nvptx64"))]
            fn kernel() -> &'static ::graph_device::abi::Kernel {
                #description
            }
        }
    }
}
