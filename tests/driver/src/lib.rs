//! A stand-in for `libcuda`. It runs no kernel, so every condition reads false.
//!
//! It keeps track of its objects, notes each call that breaks one of CUDA's rules, and fails a chosen call.
//! `MOCK_DRIVER_VERSION` and `MOCK_DRIVER_GPUS` say what it reports. It names each GPU that is opened in the file
//! `MOCK_DRIVER_LOG`. It also stands in for NCCL, which sums nothing.

mod calls;
mod graphs;

use std::collections::BTreeMap;
use std::sync::Mutex;

/// `CUDA_ERROR_UNKNOWN`
const FAILED: u32 = 999;

/// What tests can see and set, through [`mock_state`]. They are built with the same compiler.
pub struct State {
    /// How many more calls succeed before one returns `code`.
    pub countdown: Option<u64>,
    /// The error of that call.
    pub code: u32,
    /// The call that was made to fail.
    pub failed: Option<&'static str>,
    /// The kind of each object that has not been given back, by its handle.
    pub live: BTreeMap<usize, &'static str>,
    /// The rules that were broken.
    pub violations: Vec<String>,
    graphs: graphs::Graphs,
    last_handle: usize,
    call: &'static str,
}

static STATE: Mutex<State> = Mutex::new(State {
    countdown: None,
    code: FAILED,
    failed: None,
    live: BTreeMap::new(),
    violations: Vec::new(),
    graphs: graphs::Graphs::EMPTY,
    last_handle: 0,
    call: "",
});

/// The state of this copy of the library.
#[unsafe(no_mangle)]
pub fn mock_state() -> &'static Mutex<State> {
    &STATE
}

/// Puts the mock, which cargo has built beside the running test, into `folder` under each of `names`.
#[cfg(unix)]
pub fn install_mock(folder: &std::path::Path, names: &[&str]) {
    let mock = std::env::current_exe().unwrap().with_file_name("libmock_driver.so");
    names.iter().for_each(|name| std::os::unix::fs::symlink(&mock, folder.join(name)).unwrap());
}

fn setting(name: &str, default: i32) -> i32 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn version() -> i32 {
    setting("MOCK_DRIVER_VERSION", 13_000)
}

impl State {
    /// Whether the call `name` is the one to fail. One that gives something back never is, since that would be a leak.
    fn begin(&mut self, name: &'static str) -> bool {
        self.call = name;
        let is_spared =
            ["Destroy", "MemFreeAsync", "FreeHost", "Unload", "Release", "GetError"].iter().any(|it| name.contains(it));
        let Some(left) = self.countdown.filter(|_| !is_spared) else { return false };
        self.countdown = left.checked_sub(1);
        self.failed = self.failed.or((left == 0).then_some(name));
        left == 0
    }

    fn require(&mut self, holds: bool, rule: &str) {
        if !holds {
            self.violations.push(format!("{}: {rule}", self.call));
        }
    }

    /// Handles are far apart, so that they can serve as addresses.
    fn handle(&mut self) -> usize {
        self.last_handle += 1 << 32;
        self.last_handle
    }

    fn make(&mut self, kind: &'static str) -> usize {
        let handle = self.handle();
        self.live.insert(handle, kind);
        handle
    }

    fn uses(&mut self, handle: usize, kind: &str) {
        self.require(self.live.get(&handle) == Some(&kind), &format!("the {kind} must be alive"));
    }

    fn destroy(&mut self, handle: usize, kind: &str) {
        self.uses(handle, kind);
        self.live.remove(&handle);
    }
}

/// Defines driver functions. Each declares only its arguments up to the last that it needs, which C's convention allows.
macro_rules! functions {
    ($state:ident; $($($name:ident)|+ ($($arguments:tt)*) $body:block)*) => {
        $($crate::functions!(@each $state [$($name)+] ($($arguments)*) $body);)*
    };
    (@each $state:ident [$($name:ident)+] $arguments:tt $body:block) => {
        $($crate::functions!(@one $state $name $arguments $body);)+
    };
(@one $state:ident $name:ident ($($argument:tt: $type:ty),*) $body:block) => {
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, unreachable_code)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            let $state = &mut *$crate::STATE.lock().unwrap();
            if $state.begin(stringify!($name)) {
                return $state.code;
            }
            // SAFETY: the caller passes what `cuda.h` asks for.
            unsafe { $body };
            0
        }
    };
}
use functions;
