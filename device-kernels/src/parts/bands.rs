//! Gram-Schmidt against a few long rows. A block takes a *band* of columns through all rows, and leaves a *part* of each
//! row's product. In the next kernel every block adds up those parts for itself, so no pass stands between the two.
//!
//! `a` has `rows` of `width`, and each of those has `pieces` among the parts that are read.

use graph_device::prelude::*;

use super::loads::first_of;
use crate::groups::sums_over;

/// The columns of a band, which are also the threads of its block: where rows are too short to fill a GPU, and otherwise.
pub const NARROW_BAND: usize = 128;
pub const WIDE_BAND: usize = 512;
/// The values that a thread has in flight. So a block multiplies this many rows at a time.
const BATCH: usize = 16;
/// The rows whose parts a block adds up at a time, each in a *group* of neighbouring threads.
const SUMMED_ROWS: usize = 2 * BATCH;

/// The most parts of a row that a block adds up, if it has this many `columns`.
pub const fn most_pieces(columns: usize) -> usize {
    BATCH * columns / SUMMED_ROWS
}

type Room<'a, T, const N: usize> = Shared<'a, T, N, Block<N>>;

/// The `parts` of `A x`.
#[kernel(<f32, 128>, <f64, 128>, <f32, 512>, <f64, 512>)]
pub fn multiply_band<T: Float, const N: usize>(
    block: Block<N>,
    i: Index,
    rows: u32,
    width: u32,
    a: &[T],
    x: &[T],
    parts: &[Atomic<T>],
    mut room: Shared<T, N>,
) {
    let band = Band::new(block, i, a, [rows, width]);
    band.multiply(x[band.column()], parts, &mut room);
}

/// `rest = x - Aᵀ h`, where `h` has the sums of the `earlier` parts; and the `parts` of `A rest`.
#[kernel(<f32, 128>, <f64, 128>, <f32, 512>, <f64, 512>)]
pub fn subtract_and_multiply<T: Float, const N: usize>(
    block: Block<N>,
    i: Index,
    rows: u32,
    width: u32,
    pieces: u32,
    a: &[T],
    earlier: &[T],
    x: &[T],
    rest: &[Atomic<T>],
    parts: &[Atomic<T>],
    mut room: Shared<T, N>,
) {
    let band = Band::new(block, i, a, [rows, width]);
    let value = band.subtract(x[band.column()], earlier, pieces, &mut room);
    if band.is_own() {
        rest[band.column()].store(value);
    }
    band.multiply(value, parts, &mut room);
}

/// `rest -= Aᵀ h` in the same way, and the `square` of its length then.
#[kernel(<f32, 128>, <f64, 128>, <f32, 512>, <f64, 512>)]
pub fn subtract_band<T: Float, const N: usize>(
    block: Block<N>,
    i: Index,
    rows: u32,
    width: u32,
    pieces: u32,
    a: &[T],
    earlier: &[T],
    rest: &[Atomic<T>],
    square: Sum<T>,
    mut room: Shared<T, N>,
) {
    let band = Band::new(block, i, a, [rows, width]);
    let own = &rest[band.column()];
    let value = band.subtract(own.load(), earlier, pieces, &mut room);
    if band.is_own() {
        own.store(value);
        square.add(value * value);
    }
}

/// The sum of the two weights with which bands of `N` columns have subtracted a row.
#[kernel(<f32, 128>, <f64, 128>, <f32, 512>, <f64, 512>)]
pub fn add_weights<T: Float, const N: usize>(
    warp: Warp,
    i: Index,
    pieces: u32,
    first: &[T],
    second: &[T],
    weight: &mut T,
) {
    let row = [i.get() as u32, i.get() as u32 + 1, pieces];
    let [first, second] = [share_of::<T, N>(warp, first, row), share_of::<T, N>(warp, second, row)];
    *weight = total::<T, N>(warp, first, pieces) + total::<T, N>(warp, second, pieces);
}

/// One thread's view of its block's columns. The last band ends with the rows, so it can overlap the one before.
struct Band<'a, T, const N: usize> {
    block: Block<N>,
    number: u32,
    start: u32,
    a: &'a [T],
    rows: u32,
    width: u32,
}

impl<'a, T: Float, const N: usize> Band<'a, T, N> {
    #[inline(always)]
    fn new(block: Block<N>, i: Index, a: &'a [T], [rows, width]: [u32; 2]) -> Self {
        let (number, columns) = (i.get() as u32, N as u32);
        assert!((width >= columns) & (rows < 1 << 31), "the matrix is too narrow or too tall");
        assert!(a.len() / width as usize >= rows as usize, "the matrix does not have these rows");
        Self { block, number, start: number.wrapping_mul(columns).min(width - columns), a, rows, width }
    }

    #[inline(always)]
    fn column(&self) -> usize {
        self.start.wrapping_add(self.block.rank() as u32) as usize
    }

    /// Whether no earlier band has this thread's column.
    #[inline(always)]
    fn is_own(&self) -> bool {
        self.column() as u32 >= self.number.wrapping_mul(N as u32)
    }

    /// Where the band starts in `row`. If that is one of the matrix's, all of the band's columns follow.
    #[inline(always)]
    fn start_in(&self, row: u32) -> *const T {
        self.a.as_ptr().wrapping_add(row as usize * self.width as usize + self.start as usize)
    }

    /// Leaves the band's part of the product of each row with a vector, of which this thread has the `value`.
    #[inline(always)]
    fn multiply(&self, value: T, parts: &[Atomic<T>], room: &mut Room<T, N>) {
        let (warp, group, rank) = (self.block.warp(), N / BATCH, self.block.rank());
        // The first row of this thread's warp, and how far its own is from that.
        let (mut first, own) = (((rank - warp.rank()) / group) as u32, (warp.rank() / group) as u32);
        let load = |row: u32, values: &mut [T; BATCH]| {
            if row < self.rows {
                // SAFETY: the matrix has this row, and the positions are below the band's width.
                *values = unsafe { first_of(u32::MAX, self.start_in(row).add(rank % group), group, T::ZERO) };
            }
        };
        let mut values = [T::ZERO; BATCH];
        load(first + own, &mut values);
        let x = room.store(self.block, [if self.is_own() { value } else { T::ZERO }]);
        while first < self.rows {
            let (row, mut sum) = (first.wrapping_add(own), T::ZERO);
            unroll! { for turn in 0..BATCH { sum = math::mul_add(values[turn], x.get(turn * group + rank % group), sum); } }
            first = first.wrapping_add(BATCH as u32);
            load(first.wrapping_add(own), &mut values);
            let [sum] = sums_over(warp, 1, group, [sum]);
            if (rank % group == 0) & (row < self.rows) {
                parts[row as usize * self.width.div_ceil(N as u32) as usize + self.number as usize].store(sum);
            }
        }
    }

    /// `value` less the thread's column of each row, times the sum of that row's `parts`.
    #[inline(always)]
    fn subtract(&self, mut value: T, parts: &[T], pieces: u32, room: &mut Room<T, N>) -> T {
        let (warp, group, mut first) = (self.block.warp(), N / SUMMED_ROWS, 0);
        let load = |first: u32| {
            let own = self.start_in(first).wrapping_add(self.block.rank());
            // SAFETY: the rank is below the band's width, and that many rows follow.
            unsafe { first_of::<T, BATCH>(self.rows.wrapping_sub(first), own, self.width as usize, T::ZERO) }
        };
        while first < self.rows {
            let row = first.wrapping_add((self.block.rank() / group) as u32);
            // The parts are needed first, so their loads must not queue up behind the rows'.
            let (own, mut values) = (share_of::<T, N>(warp, parts, [row, self.rows, pieces]), load(first));
            let weights = room.store(self.block, [total::<T, N>(warp, own, pieces)]);
            unroll! { for turn in 0..SUMMED_ROWS {
                if turn == BATCH {
                    if self.rows.wrapping_sub(first) <= BATCH as u32 {
                        break;
                    }
                    values = load(first.wrapping_add(BATCH as u32));
                }
                value = math::mul_add(-values[turn % BATCH], weights.get(turn * group), value);
            } }
            first = first.wrapping_add(SUMMED_ROWS as u32);
        }
        value
    }
}

/// This thread's share of the `parts` of `row` within its group, or zeros unless that is one of the `rows`.
#[inline(always)]
fn share_of<T: Float, const N: usize>(warp: Warp, parts: &[T], [row, rows, pieces]: [u32; 3]) -> [T; BATCH] {
    let fits = (pieces as usize <= most_pieces(N)) & (parts.len() / pieces as usize >= rows as usize);
    assert!(fits, "a row does not have these parts");
    let (group, rank) = (N / SUMMED_ROWS, warp.rank() % (N / SUMMED_ROWS));
    let count = if row < rows { (pieces as usize + group - 1 - rank) / group } else { 0 };
    let own = parts.as_ptr().wrapping_add(row as usize * pieces as usize + rank);
    // SAFETY: the row has that many parts from this rank on, a group apart.
    unsafe { first_of(count as u32, own, group, T::ZERO) }
}

/// The sum of the `pieces` of which each thread of a group has its `share`.
#[inline(always)]
fn total<T: Float, const N: usize>(warp: Warp, share: [T; BATCH], pieces: u32) -> T {
    let (group, mut sum) = (N / SUMMED_ROWS, share[0]);
    unroll! { for turn in 1..BATCH { sum = if turn * group < pieces as usize { sum + share[turn] } else { sum }; } }
    sums_over(warp, 1, group, [sum])[0]
}
