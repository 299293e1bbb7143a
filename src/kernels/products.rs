//! Products of a matrix and a vector, which divide the work to suit the matrix's shape.

use device_kernels::parts::{
    self, LEAF_RUN, PATCH, ROW_PIECE, matvec_by_patches, run_sums, sparse_run_sums, tile_sums,
};

use super::sums::Levels;
use super::types::nothing;
use crate::{Expr, Float, Graph, Instance, Result, RowWindow, Window, cuda_graph, routine};

/// Tuned: with this many rows, a warp for each keeps an H100 busy.
const MANY_ROWS: usize = 2048;
/// Tuned: so does a thread for each of this many columns.
const MANY_COLUMNS: usize = 32_768;
/// Tuned: a dense row of at most this many values is not worth a block.
pub(super) const LONG_ROW: usize = 2048;
/// Tuned: the rows that one thread takes of a column, where there are too few columns.
const BAND: usize = 64;
/// Tuned: a sparse matrix with at most this many entries for each row is not worth a second pass.
const SHORT_ROW: usize = 10;

/// `y = A x` for a dense matrix in row-major order: `matvec(&a.rows(x.len()), &x, &mut y)`.
///
/// A warp takes each row. If the rows are long and few, a block takes each piece of one.
#[routine]
pub fn matvec<T: Float>(a: &RowWindow<T>, x: &Window<T>, y: &mut Window<T>) -> Result<Graph>
where
    device_kernels::matvec<T>: Instance,
    parts::matvec<T>: Instance,
    matvec_by_patches<T>: Instance,
    tile_sums<T>: Instance,
{
    let width = a.width();
    let widest = width.known().unwrap_or(x.capacity());
    let tallest = width.known().map_or(y.capacity(), |width| y.capacity().min(a.capacity() / width.max(1)));
    if widest <= LONG_ROW || tallest >= MANY_ROWS {
        return cuda_graph! { device_kernels::matvec(&a.rows(width), &x, &mut y); };
    }
    let (len, width) = ((y.len() * &width).same_as(a.len()), width.same_as(x.len()));
    if widest <= ROW_PIECE {
        return cuda_graph! { parts::matvec(1, &a[..len], &x[..width], &mut y); };
    }
    let has_patches = 2 * tallest >= PATCH[0];
    let piece = if has_patches { PATCH[1] } else { ROW_PIECE };
    let (pieces, most_pieces) = (width.div_ceil(piece), widest.div_ceil(piece));
    let patches = (y.len().div_ceil(PATCH[0]) * &pieces).min(tallest.div_ceil(PATCH[0]) * most_pieces);
    // SAFETY: the first call writes all of it.
    let mut parts =
        unsafe { Window::<T>::scratch(y.len() * &pieces, (tallest * most_pieces).min(a.capacity() / piece + tallest)) };
    cuda_graph! {
        if has_patches {
            matvec_by_patches<<<patches>>>(pieces, &a[..len], &x, &mut parts);
        } else {
            parts::matvec(pieces, &a[..len], &x, &mut parts);
        }
        tile_sums(pieces, &parts, &mut y);
    }
}

/// `y = Aᵀ x` for the same matrix as [`matvec`](fn@matvec) takes: the sum of its rows, each times its value in `x`.
///
/// A thread takes each column, or each piece of one if the columns are long and few.
#[routine]
pub fn matvec_transposed<T: Float>(a: &RowWindow<T>, x: &Window<T>, y: &mut Window<T>) -> Result<Graph>
where
    parts::matvec_transposed<T>: Instance,
{
    let (height, width) = (x.len(), a.width().same_as(y.len()));
    let len = (x.len() * &width).same_as(a.len());
    let tallest = width.known().map_or(x.capacity(), |width| x.capacity().min(a.capacity() / width.max(1)));
    column_sums((a, len), x, (&height, tallest), &width, y)
}

/// The matrix has `len` values in `height` rows, and at most `tallest`. With no `weights`, each is 1.
fn column_sums<T: Float>(
    (a, len): (&Window<T>, Expr<usize>),
    weights: &Window<T>,
    (height, tallest): (&Expr<usize>, usize),
    width: &Expr<usize>,
    y: &mut Window<T>,
) -> Result<Graph>
where
    parts::matvec_transposed<T>: Instance,
{
    if tallest <= 2 * BAND || width.known().is_some_and(|width| width >= MANY_COLUMNS) {
        return cuda_graph! { parts::matvec_transposed(width, height, &a[..len], &weights, &mut y); };
    }
    let (bands, most_bands) = (height.clone().div_ceil(BAND), tallest.div_ceil(BAND));
    let most = (most_bands * y.capacity()).min(a.capacity() / BAND + y.capacity());
    // SAFETY: the first call writes all of it.
    let mut parts = unsafe { Window::<T>::scratch(bands.clone() * width, most) };
    cuda_graph! {
        parts::matvec_transposed(width, BAND, &a[..len], &weights, &mut parts);
        graph(&column_sums((&parts, parts.len()), &nothing(), (&bands, most_bands), width, y)?);
    }
}

/// `y = A x` for a matrix in compressed sparse rows, of any lengths.
///
/// A thread takes each row. If `cols` has more than 10 entries for each row, this is [`spmv_uneven`](fn@spmv_uneven).
#[routine]
pub fn spmv<T: Float>(
    starts: &Window<u32>,
    cols: &Window<u32>,
    values: &Window<T>,
    x: &Window<T>,
    y: &mut Window<T>,
) -> Result<Graph>
where
    device_kernels::spmv<T>: Instance,
    spmv_uneven<T>: Instance,
{
    let has_long_rows = y.capacity() > 0 && cols.capacity().min(values.capacity()) > SHORT_ROW * y.capacity();
    match has_long_rows {
        true => cuda_graph! { spmv_uneven(&starts, &cols, &values, &x, &mut y); },
        false => cuda_graph! { device_kernels::spmv(&starts, &cols, &values, &x, &mut y); },
    }
}

/// The same where some rows may be long though most are short, as those of a network's hubs are.
///
/// Runs of entries are summed first, by threads of their own, so that a long row leaves its thread little to add.
#[routine]
pub fn spmv_uneven<T: Float>(
    starts: &Window<u32>,
    cols: &Window<u32>,
    values: &Window<T>,
    x: &Window<T>,
    y: &mut Window<T>,
) -> Result<Graph>
where
    sparse_run_sums<T>: Instance,
    run_sums<T>: Instance,
    parts::spmv<T>: Instance,
{
    let entries = cols.capacity().min(values.capacity());
    let usual = entries.checked_div(y.capacity()).unwrap_or(0);
    let (rows, runs, leaves) = (y.len(), cols.len().min(values.len()) / LEAF_RUN, entries / LEAF_RUN);
    // A level pays for its pass if the usual row is as long as its runs, and costs next to nothing in a large matrix.
    let (mut totals, len) = (Levels::<T>::new(leaves, usual.max(entries >> 14)), runs.clone() * LEAF_RUN);
    cuda_graph! {
        sparse_run_sums(&cols[..len].rows(LEAF_RUN), &values[..len].rows(LEAF_RUN), &starts[..rows + 1], &x, &mut totals.values[..runs]);
        graph(&totals.upper()?);
        parts::spmv(&starts[..rows], &starts[1..rows + 1], &cols, &values, &x, leaves, &totals.values, &mut y);
    }
}
