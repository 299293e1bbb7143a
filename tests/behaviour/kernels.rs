//! Each kind of parameter, and the math.

use cuda_graph::kernels::{max, min, sum};
use cuda_graph::prelude::*;
use cuda_graph::{Pod, Result, bf16, f16};
use test_kernels::*;

use crate::setup::{Setup, assert_mentions, each, each_of, each_on_gpu, message, noise, ordered_sum, simulated_gpus};

#[test]
fn arguments_of_every_size_and_alignment_arrive_intact() {
    each(|it| {
        let mut out = it.device.zeros::<[f64; 12]>(3)?;
        let (particle, wide) =
            (Particle { position: [0.0, 0.0, 2.5], id: 60_000, flags: [1, 2] }, Param::new(Wide([5, 6, 7, 8])));
        let (shorts, flag) = (it.device.scalar([-1_i16, 2, -3])?, it.device.scalar(true)?);
        it.run(&cuda_graph! { echo(200, flag, 0.1, shorts, particle, 9, wide, &mut out); }?)?;
        assert_eq!(out.to_vec()?, [[200.0, 1.0, 0.1, -1.0, 2.0, -3.0, 2.5, 60_000.0, 2.0, 9.0, 5.0, 8.0]; 3]);
        Ok(())
    });
}

#[test]
fn arguments_can_exceed_cudas_limit() {
    each(|it| {
        let (mut y, table) = (it.device.zeros::<u64>(700)?, Param::new([1_u64; 600]));
        let mut executable = it.instantiate(&cuda_graph! { look_up(table, &mut y); }?)?;
        executable.launch()?;
        executable.set(&table, std::array::from_fn(|at| at as u64 * 3))?;
        assert_eq!(y.to_vec()?, [1; 700]);
        executable.launch()?;
        assert_eq!(y.to_vec()?, (0..700).map(|at| at % 600 * 3).collect::<Vec<_>>());
        Ok(())
    });
}

/// Reverses the bytes of most elements, at offsets that allow wide accesses and that do not.
macro_rules! reverse_elements {
    ($it:ident: $($type:ty, $len:expr;)*) => {$(
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..$len * size_of::<$type>()).map(|_| random.u8(..)).collect();
        let x = $it.device.upload(&bytemuck::pod_collect_to_vec::<u8, $type>(&bytes))?;
        for (from, to) in [(0_usize, 0_usize), (1, 2)] {
            let (mut y, n) = ($it.device.zeros::<$type>($len)?, $len - 3);
            $it.run(&cuda_graph! { reverse_bytes(&x[from..from + n], &mut y[to..to + n]); }?)?;
            let mut wanted = vec![0; to * size_of::<$type>()];
            wanted.extend(bytes.chunks(size_of::<$type>()).skip(from).take(n).flat_map(|element| element.iter().rev()));
            wanted.resize(bytes.len(), 0);
            assert!(bytemuck::cast_slice::<$type, u8>(&y.to_vec()?) == wanted, stringify!($type));
        }
    )*};
}

#[test]
fn elements_of_every_size_are_moved_whole_and_no_further() {
    each(|it| {
        reverse_elements!(it: u8, 140_000; u16, 140_000; u32, 140_000; u64, 140_002; [u8; 3], 140_000; [u16; 8], 2000;);
        Ok(())
    });
}

#[test]
fn a_struct_can_be_partly_updated() {
    each(|it| {
        let mut particles = it.device.upload(&[Particle { position: [1.0; 3], id: 7, flags: [4, 5] }; 100])?;
        it.run(&cuda_graph! { repeat _i in 0..3 { drift(0.5, &mut particles); } }?)?;
        assert_eq!(particles.to_vec()?, [Particle { position: [1.0, 2.5, 1.0], id: 7, flags: [5, 5] }; 100]);
        Ok(())
    });
}

#[test]
fn a_sum_has_one_order_for_each_length() {
    each(|it| {
        for n in [0, 1, 33, 1000, 4097, 100_000, 262_144, 1_000_003] {
            let (values, mut total) = (noise(n, 3), it.device.scalar(1.0)?);
            let x = it.device.upload(&values)?;
            it.run(&cuda_graph! { sum(&x, &mut total); }?)?;
            assert_eq!(total.get()?.to_bits(), ordered_sum(values).to_bits(), "for {n}");
        }
        Ok(())
    });
}

#[test]
fn min_and_max_propagate_nan() {
    each(|it| {
        let (mut x, mut low, mut high) =
            (it.device.upload(&noise(9000, 1))?, it.device.scalar(0.0)?, it.device.scalar(0.0)?);
        it.run(&cuda_graph! { x[4321] = f64::NAN; min(&x, &mut low); max(&x, &mut high); }?)?;
        assert!(low.get()?.is_nan() && high.get()?.is_nan());
        Ok(())
    });
}

#[test]
fn a_stated_extent_can_come_from_the_device() {
    each(|it| {
        let (mut total, mut n) = (it.device.scalar(0_u64)?, it.device.scalar(0_u32)?);
        let mut executable = it.instantiate(&cuda_graph! { count_indices<<<n>>>(&mut total); }?)?;
        for len in [0, 5, 700_001] {
            n.set(len)?;
            executable.launch()?.wait()?;
            assert_eq!(total.get()?, (0..u64::from(len)).sum::<u64>());
        }
        Ok(())
    });
}

#[test]
fn index_arithmetic_is_exact_whatever_is_known_of_its_inputs() {
    let values = [u32::MAX, 1 << 31, 5].repeat(100);
    each(|it| {
        let (x, mut out) = (it.device.upload(&values)?, it.device.zeros::<[u64; 6]>(300)?);
        for (offset, divisor) in
            [(0_usize, 1_usize), (100, 64), (1 << 28, 7), (1 << 28, (1 << 28) - 1), (1 << 33, 3), (9, 1 << 35)]
        {
            it.run(&cuda_graph! { repeat _i in 0..2 { arithmetic(offset, divisor, &x, &mut out); } }?)?;
            let mut wanted = [[0; 6]; 300];
            wanted
                .iter_mut()
                .enumerate()
                .for_each(|(i, out)| arithmetic(graph_device::Index::new(i), offset, divisor, &values, out));
            assert_eq!(out.to_vec()?, wanted, "for {offset} and {divisor}");
        }
        Ok(())
    });
}

#[test]
fn min_and_max_order_the_zeros() {
    each(|it| {
        let (mut low, mut high) = (it.device.scalar(1.0_f32)?, it.device.scalar(1.0_f32)?);
        for zeros in [[0.0, -0.0], [-0.0, 0.0]] {
            let x = it.device.upload(&zeros.repeat(3000))?;
            it.run(&cuda_graph! { min(&x, &mut low); max(&x, &mut high); }?)?;
            assert_eq!([low.get()?, high.get()?].map(f32::to_bits), [-0.0, 0.0].map(f32::to_bits));
        }
        let mut x = it.device.upload(&[-3.0_f32, -1.0, -2.0].repeat(3000))?;
        it.run(&cuda_graph! { min(&x, &mut low); max(&x, &mut high); }?)?;
        assert_eq!([low.get()?, high.get()?], [-3.0, -1.0]);
        it.run(&cuda_graph! { x[4321] = -f32::NAN; min(&x, &mut low); max(&x, &mut high); }?)?;
        assert!(low.get()?.is_nan() && high.get()?.is_nan());
        Ok(())
    });
}

#[test]
fn atomic_updates_all_count() {
    each(|it| {
        let (mut ints, mut floats) = (it.device.zeros::<i64>(4)?, it.device.zeros::<f32>(3)?);
        it.run(&cuda_graph! { atomics<<<1001>>>(&mut ints, &mut floats); }?)?;
        assert_eq!(ints.to_vec()?, [(-100..=900).sum(), -100, 900, (-100..=900).fold(0, |a, b| a ^ b)]);
        assert_eq!(floats.to_vec()?, [500.5, -100.0, 900.0]);
        Ok(())
    });
}

fn bits<T: Pod>(values: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(values).to_vec()
}

macro_rules! math {
    ($($name:ident: $type:ty),*) => {$(
        #[test]
        fn $name() {
            let inputs: Vec<$type> = vec![1e-20, 0.1, 0.75, 2.0, 100.5, 1e10];
            let mut host = vec![[0.0; 12]; inputs.len()];
            inputs.iter().zip(&mut host).for_each(|(x, out)| functions(x, out));
            for (&x, out) in inputs.iter().zip(&host) {
                let standard = [x.sin(), x.cos(), (x / 1e9).exp(), x.ln(), x.powf(0.3), x.tanh(), x.sqrt(), x % 3.0];
                for (ours, standard) in out.iter().zip(standard) {
                    assert!((ours - standard).abs() <= 2.0 * <$type>::EPSILON * standard.abs(), "{ours} against {standard}");
                }
            }
            each(|it| {
                let (x, mut out) = (it.device.upload(&inputs)?, it.device.zeros::<[$type; 12]>(inputs.len())?);
                it.run(&cuda_graph! { functions(&x, &mut out); }?)?;
                assert_eq!(bits(&out.to_vec()?), bits(&host));
                Ok(())
            });
        }
    )*};
}

math!(f32_math_has_the_hosts_bits_within_two_epsilon: f32, f64_math_has_the_hosts_bits_within_two_epsilon: f64);

#[test]
fn fast_math_is_close() {
    each(|it| {
        let (x, mut out) = (it.device.upload(&[0.3_f32, 2.5])?, it.device.zeros::<[f32; 6]>(2)?);
        it.run(&cuda_graph! { approximations(&x, &mut out); }?)?;
        for (x, out) in x.to_vec()?.into_iter().zip(out.to_vec()?) {
            let exact = [x.exp(), x.ln(), x.sin(), x.tanh(), 1.0 / x.sqrt(), 1.0 / x];
            assert!(out.iter().zip(exact).all(|(fast, exact)| (fast - exact).abs() < 1e-3 * exact.abs()), "{out:?}");
        }
        Ok(())
    });
}

macro_rules! halves {
    ($($name:ident: $type:ty),*) => {$(
        #[test]
        fn $name() {
            let values: Vec<$type> = noise(3000, 5).into_iter().map(<$type>::from_f64).collect();
            let wanted: Vec<$type> = values.iter().map(|x| <$type>::from_f32(x.to_f32() * 0.3)).collect();
            let mut tree = wanted.clone();
            while tree.len() > 1 {
                tree = tree.chunks(2).map(|pair| pair[1..].iter().fold(pair[0], |a, b| a + b)).collect();
            }
            each(|it| {
                let (mut x, mut total) = (it.device.upload(&values)?, it.device.scalar(<$type>::ZERO)?);
                it.run(&cuda_graph! { halve_and_total(&mut x, &mut total); }?)?;
                assert_eq!((x.to_vec()?, total.get()?), (wanted.clone(), tree[0]));
                Ok(())
            });
        }
    )*};
}

halves!(f16_elements_round_as_on_the_host: f16, bf16_elements_round_as_on_the_host: bf16);

fn transposer(it: &Setup, x: &Buffer<f32>, y: &mut Buffer<f32>, side: &Param<u32>) -> Result<Executable> {
    it.instantiate(&cuda_graph! {
        transpose<<<((49 + side) / side.max(1), (29 + side) / side.max(1)), (side, side), side * side * 4>>>(50_usize, &x, &mut y);
    }?)
}

#[test]
fn an_unsafe_kernel_has_its_own_shape_and_shared_memory() {
    each(|it| {
        let x = it.device.upload(&(0..1500).map(|at| at as f32).collect::<Vec<_>>())?;
        let (mut y, side) = (it.device.zeros::<f32>(1500)?, Param::new(0));
        let mut executable = transposer(it, &x, &mut y, &side)?;
        executable.launch()?.wait()?;
        assert_eq!(y.to_vec()?, [0.0; 1500]);
        for size in [8, 32] {
            y.write(&[0.0; 1500])?;
            executable.set(&side, size)?;
            assert_mentions(&message(executable.set(&side, 33)), &["transpose", "launch shape"]);
            executable.launch()?.wait()?;
            assert_eq!(y.to_vec()?, (0..1500).map(|at| (at % 30 * 50 + at / 30) as f32).collect::<Vec<_>>());
        }
        Ok(())
    });
}

/// Only a real GPU shows the driver's faults, so this also looks for the instructions that have them.
#[test]
fn short_integers_keep_their_values() {
    each(|it| {
        let (x, small) = (it.device.upload(&[i16::MIN, -5, 7])?, it.device.upload(&[3_i8, -9, 100])?);
        let (bytes, mut out) = (it.device.upload(&[-3_i8])?, it.device.zeros::<[i64; 6]>(3)?);
        let graph = cuda_graph! { shorts(&x, &small, &bytes, &mut out); }?;
        it.run(&graph)?;
        assert_eq!(out.to_vec()?, [[-32_768, -32_768, 0, 3, 2, 0], [5, 5, 0, -1, 2, 0], [-7, 7, 1, 107, 4, 1]]);
        let ptx = graph.ptx(it.device.abilities(), it.schedule)?.concat();
        for faulty in ["neg.s16", "abs.s16", "min.u16", "mov.b32 {", "ld.param.s8"] {
            assert!(!ptx.contains(faulty), "{faulty} is in\n{ptx}");
        }
        Ok(())
    });
}

/// 2²⁴ + 1 + 1 + 1 is 2²⁴ from left to right, where each 1 is rounded away, and 2²⁴ + 2 in pairs.
fn glam_gives(wanted: f32) -> impl Fn(&Setup) -> Result<()> {
    move |it| {
        let (a, b) = (it.device.upload(&[[16_777_216_f32, 1.0, 1.0, 1.0]])?, it.device.upload(&[[1_f32; 4]])?);
        let mut dot = it.device.zeros::<f32>(1)?;
        it.run(&cuda_graph! { glam_dot(&a, &b, &mut dot); }?)?;
        assert_eq!(dot.to_vec()?[0].to_bits(), wanted.to_bits());
        Ok(())
    }
}

const GLAM_ON_A_GPU: f32 = 16_777_216.0;

#[test]
fn a_simulated_gpu_has_a_gpus_bits_where_a_dependency_has_other_code_for_the_host() {
    each_of(simulated_gpus(7), glam_gives(GLAM_ON_A_GPU));
    if cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        each_of([Device::cpu()], glam_gives(GLAM_ON_A_GPU + 2.0));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_real_gpu_has_the_same_bits_from_that_dependency() {
    each_on_gpu(glam_gives(GLAM_ON_A_GPU));
}
