//! Puts the tracer that this binary carries where a program can load it.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rustix::fs::StatVfsMountFlags;
use rustix::process::{Resource, geteuid, getrlimit};

const LIBRARY: &[u8] = include_bytes!(env!("TRACER_LIBRARY"));
const FILE_NAME: &str = "liblaunchtrace.so";
/// Names the directory to unpack into, where none of the usual ones will do.
const CACHE_VARIABLE: &str = "LAUNCHTRACE_CACHE";

fn directory_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .and_then(|value| path::absolute(value).ok())
}

/// The first of the usual places that is ours alone, writable and allows execution.
pub fn unpack() -> Result<PathBuf> {
    let shared = [env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()];
    let places: Vec<PathBuf> = match directory_in(CACHE_VARIABLE) {
        Some(chosen) => vec![chosen.join("launchtrace")],
        None => (directory_in("XDG_CACHE_HOME")
            .or_else(|| Some(directory_in("HOME")?.join(".cache")))
            .into_iter())
        .chain(directory_in("XDG_RUNTIME_DIR"))
        .map(|place| place.join("launchtrace"))
        .chain(
            shared
                .iter()
                .filter_map(|place| path::absolute(place).ok())
                .map(|place| place.join(format!("launchtrace-{}", geteuid().as_raw()))),
        )
        .collect(),
    };
    let mut reasons = Vec::new();
    for place in places {
        match unpack_in(&place) {
            Ok(library) => return Ok(library),
            Err(error) => reasons.push(format!("{}: {error}", place.display())),
        }
    }
    bail!(
        "cannot unpack the tracer ({}); set {CACHE_VARIABLE} to a directory of your own",
        reasons.join("; ")
    )
}

fn unpack_in(place: &Path) -> Result<PathBuf> {
    // Named by content, so that releases never replace each other's library under a program.
    let directory = place.join(env!("TRACER_DIGEST"));
    for directory in [place, &directory] {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(directory)?;
        let found = fs::symlink_metadata(directory)?;
        let is_private =
            found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o022 == 0;
        ensure!(is_private, "others could write to it");
    }
    ensure!(
        !rustix::fs::statvfs(&directory)?
            .f_flag
            .contains(StatVfsMountFlags::NOEXEC),
        "it is mounted noexec"
    );

    let library = directory.join(FILE_NAME);
    if !fs::read(&library).is_ok_and(|found| found == LIBRARY) {
        let limit = getrlimit(Resource::Fsize).current;
        ensure!(
            limit.is_none_or(|limit| limit >= LIBRARY.len() as u64),
            "the file size limit is too low"
        );
        let mut file = tempfile::NamedTempFile::new_in(&directory)?;
        file.write_all(LIBRARY)?;
        file.persist(&library)?;
    }
    Ok(library)
}
