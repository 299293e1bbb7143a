//! Changing an executable.

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{Rebind, Result};
use test_kernels::mirror;

use crate::setup::{assert_mentions, each, message};

#[test]
fn each_queued_launch_sees_its_own_scalar_buffer_and_length() {
    each(|it| {
        let mut outputs = (0..1000).map(|_| it.device.zeros::<u32>(64)).collect::<Result<Vec<_>>>()?;
        let (value, n) = (Param::new(0_u32), Param::new(0_usize));
        let mut executable = it.instantiate(&cuda_graph! { affine(1, value, &mut outputs[0][..n]); }?)?;
        for at in 0..1000 {
            assert_eq!(executable.rebind(&outputs[at.max(1) - 1], &outputs[at])?, Update::InPlace);
            executable.set(&value, at as u32)?;
            executable.set(&n, at % 65)?;
            executable.launch()?;
        }
        for (at, output) in outputs.iter().enumerate() {
            assert_eq!(output.to_vec()?, (0..64).map(|i| if i < at % 65 { at as u32 } else { 0 }).collect::<Vec<_>>());
        }
        let stats = executable.stats();
        assert_eq!((stats.launches, stats.instantiations, stats.allocations, stats.waits), (1000, 1, 1, 0));
        Ok(())
    });
}

#[test]
fn a_rebound_buffer_is_used_in_every_kind_of_node_and_the_old_one_can_go() {
    each(|it| {
        let (mut a, b, mut out) =
            (it.device.zeros::<f32>(9000)?, it.device.zeros::<f32>(9000)?, it.device.zeros::<f32>(9000)?);
        let mut executable = it.instantiate(&cuda_graph! {
            fill(&mut a, 1.0);
            repeat _i in 0..2 { mirror(&a, &mut out); affine(3.0, 0.0, &mut a); }
            copy(&a, &mut out);
        }?)?;
        executable.launch()?;
        executable.rebind(&a, &b)?;
        drop(a);
        out.write(&[0.0; 9000])?;
        executable.launch()?;
        assert_eq!((b.to_vec()?, out.to_vec()?), (vec![9.0; 9000], vec![9.0; 9000]));
        Ok(())
    });
}

#[test]
fn a_closure_follows_a_rebound_host_buffer_and_a_param() {
    each(|it| {
        let (mut a, b, n) = (it.device.host_zeros::<u8>(3)?, it.device.host_zeros::<u8>(3)?, Param::new(1_usize));
        let mut executable =
            it.instantiate(&cuda_graph! { host(|values: &mut [u8]| values.fill(5), &mut a[..n]); }?)?;
        executable.launch()?;
        executable.rebind(&a, &b)?;
        executable.set(&n, 2)?;
        assert_mentions(&message(executable.set(&n, 4)), &["view is out of range"]);
        executable.launch()?;
        assert_eq!((a.to_vec()?, b.to_vec()?), (vec![5, 0, 0], vec![5, 5, 0]));
        Ok(())
    });
}

#[test]
fn a_rebind_is_checked_again_and_a_refused_one_changes_nothing() {
    each(|it| {
        let [x, mut y, mut z] = [1.0_f32, 0.0, 0.0].map(|value| it.device.upload(&[value; 4]).unwrap());
        let mut executable =
            it.instantiate(&cuda_graph! { node b = scale(2.0, &x, &mut y); node c = scale(3.0, &x, &mut z); }?)?;
        assert_mentions(&message(executable.rebind(&z, &y)), &["`b` and `c` race", file!()]);
        assert_mentions(&message(executable.rebind(&y, &it.device.zeros(5)?)), &["lengths differ", "`y` has 5"]);
        assert_mentions(&message(executable.rebind(&y, &Device::cpu().zeros(4)?)), &["another `Device`"]);
        assert_mentions(&message(executable.rebind(&it.device.zeros(4)?, &y)), &["not bound"]);
        assert_mentions(&message(executable.set(&Param::new(1), 2)), &["does not use"]);
        executable.launch()?;
        assert_eq!((y.to_vec()?, z.to_vec()?), (vec![2.0; 4], vec![3.0; 4]));
        Ok(())
    });
}

#[test]
fn rebinding_can_join_two_buffers_that_were_apart() {
    each(|it| {
        let ramp = (0..100).map(|at| at as f32).collect::<Vec<_>>();
        let [mut a, b, mut out] = [(); 3].map(|()| it.device.upload(&ramp).unwrap());
        let mut executable = it.instantiate(&cuda_graph! { affine(2.0, 0.0, &mut a); mirror(&b, &mut out); }?)?;
        executable.rebind(&b, &a)?;
        executable.launch()?;
        assert_eq!(out.to_vec()?, ramp.iter().rev().map(|x| 2.0 * x).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn several_buffers_can_be_exchanged_or_resized_at_once() {
    each(|it| {
        let (u, mut v) = (it.device.upload(&[1_u32; 8])?, it.device.zeros::<u32>(8)?);
        let mut executable = it.instantiate(&cuda_graph! { scale(2, &u, &mut v); }?)?;
        for _ in 0..4 {
            executable.launch()?;
            executable.rebind_all(&[Rebind::new(&u, &v), Rebind::new(&v, &u)])?;
        }
        assert_eq!((u.to_vec()?, executable.stats().allocations), (vec![16; 8], 1));

        let (x, y) = (it.device.upload(&vec![3; 50_000])?, it.device.zeros(50_000)?);
        assert_eq!(executable.rebind_all(&[Rebind::new(&u, &x), Rebind::new(&v, &y)])?, Update::InPlace);
        executable.launch()?;
        assert_eq!(y.to_vec()?, vec![6; 50_000]);
        Ok(())
    });
}

#[test]
fn any_named_node_can_be_switched_off_and_on() {
    each(|it| {
        let (mut x, mut y) = (it.device.zeros::<u32>(100)?, it.device.zeros::<u32>(100)?);
        let mut executable = it.instantiate(&cuda_graph! {
            fill(&mut x, 0);
            node start = fill(&mut x, 1);
            repeat _i in 0..2 { node inner = affine(1, 5, &mut x); }
            node branch = if x[0] < 1000 { affine(1, 100, &mut x); } else { x[0] = 0; };
            node many = repeat _i in 0..2 { affine(1, 500, &mut x); };
            edge start -> branch -> many;
            copy(&x, &mut y);
        }?)?;
        for (name, wanted) in [("start", 1110), ("inner", 1101), ("branch", 1011), ("many", 111)] {
            let update = executable.disable(name)?;
            assert!(update == Update::InPlace || name == "inner", "{name}: {update:?}");
            executable.launch()?;
            executable.enable(name)?;
            assert_eq!(y.to_vec()?, [wanted; 100]);
            executable.launch()?;
            assert_eq!(y.to_vec()?, [1111; 100]);
        }
        assert_mentions(&message(executable.disable("typo")), &["typo"]);
        Ok(())
    });
}

#[test]
fn a_node_that_is_switched_back_sees_the_changes_since() {
    each(|it| {
        let (mut x, y, mut z) = (it.device.zeros::<u32>(9)?, it.device.zeros::<u32>(9)?, it.device.zeros::<u32>(5)?);
        let step = Param::new(1);
        let mut executable = it.instantiate(&cuda_graph! { fill(&mut x, 5); node add = affine(1, step, &mut x); }?)?;
        executable.disable("add")?;
        executable.set(&step, 2)?;
        executable.rebind(&x, &y)?;
        executable.enable("add")?;
        executable.launch()?;
        assert_eq!((x.to_vec()?, y.to_vec()?), (vec![0; 9], vec![7; 9]));

        executable.update(&cuda_graph! { fill(&mut z, 8); node add = affine(1, step, &mut z); }?)?;
        executable.disable("add")?;
        executable.launch()?;
        assert_eq!((y.to_vec()?, z.to_vec()?), (vec![7; 9], vec![8; 5]));
        Ok(())
    });
}

fn power(x: &mut Buffer<u64>, base: &Param<u64>, exponent: u32) -> Result<Graph> {
    cuda_graph! {
        fill(&mut x, 1);
        repeat _i in 0..exponent { if base > 1 { affine(base, 0, &mut x); } }
    }
}

#[test]
fn an_update_is_in_place_where_the_topology_stays() {
    each(|it| {
        let (mut x, mut y, base) = (it.device.zeros(100)?, it.device.zeros(900)?, Param::new(2));
        let mut executable = it.instantiate(&power(&mut x, &base, 3)?)?;
        executable.set(&base, 3)?;
        executable.launch()?;
        assert_eq!(executable.update(&power(&mut y, &base, 4)?)?, Update::InPlace);
        executable.launch()?;
        assert_eq!((x.to_vec()?, y.to_vec()?), (vec![27; 100], vec![81; 900]));
        executable.set(&base, 5)?;
        executable.launch()?;
        assert_eq!(y.to_vec()?, [625; 900]);

        let other = cuda_graph! { fill(&mut x, 4); host(|| {}); }?;
        assert!(
            matches!(executable.update(&other)?, Update::Reinstantiated(reason) if reason.contains("number of nodes"))
        );
        let mut elsewhere = Device::cpu().zeros(1)?;
        assert_mentions(&message(executable.update(&power(&mut elsewhere, &base, 1)?)), &["another `Device`"]);
        executable.launch()?;
        assert_eq!((x.to_vec()?, executable.stats().instantiations), (vec![4; 100], 2));
        Ok(())
    });
}
