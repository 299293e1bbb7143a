//! Products of weights with up to 16 tokens, which read each weight once and so run at the memory's speed.
//!
//! A block takes 16 rows. Its warps take turns at *runs* of 64 columns, which they load straight into tiles, and the
//! block adds up their sums at the end. A token's sums do not depend on what else is in the batch.

use core::array::from_fn;

use graph_device::prelude::*;
use graph_device::tile::{Accumulator, Tile};

use super::{Token, swiglu};
use crate::clamped::flat;
use crate::weights::{At, Matrix, RealWeights};
use crate::{Q4, Q8};

const THREADS: usize = 256;
const WARPS: u32 = (THREADS / Warp::SIZE) as u32;
/// The columns of one run for each warp.
const TURN: u32 = 64 * WARPS;
/// The runs that a warp has in flight.
const BATCH: usize = 4;

/// The most tokens of one product.
pub const LARGEST_BATCH: usize = 16;

type Parts<'a> = Shared<'a, f32, { 4 * THREADS }, Block<THREADS>>;

/// `y = W x` for each token of `x`, or `y += W x` if it `adds`. The result is interleaved, and `W` has a multiple of 16
/// rows of `width`:
///
/// `project_batch(false, 1, width, &w.rows(W::len(16, width)), &x, &mut y.rows(16 * tokens))`
#[kernel(f32, bf16, Q8, Q4)]
pub fn project_batch<W: RealWeights>(
    block: Block<THREADS>,
    adds: bool,
    interleave: u32,
    width: u32,
    weights: Row<W>,
    x: &[W::Input],
    mut y: RowMut<f32>,
    parts: Shared<f32, { 4 * THREADS }>,
) {
    let (tokens, (upper, lower)) = (y.width() / 16, weights.split_at(weights.len() / 2));
    assert!(y.width().is_multiple_of(16), "a row of the result must have 16 values for each token");
    let (y, is_lower) = (y.get_own(block.rank()), block.rank() >= 8 * tokens);
    // Any use of this before the products would make them wait for its load.
    let before = y.as_deref().copied().unwrap_or(0.0);
    let own = if is_lower { block.rank() - 8 * tokens } else { block.rank() };
    let sums = Product::new(upper, lower, x, [interleave, width], tokens).sums(block, own, parts);
    if let Some(y) = y {
        *y = if adds { before } else { 0.0 } + if is_lower { sums[1] } else { sums[0] };
    }
}

/// [`swiglu`](fn@swiglu) of the products of `gate` and of `up` with each token of `x`. The result is interleaved, and
/// both matrices have a multiple of 8 rows of `width`:
///
/// `project_swiglu(1, width, &gate.rows(W::len(8, width)), &up.rows(W::len(8, width)), &x, &mut y.rows(8 * tokens))`
#[kernel(f32, bf16, Q8, Q4)]
pub fn project_swiglu<W: RealWeights>(
    block: Block<THREADS>,
    interleave: u32,
    width: u32,
    gate: Row<W>,
    up: Row<W>,
    x: &[W::Input],
    mut y: RowMut<W::Input>,
    parts: Shared<f32, { 4 * THREADS }>,
) {
    assert!(y.width().is_multiple_of(8), "a row of the result must have 8 values for each token");
    let [gate, up] = Product::new(&gate, &up, x, [interleave, width], y.width() / 8).sums(block, block.rank(), parts);
    if let Some(y) = y.get_own(block.rank()) {
        swiglu(&gate, &up, y);
    }
}

/// Two halves of eight rows, and the tokens to multiply them by.
struct Product<'a, W: RealWeights> {
    halves: [Matrix<'a, W>; 2],
    x: &'a [W::Input],
    interleave: u32,
    width: u32,
    tokens: u32,
}

impl<'a, W: RealWeights> Product<'a, W> {
    #[inline(always)]
    fn new(upper: &'a [W], lower: &'a [W], x: &'a [W::Input], [interleave, width]: [u32; 2], tokens: usize) -> Self {
        assert!((1..=LARGEST_BATCH).contains(&tokens), "a batch must have from 1 to 16 tokens");
        assert!(x.len() == tokens * width as usize, "the input does not have a row of this width for each token");
        let halves = [Matrix::new(upper, 8, width), Matrix::new(lower, 8, width)];
        Self { halves, x, interleave, width, tokens: tokens as u32 }
    }

    /// The sum of row `own % 8` of each half with token `own / 8`.
    #[inline(always)]
    fn sums(&self, block: Block<THREADS>, own: usize, mut parts: Parts) -> [f32; 2] {
        let (mut found, place) = ([0.0; 2], own / 8 % 2 * THREADS + Accumulator::<f32>::owner([own, own / 8]));
        for eight in 0..self.tokens.div_ceil(8) {
            let Accumulator([[a, b], [c, d]]) = self.warp_sums(block, 8 * eight);
            let parts = parts.store(block, [a, b, c, d]);
            let part = |half: usize, warp: u32| parts.get(2 * half * THREADS + warp as usize * Warp::SIZE + place);
            if own / 64 == eight as usize {
                found = from_fn(|half| (0..WARPS).fold(0.0, |sum, warp| sum + part(half, warp)));
            }
        }
        found
    }

    /// The sums of this warp's runs, with eight tokens from `first` on.
    #[inline(always)]
    fn warp_sums(&self, block: Block<THREADS>, first: u32) -> Accumulator<f32> {
        let (warp, number) = (block.warp(), (block.rank() / Warp::SIZE) as u32);
        let token = (first + warp.rank() as u32 / 4).min(self.tokens - 1);
        let (x, mut sums) = (Token::new(self.x, self.interleave, self.width, token), Accumulator::ZERO);
        let (batches, rest) = (self.width / (BATCH as u32 * TURN), self.width % (BATCH as u32 * TURN));
        for batch in 0..batches {
            self.add_batch::<false>(warp, x, flat(batch, BATCH as u32 * WARPS, number), BATCH, &mut sums);
        }
        self.add_batch::<true>(
            warp,
            x,
            flat(batches, BATCH as u32 * WARPS, number),
            rest.div_ceil(TURN) as usize,
            &mut sums,
        );
        sums
    }

    /// Loads this warp's runs of some `turns`, from `run` on, and then multiplies them.
    #[inline(always)]
    fn add_batch<const IS_RAGGED: bool>(
        &self,
        warp: Warp,
        x: Token<W::Input>,
        run: u32,
        turns: usize,
        sums: &mut Accumulator<f32>,
    ) {
        let run = |step: usize| flat(step as u32 / 2, WARPS, run);
        let at = |run, step: usize| At::in_tile(warp, 0, run, step as u32 % 2);
        let nothing = ([W::Piece::zeroed(); 2], Tile::zeroed());
        let mut loaded = [nothing; 2 * BATCH];
        unroll! {
            for step in 0..2 * BATCH {
                if step / 2 < turns {
                    let at = at(if IS_RAGGED { run(step).min(self.width.saturating_sub(1) / 64) } else { run(step) }, step);
                    loaded[step] = ([self.halves[0].piece(at), self.halves[1].piece(at)], Tile::new(*x.chunk(at.chunk())));
                }
            }
        }
        unroll! {
            for step in 0..2 * BATCH {
                if step / 2 < turns {
                    // Levels are finite whatever they are, and their scale is needed for the other threads' terms.
                    let outside = if W::IS_SCALED { (loaded[step].0, nothing.1) } else { nothing };
                    let is_inside = !IS_RAGGED | (step / 2 + 1 < turns) | (at(run(step), step).chunk() < self.width / 8);
                    let (weights, x) = core::hint::select_unpredictable(is_inside, loaded[step], outside);
                    W::add_product(warp, weights, x, sums);
                }
            }
        }
    }
}
