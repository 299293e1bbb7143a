//! Rust that compiles for the GPU, but would not mean there what it means on the host.
//!
//! Each guard reads the form of the code in which its cause is certain: MIR, LLVM IR or PTX.

mod ir;
mod mir;
mod ptx;

use std::collections::BTreeSet;

use crate::device::{Image, Source};
use crate::error::{Error, Result};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
enum Violation {
    #[error(
        "{user} uses `{symbol}`, which is not defined on the GPU\n\
         help: there is no linker and no C library; write it in Rust, or avoid the operation that needs it"
    )]
    Undefined { user: String, symbol: String },
    #[error(
        "the static `{0}` is mutable, so kernels could share data that their signatures do not show\n\
         help: pass a buffer to the kernel, as `&mut T` or `&[Atomic<T>]`; \
         put a static that only the host uses under `#[cfg(not(target_arch = \"nvptx64\"))]`"
    )]
    MutableStatic(String),
    #[error(
        "{0}, or a library that it calls, uses `%` on floats, which this toolchain cannot make exact on the GPU\n\
         help: use `math::rem(x, y)` or `math::rem_euclid(x, y)`, on each component of a vector"
    )]
    FloatRemainder(String),
    #[error(
        "{0}, or a library that it calls, casts between a float and a 128-bit integer, which this toolchain cannot \
         compile for the GPU\nhelp: use `i64` or `u64`"
    )]
    WideCast(String),
    #[error(
        "{user} uses an atomic or a fence with `Ordering::{ordering}`, which the GPU would not keep\n\
         help: use `Atomic<T>`, which is relaxed, and order memory with `team.sync()` or an edge of the graph"
    )]
    Ordered { user: String, ordering: &'static str },
    #[error(
        "{place}: `{function}` calls a trait's `.{method}()` on `{float}`; on the host, that can silently become the \
         standard library's, which gives other bits\n\
         help: {}",
        mir::replacement(method)
    )]
    FloatMethod { place: String, function: String, float: String, method: String },
}

/// Returns the listing of the crate's float [methods](crate::methods), which only the host build can judge.
pub(crate) fn check(source: &Source, image: &Image) -> Result<String> {
    let mut methods = mir::FloatMethods::default();
    source.mir.iter().for_each(|body| methods.read(body));
    let listing = methods.listing();
    let statics = ir::mutable_statics(&source.ir).chain(ir::mutable_statics(&image.ir));
    let code = ir::instructions(&image.ir).into_iter().chain(ptx::undefined(&image.ptx));
    reject(methods.violations.into_iter().chain(statics).chain(code)).map(|()| listing)
}

/// Checks a module for what LLVM gives up on without saying where, as it does on some fences.
pub(crate) fn check_ir(ir: &str) -> Result<()> {
    reject(ir::instructions(ir))
}

fn reject(violations: impl IntoIterator<Item = Violation>) -> Result<()> {
    let messages: Vec<_> = BTreeSet::from_iter(violations).iter().map(Violation::to_string).collect();
    if messages.is_empty() { Ok(()) } else { Err(Error::Rejected(messages.join("\n\n"))) }
}

fn demangle(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}

/// Names a function in a message. A kernel is inlined into graph-device's `body::<KERNEL>`, and takes its own name.
fn describe(function: &str) -> String {
    let path = demangle(function);
    let kernel = path.strip_prefix("graph_device::").and_then(|rest| rest.split_once("::body::<")?.1.strip_suffix('>'));
    kernel.map_or_else(|| format!("`{path}`"), |kernel| format!("the kernel `{kernel}`"))
}
