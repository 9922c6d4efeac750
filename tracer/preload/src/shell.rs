//! `system` and `popen` start a shell from inside the C library, where no environment can be given.
//! So their command becomes one that sets the variables, and replaces that shell by another.

use core::cell::Cell;
use core::ffi::{CStr, c_int};
use core::ptr::null_mut;

use libc::FILE;

use crate::environment::{completed, entries, environ};
use crate::next::{self, List, Text};

const SHELL: &CStr = c"/bin/sh";
/// Linux takes no argument of over 128 KiB.
const LONGEST: usize = 120_000;

/// Calls `start` with a command that does the same in a completed environment.
///
/// # Safety
/// `command` must be null or terminated.
pub unsafe fn through_shell(command: Text, start: &dyn Fn(Text) -> c_int) -> c_int {
    if command.is_null() {
        return start(command);
    }
    // SAFETY: the lists and texts are terminated, and no more is written than was counted.
    let rewrite = |list: List| unsafe {
        let is_added = |entry: &&CStr| !entries(environ).any(|own| own == *entry);
        let text = || {
            let exports = entries(list)
                .filter(is_added)
                .flat_map(|entry| quoted(b"export ", entry, b"; "));
            exports.chain(quoted(
                b"exec /bin/sh -c ",
                CStr::from_ptr(command),
                b" sh\0",
            ))
        };
        let length = text().count();
        let room = if length <= LONGEST {
            libc::malloc(length)
        } else {
            null_mut()
        };
        if room.is_null() {
            return start(command);
        }
        for (at, byte) in text().take(length).enumerate() {
            room.cast::<u8>().add(at).write(byte);
        }
        let result = start(room.cast());
        libc::free(room);
        result
    };
    // SAFETY: the process's own environment ends with null.
    unsafe { completed(environ, Some(SHELL), &rewrite) }
}

/// `word` in a shell's single quotes, between two other texts.
fn quoted<'a>(before: &'a [u8], word: &'a CStr, after: &'a [u8]) -> impl Iterator<Item = u8> + 'a {
    let inside = word.to_bytes().iter().flat_map(|byte| match byte {
        b'\'' => br"'\''",
        _ => core::slice::from_ref(byte),
    });
    (before
        .iter()
        .chain(b"'")
        .chain(inside)
        .chain(b"'")
        .chain(after))
    .copied()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn popen(command: Text, mode: Text) -> *mut FILE {
    let pipe = Cell::new(null_mut());
    // SAFETY: passed on from the caller.
    unsafe {
        through_shell(command, &|command| {
            pipe.set(next::popen()(command, mode));
            0
        });
    }
    pipe.get()
}
