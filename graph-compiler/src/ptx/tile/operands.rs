//! The operands of a tile's call, which are evaluated once for all of a block's tiles, and the terms of its steps.

use ptx_ir::Comparison::Ne;
use ptx_ir::{Type, op};

use super::window::Bounds;
use crate::Site;
use crate::graph::tile::{Argument, Span, Tile};
use crate::graph::{Call, Operand, Passing, Reference, Supplied, Usage};
use crate::hash::HashMap;
use crate::plan::Part;
use crate::ptx::cells::Stream;
use crate::ptx::code::{Code, Value};
use crate::ptx::context::Context;
use crate::ptx::inline::Passed;
use crate::ptx::place::Place;
use crate::ptx::term::Evaluator;
use crate::term::{Form, Slot, Term};

pub(in crate::ptx) struct Operands<'a> {
    pub(super) tile: &'a Tile,
    call: &'a Call,
    /// By position, each value, and each operand that a body finds in memory.
    pub(super) values: Scalars,
    pub(super) memory: HashMap<usize, InMemory<'a>>,
    /// For each field, where it is loaded from and stored to.
    pub(super) homes: Vec<[Option<Place>; 2]>,
    pub(super) mail: Option<Place>,
    pub(super) shared: Place,
}

/// The values that a tile's terms can read, by their operands.
pub(super) type Scalars = HashMap<usize, Value>;

pub(super) enum InMemory<'a> {
    /// What a body gets under its parameter's number, and for a grid, its shape and strides.
    Whole(Passed, Option<Passed>),
    Cells(Stream<'a>),
}

impl<'a> Operands<'a> {
    pub fn new(cx: &mut Context, call: &'a Call, tile: &'a Tile) -> Self {
        let (mut terms, mut values, mut memory) = (Evaluator::new(cx, None), Scalars::default(), HashMap::default());
        let mut users = HashMap::default();
        for stencil in tile.sweep.stencils() {
            for (parameter, argument) in stencil.arguments.iter().enumerate() {
                if let Argument::Memory { operand, reads, .. } = *argument {
                    users.insert(operand, (stencil.body.as_ref().map(|it| &*it.0), parameter, reads));
                }
            }
        }
        for (at, operand) in call.operands.iter().enumerate() {
            terms.site = Some(tile.sites[at]);
            if let Operand::Value(term) = operand {
                let value = terms.value(term);
                values.insert(at, terms.cx.code.duplicate(&value));
            }
            let Some((Reference { view, footprint, writes }, &(body, parameter, reads))) =
                operand.reference().zip(users.get(&at))
            else {
                continue;
            };
            let evaluated = match footprint.passing() {
                Passing::Cells(cells) if cells.usage == Usage::Anywhere => {
                    let [address, layout] = Stream::new(&mut terms, view, cells).whole(&mut terms.cx.code);
                    InMemory::Whole(address, Some(layout))
                }
                Passing::Cells(cells) => {
                    let mut stream = Stream::new(&mut terms, view, cells);
                    stream.serve(body, parameter, reads, *writes);
                    InMemory::Cells(stream)
                }
                _ => {
                    let (first, len) = (terms.view(view), terms.length(&view.len, view.reach.end));
                    InMemory::Whole(Passed::slice(&mut terms.cx.code, first, len, None), None)
                }
            };
            memory.insert(at, evaluated);
        }
        let is_turned = tile.side.map(|side| cx.code.test(values[&side][0], Ne, 0));
        let buffer = |cx: &mut Context, at: Option<usize>| {
            Some(cx.storage.buffer(&mut cx.code, call.operands[at?].reference()?.view.slot))
        };
        let mail = buffer(cx, tile.mail);
        let mut homes = |homes: &[Option<usize>; 2]| {
            let places = homes.map(|at| buffer(cx, at));
            let ([Some(a), Some(b)], Some(is_turned)) = (places, is_turned) else { return places };
            let [a, b] = [a, b].map(|it| Place { address: it.register(&mut cx.code), offset: 0, ..it });
            [(a, b), (b, a)].map(|(it, other)| {
                Some(Place { address: cx.code.compute(op!(selp.b64), (other.address, it.address, is_turned)), ..it })
            })
        };
        let homes = tile.homes.iter().map(&mut homes).collect();
        let block = Supplied::Block(tile.geometry.shared_bytes(&tile.sweep));
        let (part, _) =
            Part::of_teams(call, tile.first_reduction - 1, block, cx.code.threads).expect("a tile has shared memory");
        Self { tile, call, values, memory, homes, mail, shared: cx.storage.part(&mut cx.code, part) }
    }

    /// Evaluates one of the tile's terms, with these values of its `scalars`.
    pub(super) fn evaluate(&self, cx: &mut Context, scalars: &Scalars, term: &Term, site: Site) -> Value {
        let mut terms = Evaluator::new(cx, Some(site));
        let term =
            term.rebuild(&mut |&param| param, &mut |&Slot(at), ty, index| match self.call.operands[at].reference() {
                Some(buffer) => Term::new(ty, Form::Load(buffer.view.slot, index)),
                None => {
                    // No slot of the plan has this number.
                    let own = Term::scalar(ty, Slot(usize::MAX - at));
                    terms.assume(own.clone(), scalars[&at].clone());
                    own
                }
            });
        terms.value(&term)
    }

    pub(super) fn site(&self) -> Site {
        self.call.site
    }

    /// How many steps the tile makes, if that is a constant.
    pub(super) fn steps(&self) -> Option<u64> {
        self.call.operands[self.tile.steps].value()?.as_word()
    }

    pub(super) fn bounds(&self, code: &mut Code, span: &Span) -> Bounds {
        [&span.first, &span.len].map(|term| match *term.form {
            Form::Load(Slot(at), _) => code.resize(self.values[&at][0], 32),
            _ => code.copy(Type::U32, term.as_word().expect("a bound is a constant or an operand")),
        })
    }
}
