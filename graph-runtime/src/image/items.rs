//! The functions and constants at the top level of an image.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexSet;

/// A function or a constant, with every symbol in it made unique to its image.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Item {
    /// The driver supplies it.
    External(String),
    Constant(String),
    Function {
        header: String,
        code: String,
    },
}

pub(super) struct Items {
    /// In the order of the image, in which a constant follows those that it refers to.
    texts: Vec<&'static str>,
    symbols: HashMap<&'static str, usize>,
    bodies: HashMap<u64, &'static str>,
    /// Two images can have different items of one name.
    suffix: String,
}

fn is_symbol_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

impl Items {
    pub fn read(image: &'static str) -> Self {
        let mut hasher = DefaultHasher::new();
        image.hash(&mut hasher);
        let suffix = format!("_{:08x}", hasher.finish() as u32);
        let mut items = Self { texts: Vec::new(), symbols: HashMap::new(), bodies: HashMap::new(), suffix };
        // Only `.noreturn` and an item's first and last lines start in the first column with `.`, `;` or `}`.
        let (mut start, mut end) = (0, 0);
        for line in image.split_inclusive('\n') {
            if line.starts_with('.') && !line.starts_with(".noreturn") {
                start = end;
            }
            end += line.len();
            if line.starts_with(['}', ';']) || line.starts_with('.') && line.trim_end().ends_with(';') {
                items.add(&image[start..end]);
            }
        }
        items
    }

    fn add(&mut self, text: &'static str) {
        let first = text.lines().next().unwrap_or_default();
        let declarator = match first.split_once(".func") {
            Some(_) if text.ends_with(";\n") && !first.starts_with(".extern") => return,
            Some((_, rest)) if rest.trim_start().starts_with('(') => rest.split_once(')').map_or(rest, |it| it.1),
            Some((_, rest)) => rest,
            None => first
                .split_whitespace()
                .find(|word| !word.starts_with(['.', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9']))
                .unwrap_or_default(),
        };
        let name = declarator.trim_start().split(|it| !is_symbol_character(it)).next().unwrap_or_default();
        let id =
            text.split_once("// graph.body ").and_then(|(_, rest)| rest.lines().next()?.trim().parse::<u64>().ok());
        self.bodies.extend(id.map(|id| (id, text)));
        self.symbols.insert(name, self.texts.len());
        self.texts.push(text);
    }

    /// The lines between the braces of the body with this id.
    pub fn body(&self, id: u64) -> Option<&'static str> {
        self.bodies.get(&id)?.split_once("\n{\n")?.1.trim_end().strip_suffix('}')
    }

    /// `text` with its symbols made unique. Adds the items that they name to `used`.
    pub fn link(&self, text: &str, used: &mut IndexSet<usize>) -> String {
        let mut linked = String::with_capacity(text.len());
        for piece in text.split_inclusive(|it| !is_symbol_character(it)) {
            let word = piece.trim_end_matches(|it| !is_symbol_character(it));
            linked += word;
            if let Some(&item) = self.symbols.get(word) {
                used.insert(item);
                if !self.texts[item].starts_with(".extern") {
                    linked += &self.suffix;
                }
            }
            linked += &piece[word.len()..];
        }
        linked
    }

    /// The `used` items and all that they refer to.
    pub fn closure(&self, mut used: IndexSet<usize>) -> Vec<Item> {
        let mut items = Vec::new();
        while let Some(&number) = used.get_index(items.len()) {
            let text = self.link(self.texts[number], &mut used);
            let item = match text.split_once("\n{\n") {
                Some((header, code)) => Item::Function { header: header.to_owned(), code: code.to_owned() },
                None if text.starts_with(".extern") => Item::External(text),
                None => Item::Constant(text),
            };
            items.push((number, item));
        }
        items.sort_by_key(|(number, _)| *number);
        items.into_iter().map(|(_, item)| item).collect()
    }
}
