//! What the forms of view and the parameters mean.

use cuda_graph::kernels::sum;
use cuda_graph::prelude::*;
use cuda_graph::{Grid, Index3, Result};
use test_kernels::*;

use super::model::{Border, Plain, cells};
use crate::setup::{Setup, each, noise, ordered_sum};

/// A grid that holds `10 * row + column`.
pub fn numbered(it: &Setup, [rows, columns]: [usize; 2]) -> Result<Grid<u32, 2>> {
    let values = Vec::from_iter(cells([0..rows, 0..columns]).into_iter().map(|[y, x]| (10 * y + x) as u32));
    it.device.upload(&values)?.into_grid([rows, columns])
}

#[test]
fn ranges_steps_and_indices_select_cells() {
    each(|it| {
        let (u, mut v) = (numbered(it, [4, 5])?, it.device.grid::<u32, 2>([4, 5])?);
        let (mut column, mut corners) = (it.device.zeros::<u32>(4)?, it.device.grid::<u32, 2>([2, 3])?);
        let (inner, odd) = (1..3, (1..5).step_by(2));
        it.run(&cuda_graph! {
            fill(&mut v[..1], 7);
            copy(&u[inner, 2..], &mut v[2..=3, ..3]);
            fill(&mut v[1, odd], 8);
            let last = &mut v[1.., 4];
            fill(&mut last[1..], 9);
            v[1, 0] = 6;
            copy(&u[.., 3], &mut column);
            column[(0..4).step_by(3)] = u[2, ..2];
            copy(&u[(0..4).step_by(3), (..).step_by(2)], &mut corners);
            swap(&mut corners[0], &mut corners[1]);
        }?)?;
        assert_eq!(v.to_vec()?, [[7, 7, 7, 7, 7], [6, 8, 0, 8, 0], [12, 13, 14, 0, 9], [22, 23, 24, 0, 9]].concat());
        assert_eq!((column.to_vec()?, corners.to_vec()?), (vec![20, 13, 23, 21], vec![30, 32, 34, 0, 2, 4]));
        Ok(())
    });
}

#[test]
fn bounds_can_come_at_run_time() {
    each(|it| {
        let (u, mut v, mut w) =
            (numbered(it, [4, 5])?, it.device.grid::<u32, 2>([4, 5])?, it.device.grid::<u32, 2>([4, 5])?);
        let (width, mut last) = (Param::new(2_usize), it.device.scalar(0_u32)?);
        it.run(&cuda_graph! {
            repeat k in 0..4_usize {
                copy(&u[..k, k], &mut v[k, ..k]);
                fill(&mut v[k..k + 1, 3..].colour(k + 1), k as u32);
            }
            place2(&mut w[1..3, 1..1 + width]);
            let edge = &u[1.., width + 2];
            last = edge[2];
        }?)?;
        assert_eq!(v.to_vec()?, [[0, 0, 0, 0, 0], [1, 0, 0, 1, 0], [2, 12, 0, 2, 0], [3, 13, 23, 3, 0]].concat());
        assert_eq!(w.to_vec()?[5..15], [0, 2020000, 2020001, 0, 0, 0, 2020100, 2020101, 0, 0]);
        assert_eq!(last.get()?, 34);
        Ok(())
    });
}

#[test]
fn each_border_gives_its_neighbours_even_in_a_grid_smaller_than_the_radius() {
    each(|it| {
        for shape in [[1, 3], [5, 37]] {
            let plain = Plain::new(shape, |at| stir(1, at as u32));
            let (u, padding) = (it.device.upload(&plain.values)?.into_grid(shape)?, it.device.scalar(5_u32)?);
            let mut out = it.device.grid::<u32, 3>([3, shape[0], shape[1]])?;
            it.run(&cuda_graph! {
                blend2::<2>(3, &u.wrapped(), &mut out[0]);
                blend2::<2>(3, &u.clamped(), &mut out[1]);
                blend2::<2>(3, &u.padded(padding + 1), &mut out[2]);
            }?)?;
            let wanted = [Border::Wrapped, Border::Clamped, Border::Padded(6)]
                .map(|border| plain.mapped(border, |u, v| blend2::<2>(3, u, v)).values);
            assert_eq!(out.to_vec()?, wanted.concat());
        }
        Ok(())
    });
}

#[test]
fn neighbours_lie_along_the_axes_of_the_grid_or_else_of_the_view() {
    each(|it| {
        let (u, mut across, mut along) =
            (numbered(it, [4, 5])?, it.device.zeros::<u32>(2)?, it.device.zeros::<u32>(4)?);
        let mut below = it.device.grid::<u32, 2>([3, 3])?;
        it.run(&cuda_graph! {
            neighbour_at(1, -1, &u[1..3, 2], &mut across);
            blend1::<1>(0, &u[.., 2].wrapped(), &mut along);
            warp_below(&u[1.., (0..5).step_by(2)].clamped(), &mut below[.., ..].colour(0));
        }?)?;
        assert_eq!(across.to_vec()?, [21, 31]);
        let column = Plain { shape: [4], values: vec![2, 12, 22, 32] };
        assert_eq!(along.to_vec()?, column.mapped(Border::Wrapped, |u, v| blend1::<1>(0, u, v)).values);
        assert_eq!(below.to_vec()?, [20, 0, 24, 0, 32, 0, 30, 0, 34].map(|it| 32 * it));
        Ok(())
    });
}

#[test]
fn a_colour_leaves_the_other_elements_of_every_operand_alone() {
    each(|it| {
        let (u, mut v, mut total) = (numbered(it, [2, 3])?, numbered(it, [2, 3])?, it.device.scalar(0_u32)?);
        let mut greatest = it.device.scalar(0_u32)?;
        it.run(&cuda_graph! {
            neighbour_at(0, 1, &u.wrapped().colour(1), &mut v);
            gauge(&u.colour(0), &mut greatest, &mut total);
        }?)?;
        assert_eq!((v.to_vec()?, greatest.get()?, total.get()?), (vec![0, 2, 2, 11, 11, 10], 11, 13));
        Ok(())
    });
}

#[test]
fn a_grid_ref_reads_anywhere_in_its_view() {
    each(|it| {
        let (u, mut v) = (numbered(it, [4, 5])?, it.device.grid::<u32, 2>([2, 3])?);
        it.run(&cuda_graph! { transposed(&u[1.., (1..).step_by(3)], &mut v); }?)?;
        assert_eq!(v.to_vec()?, [11, 21, 31, 14, 24, 34]);
        Ok(())
    });
}

#[test]
fn a_reduction_takes_a_box_row_by_row_and_a_whole_grid_stands_for_its_buffer() {
    each(|it| {
        let plain = Plain { shape: [9, 7, 11], values: noise(693, 3) };
        let (u, mut flat) = (it.device.upload(&plain.values)?.into_grid(plain.shape)?, it.device.zeros::<f64>(693)?);
        let mut total = it.device.scalar(0.0)?;
        it.run(&cuda_graph! {
            let twice = alloc::<f64>([9, 7, 11]);
            twice = u + u;
            twice[1.., 2..6, ..9] = 0.25 * twice[1.., 2..6, ..9];
            sum(&twice[1.., 2..6, ..9], &mut total);
            copy(&u, &mut flat);
        }?)?;
        assert_eq!(total.get()?, ordered_sum(cells([1..9, 2..6, 0..9]).into_iter().map(|cell| 0.5 * plain[cell])));
        assert_eq!(flat.to_vec()?, plain.values);
        Ok(())
    });
}

#[test]
fn a_view_of_one_axis_stands_beside_a_whole_grid() {
    each(|it| {
        let (plain, line) =
            (Plain::new([5, 300], |at| stir(1, at as u32)), Plain::new([1500], |at| stir(2, at as u32)));
        let (u, flat) = (it.device.upload(&plain.values)?.into_grid(plain.shape)?, it.device.upload(&line.values)?);
        let (mut spaced, mut v) = (it.device.zeros::<u32>(3000)?, it.device.grid::<u32, 2>(plain.shape)?);
        it.run(&cuda_graph! {
            blend2::<2>(3, &u.wrapped(), &mut spaced[(1..).step_by(2)]);
            blend1::<2>(3, &flat.clamped(), &mut v);
        }?)?;
        let blended = plain.mapped(Border::Wrapped, |u, v| blend2::<2>(3, u, v)).values;
        assert_eq!(spaced.to_vec()?, Vec::from_iter(blended.into_iter().flat_map(|value| [0, value])));
        assert_eq!(v.to_vec()?, line.mapped(Border::Clamped, |u, v| blend1::<2>(3, u, v)).values);
        Ok(())
    });
}

#[test]
fn a_large_box_with_steps_keeps_its_positions_and_borders() {
    each(|it| {
        let (plain, shape) = (Plain::new([33, 46, 70], |at| stir(1, at as u32)), [33, 16, 35]);
        let u = it.device.upload(&plain.values)?.into_grid(plain.shape)?;
        let mut v = it.device.grid::<u32, 3>(shape)?;
        it.run(&cuda_graph! {
            blend3::<1>(3, &u[.., (..).step_by(3), (1..).step_by(2)].padded(9), &mut v);
            place3(&mut v[.., .., ..].colour(1));
        }?)?;
        let wanted = cells(shape.map(|len| 0..len)).into_iter().map(|at @ [z, y, x]| {
            let mut value = 0;
            plain.near([z, 3 * y, 1 + 2 * x], Border::Padded(9), |near| blend3::<1>(3, near, &mut value));
            if (z + y + x) % 2 == 1 {
                place3(Index3::new(at, shape), &mut value);
            }
            value
        });
        assert_eq!(v.to_vec()?, Vec::from_iter(wanted));
        Ok(())
    });
}

#[test]
fn a_users_own_near_is_a_value() {
    each(|it| {
        let (mut x, near) = (it.device.zeros::<u32>(2)?, own_names::Near { distance: 4 });
        it.run(&cuda_graph! { own_names::add_distance(near, &mut x); }?)?;
        assert_eq!(x.to_vec()?, [4, 4]);
        Ok(())
    });
}

#[test]
fn a_grid_converts_to_and_from_an_array_in_any_order() -> Result<()> {
    let (device, array) = (Device::best()?, ndarray::array![[1_u32, 2, 3], [4, 5, 6]]);
    let grid = device.upload_array(&array.t())?;
    assert_eq!((grid.shape(), grid.to_vec()?), ([3, 2], vec![1, 4, 2, 5, 3, 6]));
    assert_eq!(grid.to_array()?, array.t());
    Ok(())
}
