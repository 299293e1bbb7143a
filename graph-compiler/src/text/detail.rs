//! All that the brief line of a node or a step leaves out.

use std::borrow::Borrow;

use super::brief;
use super::names::{Names, list};
use crate::graph::{
    Assign, Call, Effect, EffectKind, LaunchShape, Message, Operand, Origin, Reference, Supplied, View,
};
use crate::plan::{
    Barrier, Decision, Draft, DraftBarrier, Entry, Fetch, Home, Method, Part, Pass, Program, Reduction, Scope, Step,
    Task, TiledPass, Tiling,
};
use crate::term::{Slot, Term};

/// A kernel, a pass or a barrier, before or after shaping.
pub(super) trait Detail {
    fn details(&self, _names: &Names) -> Vec<String> {
        Vec::new()
    }
}

impl Detail for Draft {}

impl Detail for DraftBarrier {}

/// The texts whose conditions hold.
fn those<const N: usize>(texts: [(bool, String); N]) -> impl Iterator<Item = String> {
    texts.into_iter().filter_map(|(holds, text)| holds.then_some(text))
}

impl Detail for Program {
    fn details(&self, names: &Names) -> Vec<String> {
        let (registers, shared, stack) = (self.held_registers, self.shared.bytes, self.stack);
        let traits = list(those([
            (registers > 0, format!("{registers} held registers")),
            (shared > 0, format!("{shared} bytes of shared memory")),
            (
                stack.bytes > 0,
                format!("up to {} bytes of stack{}", stack.bytes, if stack.is_reserved { " reserved" } else { "" }),
            ),
            (stack.allowance > 0, format!("{} of them for recursion", stack.allowance)),
            (self.takes_registers && self.resident_blocks == 1, "no limit on registers".to_owned()),
            (self.resident_blocks > 1, format!("registers for {} blocks a processor", self.resident_blocks)),
            (self.shares_panics, "shares its panics".to_owned()),
            (self.releases_early && !self.waits_to_release, "releases its successor early".to_owned()),
            (self.waits_to_release, "releases its successor after the wait".to_owned()),
            (self.evicts_rows, "evicts rows first".to_owned()),
            (self.reads_rows_once, "rows read once".to_owned()),
        ]));
        let read_only = format!("read-only: {}", list(self.read_only.iter().map(|&slot| names.slot(slot))));
        let chunks = list(self.chunks.iter().map(|&(slot, bytes)| format!("{bytes} bytes of {}", names.slot(slot))));
        let parts =
            self.shared.parts.iter().map(|&(it, at)| format!("shared {at}..{}: {}", at + it.bytes(), part(names, it)));
        let chunks = (!chunks.is_empty(), format!("each block has {chunks}"));
        those([(!traits.is_empty(), traits), (!self.read_only.is_empty(), read_only), chunks]).chain(parts).collect()
    }
}

fn part(names: &Names, part: Part) -> String {
    match part {
        Part::Buffer { slot, .. } => names.slot(slot),
        Part::Team { kernel, parameter, .. } => format!("parameter {parameter} of the teams of {}", kernel.name),
        Part::Partials { number, .. } => format!("parts of reduction {number}"),
        Part::Totals { number, .. } => format!("totals of reduction {number}"),
        Part::Tally { number, .. } => format!("tally {number}"),
        Part::Staged { number, .. } => format!("copy {number}"),
        Part::Mail { .. } => "words from the other blocks".to_owned(),
        Part::Arrivals => "arrivals of bulk copies".to_owned(),
    }
}

impl Detail for Pass {
    fn details(&self, names: &Names) -> Vec<String> {
        let of_tile = self.tile().into_iter().flat_map(|tile| super::tile::details(names, &self.calls[0], tile));
        self.calls.iter().map(|it| call(names, it)).chain(of_tile).collect()
    }
}

impl Detail for TiledPass {
    fn details(&self, names: &Names) -> Vec<String> {
        let Tiling { width, groups, depth, is_packed, share, is_mirrored, first_block, is_reversed: _ } = self.tiling;
        let owners = list(those([
            (true, format!("owners: width {width}, groups {groups}, depth {depth}")),
            (is_packed, "packed".to_owned()),
            (share.is_some(), format!("{} a block", share.unwrap_or(0))),
            (is_mirrored, "last block first".to_owned()),
            (first_block > 0, format!("from block {first_block}")),
            (self.team() > 1, format!("teams of {}", self.team())),
            (self.routes.is_some(), "predicated".to_owned()),
            (self.ahead.is_some(), "loads a round ahead".to_owned()),
        ]));
        let calls = self.pass.details(names).into_iter().enumerate().map(|(at, call)| {
            let route = self.routes.iter().filter(|routes| routes[at]).map(|_| "route hoisted".to_owned());
            let batched = self.batched.contains(&at).then(|| "loops in batches".to_owned());
            let reloading = self.reloading.contains(&at).then(|| "loads again".to_owned());
            let kept = self.kept.iter().filter(|it| it.0 == at).map(|_| "keeps its first loads".to_owned());
            let tallies = self.tallies.iter().filter(|it| it.call == at);
            let tallies = tallies.map(|it| format!("parameter {} in {}", it.parameter, part(names, it.counts)));
            list([call].into_iter().chain(route).chain(batched).chain(reloading).chain(kept).chain(tallies))
        });
        let reductions = self.reductions.iter().map(
            |&Reduction { number, parts, is_double_buffered, is_combined_alone, extreme, .. }| {
                list(those([
                    (true, format!("reduction {number}: {parts} parts a block")),
                    (is_double_buffered, "in two places".to_owned()),
                    (is_combined_alone, "with no shuffles".to_owned()),
                    (extreme.is_some(), "a warp in one instruction".to_owned()),
                ]))
            },
        );
        those([(self.is_tiled() && self.calls[0].shape.is_none(), owners)]).chain(calls).chain(reductions).collect()
    }
}

impl Detail for Barrier {
    fn details(&self, names: &Names) -> Vec<String> {
        let scope = match self.scope {
            Scope::Block => "within the block",
            Scope::Cluster => "across the cluster",
            Scope::Grid => "across the grid",
            Scope::LastBlock => "only the last block goes on",
        };
        let landings = self
            .landings
            .iter()
            .map(|(it, target)| format!("reduction {} lands in {}", it.number, names.slot(*target)));
        let everywhere = those([
            (self.combines_everywhere && !self.landings.is_empty(), "combined by every thread".to_owned()),
            (self.heard_by_each > 1, format!("a thread hears from {} blocks", self.heard_by_each)),
        ]);
        vec![list([scope.to_owned()].into_iter().chain(landings).chain(everywhere))]
    }
}

pub(super) fn slot(names: &Names, slot: Slot) -> String {
    let info = names.slots.info(slot);
    let place = match (info.origin, names.slots.home(slot)) {
        (_, Home::Arena(offset)) => format!("at {offset} in the arena"),
        (Origin::Device, _) => "on the device".to_owned(),
        (Origin::Pinned, _) => "pinned".to_owned(),
        (Origin::Temporary, _) => "temporary".to_owned(),
        (Origin::Param, _) => "a param".to_owned(),
    };
    format!("{}: {} x {}, {place}", names.slot(slot), info.len, info.ty)
}

fn view(names: &Names, view: &View) -> String {
    match view.as_fixed() {
        Some(range) => format!("{}[{range:?}]", names.slot(view.slot)),
        None => format!(
            "{}[{} from {}, within {:?}]",
            names.slot(view.slot),
            names.term(&view.len),
            names.term(&view.start),
            view.reach
        ),
    }
}

fn operand(names: &Names, operand: &Operand) -> String {
    match operand {
        Operand::Supplied(Supplied::Index) => "index".to_owned(),
        Operand::Supplied(Supplied::Warp) => "warp".to_owned(),
        Operand::Supplied(Supplied::Block(_)) => "block".to_owned(),
        Operand::Supplied(Supplied::TeamMemory(bytes)) => format!("{bytes} shared bytes"),
        Operand::Supplied(Supplied::LaunchMemory) => "thread".to_owned(),
        Operand::Value(term) => names.term(term),
        Operand::Position(lens) => format!("position in [{}]", list(lens.iter().map(|len| names.term(len)))),
        Operand::Reference(Reference { view: it, footprint, writes }) => {
            format!(
                "{}{} {}",
                if *writes { "mut " } else { "" },
                view(names, it),
                footprint.describe(|term| names.term(term))
            )
        }
    }
}

fn launch_shape(names: &Names, shape: Option<&LaunchShape>) -> String {
    let axes = |terms: &[Term]| list(terms.iter().map(|term| names.term(term)));
    shape.map_or(String::new(), |it| {
        format!("<<<({}), ({}), {}>>>", axes(&it.grid), axes(&it.block), names.term(&it.shared))
    })
}

pub(super) fn call(names: &Names, call: &Call) -> String {
    let (shape, operands) =
        (launch_shape(names, call.shape.as_deref()), list(call.operands.iter().map(|it| operand(names, it))));
    let extent = match call.extent.len.as_word() {
        _ if call.shape.is_some() => String::new(),
        Some(len) => format!(" over {len}"),
        None => format!(" over {}, up to {}", names.term(&call.extent.len), call.extent.capacity),
    };
    let checks: String = call.checks.iter().map(|check| format!(", {}", names.term(check))).collect();
    format!("{}{shape}({operands}){extent}{checks}", brief::action(call))
}

pub(super) fn assign(names: &Names, Assign { slot, index, value, sends, .. }: &Assign) -> String {
    let (target, value) = (names.slot(*slot), names.term(value));
    match index.as_word() {
        _ if *sends => format!("send {value} to {target}"),
        Some(0) if names.slots.info(*slot).len == 1 => format!("{target} = {value}"),
        _ => format!("{target}[{}] = {value}", names.term(index)),
    }
}

pub(super) fn message(names: &Names, it: &Message) -> String {
    let result = it.result().map_or(String::new(), |slot| format!("{} = ", names.slot(slot)));
    format!("{result}{} {} on {}", brief::transfer(it.transfer), view(names, &it.view), names.slot(it.channel))
}

pub(super) fn effect(names: &Names, Effect { kind, id, operands }: &Effect) -> String {
    let shape = launch_shape(names, if let EffectKind::Foreign(shape) = kind { Some(shape) } else { None });
    format!("effect {id}{shape}({})", list(operands.iter().map(|it| operand(names, it))))
}

pub(super) fn branch(names: &Names, selector: &Term) -> String {
    format!("takes arm {}", names.term(selector))
}

pub(super) fn repetition(names: &Names, enter: &Term, again: &Term) -> String {
    format!("enters if {}, repeats if {}", names.term(enter), names.term(again))
}

fn fetch(names: &Names, Fetch { view: it, each_block, method, copy }: &Fetch) -> String {
    let method = match method {
        Method::Hint => "as a hint to the cache",
        Method::Registers(most) => &format!("up to {most} bytes a thread, into registers"),
        Method::Bulk => "in bulk",
        Method::Threads => "by all threads",
        Method::Columns => "by the owners of its columns",
        Method::Reserve => "only its place",
        Method::Private => "only its place, and never stored",
    };
    let (share, copy) =
        (each_block.map(|bytes| format!("{bytes} bytes a block")), copy.map(|it| format!("as {}", part(names, it))));
    list([view(names, it), method.to_owned()].into_iter().chain(share).chain(copy))
}

pub(super) fn step<P: Borrow<Pass> + Detail, B: Detail>(names: &Names, step: &Step<P, B>) -> Vec<String> {
    match step {
        Step::Pass(pass) => pass.details(names),
        Step::Barrier(barrier) => barrier.details(names),
        Step::Assign(it) => vec![assign(names, it)],
        Step::Message(it) => vec![message(names, it)],
        Step::Branch { selector, .. } => vec![branch(names, selector)],
        Step::Loop { enter, again, .. } => vec![repetition(names, enter, again)],
        Step::Pick { row, columns } => {
            let entry = |entry: &Entry| match entry {
                Entry::Constant(term) => names.term(term),
                Entry::Address(it, writes) => format!("{}{}", if *writes { "mut " } else { "" }, view(names, it)),
            };
            let column = |(slot, entries): &(Slot, Vec<Entry>)| {
                format!("{} = [{}][{}]", names.slot(*slot), list(entries.iter().map(entry)), names.term(row))
            };
            columns.iter().map(column).collect()
        }
        Step::Decide { selector, decisions, repeats, .. } => {
            let decision = |Decision { condition, when }: &Decision| {
                let test = when.map_or(String::new(), |number| format!(" == {number}"));
                format!(
                    "condition {} = {}{test}{}",
                    condition.0,
                    names.term(selector),
                    if *repeats { ", unless cancelled" } else { "" }
                )
            };
            decisions.iter().map(decision).collect()
        }
        Step::Fetch(fetches) => fetches.iter().map(|it| fetch(names, it)).collect(),
        Step::Stamp(it) => {
            vec![format!("{:?}, counted in {}, logged in {}", it.moment, view(names, &it.counts), view(names, &it.log))]
        }
        Step::Rename(_) | Step::Wait => Vec::new(),
    }
}

pub(super) fn task<K: Detail>(names: &Names, task: &Task<K>) -> Vec<String> {
    vec![match task {
        Task::Kernel(kernel) => return kernel.details(names),
        Task::Memcpy { from, to } => format!("from {} to {}", view(names, from), view(names, to)),
        Task::Memset { to, pattern, size } => format!("{} with {pattern:#x} in every {size} bytes", view(names, to)),
        Task::Conditional { condition, .. } => format!("on condition {}", condition.0),
        Task::Alloc(slot) | Task::Free(slot) => names.slot(*slot),
        Task::Effect(it) => effect(names, it),
        Task::Empty => return Vec::new(),
    }]
}
