//! `cargo ptx new`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::source::Source;

/// Each file's path and text. Cargo would leave a folder with a `Cargo.toml` out of this package.
const TEMPLATE: [(&str, &str); 6] = [
    ("Cargo.toml", include_str!("../template/manifest.toml")),
    (".gitignore", "/target\n"),
    ("src/main.rs", include_str!("../template/src/main.rs")),
    ("kernels/Cargo.toml", include_str!("../template/kernels/manifest.toml")),
    ("kernels/build.rs", include_str!("../template/kernels/build.rs")),
    ("kernels/src/lib.rs", include_str!("../template/kernels/src/lib.rs")),
];

/// The names of our own packages, and those that cargo keeps for its folders. `device` would make `device-kernels`.
const TAKEN: &str = "cuda-graph device device-kernels graph-compiler graph-device graph-macros graph-runtime graph-topology \
                     nvptx-builder ptx-ir ptx-simulator \
                     build deps examples incremental";

#[derive(clap::Args)]
pub struct Options {
    /// The folder to make, whose name is the package's
    name: PathBuf,
    /// Depend on the checkout of cuda-graph in this folder [default: the source that this command came from]
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// Depend on cuda-graph in this git repository
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
}

pub fn run(Options { name: folder, path, git }: &Options) -> Result<()> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_valid = name.starts_with(|it: char| it.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    ensure!(is_valid, "{name:?} cannot name a package: start with a letter, and use only letters, digits, `-` and `_`");
    ensure!(
        !TAKEN.split(' ').any(|taken| taken == name.replace('_', "-")),
        "the name {name:?} is taken: choose another"
    );
    let is_vacant = !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_vacant, "{} exists already, and is not an empty folder", folder.display());
    let source = match (path, git) {
        (Some(path), _) => Source::checkout(path)?,
        (_, Some(url)) => Source::Git { url: url.clone(), commit: None },
        _ => Source::of_this_command()?,
    };

    for (file, template) in TEMPLATE {
        let text: String = template.lines().map(|line| fill_in(line, name, &source) + "\n").collect();
        let file = folder.join(file);
        let written = fs::create_dir_all(file.parent().unwrap_or(folder)).and_then(|()| fs::write(&file, text));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    crate::setup::run().context("the project is made, but cannot be built until `cargo ptx setup` succeeds")?;
    println!("made {}: go there, and `cargo run`", folder.display());
    Ok(())
}

/// Each line has at most one kind of blank, so that what fills one is never taken for another.
fn fill_in(line: &str, name: &str, source: &Source) -> String {
    match line.strip_suffix(')').and_then(|line| line.split_once("SOURCE(")) {
        Some((key, folder)) => format!("{key}{}", source.dependency(folder)),
        None if line.contains("CUDA_FEATURE") => line.replace("CUDA_FEATURE", &crate::nvcc::feature()),
        None if line.contains("CRATE") => line.replace("CRATE", &name.replace('-', "_")),
        None => line.replace("NAME", name),
    }
}
