//! Pasting a body into an entry kernel. The driver would not inline it as a function.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::sync::Arc;

use indexmap::IndexSet;

use super::code::{Label, Reg, Value, When, emit};
use super::memory::Space;
use super::{Emitter, failure};
use crate::image::{ACTIVE, BROKEN, Body, Form, Instruction, Item, Known, Line, Port, ROUTE, panic_operands};
use crate::site::Site;

/// What a body finds in one parameter.
#[derive(Clone)]
pub(super) struct Passed {
    pub words: Value,
    /// Where the first word points, if it is an address.
    pub space: Space,
    /// What is known of the last word.
    pub known: Option<Known>,
    pub is_row: bool,
}

impl From<Value> for Passed {
    fn from(words: Value) -> Self {
        Self { words, space: Space::Global, known: None, is_row: false }
    }
}

pub(super) type Parameters = BTreeMap<usize, Passed>;

/// The register in which a loop remembers which way a flat body goes for one element.
#[derive(Clone, Copy)]
pub(super) enum Route {
    /// Sets it, and drops the body's results.
    Learn(Reg),
    Follow(Reg),
}

/// A flat body that may have left out a panic, with what it was given.
pub(super) struct Unchecked {
    broken: Reg,
    body: Arc<Body>,
    site: Option<Site>,
    parameters: Parameters,
}

impl Emitter<'_> {
    /// Runs `body`. What it writes to a parameter ends up in the registers that were passed for it.
    pub(super) fn paste(&mut self, body: &Body, parameters: &Parameters) {
        self.items.extend(body.items);
        let end = self.code.label();
        let results = self.lines(body, Form::Branching, parameters, end);
        self.code.mark(end);
        results.into_iter().for_each(|(target, result)| self.code.copy(&[target], &[result]));
    }

    /// The same without branches, if `active`. It has to be [checked](Self::check) before its results are used.
    pub(super) fn paste_flat(
        &mut self,
        body: &Arc<Body>,
        parameters: Parameters,
        active: When,
        route: Option<Route>,
    ) -> Option<Unchecked> {
        self.items.extend(body.items);
        let (broken, end) = (self.code.predicate(), self.code.label());
        self.code.text += &format!("{{ .reg .pred {ACTIVE}, {BROKEN}; .reg .b32 {ROUTE};\n");
        emit!(self, "mov.pred {ACTIVE}, {}", active.0.map_or("1".to_owned(), |active| active.to_string()));
        let results = match route {
            Some(Route::Follow(route)) => {
                emit!(self, "mov.b32 {ROUTE}, {route}");
                self.lines(body, Form::Following, &parameters, end)
            }
            Some(Route::Learn(route)) => {
                self.lines(body, Form::Learning, &parameters, end);
                emit!(self, "mov.b32 {route}, {ROUTE}");
                Vec::new()
            }
            None => self.lines(body, Form::Flat, &parameters, end),
        };
        let can_break = body.can_panic && !matches!(route, Some(Route::Follow(_)));
        if can_break {
            emit!(self, "mov.pred {broken}, {BROKEN}");
        }
        self.code.text += "}\n";
        let mut saved = parameters;
        for word in saved.values_mut().flat_map(|passed| &mut passed.words).filter(|_| can_break) {
            *word = self.code.compute(word.bits() / 8, format_args!("mov.b{}", word.bits()), *word);
        }
        for (target, result) in results {
            emit!(self, "{active}mov.b{} {target}, {result}", target.bits());
        }
        can_break.then_some(Unchecked { broken, body: body.clone(), site: self.site, parameters: saved })
    }

    /// Runs the first body that broke again, with its branches, so that it panics.
    pub(super) fn check(&mut self, unchecked: Vec<Unchecked>) {
        let Some(first) = unchecked.first() else { return };
        let (any, look) = (first.broken, self.code.label());
        let any = unchecked[1..].iter().fold(any, |any, next| {
            let either = self.code.predicate();
            emit!(self, "or.pred {either}, {any}, {}", next.broken);
            either
        });
        emit!(self, "@{any} bra {look}");
        self.in_cold_path(look, |this| {
            for Unchecked { broken, body, site, parameters } in unchecked {
                let next = this.code.label();
                emit!(this, "@!{broken} bra {next}");
                this.site = site;
                this.paste(&body, &parameters);
                this.code.mark(next);
            }
        });
    }

    /// Writes the body in a scope of its own, and returns each register that it writes with its new value.
    fn lines(&mut self, body: &Body, form: Form, parameters: &Parameters, end: Label) -> Vec<(Reg, Reg)> {
        let known =
            |(&parameter, it): (&usize, &Passed)| Some((Port { parameter, word: it.words.len() - 1 }, it.known?));
        let known: Vec<_> = parameters.iter().filter_map(known).collect();
        // A body may fetch one parameter after it has handed back another, so results go through new registers.
        let mut results = Vec::new();
        let passed = |port: &Port| parameters[&port.parameter].words[port.word];
        let is_generic = |parameter| parameters[&parameter].space == Space::Shared && body.leaked.contains(&parameter);
        self.code.text += "{\n";
        let (lines, mut labels) = (body.lines(form, known), HashSet::new());
        for line in lines.iter() {
            let does_harm = match line {
                Line::Label(label) => !labels.insert(label),
                Line::Leave => true,
                Line::Code(code) if code.operation.starts_with("br") => {
                    code.operation == "brx" || labels.contains(&code.operands[0])
                }
                Line::Code(code) => {
                    matches!(&*code.operation, "st" | "atom" | "red")
                        && !code.qualifiers.starts_with(".local")
                        && !code.qualifiers.starts_with(".param")
                        && code.through.is_none_or(|it| parameters[&it].space != Space::Shared)
                }
                _ => false,
            };
            if line.code().is_some_and(|it| it.operation == "st" && it.through.is_some_and(|it| parameters[&it].is_row))
            {
                self.await_columns();
            }
            if does_harm && self.heeds_in_body {
                self.heed_failure(false);
            }
            match line {
                Line::Code(code) => match code.through {
                    Some(parameter) if !is_generic(parameter) => {
                        emit!(self, "{}", in_space(code, parameters[&parameter].space))
                    }
                    // A team that every block repeats can be smaller than the block.
                    _ if code.operation == "barrier"
                        && let Some(team) = self.team =>
                    {
                        emit!(self, "{code}, {team}")
                    }
                    _ => emit!(self, "{code}"),
                },
                Line::Label(label) => self.code.text += &format!("{label}:\n"),
                Line::Other(text) => self.code.text += &format!("{text}\n"),
                Line::In(register, port) if port.word == 0 && is_generic(port.parameter) => {
                    emit!(self, "cvta.shared.u64 {register}, {}", passed(port));
                }
                Line::In(register, port) => emit!(self, "mov.b{} {register}, {}", passed(port).bits(), passed(port)),
                Line::Out(register, port, guard) => {
                    let target = passed(port);
                    let known = results.iter().find(|(it, _)| *it == target).map(|(_, result)| *result);
                    let result = known.unwrap_or_else(|| self.code.reg(target.bits() / 8));
                    results.extend(known.is_none().then_some((target, result)));
                    emit!(self, "{guard}mov.b{} {result}, {register}", target.bits());
                }
                Line::Return => emit!(self, "bra {end}"),
                Line::Leave => self.prepare_for_panic(),
                Line::Panic(operands) => self.code.text += &failure::panic(operands),
            }
        }
        self.code.text += "}\n";
        results
    }
}

/// A generic access as one to `space`.
fn in_space(access: &Instruction, space: Space) -> Instruction {
    let is_ordered = access.qualifiers.contains(".volatile") || access.qualifiers.contains(".relaxed");
    let space = space.qualifier(if is_ordered { "" } else { &access.operation });
    // Only this GPU touches a kernel's arguments.
    Instruction { qualifiers: format!("{space}{}", access.qualifiers.replace(".sys", ".gpu")), ..access.clone() }
}

/// Writes the functions and constants that pasted bodies refer to.
pub(super) fn items(items: &IndexSet<&Item>, text: &mut String) -> std::fmt::Result {
    for item in items {
        match item {
            Item::External(declaration) => *text += declaration,
            Item::Function { header, .. } => writeln!(text, "{header};")?,
            Item::Constant(_) => {}
        }
    }
    for item in items {
        if let Item::Constant(definition) = item {
            *text += definition;
        }
    }
    for item in items {
        if let Item::Function { header, code } = item {
            writeln!(text, "{header}\n{{")?;
            for line in code.lines() {
                match panic_operands(line) {
                    Some(operands) => *text += &failure::panic(operands),
                    None => writeln!(text, "{line}")?,
                }
            }
        }
    }
    Ok(())
}
