//! The journal's descriptor, which the program may close, and whose number it may then reuse.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering};

/// A new file gets the lowest free number, so a program that has just closed every descriptor does
/// not get one this high. The first that the limit on open files allows is used.
const HIGH_NUMBERS: [RawFd; 4] = [launchtrace_follow::JOURNAL_DESCRIPTOR, 224, 48, 3];

pub struct JournalFile {
    pub path: PathBuf,
    identity: FileIdentity,
    descriptor: AtomicI32,
}

#[derive(PartialEq)]
struct FileIdentity {
    device: u64,
    inode: u64,
}

fn identify(file: &File) -> io::Result<FileIdentity> {
    let found = file.metadata()?;
    Ok(FileIdentity {
        device: found.dev(),
        inode: found.ino(),
    })
}

impl JournalFile {
    /// `created` is not kept: it holds the journal's lock, which a forked child must not inherit.
    pub fn new(path: PathBuf, created: &File) -> io::Result<Self> {
        Ok(JournalFile {
            path,
            identity: identify(created)?,
            descriptor: AtomicI32::new(-1),
        })
    }

    /// The descriptor as a file that is never closed, if it is the journal's.
    fn checked(&self, descriptor: RawFd) -> Option<ManuallyDrop<File>> {
        // SAFETY: the file is never dropped, and is only asked what it is until that is known.
        let file = (descriptor >= 0)
            .then(|| ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }))?;
        identify(&file)
            .is_ok_and(|found| found == self.identity)
            .then_some(file)
    }

    fn reopen(&self) -> io::Result<()> {
        let low = ManuallyDrop::new(File::options().read(true).write(true).open(&self.path)?);
        // SAFETY: duplicating a descriptor disturbs none.
        let duplicate =
            |least: RawFd| unsafe { libc::fcntl(low.as_raw_fd(), libc::F_DUPFD_CLOEXEC, least) };
        if let Some(high) = HIGH_NUMBERS
            .into_iter()
            .map(duplicate)
            .find(|&high| high >= 0)
        {
            match self.checked(high) {
                Some(_) => self.descriptor.store(high, Ordering::Relaxed),
                // SAFETY: this duplicate is ours, though its file has turned out not to be.
                None => drop(unsafe { File::from_raw_fd(high) }),
            }
        }
        drop(self.checked(low.as_raw_fd()).map(ManuallyDrop::into_inner));
        Ok(())
    }

    /// Runs `work` on the file, and again if the program closes the descriptor meanwhile.
    pub fn with<T>(&self, work: impl Fn(&File) -> io::Result<T>) -> io::Result<T> {
        for _ in 0..100 {
            let file = self.checked(self.descriptor.load(Ordering::Relaxed));
            match file.map(|file| work(&file)) {
                Some(Err(error)) if error.raw_os_error() == Some(libc::EBADF) => {}
                Some(outcome) => return outcome,
                None => self.reopen()?,
            }
        }
        Err(io::Error::from_raw_os_error(libc::EBADF))
    }
}
