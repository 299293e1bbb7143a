//! Reading the PTX of a kernel crate: the bodies that `#[kernel]` exported, and the items that they refer to.
//!
//! The markers in a body are described in `graph_device::abi`.

mod body;
mod library;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

pub(crate) use body::{Form, KernelBody, Variant};
use graph_device::abi::{Kernel, RANK, Role};
use indexmap::IndexMap;
use library::Library;
use parking_lot::Mutex;
use ptx_ir::Port;
use ptx_ir::analysis::Interval;
use smallvec::SmallVec;

use crate::checked::{Call, Operand, Work};
use crate::term::{Function, Term};
use crate::{Error, Result};

/// The most that a small index, length or value can be. It leaves room to add a few of them up in 32 bits.
pub(crate) const SMALL: u64 = 1 << 28;
/// How many bodies that were written out for their row widths are kept.
const MOST_SPECIALIZED: usize = 256;

/// An image's address and a body's id.
type Key = (usize, u64);
type Constants = SmallVec<[(Port, Interval); 4]>;

/// Kernels are statics, so what is read from them is kept for good.
#[derive(Default)]
struct Cache {
    images: HashMap<usize, Library>,
    bodies: HashMap<Key, Arc<KernelBody>>,
    specialized: IndexMap<(Key, Constants), Arc<KernelBody>>,
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

/// The body of `kernel`, or of the combiner of its `reduction` parameter.
pub(crate) fn body(kernel: &Kernel, reduction: Option<usize>) -> Result<Arc<KernelBody>> {
    let key = (kernel.image.as_ptr().addr(), kernel.id + reduction.map_or(0, |parameter| 1 + parameter as u64));
    let Cache { images, bodies, .. } = &mut *CACHE.lock();
    if let Some(body) = bodies.get(&key) {
        return Ok(body.clone());
    }
    let library = images.entry(key.0).or_insert_with(|| Library::new(kernel.image));
    let unreadable =
        |error| Error::Unsupported(format!("the PTX of the kernel `{}` cannot be read: {error}", kernel.name));
    let Some((code, items)) = library.body(key.1).map_err(unreadable)? else {
        return Err(Error::Unsupported(format!(
            "the kernel `{}` is missing from its crate's PTX; it must be compiled for `nvptx64` too, by a build script \
             that calls `nvptx_builder::build()`",
            kernel.name
        )));
    };
    let parameters = if reduction.is_some() { &[] } else { kernel.parameters };
    let is_pointer = |port: Port| {
        let role = parameters.get(port.parameter).map(|parameter| parameter.role);
        port.word == 0
            && matches!(
                role,
                Some(Role::Slice { .. } | Role::Row { .. } | Role::Block { .. } | Role::Shared | Role::Thread)
            )
    };
    Ok(bodies.entry(key).or_insert(Arc::new(KernelBody::new(code, items, is_pointer))).clone())
}

pub(crate) fn of_function(function: Function) -> Arc<KernelBody> {
    body(function.0, None).expect("the stock kernels are built for the GPU")
}

/// The body that `call` runs, if it calls a kernel. Its loops are unrolled where constant row widths count them.
pub(crate) fn of_call(call: &Call) -> Option<Result<Arc<KernelBody>>> {
    let Work::Kernel(kernel) = call.work else { return None };
    Some(body(kernel, None).map(|general| {
        let constants = if general.has_loop { constants(call, &general) } else { Constants::new() };
        if constants.is_empty() {
            return general;
        }
        let specialized = &mut CACHE.lock().specialized;
        if specialized.len() > MOST_SPECIALIZED {
            specialized.shift_remove_index(0);
        }
        let entry = specialized.entry(((kernel.image.as_ptr().addr(), kernel.id), constants));
        entry.or_insert_with_key(|key| general.unrolled(&key.1).map_or(general.clone(), Arc::new)).clone()
    }))
}

/// The row widths that are known now, the lengths of slices that equal one of them, and the possible divisors.
/// With any of those, the ranks of a team.
fn constants(call: &Call, body: &KernelBody) -> Constants {
    let width = |operand: &Operand| if let Operand::Row { width, .. } = operand { width.as_word() } else { None };
    let is_a_width = |len: &u64| call.operands.iter().any(|it| width(it) == Some(*len));
    let constant = |(parameter, operand): (usize, &Operand)| match operand {
        Operand::Value(term) => Some((Port { parameter, word: 0 }, small(term).filter(|_| body.divides)?)),
        Operand::Slice { view, .. } => Some((Port { parameter, word: 1 }, view.len.as_word().filter(is_a_width)?)),
        _ => Some((Port { parameter, word: 1 }, width(operand)?)),
    };
    let mut constants: Constants = call
        .operands
        .iter()
        .enumerate()
        .filter_map(constant)
        .map(|(port, value)| (port, Interval::exactly(value)))
        .collect();
    if !constants.is_empty() && call.team() > 1 {
        constants.push((Port { parameter: RANK, word: 0 }, Interval::new(0, call.team() - 1)));
    }
    constants
}

/// The value of a constant that is an integer of at least 32 bits, and at most [`SMALL`].
pub(crate) fn small(term: &Term) -> Option<u64> {
    term.as_word().filter(|&word| term.is_integer() && term.ty.size() >= 4 && word <= SMALL)
}
