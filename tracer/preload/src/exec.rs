//! The functions that start a program.

use core::ffi::{CStr, c_int, c_void};

use libc::pid_t;

use crate::environment::{self, completed, environ};
use crate::next::{self, List, Text};

/// The longest path that is looked for on `PATH`.
const MAX_PATH: usize = 1024;

unsafe fn text<'a>(text: Text) -> Option<&'a CStr> {
    // SAFETY: the caller passes null or a terminated text.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// The file that `execvp` would run.
fn search<'a>(name: &'a CStr, room: &'a mut [u8; MAX_PATH]) -> Option<&'a CStr> {
    if name.to_bytes().contains(&b'/') {
        return Some(name);
    }
    let directories = environment::value(c"PATH").unwrap_or(b"/bin:/usr/bin");
    for directory in directories.split(|&byte| byte == b':') {
        let directory = if directory.is_empty() {
            b"."
        } else {
            directory
        };
        let path = directory.iter().chain(b"/").chain(name.to_bytes_with_nul());
        for (at, &byte) in path.enumerate() {
            *room.get_mut(at)? = byte;
        }
        // SAFETY: the path is terminated.
        if unsafe { libc::access(room.as_ptr().cast(), libc::X_OK) } == 0 {
            return CStr::from_bytes_until_nul(room).ok();
        }
    }
    None
}

unsafe fn completed_on_path(given: List, name: Text, start: &dyn Fn(List) -> c_int) -> c_int {
    let mut room = [0; MAX_PATH];
    // SAFETY: passed on from the caller.
    unsafe {
        completed(
            given,
            text(name).and_then(|name| search(name, &mut room)),
            start,
        )
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn execve(path: Text, arguments: List, given: List) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe {
        completed(given, text(path), &|list| {
            next::execve()(path, arguments, list)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn execvpe(name: Text, arguments: List, given: List) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe { completed_on_path(given, name, &|list| next::execvpe()(name, arguments, list)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fexecve(file: c_int, arguments: List, given: List) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe { completed(given, None, &|list| next::fexecve()(file, arguments, list)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn execv(path: Text, arguments: List) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe { execve(path, arguments, environ) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn execvp(name: Text, arguments: List) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe { execvpe(name, arguments, environ) }
}

/// `execle`, whose environment follows the null that ends its arguments.
unsafe extern "C" fn exec_with_trailing_environment(path: Text, arguments: List) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe {
        let count = (0..)
            .take_while(|&at| !(*arguments.add(at)).is_null())
            .count();
        execve(path, arguments, (*arguments.add(count + 1)).cast())
    }
}

macro_rules! spawn {
    ($name:ident, $complete:expr) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            pid: *mut pid_t,
            program: Text,
            actions: *const c_void,
            attributes: *const c_void,
            arguments: List,
            given: List,
        ) -> c_int {
            // SAFETY: passed on from the caller.
            unsafe {
                let start =
                    |list| next::$name()(pid, program, actions, attributes, arguments, list);
                $complete(given, program, &start)
            }
        }
    };
}

spawn!(posix_spawn, |given, path, start| completed(
    given,
    text(path),
    start
));
spawn!(posix_spawnp, completed_on_path);

/// Defines a function that takes a path and any number of pointers, which Rust cannot say.
///
/// The first pointers come in registers and the rest on the stack. Storing the former just below
/// the latter makes them the one list that `$target` takes.
macro_rules! variadic {
    ($name:ident, $target:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!(
                "pop rax; push r9; push r8; push rcx; push rdx; push rsi",
                "mov rsi, rsp; push rax",
                "call {}",
                "pop rcx; add rsp, 40; push rcx; ret",
                sym $target,
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!(
                "stp x30, x1, [sp, #-64]!",
                "stp x2, x3, [sp, #16]",
                "stp x4, x5, [sp, #32]",
                "stp x6, x7, [sp, #48]",
                "add x1, sp, #8",
                "bl {}",
                "ldr x30, [sp], #64",
                "ret",
                sym $target,
            );
        }
    };
}

variadic!(execl, execv);
variadic!(execlp, execvp);
variadic!(execle, exec_with_trailing_environment);
