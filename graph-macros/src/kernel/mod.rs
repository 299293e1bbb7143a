//! `#[kernel]`: reads a function's signature, and generates its body for both devices and its typed `call`.

mod expand;
mod layout;
mod parameter;
mod signature;

use proc_macro2::TokenStream;
use syn::ItemFn;

/// Expands `#[kernel(attribute)] item`.
pub fn kernel(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut function: ItemFn = match syn::parse2(item) {
        Ok(function) => function,
        Err(error) => return syn::Error::new(error.span(), "`#[kernel]` goes on a function").into_compile_error(),
    };
    match signature::Signature::read(attribute, &mut function) {
        Ok(signature) => expand::kernel(&function, &signature),
        Err(error) => {
            let error = error.into_compile_error();
            quote::quote!(#error #[allow(dead_code)] #function)
        }
    }
}
