//! Views with names, ranges in variables, and single elements as memory.

use cuda_graph::kernels::{axpy, dot, sum};
use cuda_graph::prelude::*;

use crate::setup::{assert_mentions, each, message};

#[test]
fn a_named_view_moves_with_its_loop() {
    each(|it| {
        let (n, v) = (2, it.device.upload(&[1.0, 2.0, 10.0, 20.0, 100.0, 200.0])?);
        let (mut w, mut h, mut copies) =
            (it.device.zeros::<f64>(n)?, it.device.zeros::<f64>(3)?, it.device.zeros::<f64>(6)?);
        it.run(&cuda_graph! {
            repeat j in 0..3 {
                let vj = &v[j * n..(j + 1) * n];
                let part = j * n..(j + 1) * n;
                axpy(1.0, vj, &mut w);
                dot(vj, &w, &mut h[j]);
                let copied = &mut copies[part];
                copy(vj, copied);
                copied[0] += vj[1];
                axpy(1.0, &vj[..1], &mut copied[1..]);
            }
        }?)?;
        assert_eq!((w.to_vec()?, h.to_vec()?), (vec![111.0, 222.0], vec![5.0, 550.0, 55500.0]));
        assert_eq!(copies.to_vec()?, [3.0, 3.0, 30.0, 30.0, 300.0, 300.0]);
        Ok(())
    });
}

#[test]
fn the_bounds_of_a_named_view_are_read_once() {
    each(|it| {
        let (mut x, mut at) = (it.device.zeros::<u32>(6)?, it.device.scalar(1_usize)?);
        it.run(&cuda_graph! {
            let (pair, one, rest) = (&mut x[at..at + 2], &mut x[at - 1], at + 3..);
            at = 0;
            fill(pair, 1);
            fill(one, 2);
            fill(&mut x[rest], 3);
        }?)?;
        assert_eq!(x.to_vec()?, [2, 1, 1, 0, 3, 3]);
        Ok(())
    });
}

#[test]
fn a_range_variable_is_a_view() {
    each(|it| {
        let (head, tail, mut x) = (0..2, 2..=3, it.device.upload(&[1, 2, 30, 40])?);
        it.run(&cuda_graph! {
            axpy(1, &x[head], &mut x[tail]);
            for part in [0..1, 1..2] { axpy(2, &x[part], &mut x[3]); }
            let (first, front) = (..1, &mut x[head]);
            fill(&mut front[first], 0);
        }?)?;
        assert_eq!(x.to_vec()?, [0, 2, 31, 48]);
        Ok(())
    });
}

#[test]
fn a_reduction_can_go_to_an_element() {
    each(|it| {
        let (x, mut h) = (it.device.upload(&[1_u32; 1000])?, it.device.upload(&[9_u32, 9, 3, 9])?);
        let last = Param::new(3);
        it.run(&cuda_graph! {
            sum(&x, &mut h[0]);
            sum(&x[..5], &mut h[h[2] - 2]);
            sum(&h[..3], &mut h[2]);
            sum(&x[..0], &mut h[last]);
        }?)?;
        assert_eq!(h.to_vec()?, [1000, 5, 1008, 0]);
        Ok(())
    });
}

#[test]
fn nothing_reaches_outside_a_view() {
    each(|it| {
        let (mut x, y) = (it.device.zeros::<u32>(8)?, it.device.zeros::<u32>(8)?);
        assert_mentions(&message(cuda_graph! { let v = &mut x[2..4]; v[2] = 1; }), &["index 2", "length 2"]);
        assert_mentions(
            &message(cuda_graph! { let v = &mut x[2..4]; fill(&mut v[..3], 1); }),
            &["view", "3 against 2"],
        );
        assert_mentions(&message(cuda_graph! { sum(&y, &mut x[8]); }), &["outside `x`"]);
        assert_mentions(&message(cuda_graph! { sum(&y, &mut x); }), &["`x` is a buffer", "&mut buffer[i]"]);
        assert_mentions(&message(cuda_graph! { let v = &x[..4]; axpy(1, v, &mut x[2..6]); }), &["gets `x` twice"]);
        let graph = cuda_graph! { let v = &mut x[2..4]; repeat i in 0..3 { v[i] = 1; } }?;
        assert_mentions(&message(it.run(&graph)), &["index"]);
        assert_eq!(x.to_vec()?[4], 0);
        Ok(())
    });
}
