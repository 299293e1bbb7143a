//! The linear system on the host, and what conjugate gradients demand of it.

use anyhow::{Result, ensure};
use sprs::TriMatI;

use crate::matrix_market::Matrix;

/// How far two mirrored entries may differ, as a part of their size or of their diagonal's.
const ROUNDING: f64 = 1e-10;

pub struct System {
    pub matrix: Matrix,
    pub diagonal: Vec<f64>,
    /// A·1
    pub b: Vec<f64>,
}

impl System {
    pub fn new(mut matrix: Matrix) -> Result<Self> {
        ensure!(matrix.rows() > 0, "the matrix has no rows");
        let entries = || matrix.iter().map(|(&value, (row, column))| (row as usize, column as usize, value));
        for (row, column, value) in entries() {
            ensure!(value.is_finite(), "the matrix holds {value} at ({}, {})", row + 1, column + 1);
        }
        let at = |row, column| matrix.get(row, column).copied().unwrap_or(0.0);
        for (row, column, value) in entries() {
            let (mirrored, scale) = (at(column, row), at(row, row).abs().sqrt() * at(column, column).abs().sqrt());
            let (i, j) = (row + 1, column + 1);
            ensure!(
                (value - mirrored).abs() <= ROUNDING * scale.max(value.abs()),
                "the matrix is not symmetric: entry ({i}, {j}) is {value:?}, and entry ({j}, {i}) is {mirrored:?}"
            );
        }
        for row in 0..matrix.rows() {
            ensure!(at(row, row) != 0.0, "the matrix has a zero on its diagonal, in row {}", row + 1);
        }

        // Scaling by a power of two changes no bit of x, and keeps the squares in the norms within range.
        let largest = entries().fold(0.0, |largest: f64, (_, _, value)| largest.max(value.abs()));
        let scale = (-largest.log2().round().clamp(-1000.0, 1000.0)).exp2();
        matrix.map_inplace(|value| value * scale);
        let diagonal = matrix.diag().to_dense().to_vec();
        let b = product(&matrix, &vec![1.0; matrix.rows()]);
        Ok(Self { matrix, diagonal, b })
    }

    /// The five-point Laplacian of a square grid.
    pub fn poisson(side: usize) -> Result<Self> {
        let n = side * side;
        let mut entries = TriMatI::<f64, u32>::new((n, n));
        for i in 0..n {
            entries.add_triplet(i, i, 4.0);
            for neighbour in [(i % side > 0).then(|| i - 1), i.checked_sub(side)].into_iter().flatten() {
                entries.add_triplet(i, neighbour, -1.0);
                entries.add_triplet(neighbour, i, -1.0);
            }
        }
        Self::new(entries.to_csr())
    }

    /// ‖b − A·x‖ / ‖b‖, or just ‖A·x‖ if b is zero.
    pub fn residual(&self, x: &[f64]) -> f64 {
        let r: Vec<_> = self.b.iter().zip(product(&self.matrix, x)).map(|(b, ax)| b - ax).collect();
        norm(&r) / Some(norm(&self.b)).filter(|&norm| norm > 0.0).unwrap_or(1.0)
    }
}

fn product(matrix: &Matrix, x: &[f64]) -> Vec<f64> {
    matrix.outer_iterator().map(|row| row.iter().map(|(column, value)| value * x[column]).sum()).collect()
}

pub fn norm(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum::<f64>().sqrt()
}
