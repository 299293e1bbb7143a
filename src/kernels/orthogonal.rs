//! One step of Gram-Schmidt, as Arnoldi's and Lanczos's iterations take it.

use device_kernels::parts::{
    NARROW_BAND, WIDE_BAND, add_weights, most_pieces, multiply_band, subtract_and_multiply, subtract_band, tile_sums,
};
use device_kernels::{axpy, dot, xpby};

use super::products::{LONG_ROW, matvec, matvec_transposed};
use crate::{Expr, Float, Graph, Instance, Result, RowWindow, Window, cuda_graph, routine};

/// Splits `x` into `Aᵀ h + rest`, where `rest` is orthogonal to the orthonormal rows of `A`. `square`, of one value, gets
/// the square of its length: `orthogonalize(&a.rows(x.len()), &x, &mut h, &mut rest, &mut square)`.
///
/// It is classical Gram-Schmidt, done twice. For long rows of a known width, the two products in the middle share a pass.
#[routine]
pub fn orthogonalize<T: Float>(
    a: &RowWindow<T>,
    x: &Window<T>,
    h: &mut Window<T>,
    rest: &mut Window<T>,
    square: &mut Window<T>,
) -> Result<Graph>
where
    axpy<T>: Instance,
    by_bands<T, NARROW_BAND>: Instance,
    by_bands<T, WIDE_BAND>: Instance,
    dot<T>: Instance,
    matvec<T>: Instance,
    matvec_transposed<T>: Instance,
    xpby<T>: Instance,
{
    if let Some(width) = a.width().known().filter(|width| (LONG_ROW + 1..1 << 32).contains(width)) {
        return match width <= NARROW_BAND * most_pieces(NARROW_BAND) {
            true => cuda_graph! { by_bands::<T, NARROW_BAND>(width, &a, &x, &mut h, &mut rest, &mut square); },
            false => cuda_graph! { by_bands::<T, WIDE_BAND>(width, &a, &x, &mut h, &mut rest, &mut square); },
        };
    }
    let (width, minus) = (a.width(), -T::ONE);
    // SAFETY: a product writes all of each before it is read.
    let (mut again, mut along) =
        unsafe { (Window::<T>::scratch(h.len(), h.capacity()), Window::<T>::scratch(x.len(), x.capacity())) };
    cuda_graph! {
        matvec(&a.rows(width), &x, &mut h);
        matvec_transposed(&a.rows(width), &h, &mut rest);
        xpby(&x, minus, &mut rest);
        matvec(&a.rows(width), &rest, &mut again);
        axpy(T::ONE, &again, &mut h);
        matvec_transposed(&a.rows(width), &again, &mut along);
        axpy(minus, &along, &mut rest);
        dot(&rest, &rest, &mut square[0]);
    }
}

/// The same in bands of `N` of the rows' `columns`.
#[routine]
pub fn by_bands<T: Float, const N: usize>(
    columns: usize,
    a: &Window<T>,
    x: &Window<T>,
    h: &mut Window<T>,
    rest: &mut Window<T>,
    square: &mut Window<T>,
) -> Result<Graph>
where
    add_weights<T, N>: Instance,
    multiply_band<T, N>: Instance,
    subtract_and_multiply<T, N>: Instance,
    subtract_band<T, N>: Instance,
    tile_sums<T>: Instance,
{
    let (rows, bands) = (h.len(), columns.div_ceil(N));
    let len = (rows.clone() * x.len().same_as(Expr::of(columns)).same_as(rest.len())).same_as(a.len());
    // More parts than a block adds up for itself get a pass of their own.
    let (tallest, pieces) = (h.capacity().min(a.capacity() / columns), if bands > most_pieces(N) { 1 } else { bands });
    // SAFETY: no part is read but those of the rows, which have been written.
    let [mut first, mut second, mut unsummed] =
        [pieces, pieces, bands].map(|each| tallest.max(1) * each).map(|len| unsafe { Window::<T>::scratch(len, len) });
    // The bound tells the planner how short the kernels' loops are.
    let (height, is_summed) = (rows.clone().cast::<u32>().min(tallest as u32), pieces < bands);
    let [width, pieces] = [columns, pieces].map(|it| it as u32);
    cuda_graph! {
        if is_summed {
            multiply_band::<T, N><<<bands>>>(height, width, &a[..len], &x, &mut unsummed);
            tile_sums(bands, &unsummed[..rows * bands], &mut first[..rows]);
            subtract_and_multiply::<T, N><<<bands>>>(height, width, pieces, &a, &first, &x, &mut rest, &mut unsummed);
            tile_sums(bands, &unsummed[..rows * bands], &mut second[..rows]);
        } else {
            multiply_band::<T, N><<<bands>>>(height, width, &a[..len], &x, &mut first);
            subtract_and_multiply::<T, N><<<bands>>>(height, width, pieces, &a, &first, &x, &mut rest, &mut second);
        }
        subtract_band::<T, N><<<bands>>>(height, width, pieces, &a, &second, &mut rest, &mut square[0]);
        add_weights::<T, N>(pieces, &first, &second, &mut h);
    }
}
