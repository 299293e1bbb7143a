//! Which threads of a warp agree.

use super::Warp;
#[cfg(not(target_arch = "nvptx64"))]
use crate::abi::{Fold, Meeting, hand_out, values_at};

impl Warp {
    /// The threads whose `value` equals this one's, as one bit for each rank.
    #[inline(always)]
    pub fn matching(self, value: u8) -> u32 {
        core::cfg_select! {
            target_arch = "nvptx64" => {{
                let mut differing = 0;
                crate::unrolling::each::<0, 8>(|bit| {
                    let (own, ones): (u32, u32);
                    own = (i32::from(value) << (31 - bit) >> 31) as u32;
                    // SAFETY: the instructions only exchange registers.
                    unsafe {
                        core::arch::asm!(
                            "{{ .reg .pred %vote; setp.ne.u32 %vote, {1}, 0; vote.sync.ballot.b32 {0}, %vote, -1; }}",
                            out(reg32) ones, in(reg32) own, options(nomem, nostack)
                        );
                    }
                    differing |= ones ^ own;
                    crate::unrolling::Next::Continue
                });
                !differing
            }}
            _ => {{
                let mut word = u32::from(value);
                // SAFETY: the function takes such words, and no other meeting has this kind.
                self.link.meet(Meeting::Warp(unsafe { Fold::new::<Self, _>(&mut word, matches) }));
                word
            }}
        }
    }
}

/// Replaces each byte's value with the set of the threads that have it.
#[cfg(not(target_arch = "nvptx64"))]
unsafe fn matches(places: &[*mut u8]) {
    // SAFETY: the caller passes the words of threads that are suspended in `Warp::matching`.
    let values: [u32; 32] = unsafe { values_at(places) };
    let mut holders = [0_u32; 256];
    values.iter().enumerate().for_each(|(lane, &value)| holders[value as usize] |= 1 << lane);
    // SAFETY: as above.
    unsafe { hand_out(places, |lane| holders[values[lane] as usize]) };
}
