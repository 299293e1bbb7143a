//! Sorting, and the greatest values.

use std::cmp::Ordering;

use cuda_graph::kernels::{SortKey, sort, sort_by_key, sort_with_order, top_k};
use cuda_graph::prelude::*;
use cuda_graph::{Instance, Result, f16};
use proptest::collection::vec;
use proptest::prelude::*;

use super::{around, bytes, each, for_all, launch_with, run};
use crate::setup::{Setup, assert_mentions, message};

/// A view of a buffer this long is sorted by digits, however short it turns out to be.
const RADIX: usize = 300_000;

/// Any bits, with many duplicates.
fn keys<K: SortKey>(len: usize) -> Vec<K> {
    let (mut random, mut keys) = (fastrand::Rng::with_seed(len as u64), vec![K::zeroed(); len]);
    random.fill(bytemuck::cast_slice_mut(&mut keys));
    (1..len).step_by(3).for_each(|at| keys[at] = keys[random.usize(..at.min(20))]);
    (0..len).step_by(50).for_each(|at| bytemuck::bytes_of_mut(&mut keys[at]).fill(0xff));
    keys
}

fn stable_order<K>(keys: &[K], compare: impl Fn(&K, &K) -> Ordering) -> Vec<u32> {
    let mut order: Vec<_> = (0..keys.len() as u32).collect();
    order.sort_by(|&a, &b| compare(&keys[a as usize], &keys[b as usize]));
    order
}

fn picked<T: Copy>(values: &[T], order: &[u32]) -> Vec<T> {
    order.iter().map(|&at| values[at as usize]).collect()
}

/// Sorts each of the `lengths` in buffers of that `capacity`, with the values that `value` makes of their positions.
fn sorts_pairs<K: SortKey, V: SortKey + From<u16>>(
    it: &Setup,
    (capacity, lengths): (usize, &[usize]),
    compare: fn(&K, &K) -> Ordering,
) -> Result<()>
where
    sort_by_key<K, V>: Instance,
{
    let (mut x, mut y, len) = (it.device.zeros::<K>(capacity)?, it.device.zeros::<V>(capacity)?, Param::new(0));
    let mut executable = it.instantiate(&cuda_graph! { sort_by_key(&mut x[..len], &mut y[..len]); }?)?;
    for &n in lengths {
        let (mut keys, mut values) = (keys::<K>(n + 1), (0..=n as u16).map(V::from).collect::<Vec<_>>());
        x.write_at(0, &keys)?;
        y.write_at(0, &values)?;
        launch_with(&mut executable, &len, n)?;
        let order = [stable_order(&keys[..n], compare), vec![n as u32]].concat();
        let wanted = (bytes(&picked(&keys, &order)), bytes(&picked(&values, &order)));
        x.read_at(0, &mut keys)?;
        y.read_at(0, &mut values)?;
        assert!((bytes(&keys), bytes(&values)) == wanted, "length {n}");
    }
    Ok(())
}

#[test]
fn merging_is_stable_around_every_edge() {
    each(|it| {
        sorts_pairs::<u32, f32>(it, (5000, &around(&[16, 96, 768])), Ord::cmp)?;
        sorts_pairs::<f64, u16>(it, (400, &[0, 129, 399]), f64::total_cmp)
    });
}

#[test]
fn sorting_by_digits_is_stable_around_every_edge() {
    each(|it| {
        let lengths = if it.schedule == Schedule::Optimized { around(&[4096]) } else { vec![4200] };
        sorts_pairs::<f32, u32>(it, (RADIX, &lengths), f32::total_cmp)
    });
}

#[test]
fn keys_of_every_size_are_sorted_by_digits() -> Result<()> {
    let it = Setup { device: Device::best()?, schedule: Schedule::Optimized };
    sorts_pairs::<i8, u32>(&it, (RADIX, &[700]), Ord::cmp)?;
    sorts_pairs::<f16, u64>(&it, (RADIX, &[700]), f16::total_cmp)?;
    sorts_pairs::<u64, u32>(&it, (RADIX, &[4500]), Ord::cmp)?;
    let (wanted, len) = (keys::<i32>(RADIX), Param::new(it.scaled(RADIX)));
    let mut x = it.device.upload(&wanted)?;
    it.run(&cuda_graph! { sort(&mut x[..len]); }?)?;
    let wanted = picked(&wanted, &stable_order(&wanted[..it.scaled(RADIX)], Ord::cmp));
    assert!(x.to_vec()?[..wanted.len()] == wanted);
    Ok(())
}

#[test]
fn bytes_in_which_no_keys_differ_need_no_pass() -> Result<()> {
    let it = Setup { device: Device::best()?, schedule: Schedule::Optimized };
    let (mut x, mut y, len) = (it.device.zeros::<i64>(RADIX)?, it.device.zeros::<u32>(RADIX)?, Param::new(0));
    let mut executable = it.instantiate(&cuda_graph! { sort_by_key(&mut x[..len], &mut y[..len]); }?)?;
    for (n, bits, last) in [(90, 0, -7), (90, 17, -7), (90, 32, -7), (90, 33, -7), (4097, 8, -1 << 20)] {
        // The last key alone can differ in a higher byte.
        let keys = Vec::from_iter(keys::<i64>(n - 1).into_iter().map(|key| key & ((1 << bits) - 1) ^ -7).chain([last]));
        x.write_at(0, &keys)?;
        y.write_at(0, &Vec::from_iter(0..n as u32))?;
        launch_with(&mut executable, &len, n)?;
        let order = stable_order(&keys, Ord::cmp);
        assert!(x.to_vec()?[..n] == picked(&keys, &order) && y.to_vec()?[..n] == order, "{bits} bits");
    }
    Ok(())
}

#[test]
fn the_order_is_where_each_key_was() {
    each(|it| {
        for (capacity, n) in [(900, 0), (900, 800), (RADIX, 300)] {
            let (wanted, len) = (keys::<i32>(capacity), Param::new(n));
            let (mut x, mut order) = (it.device.upload(&wanted)?, it.device.upload(&vec![7_u32; capacity])?);
            it.run(&cuda_graph! { sort_with_order(&mut x[..len], &mut order[..len]); }?)?;
            let positions = stable_order(&wanted[..n], Ord::cmp);
            assert!(x.to_vec()?[..n] == picked(&wanted, &positions));
            assert_eq!(order.to_vec()?[..=n], [positions, vec![7]].concat());
        }
        let (mut x, mut order) = (it.device.zeros::<u32>(5)?, it.device.zeros(4)?);
        assert_mentions(&message(cuda_graph! { sort_with_order(&mut x, &mut order); }), &["sort_with_order", "5", "4"]);
        Ok(())
    });
}

fn agrees<K: SortKey + std::fmt::Debug>(key: impl Strategy<Value = K>, compare: fn(&K, &K) -> Ordering)
where
    sort<K>: Instance,
    top_k<K>: Instance,
{
    for_all((vec(key, 0..1200), any::<prop::sample::Index>()), |device, (keys, count)| {
        let count = count.index(keys.len() + 1);
        let (mut x, mut values, mut indices) = (device.upload(&keys)?, device.zeros(count)?, device.zeros(count)?);
        run(device, cuda_graph! { top_k(&x, &mut values, &mut indices); sort(&mut x); })?;
        assert!(bytes(&x.to_vec()?) == bytes(&picked(&keys, &stable_order(&keys, compare))));
        let greatest = &stable_order(&keys, |a, b| compare(b, a))[..count];
        assert_eq!(indices.to_vec()?, greatest);
        assert!(bytes(&values.to_vec()?) == bytes(&picked(&keys, greatest)));
        Ok(())
    });
}

#[test]
fn sort_and_top_k_agree_with_the_standard_library() {
    agrees(prop::num::f32::ANY | prop::num::f32::SIGNALING_NAN, f32::total_cmp);
    agrees(prop_oneof![-3..3_i64, any::<i64>()], Ord::cmp);
    agrees(any::<u8>(), Ord::cmp);
}

#[test]
fn top_k_takes_lengths_and_counts_at_run_time() {
    let keys = keys::<f32>(1300);
    each(|it| {
        let (x, len, count) = (it.device.upload(&keys)?, Param::new(0), Param::new(0_usize));
        let (mut values, mut indices) = (it.device.zeros(200)?, it.device.zeros(200)?);
        let mut executable =
            it.instantiate(&cuda_graph! { top_k(&x[..len], &mut values[..count], &mut indices[..count]); }?)?;
        for (n, k) in [(0, 0), (5, 0), (1, 1), (129, 129), (1025, 1), (1300, 40), (1150, 200)] {
            executable.set(&count, k)?;
            launch_with(&mut executable, &len, n)?;
            assert_eq!(indices.to_vec()?[..k], stable_order(&keys[..n], |a, b| b.total_cmp(a))[..k]);
        }
        assert_mentions(&message(launch_with(&mut executable, &len, 199)), &["200, and can be at most 199"]);
        Ok(())
    });
}
