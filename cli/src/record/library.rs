//! Puts the libraries that this binary carries where a program can load them.

use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rustix::fs::StatVfsMountFlags;
use rustix::process::geteuid;

const TRACER: &str = "liblaunchtrace.so";
const LIBRARIES: [(&str, &[u8]); 2] = [
    (TRACER, include_bytes!(env!("TRACER_LIBRARY"))),
    (
        launchtrace_follow::LIBRARY,
        include_bytes!(env!("PRELOAD_LIBRARY")),
    ),
];
/// Names the directory to unpack into, where none of the usual ones will do.
const CACHE_VARIABLE: &str = "LAUNCHTRACE_CACHE";

fn directory_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .and_then(|value| path::absolute(value).ok())
}

/// Gives the tracer's path, in the first of the usual places that only we can write to and that
/// allows execution.
pub fn unpack() -> Result<PathBuf> {
    let own = (directory_in("XDG_CACHE_HOME"))
        .or_else(|| Some(directory_in("HOME")?.join(".cache")))
        .into_iter()
        .chain(directory_in("XDG_RUNTIME_DIR"))
        .map(|place| place.join("launchtrace"));
    let shared = [
        env::temp_dir(),
        "/tmp".into(),
        "/var/tmp".into(),
        "/dev/shm".into(),
    ];
    let shared = (shared.iter())
        .filter_map(|place| path::absolute(place).ok())
        .map(|place| place.join(format!("launchtrace-{}", geteuid().as_raw())));
    let mut places: Vec<PathBuf> = match directory_in(CACHE_VARIABLE) {
        Some(chosen) => vec![chosen.join("launchtrace")],
        None => own.chain(shared).collect(),
    };
    // A program that root starts may go on as another user, who has to reach the libraries too.
    if geteuid().is_root() {
        let is_closed = |directory: &Path| {
            !directory
                .metadata()
                .is_ok_and(|found| found.mode() & 0o001 != 0)
        };
        places.sort_by_key(|place| place.ancestors().skip(1).any(is_closed));
    }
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
        // A cache that is mounted read-only serves as it is.
        let _ = fs::set_permissions(directory, Permissions::from_mode(0o711));
    }
    ensure!(
        !rustix::fs::statvfs(&directory)?
            .f_flag
            .contains(StatVfsMountFlags::NOEXEC),
        "it is mounted noexec"
    );

    for (name, contents) in LIBRARIES {
        let library = directory.join(name);
        if !fs::read(&library).is_ok_and(|found| found == contents) {
            let mut file = tempfile::NamedTempFile::new_in(&directory)?;
            file.write_all(contents)?;
            file.as_file()
                .set_permissions(Permissions::from_mode(0o644))?;
            file.persist(&library)?;
        }
    }
    Ok(directory.join(TRACER))
}
