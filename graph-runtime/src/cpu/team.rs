//! The threads of a team or a block, as coroutines that take turns between their barriers and shuffles.

use std::cell::RefCell;

use corosensei::{Coroutine, CoroutineResult, Yielder};
use graph_device::abi::{Fold, Meeting};

use super::overflow::{self, Overflow};
use super::stack::{Deep, Staggered};
use crate::Fault;

const WARP: usize = graph_compiler::abi::WARP as usize;

thread_local! {
    static STACKS: RefCell<Vec<Staggered>> = const { RefCell::new(Vec::new()) };
}

/// Suspends a thread until the others have come.
pub(super) type Meet<'a> = &'a dyn Fn(&Meeting) -> u32;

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
    /// The meeting stays on the thread's stack, since copying it would take longer than the switch.
    Waiting(*const Meeting),
    Done,
}

impl State {
    fn meeting(&self) -> Option<&Meeting> {
        // SAFETY: a state is `Waiting` only while its thread is suspended with that meeting.
        if let Self::Waiting(meeting) = *self { Some(unsafe { &*meeting }) } else { None }
    }
}

type Thread = Coroutine<u32, *const Meeting, Result<(), Overflow>, Staggered>;

/// Runs `size` threads. Rank 0 starts last, so the others have their copies of an element before it stores its own.
pub(super) fn run(size: usize, exits: Exits, deep: Option<Deep>, thread: &impl Fn(usize, Meet)) -> Result<(), Fault> {
    let mut stacks = STACKS.take();
    let start = |rank| {
        let stack = Staggered::new(rank, deep, &mut stacks);
        let work = move |yielder: &Yielder<u32, *const Meeting>, _| {
            thread(rank, &|meeting| yielder.suspend(meeting));
            Ok(())
        };
        // SAFETY: the coroutines are dropped before what they borrow.
        unsafe { Coroutine::with_stack_unchecked(stack, work) }
    };
    let mut threads: Vec<Thread> = (0..size).map(start).collect();
    let (mut states, mut values) = (vec![State::Ready(0); size], Vec::with_capacity(size));
    loop {
        for (threads, states) in threads.chunks_mut(WARP).zip(states.chunks_mut(WARP)).rev() {
            run_warp(threads, states, &mut values, exits, deep)?;
        }
        match states.iter().filter(|state| matches!(state, State::Done)).count() {
            done if done == size => break,
            1.. if exits == Exits::Together => return Err(Fault::Diverged),
            _ => {}
        }
        fold(&states, size, &mut values, |meeting| if let Meeting::Block(fold) = meeting { *fold } else { None })?;
        states.iter_mut().filter(|state| !matches!(state, State::Done)).for_each(|state| *state = State::Ready(0));
    }
    stacks.extend(threads.into_iter().map(Coroutine::into_stack));
    STACKS.set(stacks);
    Ok(())
}

/// Runs until each thread is done or waits for the block.
fn run_warp(
    threads: &mut [Thread],
    states: &mut [State],
    values: &mut Vec<*mut u8>,
    exits: Exits,
    deep: Option<Deep>,
) -> Result<(), Fault> {
    loop {
        let (mut words, mut shuffles, mut folds, mut others) = ([0; WARP], false, false, false);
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
            match state.meeting() {
                Some(&Meeting::Shuffle { word, .. }) => (words[lane], shuffles) = (word, true),
                Some(Meeting::Warp(_)) => folds = true,
                None if exits == Exits::Freely => {}
                _ => others = true,
            }
        }
        if folds {
            fold(states, WARP, values, |meeting| if let Meeting::Warp(fold) = meeting { Some(*fold) } else { None })?;
            states.fill(State::Ready(0));
            continue;
        }
        match (shuffles, others) {
            (false, _) => return Ok(()),
            (true, true) => return Err(Fault::Diverged),
            (true, false) => {}
        }
        for state in &mut *states {
            if let Some(&Meeting::Shuffle { from, .. }) = state.meeting() {
                *state = State::Ready(words[from as usize]);
            }
        }
    }
}

/// If any thread has brought a `part`, runs that fold, in which `count` threads must all be waiting.
fn fold(
    states: &[State],
    count: usize,
    values: &mut Vec<*mut u8>,
    part: impl Fn(&Meeting) -> Option<Fold>,
) -> Result<(), Fault> {
    let parts = || states.iter().filter_map(|state| part(state.meeting()?));
    let Some(first) = parts().next() else { return Ok(()) };
    values.clear();
    values.extend(parts().filter(|it| it.kind == first.kind).map(|it| it.value));
    if values.len() < count {
        return Err(Fault::Diverged);
    }
    // SAFETY: all of the threads are suspended in the same kind of fold.
    unsafe { (first.run)(values) };
    Ok(())
}
