//! File operations whose errors name the file.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Result, cannot};

pub(crate) fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(cannot("read", path))
}

/// The text of each file in `dir` that has the given extension.
pub(crate) fn read_all(dir: &Path, extension: &str) -> Result<Vec<String>> {
    let paths = fs::read_dir(dir).map_err(cannot("list", dir))?.flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).map(|path| read(&path)).collect()
}

pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).map_err(cannot("write", path))
}

pub(crate) fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(cannot("create", path))
}

/// Creates `dir`, in place of any that exists.
pub(crate) fn empty_dir(dir: PathBuf) -> Result<PathBuf> {
    if dir.exists() {
        fs::remove_dir_all(&dir).map_err(cannot("remove", &dir))?;
    }
    create_dir(&dir)?;
    Ok(dir)
}

/// Creates `dir` and waits until no other process holds it. Dropping the file lets the next one in.
pub(crate) fn lock_dir(dir: &Path) -> Result<fs::File> {
    create_dir(dir)?;
    let path = dir.join(".nvptx-builder-lock");
    let file = fs::File::create(&path).map_err(cannot("create", &path))?;
    file.lock().map_err(cannot("lock", &path))?;
    Ok(file)
}
