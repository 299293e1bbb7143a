//! Reading the PTX of a kernel crate: the bodies that `#[kernel]` exported, and the items that they refer to.
//!
//! The markers in a body are described in `graph_device::abi`.

mod body;
mod flow;
mod items;
mod line;
mod narrow;
mod pointers;
mod route;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use body::{Body, Form};
pub(crate) use flow::{ACTIVE, BROKEN};
use graph_device::abi::Kernel;
pub(crate) use items::Item;
use items::Items;
pub(crate) use line::{Instruction, Line, Port, panic_operands};
pub(crate) use narrow::{Known, SMALL};
use parking_lot::Mutex;
pub(crate) use route::ROUTE;

use crate::{Error, Result};

/// Kernels are statics, so what is read from them is kept for good.
#[derive(Default)]
struct Cache {
    images: HashMap<usize, Items>,
    bodies: HashMap<(usize, u64), &'static Body>,
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

/// The body of `kernel`, or of the combiner of its `reduction` parameter.
pub(crate) fn body(kernel: &Kernel, reduction: Option<usize>) -> Result<&'static Body> {
    let key = (kernel.image.as_ptr().addr(), kernel.id + reduction.map_or(0, |parameter| 1 + parameter as u64));
    let Cache { images, bodies } = &mut *CACHE.lock();
    if let Some(body) = bodies.get(&key) {
        return Ok(body);
    }
    let items = images.entry(key.0).or_insert_with(|| Items::read(kernel.image));
    let Some(text) = items.body(key.1) else {
        return Err(Error::Unsupported(format!(
            "the kernel `{}` is missing from its crate's PTX; it must be compiled for `nvptx64` too, by a build script \
             that calls `nvptx_builder::build()`",
            kernel.name
        )));
    };
    let parameters = if reduction.is_some() { &[] } else { kernel.parameters };
    Ok(bodies.entry(key).or_insert(Box::leak(Box::new(Body::read(text, parameters, items)))))
}
