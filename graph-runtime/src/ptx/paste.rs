//! Pasting a body into an entry kernel. The driver would not inline it as a function.

use std::collections::HashMap;
use std::fmt::Write;

use indexmap::IndexSet;

use super::code::{Value, emit};
use super::memory::Space;
use super::{Emitter, failure};
use crate::image::{Body, Item, Line, Port, panic_operands};

/// What a body finds in one parameter.
#[derive(Clone)]
pub(super) struct Passed {
    pub words: Value,
    /// Where the first word points, if it is an address.
    pub space: Space,
}

impl From<Value> for Passed {
    fn from(words: Value) -> Self {
        Self { words, space: Space::Global }
    }
}

impl Emitter<'_> {
    /// Runs `body`. What it writes to a parameter ends up in the registers that were passed for it.
    pub(super) fn paste(&mut self, body: &'static Body, parameters: &HashMap<usize, Passed>) {
        self.items.extend(&body.items);
        let site = body.can_panic.then(|| self.panic_site());
        let end = self.code.label();
        // A body may fetch one parameter after it has handed back another, so results go through new registers.
        let mut results = Vec::new();
        let passed = |port: &Port| parameters[&port.parameter].words[port.word];
        self.code.text += "{\n";
        for line in &body.lines {
            match line {
                Line::Plain(code) => writeln!(self.code.text, "{code}").expect("a string takes any text"),
                Line::In(register, port) => emit!(self, "mov.b{} {register}, {}", passed(port).bits(), passed(port)),
                Line::Out(register, port) => {
                    let target = passed(port);
                    let known = results.iter().find(|(_, it)| *it == target).map(|(result, _)| *result);
                    let result = known.unwrap_or_else(|| self.code.reg(target.bits() / 8));
                    results.extend(known.is_none().then_some((result, target)));
                    emit!(self, "mov.b{} {result}, {register}", target.bits());
                }
                Line::Return => emit!(self, "bra {end}"),
                Line::Leave => self.prepare_for_panic(site.expect("a body that leaves can panic")),
                Line::Panic(operands) => self.code.text += &failure::panic(operands),
                Line::Access { operation, qualifiers, before, register, after, parameter } => {
                    let space = parameters[parameter].space;
                    let ordered = qualifiers.contains(".volatile") || qualifiers.contains(".relaxed");
                    let qualifier = space.qualifier(if ordered { "" } else { operation });
                    let address = match space {
                        Space::Shared => self.code.compute(8, "cvta.to.shared.u64", register).to_string(),
                        Space::Global | Space::ReadOnly => register.clone(),
                    };
                    emit!(self, "{operation}{qualifier}{qualifiers} {before}[{address}{after}");
                }
            }
        }
        self.code.text += "}\n";
        self.code.mark(end);
        for (result, target) in results {
            self.code.copy(&[target], &[result]);
        }
    }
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
