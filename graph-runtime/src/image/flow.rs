//! The control flow of a body, and its form without branches.
//!
//! The driver moves no load across a branch, and every bounds check is one. So a thread with several elements would
//! wait for the loads of each in turn, and a loop would work out the same addresses in every pass. In the *flat* form
//! each block has a predicate instead. Only loads, and writes that choose between values, need it.

use std::collections::{HashMap, HashSet};

use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;

use super::line::{Instruction, Line};

/// The predicate that says whether a flat body is to run, and the one that it sets if it would have panicked.
pub(crate) const ACTIVE: &str = "%active";
pub(crate) const BROKEN: &str = "%broken";
/// The start of the name of each block's predicate, and the predicate of the edge at hand.
pub(super) const BLOCK: &str = "%block";
pub(super) const EDGE: &str = "%edge";
/// A flat body runs both sides of each branch, so it has to be short.
const LONGEST_FLAT: usize = 100;

pub(super) struct Flow<'a> {
    pub blocks: Vec<Block<'a>>,
    /// The blocks that do not end the thread, each before its successors, or `None` if they have a cycle.
    order: Option<Vec<usize>>,
}

pub(super) struct Block<'a> {
    /// Without its label and its branch.
    pub lines: &'a [Line],
    /// Each with the guard under which it is taken, if that is not always.
    pub successors: Vec<(usize, Option<String>)>,
    pub panics: bool,
}

fn branch(line: &Line) -> Option<&Instruction> {
    line.code().filter(|it| it.operation == "bra")
}

impl<'a> Flow<'a> {
    pub fn of(lines: &'a [Line]) -> Self {
        let runs: Vec<_> =
            lines.chunk_by(|line, next| branch(line).is_none() && !matches!(next, Line::Label(_))).collect();
        let label = |(number, run): (usize, &&'a [Line])| {
            if let Line::Label(label) = &run[0] { Some((label, number)) } else { None }
        };
        let labels: HashMap<_, _> = runs.iter().enumerate().filter_map(label).collect();
        let block = |(number, run): (usize, &&'a [Line])| {
            let (start, jump) = (usize::from(matches!(run[0], Line::Label(_))), branch(&run[run.len() - 1]));
            let lines = &run[start..run.len() - usize::from(jump.is_some())];
            let panics = lines.iter().filter_map(Line::code).any(|it| it.operation == "exit");
            let successors =
                match jump.map(|jump| (labels[&jump.operands[0]], jump.guard.trim().trim_start_matches('@'))) {
                    _ if panics || matches!(lines.last(), Some(Line::Return)) => Vec::new(),
                    Some((target, "")) => vec![(target, None)],
                    Some((target, guard)) => {
                        let negated = guard.strip_prefix('!').map_or_else(|| format!("!{guard}"), str::to_owned);
                        vec![(target, Some(guard.to_owned())), (number + 1, Some(negated))]
                    }
                    None => (number + 1 < runs.len()).then_some((number + 1, None)).into_iter().collect(),
                };
            Block { lines, successors, panics }
        };
        let blocks: Vec<_> = runs.iter().enumerate().map(block).collect();
        let mut flow = Self { blocks, order: None };
        let order = toposort(&flow.graph(), None).ok();
        flow.order = order.map(|order| order.into_iter().filter(|&at| !flow.blocks[at].panics).collect());
        flow
    }

    /// The branches between its blocks, the first of which is 0.
    pub fn graph(&self) -> DiGraphMap<usize, ()> {
        let mut graph = DiGraphMap::new();
        graph.add_node(0);
        let blocks = self.blocks.iter().enumerate();
        graph.extend(blocks.flat_map(|(from, block)| block.successors.iter().map(move |it| (from, it.0))));
        graph
    }

    pub fn has_loop(&self) -> bool {
        self.order.is_none()
    }

    fn live(&self) -> impl Iterator<Item = &'a Line> {
        self.blocks.iter().filter(|block| !block.panics).flat_map(|block| block.lines)
    }

    pub fn instructions(&self) -> usize {
        self.live().filter_map(Line::code).count() + self.blocks.iter().filter(|block| !block.panics).count()
    }

    pub fn is_harmless(&self) -> bool {
        let is_harmful = |it: &Instruction| match &*it.operation {
            "st" => !it.qualifiers.starts_with(".local"),
            operation => ["atom", "red", "call", "bar", "barrier", "shfl", "brx"].contains(&operation),
        };
        self.order.is_some()
            && !self.live().any(|line| matches!(line, Line::Leave) || line.code().is_some_and(is_harmful))
    }

    pub fn flatten(&self) -> Option<Vec<Line>> {
        let is_plain = |line: &Line| match line {
            Line::Code(it) => it.guard.is_empty() && it.operation != "st",
            Line::Other(text) => text.starts_with(".reg"),
            // A marker has no guard, so it cannot choose between values.
            Line::In(register, _) => self.live().filter(|it| it.targets().contains(&&**register)).count() == 1,
            _ => true,
        };
        let fits = self.is_harmless() && self.instructions() <= LONGEST_FLAT && self.live().all(is_plain);
        let order = self.order.as_ref().filter(|_| fits)?;

        let (declarations, count) = (self.live().filter(|line| is_declaration(line)), self.blocks.len());
        let mut flat: Vec<_> =
            declarations.cloned().chain([Line::of(&format!(".reg .pred {BLOCK}<{count}>, {EDGE};"))]).collect();
        flat.extend((1..count).map(|at| Line::of(&format!("mov.pred {BLOCK}{at}, 0;"))));
        flat.extend([Line::of(&format!("mov.pred {BLOCK}0, {ACTIVE};")), Line::of(&format!("mov.pred {BROKEN}, 0;"))]);
        let (mut written, mut handed_back) = (HashSet::new(), HashSet::new());
        for &at in order {
            let guard = format!("@{BLOCK}{at} ");
            for line in self.blocks[at].lines.iter().filter(|line| !is_declaration(line)) {
                // The first write of a register can always happen: if its block does not run, a later one replaces it.
                let is_first = line.targets().into_iter().filter(|&target| !written.insert(target)).count() == 0;
                match line {
                    Line::Code(code) if code.operation == "ld" || !is_first || is_slow(code) => {
                        let zero = |target: &str| Line::of(&format!("mov.b{} {target}, 0;", bits(target)));
                        flat.extend(line.targets().into_iter().filter(|_| is_first).map(zero));
                        flat.push(Line::Code(Instruction { guard: guard.clone(), ..code.clone() }));
                    }
                    Line::Out(register, port, _) if !handed_back.insert(*port) => {
                        flat.push(Line::Out(register.clone(), *port, guard.clone()))
                    }
                    Line::Return => {}
                    _ => flat.push(line.clone()),
                }
            }
            for (successor, condition) in &self.blocks[at].successors {
                let target =
                    if self.blocks[*successor].panics { BROKEN.to_owned() } else { format!("{BLOCK}{successor}") };
                let edge = condition.as_ref().map_or_else(
                    || format!("mov.pred {EDGE}, {BLOCK}{at};"),
                    |it| format!("and.pred {EDGE}, {BLOCK}{at}, {it};"),
                );
                flat.extend([Line::of(&edge), Line::of(&format!("or.pred {target}, {target}, {EDGE};"))]);
            }
        }
        Some(flat)
    }
}

pub(super) fn is_declaration(line: &Line) -> bool {
    matches!(line, Line::Other(text) if text.starts_with(".reg"))
}

/// Whether it is a call in disguise, which LLVM has put behind a branch for that reason.
fn is_slow(instruction: &Instruction) -> bool {
    matches!(&*instruction.operation, "div" | "rem") && matches!(&*instruction.qualifiers, ".u64" | ".s64")
}

/// The width of one of LLVM's registers, which its name tells.
pub(super) fn bits(register: &str) -> u32 {
    match register.trim_end_matches(|it: char| it.is_ascii_digit()) {
        "%rs" => 16,
        "%rd" | "%fd" => 64,
        _ => 32,
    }
}
