//! What GPT-2 needs beside the stock kernels.

#![no_std]

use graph_device::prelude::*;

/// `score = logit + temperature * noise`. With Gumbel noise, the greatest score is a sample of the logits' softmax.
#[kernel]
pub fn add_noise(i: Index, temperature: f32, seed: u64, position: u32, logit: &f32, score: &mut f32) {
    let bits = scramble(scramble(seed) ^ (u64::from(position) << 32 | i.get() as u64));
    // The winning scores come from the low end, where floats are finest. The cap keeps the other end finite.
    let uniform = (((bits >> 24) as f32 + 0.5) / (1_u64 << 40) as f32).min(1.0 - f32::EPSILON);
    *score = logit - temperature * math::ln(-math::ln_1p(-uniform));
}

/// The finalizer of SplitMix64.
fn scramble(state: u64) -> u64 {
    let round = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
    let bits =
        round(round(state.wrapping_add(0x9e37_79b9_7f4a_7c15), 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
