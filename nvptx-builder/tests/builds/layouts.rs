//! Both builds give each parameter the same type, or the build fails.

use crate::project::{Outcome, Project, bodies};

/// Declares one item for the GPU and another for the host, and makes any type plain data.
const MACROS: &str = r#"
    macro_rules! either {
        ($gpu:item $host:item) => {
            #[cfg(target_arch = "nvptx64")] #[allow(dead_code)] $gpu
            #[cfg(not(target_arch = "nvptx64"))] #[allow(dead_code)] $host
        };
    }
    macro_rules! plain {
        ($($name:ty),*) => {$(
            impl Clone for $name { fn clone(&self) -> Self { *self } }
            impl Copy for $name {}
            unsafe impl Zeroable for $name {}
            unsafe impl Pod for $name {}
        )*};
    }"#;

#[test]
fn a_feature_that_only_the_program_turns_on_cannot_change_a_type() {
    let kernel = "#[kernel] pub fn double(i: Index, x: &[real::Real], y: &mut f32) { *y = 2.0 * x[i.get()] as f32; }";
    let project = Project::new("unified", kernel);
    project.write("real/Cargo.toml", "package = { name = 'real', edition = '2024' }\n[features]\nwide = []\nstd = []");
    let real = r#"#![no_std]
        #[cfg(feature = "std")] extern crate std;
        #[cfg(feature = "wide")] pub type Real = f64;
        #[cfg(not(feature = "wide"))] pub type Real = f32;"#;
    project.write("real/src/lib.rs", real);
    project.append("kernels/Cargo.toml", "real.path = '../real'\n[features]\nwide = ['real/wide']");
    project.append("Cargo.toml", "[target.'cfg(true)'.dependencies]\nreal = { path = 'real', features = ['std'] }");
    assert_eq!(bodies(&project.ptx()), 1);

    // Cargo does not run the build script again for this.
    project.cargo("build --features real/wide").fails_with(&[
        "the host and the GPU disagree about the parameter `x` of the kernel `unified_kernels::double`",
        "`x` holds `f64` on the host, and `f32` on the GPU",
        "features only on the host: `real/std`, `real/wide`\n",
        "--> kernels/src/lib.rs:3:35",
    ]);
    project.cargo("build --features real/wide,kernels/wide").succeeds();
}

#[test]
fn every_kind_of_difference_is_found_and_no_other() {
    let source = r#"
        either! { type Word = f32; type Word = u32; }
        either! { type Half = f16; type Half = bf16; }
        either! { const N: usize = 64; const N: usize = 128; }
        either! { type Extreme = graph_device::Least<f32>; type Extreme = graph_device::Greatest<f32>; }
        #[repr(C)] struct Inner { hidden: [Word; 2] }
        #[repr(C)] struct Outer { id: u32, inner: Inner }
        either! { #[repr(C)] struct Swapped { a: f32, b: f32 } #[repr(C)] struct Swapped { b: f32, a: f32 } }
        either! { #[repr(C)] struct Extra { a: f32 } #[repr(C)] struct Extra { a: f32, b: f32 } }
        either! { #[repr(C)] struct Padded(f32); #[repr(C, align(8))] struct Padded(f32); }
        either! { #[repr(u8)] enum Mode { Off, On } #[repr(u8)] enum Mode { On, Off } }
        struct Fixed<const BITS: usize>(i32);
        #[repr(C)] struct List { next: *const List, value: *const Word }
        unsafe impl Send for List {} unsafe impl Sync for List {}
        plain!(Inner, Outer, Swapped, Extra, Padded, Mode, Fixed<N>, List);

        #[kernel] fn scalars(_fine: f64, _value: Word, _half: &Half, _row: Row<Word>, _sum: Sum<Word>, _pick: Reduce<Extreme>) {}
        #[kernel] fn structs(_outer: &[Outer], _swapped: &mut Swapped, _extra: Extra, _padded: &Padded, _mode: Mode) {}
        #[kernel] fn lengths(_team: Block<N>, _tile: Shared<f32, N>, _array: &[[u8; N]], _fixed: Fixed<N>, _list: List) {}
        #[kernel(f64, Word)] fn generic<T: Number>(_x: &mut T) {}
        #[cfg(target_arch = "nvptx64")] #[kernel] fn twice(_x: &mut f32) {}
        #[cfg(not(target_arch = "nvptx64"))] #[kernel] fn twice(_x: &mut f32, _y: &f32) {}
        #[cfg(not(target_arch = "nvptx64"))] #[kernel] fn only_on_the_host(_x: &mut Word) {}
        mod namesake { #[graph_device::kernel] fn scalars(_fine: f64) {} }"#;
    let differences = [
        "`_value` holds `u32` on the host, and `f32` on the GPU",
        "`_half` holds `bf16` on the host, and `f16` on the GPU",
        "`_row` holds `u32`",
        "`_sum` holds `u32`",
        "`_pick` is `Reduce<Greatest<f32>>` on the host, and `Reduce<Least<f32>>` on the GPU",
        "`_outer.inner.hidden` holds `[u32; 2]` on the host, and `[f32; 2]` on the GPU",
        "the offset of `_swapped.b` is 0 on the host, and 4 on the GPU",
        "`Extra` has `b` only on the host",
        "the size of `Padded` is 8 on the host, and 4 on the GPU",
        "`Mode` has `On = 0` only on the host",
        "`_team` is `Block<128>` on the host, and `Block<64>` on the GPU",
        "`_tile` holds `[f32; 128]` on the host, and `[f32; 64]` on the GPU",
        "`_array` holds `[u8; 128]`",
        "`_fixed` holds `Fixed<128>`",
        "value` holds `*const u32`",
        "the parameter `_x` of the kernel `targets_kernels::generic<u32>`",
        "their number is 2 on the host, and 1 on the GPU",
    ];
    let errors = Project::new("targets", &format!("{MACROS}{source}")).cargo("check").fails_with(&differences);
    assert_eq!(errors.matches("the host and the GPU disagree").count(), differences.len(), "{errors}");
    assert!(errors.contains("the same features in both builds") && errors.contains("`cfg(target_arch)`"), "{errors}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_register_on_the_host_agrees_with_fields_of_its_lanes_type() {
    let source = r#"
        either! { mod own { #[repr(C, align(16))] pub struct Vec3 { x: f32, y: f32, z: f32 } }
                  mod sse { pub struct Vec3(core::arch::x86_64::__m128); } }
        either! { use own::Vec3; use sse::Vec3; }
        either! { struct Counts([u16; 8]); struct Counts(core::arch::x86_64::__m128i); }
        either! { #[repr(C)] struct Wrong { x: f64, y: f64 } struct Wrong(core::arch::x86_64::__m128); }
        #[repr(C)] struct Pair<T>(T, T);
        plain!(Vec3, Counts, Wrong, Pair<Vec3>);
        #[kernel] fn vectors(_pairs: &[Pair<Vec3>], _counts: Counts, _wrong: &mut Wrong) {}"#;
    let errors = Project::new("lanes", &format!("{MACROS}{source}")).cargo("check").fails_with(&["parameter `_wrong`"]);
    assert_eq!(errors.matches("the host and the GPU disagree").count(), 1, "{errors}");
}

#[test]
fn a_crate_whose_types_cannot_be_read_does_not_go_unchecked() {
    let source = r#"const _: () = assert!(option_env!("NVPTX_BUILDER_PROBE").is_none(), "not in the probe");"#;
    let project = Project::new("unread", &format!("{source}\n{}", crate::project::ADD));
    project.cargo("build").fails_with(&["the kernels' types cannot be compared with the GPU's, see "]);
}
