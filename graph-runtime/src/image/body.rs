//! One body, line by line, ready to be pasted.

use std::collections::HashSet;

use graph_device::abi::{Parameter, Role};
use indexmap::IndexSet;

use super::items::{Item, Items};
use super::pointers;

pub(crate) struct Body {
    pub lines: Vec<Line>,
    pub items: Vec<Item>,
    /// Its length, without the paths that only panic.
    pub instructions: usize,
    pub can_panic: bool,
    /// Whether it always ends and writes only its ports, so that running it on bad data does no harm.
    pub is_harmless: bool,
}

/// One word of one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Port {
    pub parameter: usize,
    pub word: usize,
}

pub(crate) enum Line {
    Plain(String),
    In(String, Port),
    Out(String, Port),
    Return,
    /// The next lines call a function or panic.
    Leave,
    /// The operands of a `graph.panic` marker.
    Panic(String),
    /// `{operation}{qualifiers} {before}[{register}{after}`, through the pointer of `parameter`.
    Access {
        operation: String,
        qualifiers: String,
        before: String,
        register: String,
        after: String,
        parameter: usize,
    },
}

/// The operands of the panic marker in `line`, if it is one.
pub(crate) fn panic_operands(line: &str) -> Option<&str> {
    line.trim().strip_prefix("// graph.panic ")
}

impl Body {
    pub(super) fn read(text: &str, parameters: &[Parameter], image: &Items) -> Self {
        let mut used = IndexSet::new();
        let mut lines = Vec::new();
        for line in image.link(text, &mut used).lines().map(str::trim) {
            if let Some((register, port)) = line.strip_prefix("// graph.in ").and_then(port) {
                lines.push(Line::In(register, port));
            } else if let Some((register, port)) = line.strip_prefix("// graph.out ").and_then(port) {
                lines.push(Line::Out(register, port));
            } else if let Some(operands) = panic_operands(line) {
                lines.extend([Line::Leave, Line::Panic(operands.to_owned())]);
            } else if line.starts_with("{ // callseq") {
                lines.extend([Line::Leave, Line::Plain("{".to_owned())]);
            } else if line == "ret;" {
                lines.push(Line::Return);
            } else if let code = line.split("//").next().unwrap_or_default().trim_end()
                && !code.is_empty()
                && code != "trap; exit;"
            {
                lines.push(Line::Plain(code.to_owned()));
            }
        }
        let (instructions, is_harmless) = (count(&lines), is_harmless(&lines));
        let is_pointer = |port: Port| {
            let role = parameters.get(port.parameter).map(|parameter| parameter.role);
            port.word == 0
                && matches!(
                    role,
                    Some(Role::Slice { .. } | Role::Row { .. } | Role::Block { .. } | Role::Shared | Role::Thread)
                )
        };
        pointers::trace(&mut lines, is_pointer);
        let can_panic = lines.iter().any(|line| matches!(line, Line::Leave));
        Self { lines, items: image.closure(used), instructions, can_panic, is_harmless }
    }

    /// Whether it looks at the value of a parameter.
    pub fn reads(&self, parameter: usize) -> bool {
        self.lines.iter().any(|line| matches!(line, Line::In(_, port) if port.parameter == parameter))
    }
}

fn port(operands: &str) -> Option<(String, Port)> {
    let mut operands = operands.split(", ");
    let register = operands.next()?.to_owned();
    Some((register, Port { parameter: operands.next()?.parse().ok()?, word: operands.next()?.parse().ok()? }))
}

fn code(lines: &[Line]) -> impl Iterator<Item = &str> {
    lines.iter().filter_map(|line| if let Line::Plain(code) = line { Some(code.as_str()) } else { None })
}

/// The runs of lines between labels that do not end the thread.
fn live_blocks(lines: &[Line]) -> impl Iterator<Item = &[Line]> {
    let blocks = lines.chunk_by(|_, next| !matches!(next, Line::Plain(code) if code.ends_with(':')));
    blocks.map(|block| match code(block).any(|code| code == "exit;") {
        true => {
            &block[..block
                .iter()
                .rposition(|line| matches!(line, Line::Plain(code) if code.contains("bra")))
                .map_or(0, |at| at + 1)]
        }
        false => block,
    })
}

fn count(lines: &[Line]) -> usize {
    live_blocks(lines).flat_map(code).filter(|code| code.ends_with(';') && !code.starts_with('.')).count().max(1)
}

fn is_harmless(lines: &[Line]) -> bool {
    let mut labels = HashSet::new();
    live_blocks(lines).flat_map(code).all(|code| {
        labels.extend(code.strip_suffix(':'));
        let jumps_back = code.contains("bra")
            && code.rsplit(char::is_whitespace).next().is_some_and(|it| labels.contains(it.trim_end_matches(';')));
        let writes = ["st.", "atom.", "red.", "call", "bar", "brx"].iter().any(|it| code.starts_with(it));
        !jumps_back && (!writes || code.starts_with("st.local"))
    })
}
