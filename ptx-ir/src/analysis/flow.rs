//! The control-flow graph of a body.

use std::collections::{HashMap, HashSet};

use petgraph::algo::{dominators, toposort};
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::DfsPostOrder;

use crate::{Body, Effects, Guard, Instruction, Opcode, Operand, Space, Statement};

/// A body's basic blocks, in the order of its text. It starts in the first.
pub struct Flow<'a> {
    /// The blocks, which name each other by position.
    pub blocks: Vec<Block<'a>>,
    graph: DiGraphMap<usize, ()>,
    /// All of the blocks, each before its successors, unless they have a cycle.
    order: Option<Vec<usize>>,
}

/// Statements that run one after another.
pub struct Block<'a> {
    /// Without its label, and without the instruction that is its [`Exit`].
    pub statements: &'a [Statement],
    /// The position in the body that follows those.
    pub end: usize,
    /// Where it goes next.
    pub exit: Exit<'a>,
}

/// How a block ends.
#[allow(missing_docs)]
pub enum Exit<'a> {
    Return,
    /// The thread ends with this instruction, as it does after a panic.
    End(&'a Instruction),
    Jump(usize),
    Choice {
        guard: Guard,
        taken: usize,
        otherwise: usize,
    },
    Table {
        index: &'a Operand,
        targets: Vec<usize>,
    },
}

impl<'a> Block<'a> {
    /// Whether the thread ends in it.
    pub fn ends_thread(&self) -> bool {
        matches!(self.exit, Exit::End(_))
    }

    /// The blocks that can follow it.
    pub fn successors(&self) -> Vec<usize> {
        match self.exit {
            Exit::Return | Exit::End(_) => Vec::new(),
            Exit::Jump(target) => vec![target],
            Exit::Choice { taken, otherwise, .. } => vec![taken, otherwise],
            Exit::Table { ref targets, .. } => targets.clone(),
        }
    }

    /// The instructions among its statements.
    pub fn instructions(&self) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        self.statements.iter().filter_map(Statement::instruction)
    }
}

fn terminator(statement: &Statement) -> Option<&Instruction> {
    statement.instruction().filter(|it| it.effects().any_of(Effects::BRANCHES | Effects::LEAVES))
}

impl<'a> Flow<'a> {
    /// `None` if the body has an unknown instruction, or a guard on a return or on a jump through a table. LLVM writes
    /// none of these, and no rewrite touches such a body.
    pub fn of(body: &'a Body) -> Option<Self> {
        let is_inside =
            |statement: &_, next: &_| terminator(statement).is_none() && !matches!(next, Statement::Label(_));
        let runs: Vec<_> = body.statements.chunk_by(is_inside).collect();
        let label =
            |(run, at): (&&[Statement], usize)| if let Statement::Label(it) = run[0] { Some((it, at)) } else { None };
        let labels: HashMap<_, _> = runs.iter().zip(0..).filter_map(label).collect();
        let mut passed = 0;
        let block = |(run, at): (&&'a [Statement], usize)| {
            let (start, last) = (usize::from(matches!(run[0], Statement::Label(_))), terminator(&run[run.len() - 1]));
            let statements = &run[start..run.len() - usize::from(last.is_some())];
            let end = passed + start + statements.len();
            passed += run.len();
            let Some(last) = last else { return Some(Block { statements, end, exit: Exit::Jump(at + 1) }) };
            let targets = last.labels().map(|label| labels.get(&label).copied()).collect::<Option<Vec<_>>>()?;
            let exit = match (last.opcode(), last.guard, &targets[..]) {
                (Opcode::Ret, None, _) => Exit::Return,
                (Opcode::Exit | Opcode::Trap, None, _) => Exit::End(last),
                (Opcode::Bra, None, &[target]) => Exit::Jump(target),
                (Opcode::Bra, Some(guard), &[taken]) => Exit::Choice { guard, taken, otherwise: at + 1 },
                (Opcode::Brx, None, [_, ..]) => Exit::Table { index: &last.operands[0], targets },
                _ => return None,
            };
            Some(Block { statements, end, exit })
        };
        let mut blocks = runs.iter().zip(0..).map(block).collect::<Option<Vec<_>>>()?;
        // Running off the end is a return.
        if blocks.last().is_none_or(|last| last.successors().contains(&blocks.len())) {
            blocks.push(Block { statements: &[], end: body.statements.len(), exit: Exit::Return });
        }

        let mut graph = DiGraphMap::new();
        graph.add_node(0);
        graph.extend(
            blocks.iter().zip(0..).flat_map(|(it, from)| it.successors().into_iter().map(move |to| (from, to))),
        );
        Some(Self { blocks, order: toposort(&graph, None).ok(), graph })
    }

    /// The blocks that do not end the thread, each before its successors, or `None` if the body has a loop.
    pub fn topological_order(&self) -> Option<Vec<usize>> {
        Some(self.order.as_ref()?.iter().copied().filter(|&at| !self.blocks[at].ends_thread()).collect())
    }

    /// Whether its blocks have a cycle.
    pub fn has_loop(&self) -> bool {
        self.order.is_none()
    }

    /// The instructions of the blocks that do not end the thread.
    pub fn hot_instructions(&self) -> impl Iterator<Item = &'a Instruction> {
        self.blocks.iter().filter(|block| !block.ends_thread()).flat_map(Block::instructions)
    }

    /// How many instructions those blocks have, counting one for each block's end and none for a marker.
    pub fn hot_length(&self) -> usize {
        let blocks = self.blocks.iter().filter(|block| !block.ends_thread()).count();
        blocks + self.hot_instructions().filter(|it| !it.opcode().is_marker()).count()
    }

    /// Whether the body always ends, and short of a panic writes only its ports and its own locals. Running it on
    /// meaningless values then does no harm.
    pub fn is_harmless(&self) -> bool {
        let is_harmless = |it: &Instruction| match it.effects() {
            Effects::STORES => it.operation.space() == Some(Space::Local),
            effects => effects.within(Effects::LOADS | Effects::CARRIES | Effects::TRANSFERS),
        };
        let has_table = self.blocks.iter().any(|block| matches!(block.exit, Exit::Table { .. }));
        !self.has_loop() && !has_table && self.hot_instructions().all(is_harmless)
    }

    /// The blocks that can be reached, in reverse postorder.
    pub fn reverse_postorder(&self) -> Vec<usize> {
        let mut search = DfsPostOrder::new(&self.graph, 0);
        let mut order: Vec<_> = std::iter::from_fn(|| search.next(&self.graph)).collect();
        order.reverse();
        order
    }

    /// The blocks that can end an iteration of a loop. Every cycle has one.
    pub fn latches(&self) -> impl Iterator<Item = &Block<'a>> {
        let mut seen = HashSet::new();
        let goes_back = move |&at: &usize| seen.insert(at) && self.graph.neighbors(at).any(|to| seen.contains(&to));
        self.reverse_postorder().into_iter().filter(goes_back).map(|at| &self.blocks[at])
    }

    /// The blocks of each natural loop, by its header. `None` if the graph is irreducible.
    pub fn loops(&self) -> Option<HashMap<usize, HashSet<usize>>> {
        let dominators = dominators::simple_fast(&self.graph, 0);
        let (mut loops, mut seen) = (HashMap::<usize, HashSet<usize>>::new(), HashSet::new());
        for from in self.reverse_postorder() {
            seen.insert(from);
            for header in self.graph.neighbors(from).filter(|to| seen.contains(to)) {
                dominators.dominators(from)?.find(|&it| it == header)?;
                let (inside, mut unvisited) = (loops.entry(header).or_insert([header].into()), vec![from]);
                while let Some(block) = unvisited.pop() {
                    if inside.insert(block) {
                        unvisited.extend(self.graph.neighbors_directed(block, petgraph::Incoming));
                    }
                }
            }
        }
        Some(loops)
    }
}
