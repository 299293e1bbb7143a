use graph_device::prelude::*;

/// `y = A x` for a matrix in compressed sparse rows, with one thread for each row.
#[kernel(f32, f64)]
pub fn spmv<T: Float>(i: Index, starts: &[u32], cols: &[u32], values: &[T], x: &[T], y: &mut T) {
    let row = starts[i.get()] as usize..starts[i.get() + 1] as usize;
    let row = add_entries::<T, 8>((&cols[row.clone()], &values[row], T::ZERO), x);
    *y = add_entries::<T, 1>(add_entries::<T, 4>(row, x), x).2;
}

/// The columns and values that a row has left, and its sum so far.
type Rest<'a, T> = (&'a [u32], &'a [T], T);

/// Takes `N` entries at a time, whose loads then wait for memory together.
#[inline(always)]
fn add_entries<'a, T: Float, const N: usize>((cols, values, mut sum): Rest<'a, T>, x: &[T]) -> Rest<'a, T> {
    let ((cols, col_rest), (values, value_rest)) = (cols.as_chunks::<N>(), values.as_chunks::<N>());
    for (&cols, &values) in cols.iter().zip(values) {
        let x = cols.map(|col| x[col as usize]);
        sum = (0..N).fold(sum, |sum, at| sum + values[at] * x[at]);
    }
    (col_rest, value_rest, sum)
}

/// The same with a warp for each row, which suits long rows on a GPU. It adds in another order.
#[kernel(f32, f64)]
pub fn spmv_warp<T: Float>(warp: Warp, i: Index, starts: &[u32], cols: &[u32], values: &[T], x: &[T], y: &mut T) {
    let row = starts[i.get()] as usize..starts[i.get() + 1] as usize;
    let (cols, values) = (&cols[row.clone()], &values[row]);
    *y = sum_of(warp, cols.len(), |at| values[at] * x[cols[at] as usize]);
}

/// `y = A x` for a dense matrix in row-major order: `matvec(&a.rows(x.len()), &x, &mut y)`.
#[kernel(f32, f64)]
pub fn matvec<T: Float>(warp: Warp, row: Row<T>, x: &[T], y: &mut T) {
    assert!(x.len() == row.len(), "the vector's length is not the matrix's width");
    *y = sum_of(warp, row.len(), |at| row[at] * x[at]);
}

/// The sum of `len` terms, of which each thread has four in flight at a time.
#[inline(always)]
fn sum_of<T: Float>(warp: Warp, len: usize, term: impl Fn(usize) -> T) -> T {
    let (mut sum, mut at) = (T::ZERO, warp.rank());
    while at + 96 < len {
        let terms = [term(at), term(at + 32), term(at + 64), term(at + 96)];
        sum = terms.into_iter().fold(sum, |sum, term| sum + term);
        at += 128;
    }
    warp.sum((at..len).step_by(32).fold(sum, |sum, at| sum + term(at)))
}
