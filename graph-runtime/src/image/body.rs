//! One body, with what is known of it, ready to be pasted.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use graph_device::abi::{Parameter, Role};
use indexmap::IndexSet;
use parking_lot::Mutex;

use super::flow::Flow;
use super::items::{Item, Items};
use super::line::{self, Line, Port};
use super::narrow::{self, Known};
use super::ranges::Range;
use super::{pointers, route, unroll};

const MOST_WRITTEN: usize = 16;

type Request = (Form, Vec<(Port, Known)>);

/// The ways to write a body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Branching,
    /// Runs only if the predicate [`ACTIVE`](super::ACTIVE) is set, and in place of panicking sets
    /// [`BROKEN`](super::BROKEN).
    Flat,
    /// Flat, and sets [`ROUTE`](super::ROUTE).
    Learning,
    /// Flat, and runs the blocks that `ROUTE` names.
    Following,
}

pub(crate) struct Body {
    lines: Vec<Line>,
    /// The same without branches, if the body is short and only loads and computes.
    flat: Option<Vec<Line>>,
    /// What [`lines`](Self::lines) has answered.
    written: Mutex<HashMap<Request, Arc<[Line]>>>,

    pub items: &'static [Item],
    /// Its length, without the paths that only panic.
    pub instructions: usize,
    pub can_panic: bool,
    pub has_loop: bool,
    /// Whether it divides integers, which a constant divisor makes several times faster.
    pub divides: bool,
    /// Whether its threads ever wait for each other or exchange values.
    pub meets: bool,
    /// Whether it always ends and writes only its ports, so that running it on bad data does no harm.
    pub is_harmless: bool,
    /// The parameters whose pointer it uses other than in traced accesses.
    pub leaked: Vec<usize>,
}

impl Body {
    pub(super) fn read(text: &str, parameters: &[Parameter], image: &Items) -> Self {
        let mut used = IndexSet::new();
        let mut lines = line::read(&image.link(text, &mut used));
        let leaked = pointers::trace(&mut lines, |port| {
            let role = parameters.get(port.parameter).map(|parameter| parameter.role);
            let is_span = matches!(
                role,
                Some(Role::Slice { .. } | Role::Row { .. } | Role::Block { .. } | Role::Shared | Role::Thread)
            );
            is_span && port.word == 0
        });
        Self::of(lines, image.closure(used).leak(), leaked)
    }

    fn of(lines: Vec<Line>, items: &'static [Item], leaked: Vec<usize>) -> Self {
        let flow = Flow::of(&lines);
        let (instructions, is_harmless, flat) = (flow.instructions(), flow.is_harmless(), flow.flatten());
        let (can_panic, has_loop) = (lines.iter().any(|line| matches!(line, Line::Leave)), flow.has_loop());
        let divides = lines
            .iter()
            .filter_map(Line::code)
            .any(|it| matches!(&*it.operation, "div" | "rem") && !it.qualifiers.contains(".f"));
        let is_meeting = |code: &str| ["bar", "shfl"].iter().any(|it| code.starts_with(it));
        let in_function =
            |item: &Item| matches!(item, Item::Function { code, .. } if code.split_whitespace().any(is_meeting));
        let meets =
            lines.iter().filter_map(Line::code).any(|it| is_meeting(&it.operation)) || items.iter().any(in_function);
        Self {
            lines,
            flat,
            meets,
            written: Mutex::default(),
            divides,
            items,
            instructions,
            can_panic,
            has_loop,
            is_harmless,
            leaked,
        }
    }

    /// The same for calls in which some ports are within these ranges.
    pub(super) fn with_constants(&self, constants: &[(Port, Range)]) -> Option<Self> {
        unroll::specialize(&self.lines, constants).map(|lines| Self::of(lines, self.items, self.leaked.clone()))
    }

    /// Whether a function that it calls has a barrier, which then counts on the whole block.
    pub fn syncs_in_calls(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Function { code, .. } if code.contains("barrier.sync")))
    }

    pub fn prints(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::External(_)))
    }

    /// Its lines, given what is `known` of some ports.
    pub fn lines(&self, form: Form, known: Vec<(Port, Known)>) -> Arc<[Line]> {
        let mut written = self.written.lock();
        if written.len() > MOST_WRITTEN {
            written.clear();
        }
        let write = |(_, known): &Request| {
            let lines: Cow<[Line]> = match (form, &self.flat) {
                (Form::Branching, _) | (_, None) => (&self.lines).into(),
                (Form::Flat, Some(flat)) => flat.into(),
                (Form::Learning, Some(flat)) => route::learning(flat).into(),
                (Form::Following, Some(flat)) => route::following(flat).into(),
            };
            if known.is_empty() { lines.into() } else { narrow::integers(&lines, known).into() }
        };
        written.entry((form, known)).or_insert_with_key(write).clone()
    }

    /// Whether it has bounds checks, and they and its other branches depend only on the `fixed` ports.
    pub fn has_route(&self, fixed: impl Fn(Port) -> bool) -> bool {
        self.can_panic && self.flat.as_ref().is_some_and(|flat| route::follows_from(flat, fixed))
    }

    pub fn can_be_flat(&self) -> bool {
        self.flat.is_some()
    }

    /// Whether it looks at the value of a parameter.
    pub fn reads(&self, parameter: usize) -> bool {
        self.lines.iter().any(|line| matches!(line, Line::In(_, port) if port.parameter == parameter))
    }

    /// Whether all that it does through a parameter is to add integers of `size` bytes, and ignore the old values.
    pub fn only_adds_to(&self, parameter: usize, size: u64) -> bool {
        let is_read = |register: &String| {
            let is_in = |text: &str| text.split(|it: char| it != '%' && !it.is_alphanumeric()).any(|it| it == register);
            self.lines.iter().any(|line| match line {
                Line::Code(code) => code.sources().into_iter().any(is_in),
                Line::Out(text, ..) | Line::Other(text) | Line::Panic(text) => is_in(text),
                _ => false,
            })
        };
        let mut accesses = self.lines.iter().filter_map(Line::code).filter(|code| code.through == Some(parameter));
        let addition = format!(".add.u{}", 8 * size);
        !self.leaked.contains(&parameter)
            && accesses
                .all(|it| it.operation == "atom" && it.qualifiers.ends_with(&addition) && !is_read(&it.operands[0]))
    }

    /// Whether it makes many accesses through a parameter at fixed distances from each other, as to an array.
    pub fn has_runs(&self, parameter: usize) -> bool {
        let accesses = self.lines.iter().filter_map(Line::code).filter(|code| code.through == Some(parameter));
        accesses.filter(|it| it.operands.iter().any(|operand| operand.contains('+'))).count() >= 3
    }

    /// Whether all that it does through a parameter is to store.
    pub fn only_stores_to(&self, parameter: usize) -> bool {
        let mut accesses = self.lines.iter().filter_map(Line::code).filter(|code| code.through == Some(parameter));
        !self.leaked.contains(&parameter) && accesses.all(|it| it.operation == "st")
    }
}
