//! Reading a square matrix from a Matrix Market file.
//!
//! `sprs` parses the coordinate format. It trusts the file's sizes and stumbles over stray blank lines, so it gets only the lines
//! that matter, after they have been counted.

use std::io::Read;
use std::ops::Neg;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::read::MultiGzDecoder;
use sprs::num_kinds::{Pattern, PrimitiveKind};
use sprs::num_matrixmarket::{MatrixMarketConjugate, MatrixMarketRead};
use sprs::{CsMatI, TriMatI};

/// Compressed sparse rows, with 32-bit indices.
pub type Matrix = CsMatI<f64, u32>;

/// The most rows that a file may promise beyond those that its entries could fill.
const SPARE_ROWS: usize = 1 << 24;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// The row, the column and the value of each entry.
type Triplets = Vec<(usize, usize, f64)>;

/// The file may be gzipped. A pattern file's entries are ones, repeated entries add up, and an array's zeros are no entries.
pub fn read(path: &Path) -> Result<Matrix> {
    let mut bytes = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
    if bytes.starts_with(GZIP_MAGIC) {
        let packed = std::mem::take(&mut bytes);
        MultiGzDecoder::new(&packed[..]).read_to_end(&mut bytes).with_context(|| format!("cannot gunzip {path:?}"))?;
    }
    ensure!(bytes.get(257..262) != Some(b"ustar"), "{path:?} is a tar archive: unpack it, and name its `.mtx` file");
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    parse(&text).with_context(|| format!("{path:?}"))
}

fn parse(text: &str) -> Result<Matrix> {
    let mut lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    let header = lines.next().context("the file is empty")?.1.to_lowercase();
    let ["%%matrixmarket" | "%matrixmarket", "matrix", format, field, symmetry] =
        header.split_whitespace().collect::<Vec<_>>()[..]
    else {
        bail!("the first line is not like `%%MatrixMarket matrix coordinate real general`");
    };
    ensure!(
        ["general", "symmetric", "skew-symmetric"].contains(&symmetry),
        "the symmetry `{symmetry}` is not supported"
    );

    let mut lines = lines.filter(|(_, line)| !line.starts_with('%'));
    let (number, sizes) = lines.next().context("the file is truncated: it ends before its sizes")?;
    let sizes = sizes.split_whitespace().map(str::parse).collect::<Result<Vec<usize>, _>>().unwrap_or_default();
    let (rows, columns, count) = match (format, &sizes[..]) {
        ("coordinate", &[rows, columns, count]) => (rows, columns, count),
        ("coordinate", _) => bail!("line {number} is not three sizes: rows, columns and entries"),
        ("array", &[rows, columns]) => (rows, columns, array_len(rows, symmetry)),
        ("array", _) => bail!("line {number} is not the two sizes of an array: rows and columns"),
        _ => bail!("the format `{format}` is not supported: use coordinate or array"),
    };
    let entries: Vec<(usize, &str)> = lines.collect();
    ensure!(rows == columns, "the matrix is not square: it has {rows} rows and {columns} columns");
    ensure!(entries.len() >= count, "the file is truncated: it promises {count} entries and has {}", entries.len());
    ensure!(entries.len() == count, "the file has {} entries, more than the {count} that it promises", entries.len());
    ensure!(count < 1 << 31, "the file has more entries than 32-bit indices allow");
    ensure!(rows <= SPARE_ROWS.max(2 * count), "the file promises {rows} rows, and has only {count} entries");

    let start = format!("%%matrixmarket matrix coordinate {field} {symmetry}");
    let triplets = match (format, field) {
        ("array", "real" | "integer") => array(rows, symmetry, &entries),
        ("array", _) => bail!("the field `{field}` is not supported in an array: use real or integer"),
        (_, "real") => triplets(&start, &entries, |value: f64| value),
        (_, "integer") => triplets(&start, &entries, |value: i64| value as f64),
        (_, "pattern") => triplets(&start, &entries, |_: Pattern| 1.0),
        _ => bail!("the field `{field}` is not supported: use real, integer or pattern"),
    }?;
    let mut matrix = TriMatI::<f64, u32>::with_capacity((rows, rows), triplets.len());
    for (row, column, value) in triplets {
        ensure!(row.max(column) < rows, "entry ({}, {}) is out of range for {rows} rows", row + 1, column + 1);
        matrix.add_triplet(row, column, value);
    }
    Ok(matrix.to_csr())
}

/// How many values an array lists: all, the lower triangle, or that without the diagonal.
fn array_len(rows: usize, symmetry: &str) -> usize {
    match symmetry {
        "general" => rows.saturating_mul(rows),
        "symmetric" => rows.saturating_mul(rows.saturating_add(1)) / 2,
        _ => rows.saturating_mul(rows.saturating_sub(1)) / 2,
    }
}

/// An array lists its values column by column, one on each line. `sprs` does not read this format.
fn array(rows: usize, symmetry: &str, entries: &[(usize, &str)]) -> Result<Triplets> {
    let (is_general, is_skew) = (symmetry == "general", symmetry == "skew-symmetric");
    let first_row = |column| if is_general { 0 } else { column + usize::from(is_skew) };
    let positions = (0..rows).flat_map(|column| (first_row(column)..rows).map(move |row| (row, column)));
    let mut triplets = Vec::new();
    for ((row, column), (number, line)) in positions.zip(entries) {
        let value: f64 = line.parse().map_err(|_| anyhow!("line {number} is not one number: {line:.60?}"))?;
        if value != 0.0 {
            triplets.push((row, column, value));
            triplets.extend((!is_general && row != column).then_some((
                column,
                row,
                if is_skew { -value } else { value },
            )));
        }
    }
    Ok(triplets)
}

fn triplets<N>(header: &str, entries: &[(usize, &str)], real: fn(N) -> f64) -> Result<Triplets>
where
    N: PrimitiveKind + Clone + Neg<Output = N> + MatrixMarketRead + MatrixMarketConjugate,
{
    // With the largest sizes, no index makes sprs panic.
    let mut text = format!("{header}\n{0} {0} {1}\n", usize::MAX, entries.len());
    text.extend(entries.iter().flat_map(|(_, line)| [line, "\n"]));
    let mut unread = text.as_bytes();
    let Ok(matrix) = sprs::io::read_matrix_market_from_bufread::<N, usize, _>(&mut unread) else {
        let (number, line) = entries[entries.len() - 1 - unread.iter().filter(|&&byte| byte == b'\n').count()];
        return Err(anyhow!("line {number} is not an entry of this kind of matrix, with indices from 1: {line:.60?}"));
    };
    Ok(matrix.triplet_iter().map(|(value, (row, column))| (row, column, real(value.clone()))).collect())
}
