//! The lines of a body.

use std::fmt::{self, Display, Formatter};

/// One word of one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub parameter: usize,
    pub word: usize,
}

#[derive(Clone)]
pub(crate) enum Line {
    Code(Instruction),
    Label(String),
    /// A declaration, a brace, or part of something that spans lines.
    Other(String),
    In(String, Port),
    /// With its guard, as in an [`Instruction`].
    Out(String, Port, String),
    Return,
    /// The next lines call a function or panic.
    Leave,
    /// The operands of a `graph.panic` marker.
    Panic(String),
}

#[derive(Clone, Default)]
pub(crate) struct Instruction {
    /// Nothing, or a predicate such as `@!%p1 `.
    pub guard: String,
    pub operation: String,
    /// What follows the operation, such as `.rn.f32`.
    pub qualifiers: String,
    pub operands: Vec<String>,
    /// The parameter whose pointer it accesses memory through, if that is known.
    pub through: Option<usize>,
}

/// The operands of the panic marker in `line`, if it is one.
pub(crate) fn panic_operands(line: &str) -> Option<&str> {
    line.trim().strip_prefix("// graph.panic ")
}

pub(super) fn read(text: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    for line in text.lines().map(str::trim) {
        let code = line.split("//").next().unwrap_or_default().trim_end();
        if let Some((register, port)) = line.strip_prefix("// graph.in ").and_then(port) {
            lines.push(Line::In(register, port));
        } else if let Some((register, port)) = line.strip_prefix("// graph.out ").and_then(port) {
            lines.push(Line::Out(register, port, String::new()));
        } else if let Some(operands) = panic_operands(line) {
            lines.extend([Line::Leave, Line::Panic(operands.to_owned())]);
        } else if line.starts_with("{ // callseq") {
            lines.extend([Line::Leave, Line::Other("{".to_owned())]);
        } else if let Some(code) = code.strip_prefix("{ .reg .b32 tmp; ").and_then(|it| it.strip_suffix(" }")) {
            lines.push(Line::of(&code.replace("tmp", "_")));
        } else if code == "ret;" {
            lines.push(Line::Return);
        } else if let Some(label) = code.strip_suffix(':') {
            lines.push(Line::Label(label.to_owned()));
        } else if !code.is_empty() && code != "trap; exit;" {
            lines.push(Line::of(code));
        }
    }
    lines
}

fn port(operands: &str) -> Option<(String, Port)> {
    let mut operands = operands.split(", ");
    let register = operands.next()?.to_owned();
    Some((register, Port { parameter: operands.next()?.parse().ok()?, word: operands.next()?.parse().ok()? }))
}

impl Line {
    pub fn of(code: &str) -> Self {
        Instruction::read(code).map_or_else(|| Self::Other(code.to_owned()), Self::Code)
    }

    pub fn code(&self) -> Option<&Instruction> {
        if let Self::Code(instruction) = self { Some(instruction) } else { None }
    }

    /// The registers that it writes.
    pub fn targets(&self) -> Vec<&str> {
        match self {
            Self::In(register, _) => vec![register],
            Self::Code(instruction) if instruction.writes_registers() => words(&instruction.operands[..1]),
            _ => Vec::new(),
        }
    }
}

fn words(operands: &[String]) -> Vec<&str> {
    operands
        .iter()
        .flat_map(|operand| operand.split([',', '{', '}', '|']))
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .collect()
}

impl Instruction {
    fn read(code: &str) -> Option<Self> {
        let code =
            code.strip_suffix(';').filter(|code| code.starts_with(|it: char| it == '@' || it.is_ascii_lowercase()))?;
        let (guard, code) = if code.starts_with('@') { code.split_at(code.find(' ')? + 1) } else { ("", code) };
        let (opcode, operands) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        let (operation, qualifiers) = opcode.split_at(opcode.find('.').unwrap_or(opcode.len()));
        let mut depth = 0;
        let operands = operands.split(|character| {
            depth += i32::from(matches!(character, '{' | '(' | '[')) - i32::from(matches!(character, '}' | ')' | ']'));
            character == ',' && depth == 0
        });
        let operands = operands.map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect();
        Some(Self {
            guard: guard.into(),
            operation: operation.into(),
            qualifiers: qualifiers.into(),
            operands,
            through: None,
        })
    }

    fn writes_registers(&self) -> bool {
        self.operands.len() > 1
            && self.operands[0].starts_with(['%', '{'])
            && !["call", "brx"].contains(&&*self.operation)
    }

    /// The operands that it reads, with vectors taken apart.
    pub fn sources(&self) -> Vec<&str> {
        words(&self.operands[self.writes_registers().into()..])
    }

    /// The register in its address, if it has one.
    pub fn address(&self) -> Option<&str> {
        self.operands.iter().find_map(|operand| operand.strip_prefix('[')?.split(['+', ']']).next())
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        [&self.guard, &self.operation, &self.qualifiers].into_iter().try_for_each(|part| f.write_str(part))?;
        for (at, operand) in self.operands.iter().enumerate() {
            f.write_str(if at == 0 { " " } else { ", " })?;
            f.write_str(operand)?;
        }
        Ok(())
    }
}
