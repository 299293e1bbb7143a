//! Code that would mean something else on the GPU is refused.

use crate::project::{Outcome, Project, bodies};

#[test]
fn an_undefined_symbol_is_refused_but_vprintf_is_not() {
    let source = r#"
        unsafe extern "C" {
            safe fn cosf(x: f32) -> f32;
            safe static SEED: f32;
            safe fn vprintf(format: *const u8, arguments: *const u8) -> i32;
        }
        #[kernel] pub fn wave(x: &mut f32) { *x = cosf(*x + SEED); vprintf(c"".as_ptr().cast(), core::ptr::null()); }"#;
    let errors = Project::new("undefined", source).cargo("check").fails_with(&[
        "the kernel `undefined_kernels::wave` uses `cosf`, which is not defined on the GPU",
        "the kernel `undefined_kernels::wave` uses `SEED`",
    ]);
    assert!(!errors.contains("`vprintf`"), "{errors}");
}

#[test]
fn a_mutable_static_is_refused_even_if_optimization_would_remove_it() {
    let source = "
        use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
        static mut COUNT: u32 = 0;
        static ONLY_READ: AtomicU32 = AtomicU32::new(1);
        static ONLY_WRITTEN: AtomicU32 = AtomicU32::new(1);
        static TABLE: [u32; 3] = [3, 1, 2];
        #[kernel] fn leak(y: &mut u32) {
            unsafe { COUNT += 1 };
            ONLY_WRITTEN.store(*y, Relaxed);
            *y = TABLE[*y as usize] + ONLY_READ.load(Relaxed);
        }";
    let errors = Project::new("statics", source).cargo("check").fails_with(&[
        "the static `statics_kernels::COUNT` is mutable",
        "the static `statics_kernels::ONLY_READ` is mutable",
        "the static `statics_kernels::ONLY_WRITTEN` is mutable",
        "help: pass a buffer",
    ]);
    assert!(!errors.contains("TABLE"), "{errors}");
}

#[test]
fn a_float_method_outside_a_kernel_is_refused_only_where_std_would_take_it_over() {
    let source =
        "fn decay(x: f32) -> f32 { x.exp() + x.sqrt() }\n#[kernel] pub fn step(x: &mut f32) { *x = decay(x.sin()); }";
    let project = Project::new("helpers", source);
    project.cargo("check").succeeds();
    project.append("kernels/src/lib.rs", r#"#[cfg(not(target_arch = "nvptx64"))] extern crate std;"#);
    let errors = project.cargo("check").fails_with(&["links `std`", "kernels/src/lib.rs:3:29: use `math::exp`"]);
    assert!(!errors.contains("math::sqrt") && !errors.contains("math::sin"), "{errors}");
}

#[test]
fn an_ordering_above_relaxed_is_refused() {
    let kernel = |body| {
        format!(
            "use core::sync::atomic::{{Ordering::*, *}};
            #[kernel] pub fn sync(at: u64, y: &mut u32) {{ let a = unsafe {{ AtomicU32::from_ptr(at as _) }}; {body} }}"
        )
    };
    let project = Project::new("orderings", &kernel("*y = a.fetch_add(1, SeqCst) + a.load(Acquire); fence(Release);"));
    let refusal = "the kernel `orderings_kernels::sync` uses an atomic or a fence with `Ordering::SeqCst`";
    project.cargo("check").fails_with(&[
        refusal,
        "`Ordering::Acquire`",
        "`Ordering::Release`",
        "help: use `Atomic<T>`",
    ]);
    // LLVM aborts on this one.
    project.set_kernels(&kernel("*y = a.load(Relaxed); compiler_fence(SeqCst);"));
    project.cargo("check").fails_with(&[refusal]);
    project.set_kernels(&kernel("*y = a.fetch_add(1, Relaxed);"));
    assert!(project.ptx().contains("atom."));
}

#[test]
fn a_float_method_that_std_would_take_over_is_refused() {
    let real = "
        trait Real: Sized { fn exp(self) -> Self { self } fn powi(self, _: i32) -> Self { self } }
        impl Real for f32 {} impl Real for f64 {} impl Real for u32 {}";
    let kernel = "#[kernel] pub fn grow(x: &f32, y: &mut f64) {\n*y = y.powi(2) + (*x).exp() as f64; }";
    let project = Project::new("methods", &format!("{kernel}{real}"));
    project.cargo("check").fails_with(&[
        "kernels/src/lib.rs:4:23: `grow` calls a trait's `.exp()` on `f32`",
        "help: use `math::exp`",
        "`.powi()` on `f64`",
    ]);

    let harmless = "
        fn generic<T: Real>(x: T) -> T { x.exp() }
        #[kernel] pub fn grow(x: &mut f32, n: &mut u32) { *x = generic(Real::exp(x.abs())); *n = n.exp(); }";
    project.set_kernels(&format!("{harmless}{real}"));
    assert_eq!(bodies(&project.ptx()), 1);
}
