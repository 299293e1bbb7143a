//! Dense and sparse products of every shape.

use cuda_graph::Result;
use cuda_graph::kernels::{back_substitute, matvec, matvec_transposed, orthogonalize, spmv, spmv_uneven};
use cuda_graph::prelude::*;
use proptest::collection::vec;
use proptest::prelude::*;

use super::{each, for_all, launch_with, run, same_everywhere};
use crate::setup::{Setup, assert_mentions, message, noise};

/// Small whole numbers, whose sums are exact in any order.
fn integers(len: usize, seed: u64) -> Vec<f64> {
    noise(len, seed).into_iter().map(f64::round).collect()
}

/// `a` times `x`, and its transpose times `z`.
fn dense(a: &[f64], x: &[f64], z: &[f64]) -> [Vec<f64>; 2] {
    let row = |row: usize| a[row * x.len()..].iter().zip(x).map(|(a, x)| a * x).sum();
    let column = |column: usize| z.iter().enumerate().map(|(row, z)| a[row * x.len() + column] * z).sum();
    [(0..z.len()).map(row).collect(), (0..x.len()).map(column).collect()]
}

fn is_close(found: &[f64], wanted: &[f64]) -> bool {
    found.len() == wanted.len() && found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 1e-7)
}

#[test]
fn dense_products_agree_with_plain_loops() {
    let shapes = prop_oneof![(0..4_usize, 1..4200_usize), (0..9000_usize, 1..3_usize), (0..200_usize, 1..40_usize)];
    for_all(shapes, |device, (height, width)| {
        let (matrix, along, across) = (integers(height * width, 1), integers(width, 2), integers(height, 3));
        let (a, x, z) = (device.upload(&matrix)?, device.upload(&along)?, device.upload(&across)?);
        let (mut y, mut w) = (device.upload(&across)?, device.upload(&along)?);
        run(
            device,
            cuda_graph! { matvec(&a.rows(width), &x, &mut y); matvec_transposed(&a.rows(width), &z, &mut w); },
        )?;
        assert_eq!([y.to_vec()?, w.to_vec()?], dense(&matrix, &along, &across));
        Ok(())
    });
}

#[test]
fn dense_products_take_their_shapes_at_run_time() {
    let (matrix, along, across) = (noise(17_000, 1), noise(8200, 2), noise(130, 3));
    same_everywhere(|it| {
        let (a, x, z) = (it.device.upload(&matrix)?, it.device.upload(&along)?, it.device.upload(&across)?);
        let (mut y, mut w, height, width) =
            (it.device.zeros(130)?, it.device.zeros(8200)?, Param::new(0), Param::new(1));
        let mut executable = it.instantiate(&cuda_graph! {
            matvec(&a[..height * width].rows(width), &x[..width], &mut y[..height]);
            matvec_transposed(&a[..height * width].rows(width), &z[..height], &mut w[..width]);
        }?)?;
        let shape = |(rows, columns)| {
            executable.set(&width, columns)?;
            launch_with(&mut executable, &height, rows)?;
            let (found, wanted) = ([y.to_vec()?, w.to_vec()?], dense(&matrix, &along[..columns], &across[..rows]));
            assert!(is_close(&found[0][..rows], &wanted[0]) && is_close(&found[1][..columns], &wanted[1]));
            Ok(found)
        };
        [(2, 8193), (0, 5), (2, 512), (65, 1), (17, 513), (1, 1)].into_iter().map(shape).collect::<Result<Vec<_>>>()
    });
}

#[test]
fn a_few_long_rows_are_summed_in_pieces() -> Result<()> {
    let (device, matrix, along) = (Device::best()?, integers(2 * 8193, 1), integers(8193, 2));
    let (a, x, mut y) = (device.upload(&matrix)?, device.upload(&along)?, device.zeros(2)?);
    run(&device, cuda_graph! { matvec(&a.rows(8193), &x, &mut y); })?;
    assert_eq!(y.to_vec()?, dense(&matrix, &along, &[0.0; 2])[0]);
    Ok(())
}

#[test]
fn back_substitution_undoes_a_triangular_product() {
    let (n, stride) = (35, 37);
    let (mut columns, wanted) = (integers(n * stride, 1), integers(2 * n, 2));
    (0..n).for_each(|j| columns[j * stride + j] = if j % 2 == 0 { 2.0 } else { -4.0 });
    let row = |at: usize| (at % n..n).map(|j| columns[j * stride + at % n] * wanted[at / n * n + j]).sum();
    let products: Vec<f64> = (0..2 * n).map(row).collect();
    each(|it| {
        let (u, mut b) = (it.device.upload(&columns)?, it.device.upload(&products)?);
        it.run(&cuda_graph! { back_substitute(stride, &u, &mut b.rows(n)); }?)?;
        assert_eq!(b.to_vec()?, wanted);
        Ok(())
    });
}

/// A matrix of 50 columns in compressed sparse rows, after `skipped` entries that belong to no row and have no column.
struct Sparse {
    starts: Vec<u32>,
    cols: Vec<u32>,
    values: Vec<f64>,
}

impl Sparse {
    fn new(skipped: usize, lengths: &[usize], values: fn(usize, u64) -> Vec<f64>) -> Self {
        let (mut starts, mut cols) = (vec![skipped as u32], vec![u32::MAX; skipped]);
        for &len in lengths {
            cols.extend((cols.len()..cols.len() + len).map(|at| (at * at % 50) as u32));
            starts.push(cols.len() as u32);
        }
        cols.extend(vec![u32::MAX; skipped]);
        Self { starts, values: values(cols.len(), 4), cols }
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        let term = |at: u32| self.values[at as usize] * x[self.cols[at as usize] as usize];
        self.starts.windows(2).map(|pair| (pair[0]..pair[1]).map(term).sum()).collect()
    }

    fn graph(&self, device: &Device, x: &[f64]) -> Result<(Graph, Buffer<f64>)> {
        let (starts, cols, values) =
            (device.upload(&self.starts)?, device.upload(&self.cols)?, device.upload(&self.values)?);
        let (x, mut y) = (device.upload(x)?, device.zeros(self.starts.len() - 1)?);
        Ok((cuda_graph! { spmv(&starts, &cols, &values, &x, &mut y); }?, y))
    }
}

#[test]
fn sparse_products_agree_with_plain_loops() {
    for_all(
        (0..20_usize, vec(prop_oneof![6 => 0..12_usize, 2 => 0..300_usize, 1 => 0..9000_usize], 0..12)),
        |device, (skipped, lengths)| {
            let (matrix, x) = (Sparse::new(skipped, &lengths, integers), integers(50, 5));
            let (graph, y) = matrix.graph(device, &x)?;
            run(device, Ok(graph))?;
            assert_eq!(y.to_vec()?, matrix.times(&x));
            Ok(())
        },
    );
}

#[test]
fn uneven_rows_have_the_same_bits_everywhere() {
    let (matrix, x) = (Sparse::new(9, &[3, 0, 300, 8, 15, 2500, 1], noise), noise(50, 5));
    same_everywhere(|it| {
        let (graph, y) = matrix.graph(&it.device, &x)?;
        it.run(&graph)?;
        assert!(is_close(&y.to_vec()?, &matrix.times(&x)));
        y.to_vec()
    });
}

#[test]
fn a_hub_among_short_rows_is_split_on_request() {
    for_all((vec(0..3_usize, 0..400), 0..900_usize), |device, (mut lengths, hub)| {
        lengths.insert(lengths.len() / 2, hub);
        let (matrix, x) = (Sparse::new(0, &lengths, integers), integers(50, 5));
        let (starts, cols) = (device.upload(&matrix.starts)?, device.upload(&matrix.cols)?);
        let (values, vector, mut y) =
            (device.upload(&matrix.values)?, device.upload(&x)?, device.zeros(lengths.len())?);
        run(device, cuda_graph! { spmv_uneven(&starts, &cols, &values, &vector, &mut y); })?;
        assert_eq!(y.to_vec()?, matrix.times(&x));
        Ok(())
    });
}

#[test]
fn a_column_out_of_range_fails_the_launch() -> Result<()> {
    let device = Device::best()?;
    for at in [0, 20] {
        let mut matrix = Sparse::new(0, &[1, 40], integers);
        matrix.cols[at] = 50;
        let (graph, _) = matrix.graph(&device, &integers(50, 5))?;
        assert_mentions(&message(run(&device, Ok(graph))), &["products.rs", "panicked"]);
    }
    Ok(())
}

/// Rows of `width` with the length 1, each of which is zero outside every `height`th column.
fn orthonormal(height: usize, width: usize) -> Vec<f64> {
    let mut rows = noise(height * width, 1);
    for (number, row) in rows.chunks_mut(width).enumerate() {
        row.iter_mut().enumerate().filter(|it| it.0 % height != number).for_each(|it| *it.1 = 0.0);
        let length = row.iter().map(|it| it * it).sum::<f64>().sqrt();
        row.iter_mut().for_each(|it| *it /= length);
    }
    rows
}

/// Checks `orthogonalize` against the first rows of a matrix, for each of these `heights`, and returns all its results.
fn orthogonalized(it: &Setup, width: usize, heights: &[usize]) -> Result<Vec<Vec<f64>>> {
    let tallest = heights.iter().copied().max().unwrap();
    let (matrix, vector) = (orthonormal(tallest, width), noise(width, 2));
    let (a, x, height) = (it.device.upload(&matrix)?, it.device.upload(&vector)?, Param::new(0));
    let (mut h, mut rest, mut square) = (it.device.zeros(tallest)?, it.device.zeros(width)?, it.device.zeros(1)?);
    let mut executable = it.instantiate(&cuda_graph! {
        orthogonalize(&a[..height * width].rows(width), &x, &mut h[..height], &mut rest, &mut square);
    }?)?;
    let results = |&rows: &usize| {
        launch_with(&mut executable, &height, rows)?;
        let (h, rest, square) = (h.to_vec()?, rest.to_vec()?, square.to_vec()?);
        let [[weights, along], [left, _]] = [&vector, &rest].map(|x| dense(&matrix, x, &h[..rows]));
        let whole = Vec::from_iter(along.iter().zip(&rest).map(|(along, rest)| along + rest));
        assert!(is_close(&h[..rows], &weights) && is_close(&whole, &vector) && is_close(&left, &vec![0.0; rows]));
        assert!(is_close(&[square[0] / rest.iter().map(|it| it * it).sum::<f64>()], &[1.0]));
        Ok([h, rest, square].concat())
    };
    heights.iter().map(results).collect()
}

#[test]
fn orthogonalizing_splits_a_vector_for_any_number_of_rows() {
    let cases: [(usize, &[usize]); 3] = [(70, &[0, 1, 5]), (2100, &[0, 3, 16, 17, 33]), (8200, &[2, 18])];
    same_everywhere(|it| {
        cases.iter().map(|(width, heights)| orthogonalized(it, *width, heights)).collect::<Result<Vec<_>>>()
    });
}

#[test]
fn very_long_rows_are_orthogonalized_against_too() -> Result<()> {
    orthogonalized(&Setup { device: Device::best()?, schedule: Schedule::default() }, 131_100, &[2]).map(drop)
}

#[test]
fn a_vector_that_nearly_lies_in_the_rows_still_leaves_an_orthogonal_rest() -> Result<()> {
    let device = Device::best()?;
    for width in [300, 2560] {
        let matrix = orthonormal(3, width);
        let inside = &dense(&matrix, &vec![0.0; width], &[1e9, -2e9, 3e9])[1];
        let vector = Vec::from_iter(inside.iter().zip(noise(width, 2)).map(|(a, b)| a + 1e-6 * b));
        let (a, x) = (device.upload(&matrix)?, device.upload(&vector)?);
        let (mut h, mut rest, mut square) = (device.zeros(3)?, device.zeros(width)?, device.zeros::<f64>(1)?);
        run(&device, cuda_graph! { orthogonalize(&a.rows(width), &x, &mut h, &mut rest, &mut square); })?;
        // Once would leave the rounding of those large values along the rows.
        let (left, length) = (&dense(&matrix, &rest.to_vec()?, &[0.0; 3])[0], square.to_vec()?[0].sqrt());
        assert!(left.iter().all(|it| it.abs() < 1e-13 * length), "{left:?} of {length}");
    }
    Ok(())
}
