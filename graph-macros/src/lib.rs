//! The `cuda_graph!` and `#[kernel]` macros.

mod kernel;

/// Makes a function a kernel, whose signature states how it touches memory.
///
/// A generic kernel lists its instances: `#[kernel(f32, f64)]`, or `#[kernel(<f32, 4>, <f64, 2>)]` for several
/// generic parameters.
#[proc_macro_attribute]
pub fn kernel(attribute: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    kernel::kernel(attribute.into(), item.into()).into()
}
