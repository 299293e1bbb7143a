//! Filling in the holes of the grammar's templates.
//!
//! A hole stands between backticks. Each use of a template draws its own types, slice and names:
//!
//! | Hole | Becomes |
//! |---|---|
//! | `T`, `U`, `F`, `V`, `u32` … | an expression of the wanted type, an integer, a float, a primitive, or the named type |
//! | `E` | an expression of the type of the slice's elements |
//! | `#T`, `#E` … | that type's name |
//! | `T const`, `T consts`, `T divisor` | a constant; `n` of them; one that is safe to divide by |
//! | `shift`, `small`, `n` | a count below the width of `T`; 1 to 9; 2 to 9, the same throughout the template |
//! | `bool`, `rare`, `edge` | a condition; one that seldom holds; one on the index alone |
//! | `size`, `i`, `w` | arithmetic on the index and lengths; the index; the divisor |
//! | `s`, `short`, `wide`, `covering` | the slice, which must have that [`Length`] |
//! | `at`, `.field`, `twin` | an index in the slice; a field of an element; a slice of the same type |
//! | `a`, `b`, `c` | new names |
//! | `+a T`, `+a [T]`, `+a [E]` | nothing, but `a` is a value or a short slice until the enclosing brace closes |
//! | `helper` | nothing, but all that was in scope is hidden until then |
//! | `block`, `return` | statements; a statement that leaves the function |
//! | `arms T`, `arms block` | the arms of a `match` for 0 to `n + 2` |

use fastrand::Rng;

use crate::grammar::{self, Table};
use crate::scope::{Length, Scope, Slice};
use crate::signature::Style;
use crate::{Element, Number, chance, pick};

pub(crate) struct Expander<'a> {
    pub random: &'a mut Rng,
    pub scope: Scope,
    pub style: Style,
    /// How many hazards are still to be written.
    pub hazards: u32,
    /// The template that writes the kernel's output.
    pub finish: String,
    /// How many templates have drawn names.
    pub names: u32,
    /// The value that was read last. Reading it again at once would make many expressions fold away.
    pub last_leaf: String,
}

/// What one use of a template has drawn.
struct Drawn {
    /// `T`, `U`, `F` and `V`.
    types: [Number; 4],
    slice: Option<Slice>,
    field: String,
    n: u32,
    first_name: u32,
    /// How much deeper its holes may nest.
    depth: u32,
}

impl Drawn {
    fn number(&self, name: &str) -> Number {
        let drawn = ["T", "U", "F", "V"].iter().position(|it| *it == name).map(|at| self.types[at]);
        drawn.or(Number::named(name)).unwrap_or_else(|| panic!("`{name}` is no type and no hole"))
    }

    fn slice(&self) -> &Slice {
        self.slice.as_ref().expect("a template that reads a slice names it")
    }

    fn name(&self, letter: &str) -> String {
        format!("{letter}{}", self.first_name)
    }
}

impl Expander<'_> {
    /// Expands a template from one of `tables`, each with its weight, that can be used here.
    pub fn choose(&mut self, tables: &[(u32, Table)], wanted: Number, depth: u32) -> String {
        let tables: Vec<_> = tables.iter().flat_map(|&(weight, table)| vec![table; weight as usize]).collect();
        loop {
            let table = pick(self.random, &tables);
            let template = pick(self.random, table);
            if let Some(text) = self.expand(template, wanted, depth) {
                return text;
            }
        }
    }

    /// `None` if the template needs something that is not in scope, has a loop where there may be none, or might
    /// cast between types that the GPU's compiler cannot.
    pub fn expand(&mut self, template: &str, wanted: Number, depth: u32) -> Option<String> {
        let has = |hole: &str| template.split('`').skip(1).step_by(2).any(|it| it == hole);
        let lengths = [("short", Length::Short), ("wide", Length::Wide), ("covering", Length::Covering)];
        let length = lengths.into_iter().find(|it| has(it.0)).map(|it| it.1);
        let slices = self.scope.slices.iter().filter(|slice| length.is_none_or(|it| it == slice.length));
        let slice = self.random.choice(slices.collect::<Vec<_>>()).cloned();
        let loops = grammar::has_loop(template);
        if slice.is_none() && (length.is_some() || has("s"))
            || self.scope.is_helper && (has("i") || has("w"))
            || loops && (self.scope.loops >= 2 || !self.style.has_loops())
        {
            return None;
        }
        let random = &mut *self.random;
        self.names += 1;
        let types = [wanted, Number::integer(random), Number::float(random), Number::primitive(random)];
        let (field, read) = slice.as_ref().map_or((String::new(), wanted), |it| pick(random, &it.element.readers()));
        let others = ["U`", "F`", "V`", "`.field`"].into_iter().zip(types[1..].iter().copied().chain([read]));
        let used: Vec<_> = others.filter(|it| template.contains(it.0)).map(|it| it.1).chain([wanted]).collect();
        if template.contains(" as `#") && used.iter().any(|from| used.iter().any(|to| !from.casts_to(*to))) {
            return None;
        }
        let drawn = Drawn { types, slice, field, n: random.u32(2..=9), first_name: self.names, depth };
        self.scope.loops += u32::from(loops);
        let text = self.fill(template, &drawn);
        self.scope.loops -= u32::from(loops);
        Some(text)
    }

    fn fill(&mut self, template: &str, drawn: &Drawn) -> String {
        let (mut text, mut outer) = (String::new(), Vec::new());
        for (at, part) in template.split('`').enumerate() {
            if at % 2 == 1 {
                text += &self.hole(part, drawn);
                continue;
            }
            for brace in part.matches(['{', '}']) {
                match brace {
                    "{" => outer.push(self.scope.clone()),
                    _ => self.scope = outer.pop().expect("a template's braces match"),
                }
            }
            text += part;
        }
        text
    }

    fn hole(&mut self, hole: &str, drawn: &Drawn) -> String {
        let (wanted, depth) = (drawn.types[0], drawn.depth);
        match hole.split(' ').collect::<Vec<_>>()[..] {
            ["a" | "b" | "c"] => drawn.name(hole),
            ["i" | "w"] => hole.to_owned(),
            ["n"] => drawn.n.to_string(),
            ["small"] => self.random.u32(1..=9).to_string(),
            ["shift"] if self.random.bool() => (wanted.bits / 2).to_string(),
            ["shift"] => self.random.u32(1..wanted.bits).to_string(),
            ["s" | "short" | "wide" | "covering"] => drawn.slice().name.clone(),
            [".field"] => drawn.field.clone(),
            ["twin"] => {
                let twins = self.scope.slices.iter().filter(|it| it.element == drawn.slice().element);
                self.random.choice(twins.collect::<Vec<_>>()).unwrap_or(drawn.slice()).name.clone()
            }
            ["at"] => self.index(drawn.slice(), depth),
            ["E"] => self.element(drawn.slice().element, depth),
            ["#E"] => drawn.slice().element.to_string(),
            ["size"] => self.size(depth),
            ["bool" | "rare" | "edge"] => self.condition(hole, depth),
            ["block"] => (0..self.random.u32(1..=2)).map(|_| self.statement(depth.saturating_sub(1))).collect(),
            ["return"] if self.scope.is_helper => "return h;".to_owned(),
            ["return"] => self.fill(&format!("{} return;", self.finish), drawn),
            ["helper"] => {
                self.scope = Scope { is_helper: true, loops: self.scope.loops, ..Scope::default() };
                String::new()
            }
            ["arms", kind] => {
                let body = if kind == "block" { "{\n`block`}\n" } else { "`T`, " };
                let arms: String = (0..drawn.n + 3).map(|case| format!("{case} => {body}")).collect();
                self.expand(&arms, wanted, depth.min(1)).expect("arms need nothing")
            }
            [number, "const"] => self.constant(drawn.number(number)),
            [number, "consts"] => (0..drawn.n).map(|_| self.constant(drawn.number(number)) + ", ").collect(),
            [number, "divisor"] => drawn.number(number).divisor(self.random),
            [name, of] if let Some(letter) = name.strip_prefix('+') => {
                self.bind(drawn.name(letter), of, drawn);
                String::new()
            }
            _ if let Some(number) = hole.strip_prefix('#') => drawn.number(number).to_string(),
            _ => self.expression(drawn.number(hole), depth),
        }
    }

    fn bind(&mut self, name: String, of: &str, drawn: &Drawn) {
        let element = match of.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            None => return self.scope.values.push((name, drawn.number(of))),
            Some("E") => drawn.slice().element,
            Some(number) => Element::Number(drawn.number(number)),
        };
        self.scope.slices.push(Slice { name, element, length: Length::Short });
    }

    fn constant(&mut self, number: Number) -> String {
        number.literal(number.value(self.random))
    }

    fn expression(&mut self, wanted: Number, depth: u32) -> String {
        if depth == 0 || chance(self.random, 15) {
            return self.leaf(wanted);
        }
        format!("({})", self.choose(&grammar::expressions(self.style, wanted), wanted, depth - 1))
    }

    /// A value in scope, more often a new one or one of the wanted type, or else an element of a slice.
    fn leaf(&mut self, wanted: Number) -> String {
        let eager = if self.style == Style::Stencil { 60 } else { 15 };
        if chance(self.random, eager)
            && let Some(load) = self.expand(grammar::LOAD, wanted, 0)
        {
            return load;
        }
        let values = &self.scope.values;
        let alike = values.iter().filter(|it| it.1 == wanted);
        let choices: Vec<_> = values.iter().chain(alike).chain(values.iter().rev().take(2).cycle().take(4)).collect();
        let other = self.random.choice(choices.into_iter().filter(|it| it.0 != self.last_leaf).collect::<Vec<_>>());
        let Some((text, number)) = other.cloned() else {
            self.last_leaf.clear();
            return self.constant(wanted);
        };
        self.last_leaf.clone_from(&text);
        match number.casts_to(wanted) {
            _ if number == wanted => text,
            true => format!("({text} as {wanted})"),
            false => format!("({text} as i64 as {wanted})"),
        }
    }

    fn element(&mut self, element: Element, depth: u32) -> String {
        let readers = element.readers();
        let depth = if readers.len() > 1 { depth.min(1) } else { depth };
        element.construct(&readers.iter().map(|field| self.expression(field.1, depth)).collect::<Vec<_>>())
    }

    fn size(&mut self, depth: u32) -> String {
        if self.scope.is_helper {
            return self.expression(Number::USIZE, depth);
        }
        let table = if depth == 0 { grammar::SIZE_LEAVES } else { grammar::SIZES };
        format!("({})", self.choose(&[(1, table)], Number::USIZE, depth.saturating_sub(1)))
    }

    fn condition(&mut self, kind: &str, depth: u32) -> String {
        let tables = match kind {
            _ if kind == "edge" || self.style == Style::Stencil => vec![(1, grammar::EDGES)],
            "rare" => vec![(1, grammar::RARE)],
            _ => vec![(4, grammar::CONDITIONS), (1, grammar::EDGES), (depth.min(1), grammar::CONNECTIVES)],
        };
        let compared = Number::integer(self.random);
        format!("({})", self.choose(&tables, compared, depth.saturating_sub(1)))
    }

    /// An index that is in range, though the compiler can seldom tell.
    fn index(&mut self, slice: &Slice, depth: u32) -> String {
        let mut templates = grammar::INDICES.to_vec();
        if slice.length == Length::Covering {
            templates.extend(grammar::NEAR_INDICES);
        }
        if self.style != Style::Stencil && depth > 0 {
            templates.extend(grammar::SCATTERED_INDICES);
        }
        let template = pick(self.random, &templates).replace("LEN", &format!("{}.len()", slice.name));
        self.expand(&template, Number::USIZE, depth.min(1)).expect("an index needs nothing that its slice does not")
    }

    /// One statement and the line break after it. At depth 0 it holds no other.
    pub fn statement(&mut self, depth: u32) -> String {
        if self.hazards > 0 && chance(self.random, 30) {
            return self.hazard();
        }
        let wanted = Number::integer(self.random);
        self.choose(&grammar::statements(self.style, depth), wanted, depth.max(1)) + "\n"
    }

    pub fn hazard(&mut self) -> String {
        self.hazards -= 1;
        let wanted = Number::integer(self.random);
        let hazard = self.choose(&[(1, grammar::HAZARDS)], wanted, 1);
        match chance(self.random, 60) {
            true => format!("if {} {{\n{hazard}\n}}\n", self.condition("rare", 1)),
            false => hazard + "\n",
        }
    }
}
