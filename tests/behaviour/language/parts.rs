//! Fields, nested indices and array literals.

use std::collections::HashMap;

use cuda_graph::kernels::{arg_max, scale};
use cuda_graph::prelude::*;
use test_kernels::Particle;

use crate::setup::{assert_mentions, each, message};

#[test]
fn a_field_or_an_element_of_a_value_can_be_read() {
    each(|it| {
        let particle = |n: u8| Particle { position: [0.5, n.into(), 2.5], id: 300 + u16::from(n), flags: [n, 10 + n] };
        let (p, f) = (it.device.upload(&[0, 1, 2, 3].map(particle))?, it.device.upload(&[[1_i16, -2, 3], [4, -5, 6]])?);
        let (x, lead) = (it.device.upload(&[1.0_f32, 8.0, 3.0])?, Param::new(particle(7)));
        let (mut best, mut out) = (it.device.scalar(bytemuck::Zeroable::zeroed())?, it.device.zeros::<f32>(11)?);
        it.run(&cuda_graph! {
            arg_max(&x, &mut best);
            out[0] = p[3].position[1] + p[2].id as f32;
            out[1] = f[1][1] as f32;
            out[2] = best.value + best.index as f32;
            out[3] = p[best.index + 1].flags[1] as f32;
            let (second, first) = (p[1], scalar(lead));
            out[4] = (second.id + first.id) as f32;
            repeat i in 0..2 { repeat q in 1..3 { out[4 + 2 * i + q] = f[i][q] as f32; } }
            scale(p[0].position[2], &x[..2], &mut out[9..]);
        }?)?;
        assert_eq!(out.to_vec()?, [305.0, -5.0, 9.0, 12.0, 608.0, -2.0, 3.0, -5.0, 6.0, 2.5, 20.0]);
        Ok(())
    });
}

#[test]
fn an_array_can_be_made_of_expressions() {
    each(|it| {
        let (mut log, mut bytes) = (it.device.zeros::<[f32; 2]>(2)?, it.device.zeros::<[u8; 3]>(2)?);
        let (ux, mut wide) = (it.device.scalar(0.25_f32)?, it.device.zeros::<[[u16; 2]; 3]>(1)?);
        it.run(&cuda_graph! {
            repeat t in 0..2_u8 {
                log[t] = [t as f32 + 1.0, ux];
                let triple = [t, t - 1, 7];
                bytes[t] = [triple[2], triple[1], triple[t]];
                fill(&mut wide, [[t as u16, 2], [3, t as u16 - 2], [5, 6]]);
            }
        }?)?;
        assert_eq!((log.to_vec()?, bytes.to_vec()?), (vec![[1.0, 0.25], [2.0, 0.25]], vec![[7, 255, 0], [7, 0, 0]]));
        assert_eq!(wide.to_vec()?, [[[1, 2], [3, u16::MAX], [5, 6]]]);
        Ok(())
    });
}

#[test]
fn an_index_into_an_array_is_checked() {
    each(|it| {
        let (f, mut s) = (it.device.zeros::<[u32; 2]>(4)?, it.device.scalar(0)?);
        assert_mentions(&message(cuda_graph! { s = f[0][2]; }), &["index 2", "length 2"]);
        assert_mentions(&message(cuda_graph! { s = f[4][0]; }), &["index 4", "length 4"]);
        assert_mentions(&message(it.run(&cuda_graph! { repeat q in 0..3 { s += f[0][q]; } }?)), &["index"]);
        Ok(())
    });
}

#[test]
fn the_same_forms_on_host_values_are_plain_rust() {
    struct Model {
        gains: HashMap<&'static str, (f32, f32)>,
        outputs: Vec<Buffer<f32>>,
        bias: f32,
    }
    each(|it| {
        let mut model = Model { gains: [("a", (1.0, 2.0))].into(), outputs: vec![it.device.zeros(1)?], bias: 0.5 };
        let key = "a";
        it.run(&cuda_graph! { for output in &mut model.outputs { output[0] = model.gains[key].1 + model.bias; } }?)?;
        assert_eq!(model.outputs[0].to_vec()?, [2.5]);
        Ok(())
    });
}
