//! A file that appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io;
use std::io::ErrorKind::{InvalidInput, Unsupported};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use tempfile::{Builder, TempPath};

/// The permissions of a new file, which the umask narrows.
const MODE: u32 = 0o666;
const OPEN_FILES: &str = "/proc/self/fd";

pub struct Draft {
    file: File,
    /// Where the file system allows, a draft has no name, so that not even a kill leaves it behind.
    name: Option<TempPath>,
    target: PathBuf,
}

impl Draft {
    /// Starts a draft, and leaves what is at `path` as it is.
    /// A link is written through, and permissions are kept.
    pub fn begin(path: &Path) -> io::Result<Self> {
        let target = super::resolve(path)?;
        let directory = directory_of(&target);
        let (file, name) = match unnamed(directory) {
            Some(file) => (file, None),
            None => named(directory).map(|(file, name)| (file, Some(name)))?,
        };
        if let Ok(earlier) = target.metadata() {
            file.set_permissions(earlier.permissions())?;
        }
        Ok(Draft { file, name, target })
    }

    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// The hidden name that the draft has until it is finished, where it needs one.
    pub fn name(&self) -> Option<&Path> {
        self.name.as_deref()
    }

    /// Puts the draft in the place of whatever was there. The file then survives a loss of power.
    pub fn finish(self) -> io::Result<()> {
        self.file.sync_all()?;
        self.take_place()
    }

    /// Finishes the draft, and keeps the earlier file under this added extension.
    pub fn finish_keeping(self, extension: &str) -> io::Result<()> {
        self.file.sync_all()?;
        match fs::rename(&self.target, self.target.with_added_extension(extension)) {
            // Another run has just done the same.
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => self.take_place(),
        }
    }

    fn take_place(self) -> io::Result<()> {
        let name = match self.name {
            Some(name) => name,
            // A link cannot replace a file, so it takes a name of its own first.
            None => {
                let open = format!("{OPEN_FILES}/{}", self.file.as_raw_fd());
                let link = |name: &Path| {
                    rustix::fs::linkat(CWD, &open, CWD, name, AtFlags::SYMLINK_FOLLOW)
                        .map_err(io::Error::from)
                };
                builder()
                    .make_in(directory_of(&self.target), link)?
                    .into_temp_path()
            }
        };
        name.persist(&self.target)?;
        sync_directory(directory_of(&self.target))
    }
}

/// Some file systems cannot sync a directory, and a drop box cannot be opened.
fn sync_directory(directory: &Path) -> io::Result<()> {
    match File::open(directory).map_or(Ok(()), |directory| directory.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | Unsupported) => Ok(()),
        synced => synced,
    }
}

fn directory_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

fn builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".launchtrace-").suffix(".part");
    builder
}

fn unnamed(directory: &Path) -> Option<File> {
    fs::metadata(OPEN_FILES).ok()?;
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let file = rustix::fs::open(directory, flags, Mode::from_raw_mode(MODE));
    file.ok().map(File::from)
}

fn named(directory: &Path) -> io::Result<(File, TempPath)> {
    // Asked first, so that the error does not speak of the draft's name.
    fs::metadata(directory)?;
    let draft = builder()
        .permissions(Permissions::from_mode(MODE))
        .tempfile_in(directory)?;
    Ok(draft.into_parts())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn entries(directory: &Path) -> usize {
        fs::read_dir(directory).unwrap().count()
    }

    #[test]
    fn a_draft_leaves_nothing_behind_even_if_no_destructor_runs() {
        // Unlike some file systems that hold /tmp, tmpfs always has unnamed files.
        let directory = tempfile::tempdir_in("/dev/shm").unwrap();
        let mut draft = Draft::begin(&directory.path().join("out")).unwrap();
        draft.file().write_all(b"half").unwrap();
        std::mem::forget(draft);
        assert_eq!(entries(directory.path()), 0);
    }

    #[test]
    fn a_link_stays_a_link_and_its_target_keeps_its_permissions() {
        let directory = tempfile::tempdir().unwrap();
        let [target, link] = ["target", "link"].map(|name| directory.path().join(name));
        fs::write(&target, "old").unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o646)).unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();

        let mut draft = Draft::begin(&link).unwrap();
        draft.file().write_all(b"new").unwrap();
        assert_eq!(fs::read(&target).unwrap(), b"old");
        draft.finish().unwrap();
        assert_eq!(fs::read(&target).unwrap(), b"new");
        assert!(link.is_symlink());
        assert_eq!(
            target.metadata().unwrap().permissions().mode() & 0o777,
            0o646
        );
        assert_eq!(entries(directory.path()), 2);
    }

    #[test]
    fn a_named_draft_is_finished_or_removed() {
        let directory = tempfile::tempdir().unwrap();
        let target = directory.path().join("out");
        let draft = |text: &str| {
            let (mut file, name) = named(directory.path()).unwrap();
            file.write_all(text.as_bytes()).unwrap();
            let (name, target) = (Some(name), target.clone());
            Draft { file, name, target }
        };
        draft("kept").finish().unwrap();
        drop(draft("abandoned"));
        assert_eq!(fs::read(&target).unwrap(), b"kept");
        assert_eq!(entries(directory.path()), 1);
    }
}
