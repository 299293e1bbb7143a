//! `#[kernel]`: reads a function's signature, and generates its body for both devices and its typed `call`.

mod expand;
mod layout;
mod methods;
mod parameter;
mod signature;
mod unroll;

use proc_macro2::TokenStream;
use syn::ItemFn;
pub use unroll::unroll;

/// Expands `#[kernel(attribute)] item`.
pub fn kernel(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut function: ItemFn = match syn::parse2(item) {
        Ok(function) => function,
        Err(error) => return syn::Error::new(error.span(), "`#[kernel]` goes on a function").into_compile_error(),
    };
    match signature::Signature::read(attribute, &mut function) {
        Ok(signature) => {
            let mut items = methods::redirect(&mut function);
            items.extend(expand::kernel(&function, &signature));
            items
        }
        Err(error) => {
            let error = error.into_compile_error();
            quote::quote!(#error #[allow(dead_code)] #function)
        }
    }
}
