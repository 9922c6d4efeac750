//! Follows the variable in which pytest names the test that is running.
//!
//! `getenv` is not safe while another thread sets a variable. So a launch only compares the
//! environment's pointers with those that it saw before, and the strings are read with checks when
//! they differ. The C library never frees or changes a string that `setenv` has made.

use launchtrace_format::{MAX_SYMBOL, MAX_TEXT, settings};

use super::frames::{MAX_DEPTH, Reader};
use crate::memory::Memory;

const PREFIX: &[u8] = b"PYTEST_CURRENT_TEST=";
/// The most that is read of a test's id.
const MAX_ID: usize = 16 << 20;
/// The bytes that are kept of an id that is longer than [`MAX_TEXT`].
const KEPT_OF_LONG_ID: usize = 256;
const MAX_VARIABLES: u64 = 1 << 16;

unsafe extern "C" {
    static mut environ: *const u64;
}

/// The test that is running launchtrace. Any other that the process inherits has started it.
fn outer_test() -> Option<Vec<u8>> {
    let initial = std::fs::read("/proc/self/environ").ok()?;
    let value = |entry: &[u8]| {
        let rest = entry.strip_prefix(settings::OUTER_TEST.as_bytes())?;
        Some(rest.strip_prefix(b"=")?.to_vec())
    };
    initial.split(|&byte| byte == 0).find_map(value)
}

/// What the variable would hold, had the test not cleared its environment. pytest 8 and later keep
/// the id in a slot of the item that they are running.
#[cold]
pub fn in_frames(reader: Reader, state: u64) -> Option<Vec<u8>> {
    let mut frames = Vec::new();
    reader.walk(state, MAX_DEPTH, &mut frames)?;
    frames.into_iter().find_map(|frame| {
        let function = reader.function(frame)?;
        let phase = function.strip_prefix("pytest_runtest_")?;
        let is_runner = reader.file(frame)?.ends_with("/_pytest/runner.py");
        if !is_runner || !["setup", "call", "teardown"].contains(&phase) {
            return None;
        }
        let item = reader.first_argument(frame)?;
        let structured = || reader.slot(reader.slot(item, "_id")?, "_str_cache");
        let id = reader.text(reader.slot(item, "_nodeid").or_else(structured)?, MAX_ID)?;
        Some(format!("{} ({phase})", id.replace('\0', "(null)")).into_bytes())
    })
}

/// Replaces most of a long id's parameters by a hash. The group and phase that follow them stay.
fn shortened(mut test: Vec<u8>) -> Vec<u8> {
    let end = test.iter().rposition(|&byte| byte == b']');
    if let Some(end) = end.filter(|&end| end > MAX_TEXT) {
        let hash = format!("…{:08x}", crc32fast::hash(&test[..end]));
        test.splice(KEPT_OF_LONG_ID..end, hash.into_bytes());
    }
    test.truncate(MAX_SYMBOL);
    test
}

/// What one thread last saw.
#[derive(Default)]
pub struct Watch {
    array: u64,
    /// With the null pointer that ends them.
    entries: Vec<u64>,
    /// The entry of pytest's variable, or 0.
    entry: u64,
    test: Vec<u8>,
    /// The test came from the frames, which can change while the environment does not.
    is_from_frames: bool,
}

impl Watch {
    /// The running test if that has changed, which is empty between tests. `in_frames` is asked
    /// where the variable is missing.
    #[inline]
    pub fn change(&mut self, in_frames: impl FnOnce() -> Option<Vec<u8>>) -> Option<&[u8]> {
        // SAFETY: this reads one word of the C library's.
        let array = unsafe { (&raw const environ).read_volatile() };
        // SAFETY: the array was this long when it was last here. Even if another thread is freeing
        // it at this moment, that is heap which stays mapped, and nothing in it is followed.
        let is_kept = |(at, &entry)| unsafe { array.add(at).read_volatile() } == entry;
        let is_same = array as u64 == self.array && self.entries.iter().enumerate().all(is_kept);
        if is_same && !self.is_from_frames {
            return None;
        }
        let named = self.read(array as u64);
        let test = named.clone().or_else(in_frames);
        self.is_from_frames = named.is_none() && test.is_some();
        let old = std::mem::replace(&mut self.test, shortened(test.unwrap_or_default()));
        (old != self.test).then_some(&self.test)
    }

    #[cold]
    fn read(&mut self, array: u64) -> Option<Vec<u8>> {
        let memory = Memory::CHECKED;
        let mut seen = std::mem::take(&mut self.entries);
        seen.sort_unstable();
        self.array = array;
        for entry in (0..MAX_VARIABLES).map_while(|at| memory.read(array + 8 * at)) {
            self.entries.push(entry);
            if entry == 0 {
                break;
            }
        }
        let is_it = |&entry: &u64| match seen.binary_search(&entry) {
            Ok(_) => entry == self.entry,
            Err(_) => memory.bytes(entry, PREFIX.len()).as_deref() == Some(PREFIX),
        };
        let mut entries = self.entries.iter().copied().filter(|&entry| entry != 0);
        self.entry = entries.find(is_it).unwrap_or(0);
        let test = memory.c_text(self.entry + PREFIX.len() as u64, MAX_ID)?;
        (Some(&test) != outer_test().as_ref()).then_some(test)
    }
}
