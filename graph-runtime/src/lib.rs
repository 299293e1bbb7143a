//! The runtime of `cuda-graph`, which re-exports all of it.
//!
//! Data flows one way. [`GraphBuilder`] collects the source (`graph`); checking it gives a [`Graph`] (`checked`); a
//! schedule turns that into a plan (`plan`); and a device runs the plan: a GPU through generated kernels (`ptx`, `cuda`),
//! or the CPU (`cpu`).

mod aligned;
mod bindings;
mod channel;
mod checked;
mod cpu;
mod cuda;
mod device;
mod dot;
mod error;
mod event;
mod executable;
mod graph;
mod health;
mod image;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod macro_support;
mod memory;
mod param;
mod plan;
mod profile;
mod ptx;
mod site;
mod term;
mod walker;

pub use channel::{Receiver, Sender};
#[cfg(feature = "simulator")]
pub use device::Simulation;
pub use device::{Abilities, Device, Feature};
pub use error::{Diagnostic, Error, Fault, Result, Rule};
pub use event::Event;
pub use executable::{Canceller, Executable, Launch, Rebind, Stats, Update};
pub use graph::{Expr, Foreign, Graph, GraphBuilder, IntoExpr};
pub use memory::{Buffer, HostBuffer, Refused, Scalar, Storage};
pub use param::Param;
pub use plan::Schedule;
pub use profile::{Profile, ProfileRow};
pub use site::Site;

/// What the methods of [`GraphBuilder`] and [`Expr`] take and give. A program that uses `cuda_graph!` needs none of it.
pub mod builder {
    pub use crate::graph::{
        Bitwise, CaptureCall, Counter, Dim, ForeignArgument, HostCall, Integer, Lend, Mode, Node, Numeric, Operand,
        Outcome, Primitive, Read, Real, Rows, Shape, Signed, View, ViewMut, Write,
    };
}
