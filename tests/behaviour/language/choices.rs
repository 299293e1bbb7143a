//! Of an `if` or a `match` that the host can decide, only the chosen arm is built.

use cuda_graph::kernels::axpy;
use cuda_graph::prelude::*;

use crate::setup::{assert_mentions, each, message};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Fast,
    Scaled(u32),
}

#[test]
fn a_dead_arm_is_not_built_and_keeps_its_names() {
    each(|it| {
        let (empty, ones, mut y) = (it.device.zeros::<u32>(0)?, it.device.upload(&[1, 1])?, it.device.zeros::<u32>(2)?);
        let mut executable = it.instantiate(&cuda_graph! {
            let has_bias = empty.len() > 0;
            if has_bias { node bias = axpy(1, &empty, &mut y); } else { node plain = axpy(2, &ones, &mut y); }
            match ones.len() { 0 | 1 => axpy(1, &empty, &mut y), _ => axpy(10, &ones, &mut y) }
            node whole = if !has_bias { axpy(100, &ones, &mut y); }
        }?)?;
        for (name, wanted) in [("bias", 112), ("plain", 222), ("whole", 232)] {
            executable.disable(name)?;
            executable.launch()?.wait()?;
            assert_eq!(y.to_vec()?, [wanted; 2]);
        }
        assert_mentions(&message(executable.disable("typo")), &["typo"]);
        Ok(())
    });
}

#[test]
fn patterns_choose_on_the_host() {
    each(|it| {
        let ones = it.device.upload(&[1_u32, 1])?;
        for (bias, mode, wanted) in
            [(Some(&ones), Mode::Fast, 1011), (None, Mode::Scaled(5), 52), (None, Mode::Scaled(0), 2)]
        {
            let mut y = it.device.zeros::<u32>(2)?;
            it.run(&cuda_graph! {
                if let Some(b) = bias && !b.is_empty() { axpy(1, &b, &mut y); } else { fill(&mut y, 2); }
                match mode {
                    Mode::Fast => axpy(10, &ones, &mut y),
                    Mode::Scaled(by) if by > 0 => { axpy(10 * by, &ones, &mut y); }
                    Mode::Scaled(_) => {}
                }
                if mode == Mode::Fast { axpy(1000, &ones, &mut y); }
            }?)?;
            assert_eq!(y.to_vec()?, [wanted; 2]);
        }
        Ok(())
    });
}

#[test]
fn one_chain_can_mix_host_and_device_conditions() {
    each(|it| {
        let (never, step, mut out) = (false, Some(7), it.device.zeros::<u32>(3)?);
        it.run(&cuda_graph! {
            repeat i in 0..9 {
                if never { out[99] = 1; } else if i == 0 { out[i] = 1; } else if let Some(step) = step { out[i] = step; }
                else { out[99] = 1; }
                if !never { if i == 1 { break; } }
            }
        }?)?;
        assert_eq!(out.to_vec()?, [1, 7, 0]);
        Ok(())
    });
}

#[test]
fn a_host_node_can_be_in_an_arm_that_the_host_chooses() {
    each(|it| {
        let (logs, flag, mut log) = (true, Param::new(true), it.device.host_zeros::<u32>(1)?);
        it.run(&cuda_graph! { if logs { host(|log| log[0] = 4, &mut log); } }?)?;
        assert_eq!(log.to_vec()?, [4]);
        assert_mentions(&message(cuda_graph! { if flag { host(|| ()); } }), &["does not allow a `host` node"]);
        Ok(())
    });
}

#[test]
fn a_param_that_only_a_dead_arm_uses_can_be_set() {
    each(|it| {
        let (decays, rate, x, mut y) = (false, Param::new(1), it.device.upload(&[1])?, it.device.upload(&[5])?);
        let mut executable = it.instantiate(&cuda_graph! { if decays { axpy(rate, &x, &mut y); } y[0] += 1; }?)?;
        executable.set(&rate, 2)?;
        executable.launch()?.wait()?;
        assert_eq!(y.to_vec()?, [6]);
        assert!(executable.set(&Param::new(1), 2).is_err());
        Ok(())
    });
}
