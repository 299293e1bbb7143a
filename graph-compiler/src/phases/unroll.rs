//! Unrolling counted loops that would otherwise be WHILE nodes, each of whose iterations costs as much as five kernels.
//!
//! ```text
//! repeat i in 0..3 { if i == 1 { A }; B }    =>    B; A; B; B
//! repeat i in 0..1001 { B }                  =>    B; while i < 1001 { B; B; B; B; i += 4 }
//! ```
//!
//! Later phases then fuse across iterations, and cancel their swaps. Branches and by-value arguments learn the counter's
//! value. Views do not, since a kernel could then be compiled again for each.

use super::setting::Setting;
use crate::Site;
use crate::cost::{ALL_UNROLLED_VERTICES, FRESH_ARENA_BYTES, UNROLLED_BODY_VERTICES, WHOLLY_UNROLLED_VERTICES};
use crate::graph::{Access, Action, Assign, Count, Operand, Origin, Vertex, splice};
use crate::hash::{HashMap, HashSet};
use crate::plan::{Home, Slots};
use crate::term::{Binary, Form, Slot, Term, Unary};

/// Whether a counted loop with this `body` can be unrolled. Under a watchdog, a WHILE node is what keeps kernels short.
pub(super) fn is_possible(body: &[Vertex], setting: &Setting) -> bool {
    let mut is_plain = setting.options.fuses && !setting.options.abilities.has_watchdog;
    walk(body, &mut |vertex| is_plain &= !matches!(vertex.action, Action::Effect(_) | Action::Message(_)));
    is_plain && 2 * size(body) <= WHOLLY_UNROLLED_VERTICES
}

/// Unrolls the loops that have one of these `counters`.
pub(super) fn loops(root: Vec<Vertex>, slots: &mut Slots, counters: &HashSet<Slot>) -> Vec<Vertex> {
    if counters.is_empty() {
        return root;
    }
    let mut unroller = Unroller { uses: uses(&root), slots, counters, room: ALL_UNROLLED_VERTICES, depth: 0 };
    unroller.block(root)
}

struct Unroller<'a> {
    slots: &'a mut Slots,
    counters: &'a HashSet<Slot>,
    /// How often the graph, as it came, touches each slot.
    uses: HashMap<Slot, usize>,
    /// How many more vertices it may add.
    room: u64,
    /// How many loops and branches it is in.
    depth: usize,
}

impl Unroller<'_> {
    fn block(&mut self, block: Vec<Vertex>) -> Vec<Vertex> {
        let mut needless = Vec::new();
        let mut parts = Vec::from_iter(block.into_iter().map(|mut vertex| {
            let (site, after) = (vertex.site, std::mem::take(&mut vertex.after));
            let (part, drops_counter) = self.vertex(vertex);
            needless.extend(after.iter().filter(|_| drops_counter));
            (site, after, part)
        }));
        needless.into_iter().for_each(|start: usize| parts[start].2[0].action = Action::Empty);
        assemble(parts)
    }

    fn inner(&mut self, block: &mut Vec<Vertex>) {
        self.depth += 1;
        *block = self.block(std::mem::take(block));
        self.depth -= 1;
    }

    /// What takes the place of `vertex`, and whether that has no use for the counter of its loop.
    fn vertex(&mut self, mut vertex: Vertex) -> (Vec<Vertex>, bool) {
        match &mut vertex.action {
            Action::Branch { arms, .. } => arms.iter_mut().for_each(|arm| self.inner(arm)),
            Action::Loop { body, count, .. } => {
                let count = count.clone().filter(|it| self.counters.contains(&it.counter));
                let (first_added, mut locals) = (self.slots.end(), uses(body));
                locals.retain(|slot, uses| {
                    self.uses[slot] == *uses && self.slots.info(*slot).origin == Origin::Temporary
                });
                self.inner(body);
                if let Some(count) = count {
                    let is_local = |slot: Slot| slot >= first_added || locals.contains_key(&slot);
                    return self.unroll(vertex, &count, &is_local);
                }
            }
            _ => {}
        }
        (vec![vertex], false)
    }

    fn unroll(&mut self, mut vertex: Vertex, count: &Count, is_local: &dyn Fn(Slot) -> bool) -> (Vec<Vertex>, bool) {
        let Action::Loop { body, count: known, .. } = &mut vertex.action else {
            unreachable!("only a loop has a count")
        };
        let (each, site) = (size(body), vertex.site);
        // Only the temporaries of the outermost block can share their space.
        let most = FRESH_ARENA_BYTES / allocated(body, self.slots).max(1);
        // An even number of swaps cancels.
        let factor = (UNROLLED_BODY_VERTICES / each).max(2).min(most) & !1;
        let is_whole = count.iterations <= (WHOLLY_UNROLLED_VERTICES / each).max(2 * factor)
            && (self.depth == 0 || count.iterations <= most);
        if !is_whole && (factor == 0 || count.iterations < 2 * factor) {
            return (vec![vertex], false);
        }
        let peeled = if is_whole { count.iterations } else { count.iterations % factor };
        let Some(room) = self.room.checked_sub((peeled + if is_whole { 0 } else { factor }) * each) else {
            return (vec![vertex], false);
        };
        self.room = room;
        let value = |at| count.start.clone().binary(Binary::Add, Term::integer(count.start.ty, at));
        let first = (0..peeled).map(|at| settle(self.copy(body, is_local), count.counter, &value(at)));
        let (first, is_read) = chain(first.collect(), count, !is_whole, site);
        if is_whole {
            return (first, !is_read);
        }
        (*body, _) = chain((0..factor).map(|_| self.copy(body, is_local)).collect(), count, true, site);
        *known = None;
        (assemble([(site, Vec::new(), first), (site, vec![0], vec![vertex])]), false)
    }

    /// One iteration with temporaries of its own, which a kernel can then keep to itself.
    fn copy(&mut self, body: &[Vertex], is_local: &dyn Fn(Slot) -> bool) -> Vec<Vertex> {
        let mut fresh = HashMap::default();
        for slot in accesses(body).into_iter().map(|it| it.resource).filter(|&slot| is_local(slot)) {
            fresh.entry(slot).or_insert_with(|| self.slots.add(self.slots.info(slot), Home::Nowhere));
        }
        let mut copy = body.to_vec();
        let to = |slot| fresh.get(&slot).copied().unwrap_or(slot);
        copy.iter_mut().for_each(|vertex| vertex.rename(&to));
        rename_lives(&mut copy, &to);
        copy
    }
}

/// Runs `iterations` one after another, and says whether they read the counter. If not, none adds to it, or the last does
/// for all if it `is_needed` afterwards.
fn chain(mut iterations: Vec<Vec<Vertex>>, count: &Count, is_needed: bool, site: Site) -> (Vec<Vertex>, bool) {
    let Count { counter, ref start, .. } = *count;
    let is_read = iterations.iter().any(|body| uses(&body[..body.len() - 1]).contains_key(&counter));
    let sum = Term::scalar(start.ty, counter).binary(Binary::Add, Term::integer(start.ty, iterations.len() as u64));
    let mut last = is_needed.then(|| Action::Assign(Assign::scalar(site, counter, sum)));
    for step in iterations.iter_mut().rev().filter_map(|body| body.last_mut()).filter(|_| !is_read) {
        step.action = last.take().unwrap_or(Action::Empty);
    }
    let parts = iterations.into_iter().enumerate().map(|(at, body)| (site, Vec::from_iter(at.checked_sub(1)), body));
    (assemble(parts), is_read)
}

/// Gives this `value` of `counter` to each argument of `block`, and works out each branch that it alone decides.
fn settle(block: Vec<Vertex>, counter: Slot, value: &Term) -> Vec<Vertex> {
    let with = |term: &Term, value: &Term| {
        let mut load = |&slot: &Slot, ty, index| {
            if slot == counter { value.clone() } else { Term::new(ty, Form::Load(slot, index)) }
        };
        term.rebuild(&mut |&param| param, &mut load)
    };
    // The cast changes nothing, and keeps an integer out of the kernel's text.
    let hidden = |it: Term| if it.is_integer() { Term::new(it.ty, Form::Unary(Unary::Cast, it)) } else { it };
    assemble(block.into_iter().map(|mut vertex| {
        let (site, after) = (vertex.site, std::mem::take(&mut vertex.after));
        if let Action::Call(call) = &mut vertex.action {
            for operand in &mut call.operands {
                if let Operand::Value(term) = operand
                    && term.reads_memory()
                {
                    let known = Some(with(term, value)).filter(|it| it.as_word().is_some());
                    *term = known.map_or_else(|| with(term, &hidden(value.clone())), hidden);
                }
            }
        }
        if let Action::Branch { selector, arms } = &mut vertex.action
            && let Some(taken) = with(selector, value).as_word()
        {
            let arm = arms.get_mut(taken as usize).map(std::mem::take).unwrap_or_default();
            return (site, after, settle(arm, counter, value));
        }
        (site, after, vec![vertex])
    }))
}

/// One block from parts, each of which follows some of the earlier ones.
pub(super) fn assemble(parts: impl IntoIterator<Item = (Site, Vec<usize>, Vec<Vertex>)>) -> Vec<Vertex> {
    let (mut block, mut ends) = (Vec::new(), Vec::new());
    for (site, after, part) in parts {
        let after = after.into_iter().map(|earlier| ends[earlier]).collect();
        ends.push(splice(&mut block, part, after, site));
    }
    block
}

fn rename_lives(block: &mut [Vertex], to: &impl Fn(Slot) -> Slot) {
    for vertex in block {
        match &mut vertex.action {
            Action::Alloc(slot) | Action::Free(slot) => *slot = to(*slot),
            Action::Branch { arms, .. } => arms.iter_mut().for_each(|arm| rename_lives(arm, to)),
            Action::Loop { body, .. } => rename_lives(body, to),
            _ => {}
        }
    }
}

/// The bytes of the temporary buffers that `block` starts.
fn allocated(block: &[Vertex], slots: &Slots) -> u64 {
    let mut bytes = 0_u64;
    walk(block, &mut |vertex| {
        if let Action::Alloc(slot) = vertex.action {
            bytes = bytes.saturating_add(slots.info(slot).bytes());
        }
    });
    bytes
}

fn walk(block: &[Vertex], visit: &mut impl FnMut(&Vertex)) {
    block.iter().for_each(|vertex| vertex.walk(&mut |it| visit(it)));
}

/// The vertices that do some work, or else 1.
fn size(block: &[Vertex]) -> u64 {
    let mut size = 0;
    walk(block, &mut |it| size += u64::from(!matches!(it.action, Action::Alloc(_) | Action::Free(_) | Action::Empty)));
    size.max(1)
}

fn accesses(block: &[Vertex]) -> Vec<Access> {
    let mut accesses = Vec::new();
    block.iter().for_each(|vertex| vertex.accesses(&mut accesses));
    accesses
}

fn uses(block: &[Vertex]) -> HashMap<Slot, usize> {
    let mut uses = HashMap::default();
    accesses(block).into_iter().for_each(|it| *uses.entry(it.resource).or_default() += 1);
    uses
}
