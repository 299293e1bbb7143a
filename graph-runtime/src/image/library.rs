//! The PTX of one kernel crate, whose items are parsed when a body first needs them.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ptx_ir::{Body, Index, Item, Opcode, ParseError, Statement, Symbol};

/// The functions and constants that a body can reach, in an order in which a constant follows those that it refers to.
pub(crate) type Items = Arc<[Arc<Item>]>;

pub(crate) struct Library {
    index: Index<'static>,
    /// What each name gets, since two crates can have different items of one name.
    suffix: String,
    /// By their number in the index, each with the numbers of the items that it names.
    parsed: HashMap<usize, (Arc<Item>, Vec<usize>)>,
}

impl Library {
    pub fn new(text: &'static str) -> Self {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        Self { index: Index::new(text), suffix: format!("_{:08x}", hasher.finish() as u32), parsed: HashMap::new() }
    }

    /// The code of the body with this id and all that it needs, or `None` if there is no such body.
    pub fn body(&mut self, id: u64) -> Result<Option<(Body, Items)>, ParseError> {
        let Some(number) = self.index.body(id) else { return Ok(None) };
        let (Item::Function(function), mut unvisited) = self.parse(number)? else { return Ok(None) };
        let mut reached = BTreeSet::new();
        while let Some(number) = unvisited.pop() {
            if !self.parsed.contains_key(&number) {
                let (item, named) = self.parse(number)?;
                self.parsed.insert(number, (Arc::new(item), named));
            }
            unvisited.extend(reached.insert(number).then(|| &self.parsed[&number].1).into_iter().flatten());
        }
        Ok(Some((function.body, reached.iter().map(|number| self.parsed[number].0.clone()).collect())))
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
                function.body = ptx_ir::rewrite::widen_negations(&function.body);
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
