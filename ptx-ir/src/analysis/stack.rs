//! The call graph below a body: how much stack it needs, and which functions can call themselves.

use std::collections::{BTreeSet, HashMap};

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use crate::{Body, Datum, Function, Instruction, Item, Operand, Symbol};

/// The registers that a function saves or spills are not in its PTX. They are taken to need no more than this.
const MOST_SAVED_BYTES: u64 = 512;
/// The return address, the arguments that no register holds, and padding.
const LINKAGE_BYTES: u64 = 64;

/// What the functions that a body calls need.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stack {
    /// An estimate, from above, of the bytes of the deepest chain of calls. A recursive function counts twice.
    pub bytes: u64,
    /// The functions that are on a cycle of calls. A call through a pointer may reach any function of its signature
    /// whose address is taken.
    pub recursive: Vec<Symbol>,
    /// Whether the driver can work the size out for itself, which it cannot under recursion or calls through pointers.
    pub is_static: bool,
}

impl Stack {
    /// Of `body`, given all the `items` that it can reach.
    pub fn below(body: &Body, items: &[&Item]) -> Self {
        let functions: Vec<&Function> = items.iter().filter_map(|item| item.function()).collect();
        let numbers: HashMap<_, _> = functions.iter().zip(0..).map(|(function, at)| (&function.name, at)).collect();
        let (bodies, root) = (|| functions.iter().map(|it| &it.body).chain([body]), functions.len());
        let in_code =
            bodies().flat_map(Body::instructions).filter(|it| it.callee().is_none()).flat_map(Instruction::leaves);
        let in_code = in_code.filter_map(|leaf| if let Operand::Symbol(symbol) = leaf { Some(symbol) } else { None });
        let in_data = items.iter().flat_map(|item| if let Item::Variable(it) = item { &it.values[..] } else { &[] });
        let in_data = in_data.filter_map(|it| if let Datum::Address { symbol, .. } = it { Some(symbol) } else { None });
        let pointed_to: BTreeSet<usize> =
            in_code.chain(in_data).filter_map(|symbol| numbers.get(symbol).copied()).collect();

        let (mut graph, mut is_static) = (DiGraphMap::<usize, ()>::new(), true);
        for (body, caller) in bodies().zip(0..) {
            graph.add_node(caller);
            for call in body.instructions() {
                match (call.callee(), call.operands.last()) {
                    (Some(Operand::Symbol(callee)), _) => graph.extend(numbers.get(callee).map(|&it| (caller, it))),
                    (Some(_), last) => {
                        let fits = |&&at: &&usize| match last {
                            Some(Operand::Prototype(it)) => {
                                (functions[at].results.len(), functions[at].parameters.len())
                                    == (it.results.len(), it.parameters.len())
                            }
                            // Inline PTX may name a table of functions instead.
                            _ => true,
                        };
                        graph.extend(pointed_to.iter().filter(fits).map(|&callee| (caller, callee)));
                        is_static = false;
                    }
                    (None, _) => {}
                }
            }
        }

        let frame = |at: usize| {
            let of = |body: &Body| body.local_bytes() + body.registers.bytes().min(MOST_SAVED_BYTES) + LINKAGE_BYTES;
            functions.get(at).map_or(0, |function| of(&function.body))
        };
        let (mut depths, mut recursive) = (vec![0; root + 1], Vec::new());
        // Callees come first.
        for cycle in tarjan_scc(&graph) {
            let is_recursive = cycle.len() > 1 || graph.contains_edge(cycle[0], cycle[0]);
            let own = cycle.iter().map(|&at| frame(at)).max().unwrap_or(0) * (1 + u64::from(is_recursive));
            let below =
                cycle.iter().flat_map(|&at| graph.neighbors(at)).map(|callee| depths[callee]).max().unwrap_or(0);
            cycle.iter().for_each(|&at| depths[at] = own + below);
            recursive.extend(cycle.iter().filter(|_| is_recursive).map(|&at| functions[at].name.clone()));
        }
        Self { bytes: depths[root], is_static: is_static && recursive.is_empty(), recursive }
    }
}
