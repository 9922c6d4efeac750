//! What to call each of several files in a report.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Each file's `short` name, or its whole path where another file has the same.
pub fn labels(paths: &[PathBuf], short: fn(&Path) -> Option<&OsStr>) -> Vec<String> {
    let label = |path: &PathBuf| {
        let is_namesake = |other: &PathBuf| other != path && short(other) == short(path);
        let name = short(path).filter(|_| !paths.iter().any(is_namesake));
        name.unwrap_or(path.as_os_str()).display().to_string()
    };
    paths.iter().map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_as_short_as_tells_the_files_apart() {
        let paths =
            ["old/sort.ltrace", "new/sort.ltrace", "new/scan.ltrace", "."].map(PathBuf::from);
        assert_eq!(
            labels(&paths, Path::file_stem),
            ["old/sort.ltrace", "new/sort.ltrace", "scan", "."]
        );
    }
}
