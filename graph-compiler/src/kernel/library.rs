//! The PTX of one kernel crate, whose items are parsed when a body first needs them.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use ptx_ir::rewrite::{name_float_signs, spell_out_short_integers};
use ptx_ir::{Index, Item, Opcode, ParseError, Port, Statement, Symbol};
use rustc_hash::FxBuildHasher;

use super::KernelBody;
use crate::hash::HashMap;

/// Why a body cannot be had.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error(
        "is missing from its crate's PTX; it must be compiled for `nvptx64` too, by a build script that calls \
         `nvptx_builder::build()`"
    )]
    Missing,
    #[error("has PTX that cannot be read: {0}")]
    Unreadable(#[from] ParseError),
}

pub struct Library {
    index: Index<'static>,
    /// What each name gets, since two crates can have different items of one name.
    suffix: String,
    /// By their number in the index, each with the numbers of the items that it names.
    parsed: HashMap<usize, (Arc<Item>, Vec<usize>)>,
}

impl Library {
    pub fn new(text: &'static str) -> Self {
        let hash = FxBuildHasher.hash_one(text) as u32;
        Self { index: Index::new(text), suffix: format!("_{hash:08x}"), parsed: HashMap::default() }
    }

    /// The body with this id. `is_pointer` says which of its ports hold addresses.
    pub fn body(&mut self, id: u64, is_pointer: impl Fn(Port) -> bool) -> Result<KernelBody, ReadError> {
        let number = self.index.body(id).ok_or(ReadError::Missing)?;
        let (Item::Function(function), mut unvisited) = self.parse(number)? else { return Err(ReadError::Missing) };
        let mut reached = BTreeSet::new();
        while let Some(number) = unvisited.pop() {
            if !self.parsed.contains_key(&number) {
                let (item, named) = self.parse(number)?;
                self.parsed.insert(number, (Arc::new(item), named));
            }
            unvisited.extend(reached.insert(number).then(|| &self.parsed[&number].1).into_iter().flatten());
        }
        Ok(KernelBody::new(
            function.body,
            reached.iter().map(|number| self.parsed[number].0.clone()).collect(),
            is_pointer,
        ))
    }

    fn parse(&self, number: usize) -> Result<(Item, Vec<usize>), ParseError> {
        let (mut item, mut named) = (self.index.parse(number)?, Vec::new());
        let rename = |name: &mut Symbol, number| {
            if !self.index.is_external(number) {
                *name = format!("{name}{}", self.suffix).into();
            }
        };
        item.visit_symbols(|name| {
            if let Some(number) = self.index.named(name) {
                named.push(number);
                rename(name, number);
            }
        });
        match &mut item {
            Item::Variable(global) => rename(&mut global.name, number),
            Item::Function(function) => {
                rename(&mut function.name, number);
                drop_noise(&mut function.body.statements);
                function.body = name_float_signs(&spell_out_short_integers(&function.body));
            }
        }
        Ok((item, named))
    }
}

/// Removes the marker that names a body, and the `trap` of the `trap; exit;` that LLVM puts where no thread can come.
fn drop_noise(statements: &mut Vec<Statement>) {
    let opcode = |statement: &Statement| statement.instruction().map(|it| it.opcode());
    let mut old = std::mem::take(statements).into_iter().peekable();
    while let Some(statement) = old.next() {
        let next = old.peek().and_then(opcode);
        if !matches!((opcode(&statement), next), (Some(Opcode::Body), _) | (Some(Opcode::Trap), Some(Opcode::Exit))) {
            statements.push(statement);
        }
    }
}
