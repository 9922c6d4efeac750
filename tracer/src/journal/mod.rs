//! The journal file: it grows a slot at a time, and hands slots to the lanes that write them.

mod file;
mod lane;
mod region;

use std::fs::{self, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crossbeam_channel::{Receiver, Sender, bounded};
use launchtrace_format::journal::{HEADER, MAGIC, MAX_CHUNKS, SLOT, STATE_OFFSET, State, preamble};

use file::JournalFile;
pub use lane::LaneWriter;
use region::Region;

use crate::locks::{Mutex, lock_by_polling, try_lock};
use crate::{complain, lock};

/// The most slots that wait to be used, and to be unmapped.
const QUEUE: usize = 64;

static EMPTY_SLOT: [u8; SLOT] = [0; SLOT];

pub struct Journal {
    file: Arc<JournalFile>,
    /// Why writing stopped, until it has been said on stderr.
    unreported: Mutex<Option<io::Error>>,
    header: Mutex<(Region, State)>,
    stopped: AtomicBool,
    spare: (Sender<Region>, Receiver<Region>),
    spent: (Sender<Region>, Receiver<Region>),
    taken: AtomicUsize,
}

/// Passing the file size limit would raise SIGXFSZ in the program.
fn check_size_limit(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: 0,
    };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if size > limit.rlim_cur {
        Err(io::Error::from_raw_os_error(libc::EFBIG))
    } else {
        Ok(())
    }
}

impl Journal {
    pub fn create(directory: &Path, name: impl Fn(u64) -> String) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        let mut attempt = 0;
        let (path, file) = loop {
            let path = directory.join(name(attempt));
            match OpenOptions::new()
                .read(true)
                .write(true)
                .create_new(true)
                .open(&path)
            {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
                file => break (path, file?),
            }
        };
        // From here a failure leaves an empty file, which tells a reader that a process is missing.
        check_size_limit(HEADER as u64)?;
        file.write_all_at(
            &[
                &preamble(MAGIC)[..],
                &State::default().to_word().to_le_bytes(),
            ]
            .concat(),
            0,
        )?;
        // The header's mapping keeps this lock until the process ends. Readers test it.
        let _ = file.try_lock();
        let journal = Arc::new(JournalFile::new(path, &file)?);
        Ok(Journal {
            header: Mutex::new((Region::new(&journal, &file, 0, HEADER), State::default())),
            file: journal,
            unreported: Mutex::new(None),
            stopped: AtomicBool::new(false),
            spare: bounded(QUEUE),
            spent: bounded(QUEUE),
            taken: AtomicUsize::new(0),
        })
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    #[inline]
    fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    /// Ends all writing, and says so in the header, which needs no new space.
    pub fn mark_stopped(&self, errno: i32) -> bool {
        let first = !self.stopped.swap(true, Ordering::Relaxed);
        if first && let Some((header, state)) = try_lock(&self.header).as_deref_mut() {
            state.stopped = errno as u8;
            let _ = header.commit(STATE_OFFSET, state.to_word());
        }
        first
    }

    #[cold]
    fn fail(&self, error: io::Error) {
        if self.mark_stopped(error.raw_os_error().unwrap_or(libc::EIO)) {
            *lock(&self.unreported) = Some(error);
        }
    }

    /// Says why writing stopped, once. A writer may hold a lock, so that is left to this call.
    #[inline(always)]
    pub fn report_failure(&self) {
        if self.is_stopped() {
            self.say_why_stopped();
        }
    }

    #[cold]
    fn say_why_stopped(&self) {
        let failure = self
            .unreported
            .try_lock()
            .and_then(|mut error| error.take());
        if let Some(error) = failure {
            complain(&format!(
                "tracing stopped: cannot write to {:?}: {error}",
                self.file.path
            ));
        }
    }

    /// Adds a slot. Its blocks are reserved first, so that a full disk is an error here and not a
    /// SIGBUS at some later store.
    fn grow(&self) -> io::Result<Region> {
        let (header, state) = &mut *lock_by_polling(&self.header);
        if state.chunks == MAX_CHUNKS {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        let offset = u64::from(state.chunks + 1) * SLOT as u64;
        check_size_limit(offset + SLOT as u64)?;
        let region = self.file.with(|file| {
            loop {
                // SAFETY: the call takes only numbers.
                match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as i64, SLOT as i64) }
                {
                    0 => break,
                    libc::EINTR => {}
                    errno => return Err(io::Error::from_raw_os_error(errno)),
                }
            }
            // A write puts the slot in the page cache as one piece, and faults would bring it page by
            // page. One piece is three times as quick to fill, to read and to remove.
            file.write_all_at(&EMPTY_SLOT, offset)?;
            Ok(Region::new(&self.file, file, offset, SLOT))
        })?;
        state.chunks += 1;
        header.commit(STATE_OFFSET, state.to_word())?;
        Ok(region)
    }

    /// Trades a full slot for an empty one, without a system call while [`Self::tend`] keeps up.
    fn exchange(&self, full: Option<Region>) -> io::Result<Region> {
        if let Some(full) = full {
            // If the queue is full, the region is dropped and so unmapped here.
            let _ = self.spent.0.try_send(full);
        }
        self.taken.fetch_add(1, Ordering::Relaxed);
        self.spare.1.try_recv().or_else(|_| self.grow())
    }

    /// Unmaps full slots and readies new ones. Called often, from the tracer's own thread.
    pub fn tend(&self) {
        self.spent.1.try_iter().for_each(drop);
        let wanted = (2 + 2 * self.taken.swap(0, Ordering::Relaxed)).min(QUEUE);
        while self.spare.1.len() < wanted && !self.is_stopped() {
            // A failure matters only to a lane that needs the slot, and that lane will try again.
            let Ok(mut slot) = self.grow() else { return };
            slot.fault_in();
            let _ = self.spare.0.try_send(slot);
        }
    }
}
