//! Tells a kernel crate's build script where this crate's source is, so that the device build uses the same copy.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=dir={}", env!("CARGO_MANIFEST_DIR"));
}
