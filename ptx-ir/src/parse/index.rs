//! Finding the items of a large module without parsing them, since a plan needs only a few.

use std::collections::HashMap;

use super::lex::{Tokens, is_name_byte};
use super::{ParseError, item};
use crate::Item;

/// How the directives start that continue a function's header, such as `.maxntid`. Any other starts an item.
const HEADER_DIRECTIVES: [&str; 6] = [".noreturn", ".max", ".min", ".req", ".explicitcluster", ".blocksareclusters"];

/// The items of a module that LLVM printed, numbered in the order of its text.
///
/// This rests on LLVM's layout: an item starts with a directive in the first column, and a function ends with a brace
/// there, after all braces inside it have closed.
pub struct Index<'a> {
    /// Each item's text and first line.
    items: Vec<(&'a str, u32)>,
    names: HashMap<&'a str, usize>,
    bodies: HashMap<u64, usize>,
}

impl<'a> Index<'a> {
    /// Looks at each line of `text` once.
    pub fn new(text: &'a str) -> Self {
        let mut index = Self { items: Vec::new(), names: HashMap::new(), bodies: HashMap::new() };
        let (mut start, mut end, mut depth, mut in_asm) = ((0, 1), 0, 0_u32, false);
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            let at = end;
            end += line.len();
            match line.as_bytes()[0] {
                b'\t' => match line[1..].strip_prefix("// ").map(str::trim_end) {
                    Some("begin inline asm") => in_asm = true,
                    Some("end inline asm") => in_asm = false,
                    Some(comment) => {
                        let id = comment.strip_prefix("graph.body ").and_then(|id| id.parse::<u64>().ok());
                        index.bodies.extend(id.map(|id| (id, index.items.len())));
                    }
                    None => {}
                },
                // Inline PTX has whatever layout its author gave it.
                _ if in_asm => {}
                b'{' => depth += 1,
                b'}' => {
                    depth = depth.saturating_sub(1);
                    if depth == 0 {
                        index.add(&text[start.0..end], start.1);
                    }
                }
                b'.' | b';' if depth == 0 => {
                    if !HEADER_DIRECTIVES.iter().any(|word| line.starts_with(word)) && line.starts_with('.') {
                        start = (at, number);
                    }
                    let item = &text[start.0..end];
                    let is_forward =
                        !item.starts_with(".extern") && item.lines().next().is_some_and(|it| it.contains(".func"));
                    if line.trim_end().ends_with(';') && !is_forward {
                        index.add(item, start.1);
                    }
                }
                _ => {}
            }
        }
        index
    }

    fn add(&mut self, text: &'a str, line: u32) {
        let mut tokens = Tokens::new(text, line);
        let mut depth = 0;
        // The name is the first word outside the list of results that is neither a directive nor a number.
        let name = std::iter::repeat_with(|| tokens.take()).find(|&token| {
            depth += i32::from(token == "(") - i32::from(token == ")");
            token.bytes().next().is_none_or(|first| depth == 0 && is_name_byte(first) && !first.is_ascii_digit())
        });
        self.names.insert(name.unwrap_or_default(), self.items.len());
        self.items.push((text, line));
    }

    /// The number of the item with this name.
    pub fn named(&self, name: &str) -> Option<usize> {
        self.names.get(name).copied()
    }

    /// The number of the function that has the marker `graph.body` with this id.
    pub fn body(&self, id: u64) -> Option<usize> {
        self.bodies.get(&id).copied().filter(|&number| number < self.items.len())
    }

    /// Whether the driver supplies the item with this number.
    pub fn is_external(&self, number: usize) -> bool {
        self.items[number].0.starts_with(".extern")
    }

    /// Parses the item with this number.
    pub fn parse(&self, number: usize) -> Result<Item, ParseError> {
        let (text, line) = self.items[number];
        let tokens = &mut Tokens::new(text, line);
        item(tokens)?.ok_or_else(|| tokens.unexpected("a definition"))
    }
}
