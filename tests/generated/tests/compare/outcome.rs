//! What a run gives, and how two runs may differ.

use std::fmt;

use cuda_graph::{Error, Fault, Result};
use generated_kernels::survey;

use crate::case::Case;

pub enum Outcome {
    /// The bytes of each buffer.
    Values(Vec<Vec<u8>>),
    /// The statement that failed, and where it panicked.
    Panic(String, Place),
}

/// A place in a file that both builds know, each under a path of its own.
#[derive(PartialEq)]
pub struct Place(survey::Place);

impl From<survey::Place> for Place {
    fn from((path, line, column): survey::Place) -> Self {
        Self((path.rsplit('/').next().unwrap_or_default().to_owned(), line, column))
    }
}

impl Outcome {
    /// Any failure but a panic stays an error.
    pub fn of(result: Result<Vec<Vec<u8>>>) -> Result<Self> {
        match result {
            Err(Error::Failed { site, fault: Fault::Panic { file, line, column, .. } }) => {
                Ok(Self::Panic(site.to_string(), (file, line, column).into()))
            }
            other => other.map(Self::Values),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Values(_) => f.write_str("it ran to its end"),
            Self::Panic(site, Place((file, line, column))) => write!(f, "{site} panicked at {file}:{line}:{column}"),
        }
    }
}

/// The first value in which `got` differs from `wanted`, and how many do.
///
/// All NaNs count as one value. Their bits depend on what the driver's compiler makes of each kernel: it exchanges the
/// operands of an `f64` sum, and turns a comparison and a choice into a minimum.
pub fn difference(case: &Case, got: &[Vec<u8>], wanted: &[Vec<u8>]) -> Option<String> {
    let mut differences = Vec::new();
    for (number, (got, wanted)) in got.iter().zip(wanted).enumerate().filter(|(_, (got, wanted))| got != wanted) {
        let (fields, mut rest) = (case.buffers[number].element.fields(), [&got[..], wanted]);
        for (at, field) in fields.iter().cycle().enumerate() {
            let [Some(got), Some(wanted)] = rest.each_mut().map(|rest| take(rest, field.bits as usize / 8)) else {
                break;
            };
            if got != wanted && !(field.is_nan(got) && field.is_nan(wanted)) {
                differences.push((number, at / fields.len(), got, wanted));
            }
        }
    }
    let ((buffer, at, got, wanted), count) = (differences.first()?, differences.len());
    Some(format!("{count} values differ from the host's: element {at} of buffer {buffer} has {got:#x} for {wanted:#x}"))
}

/// Takes a number of this `size` from the front.
fn take(bytes: &mut &[u8], size: usize) -> Option<u128> {
    Some(bytes.split_off(..size)?.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte)))
}
