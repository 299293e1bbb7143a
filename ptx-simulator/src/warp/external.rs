//! The functions that the driver supplies.

use std::io::Write;

use super::{Path, Turn};
use crate::code::{Call, Passed, Source, each, first};
use crate::report::{Checked, Kind, fault};

impl Turn<'_, '_> {
    pub(super) fn external(&mut self, path: Path, name: &str, call: &Call) -> Checked {
        let (&[first_argument, second_argument], "cudaGraphSetConditional" | "vprintf") = (&call.arguments[..], name)
        else {
            return fault(Kind::Unknown, first(path.lanes), format!("the function `{name}` has no body"));
        };
        for lane in each(path.lanes) {
            let (a, b) = (self.argument(path, first_argument, lane)?, self.argument(path, second_argument, lane)?);
            if name == "vprintf" {
                let text = self.format(path, a, b, lane)?;
                // As on a GPU, a kernel does not learn that its output is lost.
                let _ = std::io::stdout().write_all(&text);
            } else {
                self.machine.conditions.insert(a, b as u32);
            }
        }
        self.warp.has_effect = true;
        self.pass(path.lanes, (path.frame, &[Passed::Value(Source::ZERO)]), (path.frame, &call.results))
    }

    fn word(&mut self, path: Path, address: u64, size: usize, lane: usize) -> Checked<u64> {
        let mut spaces = self.spaces(path);
        let window = spaces.find(None, address, size as u64, lane)?;
        Ok(window.bytes.get(window.offset(address, lane), size))
    }

    fn string(&mut self, path: Path, address: u64, lane: usize) -> Checked<Vec<u8>> {
        let bytes = (address..).map(|address| self.word(path, address, 1, lane).map(|byte| byte as u8));
        bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
    }

    /// What `vprintf` prints, for conversions that have no flags, width or precision.
    fn format(&mut self, path: Path, format: u64, mut arguments: u64, lane: usize) -> Checked<Vec<u8>> {
        let (mut format, mut text) = (self.string(path, format, lane)?.into_iter().peekable(), Vec::new());
        while let Some(byte) = format.next() {
            if byte != b'%' || format.next_if_eq(&b'%').is_some() {
                text.push(byte);
                continue;
            }
            let is_long = std::iter::from_fn(|| format.next_if_eq(&b'l')).count() > 0;
            let conversion = format.next().unwrap_or(b'%');
            let size = if is_long || b"sf".contains(&conversion) { 8 } else { 4 };
            arguments = arguments.next_multiple_of(size) + size;
            let value = self.word(path, arguments - size, size as usize, lane)?;
            text.extend(match conversion {
                b's' => self.string(path, value, lane)?,
                b'c' => vec![value as u8],
                b'd' | b'i' => if is_long { value as i64 } else { (value as i32).into() }.to_string().into(),
                b'u' => value.to_string().into(),
                b'x' => format!("{value:x}").into(),
                b'f' => format!("{:.6}", f64::from_bits(value)).into(),
                other => return fault(Kind::Unknown, lane, format!("`vprintf` is given `%{}`", other as char)),
            });
        }
        Ok(text)
    }
}
