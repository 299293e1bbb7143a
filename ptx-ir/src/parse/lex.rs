//! Cutting text into tokens.

use super::ParseError;

/// What follows `// ` in a comment that is a marker.
const MARKERS: [&str; 7] =
    ["graph.in ", "graph.out ", "graph.panic ", "graph.body ", "graph.multiply.", "graph.least.", "graph.greatest."];

/// A cursor over tokens. A token is a slice of the text, and is empty at the end.
///
/// A marker comes as the tokens of an instruction, with a semicolon at the end of its line.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    rest: &'a str,
    next: &'a str,
    /// The line of the next token.
    pub line: u32,
    in_marker: bool,
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, line: u32) -> Self {
        let mut tokens = Self { rest: text, next: "", line, in_marker: false };
        tokens.take();
        tokens
    }

    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn take(&mut self) -> &'a str {
        let next = self.scan();
        std::mem::replace(&mut self.next, next)
    }

    /// Takes the next token if it is this one.
    pub fn eat(&mut self, token: &str) -> bool {
        (self.next == token).then(|| self.take()).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<(), ParseError> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    /// Takes the next token if `read` makes something of it.
    pub fn eat_with<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        read(self.next).inspect(|_| _ = self.take())
    }

    /// The same, where anything else is an error.
    pub fn read<T>(&mut self, wanted: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T, ParseError> {
        self.eat_with(read).ok_or_else(|| self.unexpected(wanted))
    }

    pub fn name(&mut self) -> Result<&'a str, ParseError> {
        let is_name = |token: &&str| token.bytes().next().is_some_and(|it| is_name_byte(it) && !it.is_ascii_digit());
        self.read("a name", |token| Some(token).filter(is_name))
    }

    /// Drops the tokens of the next one's line.
    pub fn skip_line(&mut self) {
        let line = self.line;
        while self.line == line && !self.take().is_empty() {}
    }

    pub fn unexpected(&self, wanted: &str) -> ParseError {
        let found = if self.next.is_empty() { "the end".to_owned() } else { format!("`{}`", self.next) };
        self.error(format!("expected {wanted}, and found {found}"))
    }

    pub fn error(&self, message: String) -> ParseError {
        ParseError { line: self.line, message }
    }

    fn advance(&mut self, len: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(len);
        self.rest = rest;
        token
    }

    fn scan(&mut self) -> &'a str {
        loop {
            let (rest, bytes) = (self.rest, self.rest.as_bytes());
            let until = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
            match bytes {
                [] | [b'\n', ..] if std::mem::take(&mut self.in_marker) => return ";",
                [b';', ..] if std::mem::take(&mut self.in_marker) => return self.advance(1),
                [] => return "",
                [b' ' | b'\t' | b'\r' | b'\n', ..] => self.line += u32::from(self.advance(1) == "\n"),
                [b'/', b'/', b' ', ..] if MARKERS.iter().any(|marker| rest[3..].starts_with(marker)) => {
                    self.advance(3);
                    self.in_marker = true;
                }
                [b'/', b'/', ..] => _ = self.advance(rest.find('\n').unwrap_or(rest.len())),
                [b'/', b'*', ..] => self.line += self.advance(until("*/", 2)).matches('\n').count() as u32,
                [b'"', ..] => return self.advance(until("\"", 1)),
                [first, ..] if is_name_byte(*first) || *first == b'.' => return self.advance(word_len(bytes)),
                _ => return self.advance(rest.ceil_char_boundary(1)),
            }
        }
    }
}

/// A directive ends at the next dot. A mnemonic, a number or a name such as `%tid.x` goes on.
fn word_len(bytes: &[u8]) -> usize {
    let mut len = 1;
    loop {
        len += match bytes[len..] {
            [b':', b':', ..] => 2,
            [b'.', ..] if bytes[0] != b'.' => 1,
            [b'e' | b'E', b'+' | b'-', ..] if bytes[..len].iter().all(|it| matches!(it, b'0'..=b'9' | b'.')) => 2,
            [byte, ..] if is_name_byte(byte) => 1,
            _ => return len,
        }
    }
}
