//! `cargo ptx setup`.

use anyhow::Result;
use nvptx_builder::Toolchain;

pub fn run() -> Result<()> {
    let toolchain = Toolchain::current()?;
    if toolchain.rust_src().is_err() {
        eprintln!("Installing rust-src");
    }
    println!("rust-src: {}", toolchain.install_rust_src()?.display());
    println!("sysroot: {}", toolchain.sysroot()?.display());
    Ok(())
}
