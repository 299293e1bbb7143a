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
    *y = warp.sum(warp.share(cols.len()).fold(T::ZERO, |sum, at| sum + values[at] * x[cols[at] as usize]));
}

/// `y = A x` for a dense matrix in row-major order: `matvec(&a.rows(x.len()), &x, &mut y)`.
#[kernel(f32, f64)]
pub fn matvec<T: Float>(warp: Warp, row: Row<T>, x: &[T], y: &mut T) {
    assert!(x.len() == row.len(), "the vector's length is not the matrix's width");
    *y = warp.sum(warp.share(row.len()).fold(T::ZERO, |sum, at| sum + row[at] * x[at]));
}
