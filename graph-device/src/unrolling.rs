//! What `unroll!` expands to.

/// What the body of an unrolled loop asks for when it ends.
#[derive(PartialEq)]
pub enum Next {
    Continue,
    Break,
}

/// Runs `body` on each of `START..END`. On the GPU there is no loop: each number has a call of its own.
#[inline(always)]
pub fn each<const START: usize, const END: usize>(mut body: impl FnMut(usize) -> Next) {
    const { assert!(END.saturating_sub(START) <= 1024, "`unroll!` takes at most 1,024 iterations") };
    core::cfg_select! {
        target_arch = "nvptx64" => { _ = calls::all::<START, END, _>(&mut body) }
        _ => { _ = (START..END).any(|at| body(at) == Next::Break) }
    }
}

/// Rust has no loop over constants, so the calls are written out as 32 groups of 32. Those past the end make no code.
#[cfg(target_arch = "nvptx64")]
mod calls {
    use super::Next;

    macro_rules! each_digit {
        ($visit:ident) => {
            each_digit!($visit: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
        };
        ($visit:ident: $($digit:literal)*) => { $($visit!($digit);)* };
    }

    #[inline(always)]
    pub fn all<const START: usize, const END: usize, F: FnMut(usize) -> Next>(body: &mut F) -> Next {
        macro_rules! visit {
            ($high:literal) => {
                if const { $high * 32 < END.saturating_sub(START) }
                    && group::<START, END, $high, F>(body) == Next::Break
                {
                    return Next::Break;
                }
            };
        }
        each_digit!(visit);
        Next::Continue
    }

    #[inline(always)]
    fn group<const START: usize, const END: usize, const HIGH: usize, F: FnMut(usize) -> Next>(body: &mut F) -> Next {
        macro_rules! visit {
            ($low:literal) => {
                if const { HIGH * 32 + $low < END.saturating_sub(START) }
                    && body(START + HIGH * 32 + $low) == Next::Break
                {
                    return Next::Break;
                }
            };
        }
        each_digit!(visit);
        Next::Continue
    }
}
