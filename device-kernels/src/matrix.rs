use graph_device::prelude::*;

/// `y = A x` for a matrix in compressed sparse rows, with one thread for each row.
#[kernel(f32, f64)]
pub fn spmv<T: Float>(i: Index, starts: &[u32], cols: &[u32], values: &[T], x: &[T], y: &mut T) {
    let row = starts[i.get()] as usize..starts[i.get() + 1] as usize;
    let ((col_fours, col_rest), (value_fours, value_rest)) =
        (cols[row.clone()].as_chunks::<4>(), values[row].as_chunks::<4>());
    let mut sum = T::ZERO;
    // Four loads at a time wait for memory together.
    for (&cols, &values) in col_fours.iter().zip(value_fours) {
        let x = cols.map(|col| x[col as usize]);
        sum = (0..4).fold(sum, |sum, at| sum + values[at] * x[at]);
    }
    *y = col_rest.iter().zip(value_rest).fold(sum, |sum, (&col, &value)| sum + value * x[col as usize]);
}

/// The same with a warp for each row, which is faster from about 20 entries a row.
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
