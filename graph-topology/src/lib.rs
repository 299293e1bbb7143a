//! Order, cycles and conflicts between the statements of one block.
//!
//! Two statements *conflict* when they touch overlapping ranges of one resource and one of them writes. A block's
//! edges are:
//!
//! - the explicit ones;
//! - one, in text order, for each conflicting pair of statements that are not both named;
//! - one, in text order, between a fence and each other statement.
//!
//! A block is well formed when these edges have no cycle, and a path joins each conflicting pair. [`order`] decides
//! that without listing all pairs. The macro calls it on tokens, and the runtime on real allocations.
//!
//! ```
//! use graph_topology::{Access, Statement, order};
//!
//! let touch = |writes| Statement {
//!     named: true,
//!     fence: false,
//!     accesses: vec![Access { resource: "x", range: 0..8, writes }],
//! };
//! let block = [touch(false), touch(true)];
//! assert!(order(&block, &[]).is_err());
//! assert_eq!(order(&block, &[(1, 0)]).unwrap().sequence, [1, 0]);
//! ```

mod ancestry;
mod conflicts;
mod cycles;
mod describe;
mod order;
mod paths;
mod sequence;
mod statement;

pub use describe::{Description, describe};
pub use order::{Cause, Edge, Order, Problem, order};
pub use paths::reduce;
pub use statement::{Access, Statement, Use, aliases};
