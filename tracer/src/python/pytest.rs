//! Follows the variable in which pytest names the test that is running.
//!
//! `getenv` is not safe while another thread sets a variable. So a launch only compares the
//! environment's pointers with those that it saw before, and the strings are read with checks when
//! they differ. The C library never frees or changes a string that `setenv` has made.

use launchtrace_format::MAX_TEXT;

use crate::memory::Memory;

const PREFIX: &[u8] = b"PYTEST_CURRENT_TEST=";
const MAX_VARIABLES: u64 = 1 << 16;

unsafe extern "C" {
    static mut environ: *const u64;
}

/// The entry that the process was started with. That test is running launchtrace, not being traced.
pub fn inherited() -> Option<Vec<u8>> {
    let initial = std::fs::read("/proc/self/environ").ok()?;
    let mut entries = initial.split(|&byte| byte == 0);
    Some(
        entries
            .find_map(|entry| entry.strip_prefix(PREFIX))?
            .to_vec(),
    )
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
}

impl Watch {
    /// The running test if that has changed, which is empty between tests.
    #[inline]
    pub fn change(&mut self, inherited: Option<&[u8]>) -> Option<&[u8]> {
        // SAFETY: this reads one word of the C library's.
        let array = unsafe { (&raw const environ).read_volatile() };
        // SAFETY: the array was this long when it was last here. Even if another thread is freeing
        // it at this moment, that is heap which stays mapped, and nothing in it is followed.
        let is_kept = |(at, &entry)| unsafe { array.add(at).read_volatile() } == entry;
        if array as u64 == self.array && self.entries.iter().enumerate().all(is_kept) {
            return None;
        }
        let test = self.read(array as u64);
        let test = test.filter(|test| Some(&**test) != inherited);
        let old = std::mem::replace(&mut self.test, test.unwrap_or_default());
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
        memory.c_text(self.entry + PREFIX.len() as u64, MAX_TEXT)
    }
}
