//! Restarted GMRES, made of stock calls alone.
//!
//! Each iteration orthogonalizes the next Krylov vector against the basis by classical Gram-Schmidt, twice.
//! One Givens rotation then keeps the Hessenberg matrix triangular. The rotations are
//! accumulated in an orthogonal matrix, so that applying them to a new column is a product too, and no loop over scalars.

use cuda_graph::Result;
use cuda_graph::kernels::{
    affine, axpy, back_substitute, dot, matvec, matvec_transposed, orthogonalize, scale, spmv, xpby,
};
use cuda_graph::prelude::*;

pub struct Gmres {
    /// The matrix, in compressed sparse rows.
    pub starts: Buffer<u32>,
    pub cols: Buffer<u32>,
    pub values: Buffer<f64>,
    pub b: Buffer<f64>,
    /// A Krylov vector for each iteration between restarts.
    pub basis: Buffer<f64>,
    pub x: Buffer<f64>,
    /// ‖b − A·x‖
    pub residual: Scalar<f64>,
    pub iterations: Scalar<u64>,
}

impl Gmres {
    pub fn new(
        device: &Device,
        (starts, cols, values): (&[u32], &[u32], &[f64]),
        b: &[f64],
        restart: usize,
    ) -> Result<Self> {
        Ok(Self {
            starts: device.upload(starts)?,
            cols: device.upload(cols)?,
            values: device.upload(values)?,
            b: device.upload(b)?,
            basis: device.zeros(restart * b.len())?,
            x: device.zeros(b.len())?,
            residual: device.scalar(0.0)?,
            iterations: device.scalar(0)?,
        })
    }

    /// Starts from zero, and stops at a residual of `limit`.
    pub fn graph(&mut self, limit: f64, max_iterations: u64) -> Result<Graph> {
        let Self { starts, cols, values, b, basis, x, residual, iterations } = self;
        let (n, m) = (b.len(), basis.len() / b.len());
        cuda_graph! {
            // The next Krylov vector before it is normalized, and the matrix times that after.
            let v = alloc::<f64>(n);
            let w = alloc::<f64>(n);
            let h = alloc::<f64>(m);
            // The square of what is left of a vector's length.
            let left = alloc::<f64>(1);
            // The finished rows of the orthogonal matrix, and its last one.
            let rotations = alloc::<f64>(m * m);
            let last = alloc::<f64>(m);
            // The triangle by columns, and the right-hand side that goes with it.
            let triangle = alloc::<f64>(m * m);
            let g = alloc::<f64>(m);
            // Each view of `m` values is a row of the identity matrix.
            let identity = alloc::<f64>(m + m);
            identity[m] = 1.0;
            fill(&mut x, 0.0);
            iterations = 0;
            while true {
                let square = 0.0_f64;
                spmv(&starts, &cols, &values, &x, &mut v);
                xpby(&b, -1.0, &mut v);
                dot(&v, &v, &mut square);
                let norm = sqrt(square);
                residual = norm;
                if !(norm > limit && iterations < max_iterations) { break; }

                let estimate = scalar(norm);
                let used = 0_usize;
                copy(&identity[m..], &mut last);
                do {
                    let j = scalar(used);
                    // The product need not wait for the normalized vector.
                    scale(1.0 / norm, &v, &mut basis[j * n..(j + 1) * n]);
                    spmv(&starts, &cols, &values, &v, &mut w);
                    affine(1.0 / norm, 0.0, &mut w);

                    let pivot = 0.0_f64;
                    orthogonalize(&basis[..(j + 1) * n].rows(n), &w, &mut h[..j + 1], &mut v, &mut left);
                    dot(&last[..j + 1], &h[..j + 1], &mut pivot);
                    matvec(&rotations[..j * m].rows(m), &h, &mut triangle[j * m..j * m + j]);

                    norm = sqrt(left[0]);
                    let length = sqrt(pivot * pivot + left[0]);
                    let cosine = pivot / length;
                    let sine = norm / length;
                    let unit = &identity[m - j - 1..m + m - j - 1];
                    scale(cosine, &last, &mut rotations[j * m..(j + 1) * m]);
                    axpy(sine, unit, &mut rotations[j * m..(j + 1) * m]);
                    affine(-sine, 0.0, &mut last);
                    axpy(cosine, unit, &mut last);
                    triangle[j * m + j] = length;
                    g[j] = cosine * estimate;
                    estimate *= -sine;
                    used += 1;
                    iterations += 1;
                } while abs(estimate) > limit && used < m && iterations < max_iterations;

                back_substitute(m, &triangle, &mut g[..used].rows(used));
                matvec_transposed(&basis[..used * n].rows(n), &g[..used], &mut w);
                axpy(1.0, &w, &mut x);
            }
        }
    }
}
