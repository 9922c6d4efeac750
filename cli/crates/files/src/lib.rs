//! What the files that people keep have in common: snapshots, rules, traces and exports.

#![forbid(unsafe_code)]

pub mod atomic;
pub mod kinds;
pub mod same_file;
pub mod snapshot;
pub mod text;

use std::path::{self, Path, PathBuf};
use std::{fs, io};

/// Makes the directories that are to hold this file.
pub fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// The absolute path of a file that need not exist yet. If the file exists, links are followed.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| path::absolute(path))
}

/// A digest that tells contents apart, and is the same in every release.
pub fn digest(bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(bytes)
}
