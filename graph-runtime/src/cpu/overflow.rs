//! Turning the overflow of a kernel's stack into a fault.
//!
//! Host code cannot be given the checks that its PTX gets. So a kernel that recurses runs on a coroutine, whose stack
//! ends in a guard page, and a signal handler makes the coroutine return when it runs into that page. Its frames are
//! abandoned, which is safe because a kernel owns nothing outside its stack.
//!
//! The handler is installed when such a kernel first runs, and passes every other signal on. It exists for Linux on
//! x86-64 and 64-bit Arm.

use std::cell::Cell;

use corosensei::trap::CoroutineTrapHandler;

/// What a coroutine returns if its stack has overflowed.
#[derive(Clone, Copy)]
pub(super) struct Overflow;

type Trap = CoroutineTrapHandler<Result<(), Overflow>>;

thread_local! {
    /// That of the guarded coroutine which this thread is running.
    static RUNNING: Cell<Option<Trap>> = const { Cell::new(None) };
}

/// Calls `resume`, which resumes the coroutine that `trap` is of.
pub(super) fn guarded<R>(trap: Trap, resume: impl FnOnce() -> R) -> R {
    struct Restore(Option<Trap>);

    impl Drop for Restore {
        fn drop(&mut self) {
            RUNNING.set(self.0);
        }
    }

    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    signal::install();
    let _restore = Restore(RUNNING.replace(Some(trap)));
    resume()
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod signal {
    use std::ffi::{c_int, c_void};
    use std::sync::{Once, OnceLock};

    use corosensei::trap::TrapHandlerRegs;
    use libc::{SIGSEGV, mcontext_t, sigaction, siginfo_t};

    type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

    static PREVIOUS: OnceLock<sigaction> = OnceLock::new();

    pub fn install() {
        static ONCE: Once = Once::new();
        // SAFETY: zeros are a valid action. The handler runs on the alternate stack that Rust gives each of its threads.
        ONCE.call_once(|| unsafe {
            let mut action: sigaction = std::mem::zeroed();
            libc::sigaction(SIGSEGV, std::ptr::null(), &mut action);
            PREVIOUS.get_or_init(|| action);
            (action.sa_sigaction, action.sa_flags) = (handle as Handler as usize, libc::SA_SIGINFO | libc::SA_ONSTACK);
            libc::sigaction(SIGSEGV, &action, std::ptr::null_mut());
        });
    }

    unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: the system passes both. A fault within a coroutine's stack can only be in its guard page, and that
        // coroutine is the one that this thread was running.
        unsafe {
            match (super::RUNNING.get(), PREVIOUS.get()) {
                (Some(trap), _) if trap.stack_ptr_in_bounds((*info).si_addr().addr()) => {
                    let registers = trap.setup_trap_handler(|| Err(super::Overflow));
                    resume_with(registers, &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext);
                }
                (_, Some(previous)) if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                    std::mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context);
                }
                // The instruction faults again, under the old action.
                (_, previous) => {
                    previous.into_iter().for_each(|it| _ = libc::sigaction(signal, it, std::ptr::null_mut()))
                }
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn resume_with(TrapHandlerRegs { rip, rsp, rbp, rdi, rsi }: TrapHandlerRegs, context: &mut mcontext_t) {
        use libc::{REG_RBP, REG_RDI, REG_RIP, REG_RSI, REG_RSP};
        for (register, value) in [(REG_RIP, rip), (REG_RSP, rsp), (REG_RBP, rbp), (REG_RDI, rdi), (REG_RSI, rsi)] {
            context.gregs[register as usize] = value.cast_signed();
        }
    }

    #[cfg(target_arch = "aarch64")]
    fn resume_with(TrapHandlerRegs { pc, sp, x0, x1, x29, lr }: TrapHandlerRegs, context: &mut mcontext_t) {
        (context.pc, context.sp) = (pc, sp);
        [(0, x0), (1, x1), (29, x29), (30, lr)]
            .into_iter()
            .for_each(|(register, value)| context.regs[register] = value);
    }
}
