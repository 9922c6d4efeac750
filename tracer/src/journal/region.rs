//! A part of the journal file that one writer owns.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::file::JournalFile;

const PAGE: usize = 4096;

pub enum Region {
    /// A store is in the file at once, whatever happens to the process next.
    Mapped { start: *mut u8, length: usize },
    /// For file systems without shared mappings: as safe, and system calls for each store.
    Written {
        journal: Arc<JournalFile>,
        offset: u64,
    },
}

// SAFETY: the mapping is owned by this value, and is not tied to a thread.
unsafe impl Send for Region {}

impl Region {
    /// The file must already cover `length` bytes at `offset`.
    pub fn new(journal: &Arc<JournalFile>, file: &File, offset: u64, length: usize) -> Self {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choosing disturbs nothing.
        unsafe {
            let start = libc::mmap(
                ptr::null_mut(),
                length,
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                offset as i64,
            );
            if start == libc::MAP_FAILED {
                return Region::Written {
                    journal: journal.clone(),
                    offset,
                };
            }
            // A forked child must neither write here nor keep the journal's lock.
            libc::madvise(start, length, libc::MADV_DONTFORK);
            Region::Mapped {
                start: start.cast(),
                length,
            }
        }
    }

    /// Takes the page faults of an empty region now, on this thread.
    pub fn fault_in(&mut self) {
        if let Region::Mapped { start, length } = *self {
            for at in (0..length).step_by(PAGE) {
                // SAFETY: `at` is inside the mapping.
                unsafe { start.add(at).write_volatile(0) };
            }
        }
    }

    #[inline(always)]
    pub fn put(&mut self, at: usize, bytes: &[u8]) -> io::Result<()> {
        match self {
            Region::Mapped { start, length } => {
                assert!(at + bytes.len() <= *length);
                // SAFETY: the range is inside the mapping, which `bytes` cannot be part of.
                unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start.add(at), bytes.len()) };
                Ok(())
            }
            Region::Written { journal, offset } => write(journal, bytes, *offset + at as u64),
        }
    }

    /// Stores a word whole, and after everything that was put before it.
    #[inline(always)]
    pub fn commit(&mut self, at: usize, word: u64) -> io::Result<()> {
        let Region::Mapped { start, length } = *self else {
            return self.put(at, &word.to_le_bytes());
        };
        assert!(at + 8 <= length && at.is_multiple_of(8));
        // SAFETY: the word is inside the mapping and aligned, as just checked.
        unsafe { AtomicU64::from_ptr(start.add(at).cast()) }.store(word.to_le(), Ordering::Release);
        Ok(())
    }
}

#[cold]
fn write(journal: &JournalFile, bytes: &[u8], offset: u64) -> io::Result<()> {
    journal.with(|file| file.write_all_at(bytes, offset))
}

impl Drop for Region {
    fn drop(&mut self) {
        if let Region::Mapped { start, length } = *self {
            // SAFETY: this value made the mapping, and nothing else points into it.
            unsafe { libc::munmap(start.cast(), length) };
        }
    }
}
