//! File operations whose errors name the file.

use std::fs;
use std::path::Path;

use crate::error::{Result, cannot};

pub(crate) fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(cannot("read", path))
}

/// Leaves a file that already holds `text` alone, since cargo rebuilds what is newer.
pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::write(path, text).map_err(cannot("write", path))
}

pub(crate) fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(cannot("create", path))
}

/// Creates `dir` and waits until no other process holds it. Dropping the file lets the next one in.
pub(crate) fn lock_dir(dir: &Path) -> Result<fs::File> {
    create_dir(dir)?;
    let path = dir.join(".nvptx-builder-lock");
    let file = fs::File::create(&path).map_err(cannot("create", &path))?;
    file.lock().map_err(cannot("lock", &path))?;
    Ok(file)
}
