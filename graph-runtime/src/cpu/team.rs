//! The threads of a team or a block, as coroutines that take turns between their barriers and shuffles.

use std::cell::RefCell;

use corosensei::{Coroutine, CoroutineResult, Yielder};
use graph_device::abi::Meeting;

use super::overflow::{self, Overflow};
use super::stack::{Deep, Staggered};
use crate::Fault;

const WARP: usize = graph_compiler::abi::WARP as usize;

thread_local! {
    static STACKS: RefCell<Vec<Staggered>> = const { RefCell::new(Vec::new()) };
}

/// Suspends a thread until the others have come.
pub(super) type Meet<'a> = &'a dyn Fn(Meeting) -> u32;

/// Whether a thread may return while others still meet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exits {
    Freely,
    Together,
}

#[derive(Clone, Copy)]
enum State {
    /// It goes on with this word.
    Ready(u32),
    Waiting(Meeting),
    Done,
}

/// Runs `size` threads. Rank 0 starts last, so the others have their copies of an element before it stores its own.
pub(super) fn run(size: usize, exits: Exits, deep: Option<Deep>, thread: &impl Fn(usize, Meet)) -> Result<(), Fault> {
    let mut stacks = STACKS.take();
    let start = |rank| {
        let stack = Staggered::new(rank, deep, &mut stacks);
        let work = move |yielder: &Yielder<u32, Meeting>, _| {
            thread(rank, &|meeting| yielder.suspend(meeting));
            Ok(())
        };
        // SAFETY: the coroutines are dropped before what they borrow.
        unsafe { Coroutine::with_stack_unchecked(stack, work) }
    };
    let mut threads: Vec<_> = (0..size).map(start).collect();
    let mut states = vec![State::Ready(0); size];
    loop {
        for (threads, states) in threads.chunks_mut(WARP).zip(states.chunks_mut(WARP)).rev() {
            run_warp(threads, states, exits, deep)?;
        }
        match states.iter().filter(|state| matches!(state, State::Done)).count() {
            done if done == size => break,
            1.. if exits == Exits::Together => return Err(Fault::Diverged),
            _ => states
                .iter_mut()
                .filter(|state| !matches!(state, State::Done))
                .for_each(|state| *state = State::Ready(0)),
        }
    }
    stacks.extend(threads.into_iter().map(Coroutine::into_stack));
    STACKS.set(stacks);
    Ok(())
}

/// Runs until each thread is done or waits for the block.
fn run_warp(
    threads: &mut [Coroutine<u32, Meeting, Result<(), Overflow>, Staggered>],
    states: &mut [State],
    exits: Exits,
    deep: Option<Deep>,
) -> Result<(), Fault> {
    loop {
        let (mut words, mut shuffles, mut others) = ([0; WARP], false, false);
        let (mut values, mut folds, mut wanted) = ([std::ptr::null_mut(); WARP], 0, None);
        for (lane, (thread, state)) in threads.iter_mut().zip(&mut *states).enumerate().rev() {
            if let State::Ready(word) = *state {
                let outcome = match deep {
                    Some(_) => overflow::guarded(thread.trap_handler(), || thread.resume(word)),
                    None => thread.resume(word),
                };
                *state = match outcome {
                    CoroutineResult::Yield(meeting) => State::Waiting(meeting),
                    CoroutineResult::Return(Ok(())) => State::Done,
                    CoroutineResult::Return(Err(Overflow)) => return Err(Fault::StackOverflow),
                };
            }
            match *state {
                State::Waiting(Meeting::Warp { word, .. }) => (words[lane], shuffles) = (word, true),
                State::Waiting(Meeting::Fold { value, kind, fold }) => {
                    values[lane] = value;
                    folds += usize::from(wanted.get_or_insert((kind, fold)).0 == kind);
                }
                State::Done if exits == Exits::Freely => {}
                _ => others = true,
            }
        }
        if let Some(((_, lanes), fold)) = wanted {
            if folds < WARP {
                return Err(Fault::Diverged);
            }
            // SAFETY: all of the threads are suspended in the same kind of fold.
            unsafe { fold(&values, lanes) };
            states.fill(State::Ready(0));
            continue;
        }
        match (shuffles, others) {
            (false, _) => return Ok(()),
            (true, true) => return Err(Fault::Diverged),
            (true, false) => {}
        }
        for state in &mut *states {
            if let State::Waiting(Meeting::Warp { from, .. }) = *state {
                *state = State::Ready(words[from as usize]);
            }
        }
    }
}
