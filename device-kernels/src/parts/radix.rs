//! Radix sort, a byte at a time from the least significant.
//!
//! A block counts each *digit* in its tile. Each digit has a row of counts, one for each tile, whose prefix sums say
//! where that tile's keys go. The block then sorts its tile in shared memory, so that it writes whole runs.
//! A pass takes the first `len` keys. Payloads are as in [`merge`](super::merge).

use graph_device::prelude::*;

use super::Word;
use super::loads::{run_of, spaced};

/// Also the threads of a block, each of which looks after one digit.
pub const DIGITS: usize = 256;
const WARPS: usize = DIGITS / Warp::SIZE;
const ROUNDS: usize = 16;
pub const RADIX_TILE: usize = ROUNDS * DIGITS;

#[inline(always)]
fn digit<W: Word>(key: W, shift: u32) -> usize {
    key.into().wrapping_shr(shift) as usize % DIGITS
}

/// Above its low `bytes`, each key of the tile is the same as the first of all.
#[kernel(u32, u64)]
pub fn count_digits<W: Word>(
    block: Block<DIGITS>,
    i: Index,
    shift: u32,
    len: usize,
    keys: &[W],
    counts: &[Atomic<u32>],
    bytes: &mut u32,
    mut shared: Shared<u32, DIGITS>,
) {
    let (tile, first) = (run_of(&keys[..len], i.get(), RADIX_TILE), keys[0]);
    let own: [W; ROUNDS] = spaced(tile, block.rank(), DIGITS, first);
    let (bins, mut differing) = (shared.atomics(block, 0), 0);
    unroll! { for round in 0..ROUNDS {
        bins[digit(own[round], shift)].fetch_add(1);
        differing |= own[round].into() ^ first.into();
    } }
    *bytes = block.max(8 - differing.leading_zeros() / 8);
    block.sync();
    let fillers = if block.rank() == digit(first, shift) { RADIX_TILE - tile.len() } else { 0 };
    counts[block.rank() * (counts.len() / DIGITS) + i.get()].store(bins[block.rank()].load() - fillers as u32);
}

/// `starts` has the sum before each count in its row, and `totals` the sum of each row. The greatest `of_tiles` goes to
/// `bytes`, unless that is empty.
#[kernel(u32, u64)]
pub fn move_by_digit<W: Word + AtomicValue>(
    block: Block<DIGITS>,
    i: Index,
    shift: u32,
    len: usize,
    starts: &[u32],
    totals: &[u32],
    keys: &[W],
    payloads: &[u32],
    moved_keys: &[Atomic<W>],
    moved_payloads: &[Atomic<u32>],
    of_tiles: &[u32],
    bytes: &[Atomic<u32>],
    mut counters: Shared<u32, { WARPS * DIGITS }>,
    mut offsets: Shared<u32, DIGITS>,
    mut staging: Shared<W, RADIX_TILE>,
) {
    // Each warp has a run of the tile, and a counter for each digit. The fillers of a short tile sort to its end.
    let (warp, tile) = (block.warp(), run_of(&keys[..len], i.get(), RADIX_TILE));
    let (start, total) = (starts[block.rank() * (starts.len() / DIGITS) + i.get()], totals[block.rank()]);
    let (number, lane) = (block.rank() / Warp::SIZE, warp.rank());
    let first = number * ROUNDS * Warp::SIZE + lane;
    let own: [W; ROUNDS] = spaced(tile, first, Warp::SIZE, W::HIGHEST);
    if let Some(bytes) = bytes.first().filter(|_| i.get() + 1 == of_tiles.len()) {
        let most = block.max(block.share(of_tiles.len()).fold(0, |most, at| of_tiles[at].max(most)));
        if block.rank() == 0 {
            bytes.store(most);
        }
    }
    let (counters, staging) = (counters.atomics(block, 0), staging.atomics(block, W::ZERO));
    let counter = |key: W| &counters[number * DIGITS + digit(key, shift)];

    let mut places = [0_u32; ROUNDS];
    unroll! { for round in 0..ROUNDS {
        let peers = warp.matching(digit(own[round], shift) as u8);
        let earlier = (peers & !(u32::MAX << lane)).count_ones();
        let counted = if earlier == 0 { counter(own[round]).fetch_add(peers.count_ones()) } else { 0 };
        places[round] = warp.shuffle(counted, peers.trailing_zeros() as usize).wrapping_add(earlier);
    } }
    block.sync();

    // Each counter becomes the place in the sorted tile of its first key.
    let counts: [u32; WARPS] = core::array::from_fn(|number| counters[number * DIGITS + block.rank()].load());
    // Two sums in one word. Neither reaches 2³².
    let sums = block.sum_before(u64::from(total) << 32 | u64::from(counts.into_iter().fold(0, u32::wrapping_add)));
    let (start, before) = (start.wrapping_add((sums >> 32) as u32), sums as u32);
    (0..WARPS).fold(before, |place, number| {
        counters[number * DIGITS + block.rank()].store(place);
        place.wrapping_add(counts[number])
    });
    let offsets = offsets.write(block, |_| start.wrapping_sub(before));
    unroll! { for round in 0..ROUNDS {
        places[round] = places[round].wrapping_add(counter(own[round]).load()) % RADIX_TILE as u32;
        staging[places[round] as usize].store(own[round]);
    } }
    let carried: [u32; ROUNDS] = match payloads.is_empty() {
        true => core::array::from_fn(|round| (i.get() * RADIX_TILE + first + round * Warp::SIZE) as u32),
        false => spaced(run_of(payloads, i.get(), RADIX_TILE), first, Warp::SIZE, 0),
    };
    block.sync();

    // A filler's target is past `len`, since it follows the last of the greatest digit.
    let mut targets = [0_u32; ROUNDS];
    unroll! { for round in 0..ROUNDS {
        let place = round * DIGITS + block.rank();
        let key = staging[place].load();
        targets[round] = offsets.get(digit(key, shift)).wrapping_add(place as u32);
        if let Some(target) = moved_keys.get(targets[round] as usize) {
            target.store(key);
        }
    } }
    if moved_payloads.is_empty() {
        return;
    }
    block.sync();
    unroll! { for round in 0..ROUNDS { staging[places[round] as usize].store(W::truncate(carried[round].into())); } }
    block.sync();
    unroll! { for round in 0..ROUNDS {
        let payload = staging[round * DIGITS + block.rank()].load().into() as u32;
        if let Some(target) = moved_payloads.get(targets[round] as usize) {
            target.store(payload);
        }
    } }
}
