//! Writing a body out for constant row widths: without the branches that they decide, or the loops that they count.
//!
//! The driver would fold the constants too, but only after it has given up on unrolling.

use std::collections::{HashMap, HashSet};

use petgraph::algo::dominators;
use petgraph::visit::DfsPostOrder;

use super::flow::{Flow, bits, is_declaration};
use super::line::{Line, Port};
use super::ranges::{Range, Ranges};

/// The most lines that one loop can become.
const LONGEST_LOOP: usize = 1000;

/// `None` if the control flow is not made of plain loops and branches.
pub(super) fn specialize(lines: &[Line], constants: &[(Port, Range)]) -> Option<Vec<Line>> {
    let has_table = lines.iter().filter_map(Line::code).any(|code| code.operation == "brx");
    if has_table || lines.iter().any(|line| matches!(line, Line::Label(label) if !label.starts_with("$L__BB"))) {
        return None;
    }
    let flow = Flow::of(lines);
    let (graph, mut order) = (flow.graph(), Vec::new());
    let mut search = DfsPostOrder::new(&graph, 0);
    order.extend(std::iter::from_fn(|| search.next(&graph)));
    order.reverse();

    let (dominators, mut loops) = (dominators::simple_fast(&graph, 0), HashMap::<usize, HashSet<usize>>::new());
    for (at, &from) in order.iter().enumerate() {
        for header in graph.neighbors(from).filter(|to| order[..=at].contains(to)) {
            dominators.dominators(from)?.find(|&it| it == header)?;
            let (inside, mut unseen) = (loops.entry(header).or_insert([header].into()), vec![from]);
            while let Some(block) = unseen.pop() {
                unseen.extend(
                    inside
                        .insert(block)
                        .then(|| graph.neighbors_directed(block, petgraph::Incoming))
                        .into_iter()
                        .flatten(),
                );
            }
        }
    }
    let declarations = flow.blocks[0].lines.iter().filter(|line| is_declaration(line));
    let mut writer = Writer { flow: &flow, loops: &loops, constants, state: State::default() };
    writer.state.lines.extend(declarations.cloned());
    writer.arrive(0, &Ranges::default());
    writer.blocks(&order, None);
    Some(writer.state.lines)
}

struct Writer<'a> {
    flow: &'a Flow<'a>,
    /// The blocks of each loop, by its header.
    loops: &'a HashMap<usize, HashSet<usize>>,
    constants: &'a [(Port, Range)],
    state: State<'a>,
}

#[derive(Clone, Default)]
struct State<'a> {
    lines: Vec<Line>,
    /// The blocks that the lines so far branch to: each one's new label, and what is known there.
    wanted: HashMap<usize, (usize, Ranges<'a>)>,
    labels: usize,
    /// Each branch that was left out, as its block and where it would have gone.
    decided: Vec<(usize, usize)>,
}

impl<'a> Writer<'a> {
    /// Writes the wanted ones of `order`, which are the whole body or one pass of the loop with this `header`.
    fn blocks(&mut self, order: &[usize], header: Option<usize>) {
        let mut done = HashSet::<usize>::new();
        for &block in order {
            match self.loops.get(&block).filter(|_| header != Some(block)) {
                _ if done.contains(&block) => {}
                Some(inside) => {
                    self.repeated(&order.iter().copied().filter(|it| inside.contains(it)).collect::<Vec<_>>());
                    done.extend(inside);
                }
                None => self.block(block),
            }
        }
    }

    fn repeated(&mut self, order: &[usize]) {
        let (header, before) = (order[0], self.state.clone());
        let is_exit =
            |(from, to): &(usize, usize)| order.contains(from) && !order.contains(to) && !self.flow.blocks[*to].panics;
        while self.state.wanted.contains_key(&header) {
            let decided = self.state.decided.len();
            self.blocks(order, Some(header));
            let is_counted =
                self.state.decided[decided..].iter().any(is_exit) || !self.state.wanted.contains_key(&header);
            if !is_counted || self.state.lines.len() > before.lines.len() + LONGEST_LOOP {
                self.state = before;
                return self.kept(order);
            }
        }
    }

    /// Writes a loop as a loop.
    fn kept(&mut self, order: &[usize]) {
        let (label, ranges) = self.state.wanted.get_mut(&order[0]).expect("the loop is entered");
        order.iter().flat_map(|&block| self.flow.blocks[block].lines).for_each(|line| ranges.forget(line));
        let first = *label;
        self.blocks(order, Some(order[0]));
        if let Some((again, _)) = self.state.wanted.remove(&order[0]) {
            self.state.lines.extend([Line::Label(name(again)), Line::of(&format!("bra {};", name(first)))]);
        }
    }

    fn block(&mut self, number: usize) {
        let Some((label, mut ranges)) = self.state.wanted.remove(&number) else { return };
        let (block, lines) = (&self.flow.blocks[number], &mut self.state.lines);
        if lines.last().and_then(Line::code).is_some_and(|it| it.guard.is_empty() && it.operands == [name(label)]) {
            lines.pop();
        }
        lines.push(Line::Label(name(label)));
        for line in block.lines.iter().filter(|line| number > 0 || !is_declaration(line)) {
            ranges.run(line, self.constants);
            let constant = match line.targets()[..] {
                [target] if !target.starts_with("%p") => ranges.value(target).map(|value| (target, value)),
                _ => None,
            };
            let folded = constant.map(|(target, value)| Line::of(&format!("mov.b{} {target}, {value};", bits(target))));
            lines.push(folded.unwrap_or_else(|| line.clone()));
        }

        let is_taken = |guard: &Option<String>| guard.as_ref().and_then(|guard| ranges.value(guard)) != Some(0);
        let (taken, untaken): (Vec<_>, Vec<_>) = block.successors.iter().partition(|(_, guard)| is_taken(guard));
        self.state.decided.extend(untaken.into_iter().map(|(to, _)| (number, *to)));
        for (at, (to, guard)) in taken.iter().enumerate() {
            let guard = guard.as_ref().filter(|_| at + 1 < taken.len()).map_or(String::new(), |it| format!("@{it} "));
            let label = self.arrive(*to, &ranges);
            self.state.lines.push(Line::of(&format!("{guard}bra {};", name(label))));
        }
    }

    /// Notes a branch to `block`, and returns its label.
    fn arrive(&mut self, block: usize, ranges: &Ranges<'a>) -> usize {
        let State { wanted, labels, .. } = &mut self.state;
        *labels += 1;
        wanted.entry(block).and_modify(|known| known.1.join(ranges)).or_insert_with(|| (*labels, ranges.clone())).0
    }
}

fn name(label: usize) -> String {
    format!("$U{label}")
}
