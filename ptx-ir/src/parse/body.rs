//! Reading a function's statements. Every name is resolved in its scope, so that the result has no scopes.

use std::collections::HashMap;
use std::sync::Arc;

use super::lex::Tokens;
use super::{ParseError, Result, declarator, lanes, literal, separated, ty, until, variable_type};
use crate::{Body, Class, Guard, Instruction, Operand, Operation, Prototype, Reg, Special, Statement};

/// The most registers of one class, and the most nested blocks.
const MOST_REGISTERS: u64 = 1 << 24;
const DEEPEST: usize = 256;

#[derive(Default)]
struct Braces<'a> {
    parent: Option<usize>,
    names: HashMap<&'a str, Operand>,
    /// For each declaration such as `%r<10>`: its prefix, its first register and its count.
    ranges: Vec<(&'a str, Reg, u32)>,
    /// The jump tables, whose labels may come later.
    tables: HashMap<&'a str, Vec<&'a str>>,
}

/// A body that is being read.
pub(super) struct Scopes<'a> {
    body: Body,
    scopes: Vec<Braces<'a>>,
    current: usize,
    depth: usize,
    /// Each statement with a name that was not declared before it, which may be a label; and that statement's scope.
    unresolved: Vec<(usize, usize)>,
}

impl<'a> Scopes<'a> {
    pub fn new() -> Self {
        Self { body: Body::default(), scopes: vec![Braces::default()], current: 0, depth: 0, unresolved: Vec::new() }
    }

    /// Reads one of the function's own parameters or results.
    pub fn parameter(&mut self, tokens: &mut Tokens<'a>) -> Result<Operand> {
        if !tokens.eat(".reg") {
            let ty = variable_type(tokens)?;
            return self.variable(tokens, ty);
        }
        let register = self.body.register(ty(tokens)?);
        Ok(self.define(tokens.name()?, register.into()))
    }

    fn define(&mut self, name: &'a str, meaning: Operand) -> Operand {
        self.scopes[self.current].names.insert(name, meaning.clone());
        meaning
    }

    fn variable(&mut self, tokens: &mut Tokens<'a>, ty: crate::Variable) -> Result<Operand> {
        let (name, variable) = declarator(tokens, ty)?;
        let id = self.body.declare(variable);
        Ok(self.define(name, id.into()))
    }

    /// Reads statements in braces.
    pub fn block(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        if self.depth == DEEPEST {
            return Err(tokens.unexpected("no more nested blocks"));
        }
        tokens.expect("{")?;
        let outer = std::mem::replace(&mut self.current, self.scopes.len());
        self.scopes.push(Braces { parent: Some(outer), ..Braces::default() });
        self.depth += 1;
        while !tokens.eat("}") {
            self.statement(tokens)?;
        }
        (self.current, self.depth) = (outer, self.depth - 1);
        Ok(())
    }

    fn statement(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        match tokens.peek() {
            "{" => return self.block(tokens),
            ".loc" => {
                tokens.skip_line();
                return Ok(());
            }
            ";" => {}
            ".reg" => self.registers(tokens)?,
            ".pragma" => {
                tokens.take();
                let strings =
                    separated(tokens, |it| it.read("a string", |it| Some(it).filter(|it| it.starts_with('"'))))?;
                self.body.push(Statement::Pragma(strings.join(", ").into()));
            }
            word if word.starts_with('.') => {
                let ty = variable_type(tokens)?;
                separated(tokens, |tokens| self.variable(tokens, ty))?;
            }
            _ => {
                let (line, guard) = (tokens.line, tokens.eat("@").then(|| self.guard(tokens)).transpose()?);
                let word = tokens.name()?;
                if guard.is_none() && tokens.eat(":") {
                    // LLVM may copy inline PTX, whose labels then need a scope of their own.
                    if self.scopes[self.current].names.contains_key(word) {
                        return Err(ParseError { line, message: format!("`{word}` is defined twice in one scope") });
                    }
                    return self.labelled(word, tokens);
                }
                let operands = until(tokens, ";", |tokens| self.operand(tokens))?;
                self.body.push(Instruction { guard, operation: Operation::named(word), operands, line });
                return Ok(());
            }
        }
        tokens.expect(";")
    }

    fn registers(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        tokens.take();
        let (lanes, ty) = (lanes(tokens), ty(tokens)?);
        let declare = |tokens: &mut Tokens<'a>| {
            let name = tokens.name()?;
            if lanes.is_none() && tokens.eat("<") {
                let count = literal::count(tokens)?;
                if count + u64::from(self.body.registers.count(Class::of(ty))) > MOST_REGISTERS {
                    return Err(
                        tokens.error(format!("a function can have at most {MOST_REGISTERS} registers of one width"))
                    );
                }
                let count = count as u32;
                let first = self.body.registers.add(Class::of(ty), count);
                self.scopes[self.current].ranges.push((name, first, count));
                return tokens.expect(">");
            }
            let registers = Operand::vector((0..lanes.unwrap_or(1).min(8)).map(|_| self.body.register(ty)));
            self.define(name, registers);
            Ok(())
        };
        separated(tokens, declare).map(drop)
    }

    /// Reads what follows `name:`.
    fn labelled(&mut self, name: &'a str, tokens: &mut Tokens<'a>) -> Result<()> {
        if tokens.eat(".branchtargets") {
            let labels = until(tokens, ";", |tokens| tokens.name())?;
            self.scopes[self.current].tables.insert(name, labels);
        } else if tokens.eat(".callprototype") {
            let list = |tokens: &mut Tokens<'a>| match tokens.eat("(") {
                true => until(tokens, ")", |it| variable_type(it).and_then(|ty| declarator(it, ty)).map(|it| it.1)),
                false => Ok(Vec::new()),
            };
            let (results, _, parameters) = (list(tokens)?, tokens.expect("_")?, list(tokens)?);
            let prototype = Prototype { results, parameters, never_returns: tokens.eat(".noreturn") };
            self.define(name, Operand::Prototype(Arc::new(prototype)));
            tokens.expect(";")?;
        } else {
            let label = self.body.label();
            self.body.mark(label);
            self.define(name, label.into());
        }
        Ok(())
    }

    fn guard(&mut self, tokens: &mut Tokens<'a>) -> Result<Guard> {
        let is_negated = tokens.eat("!");
        let predicate = |name| self.meaning(self.current, name)?.register().filter(|it| it.class == Class::Pred);
        Ok(Guard { register: tokens.read("a predicate register", predicate)?, is_negated })
    }

    fn operand(&mut self, tokens: &mut Tokens<'a>) -> Result<Operand> {
        if tokens.eat("[") {
            let address = Operand::address(self.part(tokens)?, literal::offset(tokens)?);
            return tokens.expect("]").map(|()| address);
        }
        if tokens.eat("{") {
            return until(tokens, "}", |tokens| self.part(tokens)).map(Operand::Vector);
        }
        if tokens.eat("(") {
            return until(tokens, ")", |tokens| self.part(tokens)).map(Operand::List);
        }
        let first = self.leaf(tokens)?;
        Ok(if tokens.eat("|") { Operand::Pair(Box::new([first, self.leaf(tokens)?])) } else { first })
    }

    /// An operand inside another, which cannot be a vector register.
    fn part(&mut self, tokens: &mut Tokens<'a>) -> Result<Operand> {
        let start = tokens.clone();
        Some(self.leaf(tokens)?).filter(|it| it.parts().is_empty()).ok_or_else(|| start.unexpected("a scalar"))
    }

    fn leaf(&mut self, tokens: &mut Tokens<'a>) -> Result<Operand> {
        if tokens.peek() == "!" {
            return self.guard(tokens).map(Operand::from);
        }
        if let Some(number) = literal::number(tokens)? {
            return Ok(number);
        }
        let (line, name) = (tokens.line, tokens.name()?);
        let built_in = || if name == "_" { Some(Operand::Sink) } else { Special::named(name).map(Operand::from) };
        // A label in an outer scope may yet be hidden by a later one in this.
        let known = self.meaning(self.current, name).filter(|it| !matches!(it, Operand::Label(_)));
        if let Some(operand) = known.or_else(built_in) {
            return Ok(operand);
        }
        // Registers get new names, so one that was kept as a symbol would mean another when it is printed.
        let is_numbered = |class: &Class| name.strip_prefix(class.prefix()).is_some_and(|it| it.parse::<u32>().is_ok());
        let selects = name.split_once('.').is_some_and(|(whole, _)| self.meaning(self.current, whole).is_some());
        if selects || Class::ALL.iter().any(is_numbered) {
            return Err(ParseError { line, message: format!("`{name}` is not a declared register, or a lane of one") });
        }
        self.unresolved.push((self.body.statements.len(), self.current));
        Ok(name.into())
    }

    fn outwards(&self, scope: usize) -> impl Iterator<Item = &Braces<'a>> {
        std::iter::successors(Some(&self.scopes[scope]), |scope| scope.parent.map(|parent| &self.scopes[parent]))
    }

    fn meaning(&self, scope: usize, name: &str) -> Option<Operand> {
        if let Some((vector, lane)) = name.split_once('.') {
            return self.meaning(scope, vector)?.parts().get("xyzw".find(lane).or("rgba".find(lane))?).cloned();
        }
        let in_range = |&(prefix, first, count): &(&str, Reg, u32)| {
            let at = name.strip_prefix(prefix)?.parse::<u32>().ok().filter(|&at| at < count)?;
            Some(Operand::Register(Reg { number: first.number + at, ..first }))
        };
        self.outwards(scope).find_map(|it| it.ranges.iter().find_map(in_range).or_else(|| it.names.get(name).cloned()))
    }

    /// Resolves the labels and jump tables. Any other name that is left is the module's.
    pub fn finish(mut self) -> Result<Body> {
        let mut statements = std::mem::take(&mut self.body.statements);
        for &(at, scope) in &self.unresolved {
            let Statement::Instruction(instruction) = &mut statements[at] else { continue };
            let label = |name| if let Some(Operand::Label(it)) = self.meaning(scope, name) { Some(it) } else { None };
            for operand in &mut instruction.operands {
                let Operand::Symbol(name) = operand.clone() else { continue };
                if let Some(table) = self.outwards(scope).find_map(|scope| scope.tables.get(&*name)) {
                    let missing =
                        || ParseError { line: instruction.line, message: format!("`{name}` has an unknown label") };
                    *operand =
                        Operand::Table(table.iter().map(|&it| label(it)).collect::<Option<_>>().ok_or_else(missing)?);
                } else if let Some(label @ Operand::Label(_)) = self.meaning(scope, &name) {
                    *operand = label;
                }
            }
        }
        Ok(Body { statements, ..self.body })
    }
}
