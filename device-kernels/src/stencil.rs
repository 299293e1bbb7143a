use graph_device::prelude::*;

/// `v[i] = left * u[i - 1] + centre * u[i] + right * u[i + 1]`. Each end stands in for its missing neighbour.
#[kernel(f32, f64)]
pub fn stencil3<T: Float>(i: Index, left: T, centre: T, right: T, u: &[T], v: &mut T) {
    let (i, here) = (i.get(), u[i.get()]);
    *v = left * u[i.saturating_sub(1)] + centre * here + right * u[(i + 1).min(u.len() - 1)];
}

/// On a grid with rows of `width`: `centre` times a point plus `side` times the sum of its four neighbours. The
/// border is copied.
#[kernel(f32, f64)]
pub fn stencil5<T: Float>(i: Index, width: usize, centre: T, side: T, u: &[T], v: &mut T) {
    let (i, column) = (i.get(), i.get() % width);
    let inside = column > 0 && column + 1 < width && i >= width && i + width < u.len();
    *v = if inside { centre * u[i] + side * (u[i - 1] + u[i + 1] + u[i - width] + u[i + width]) } else { u[i] };
}
