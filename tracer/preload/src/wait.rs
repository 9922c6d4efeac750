//! The functions that tell a parent how its child ended. Nobody else can learn that.

use core::ffi::c_int;
use core::ptr::null_mut;

use launchtrace_follow::report::{Report, WATCHERS};
use libc::{FILE, id_t, idtype_t, pid_t, rusage, siginfo_t};

use crate::environment;
use crate::next::{self, Text};
use crate::shell::through_shell;

#[cold]
fn report(child: pid_t, signal: c_int) {
    // SAFETY: these calls cannot fail, and the location of `errno` is this thread's.
    unsafe {
        let (errno, parent) = (*libc::__errno_location(), libc::getpid() as u32);
        let (pid, signal) = (child as u32, signal as u32);
        Report::Died {
            pid,
            parent,
            signal,
        }
        .send(environment::value(WATCHERS).unwrap_or_default());
        *libc::__errno_location() = errno;
    }
}

fn inspect(child: pid_t, status: c_int) -> c_int {
    if status > 0 && libc::WIFSIGNALED(status) {
        report(child, libc::WTERMSIG(status));
    }
    status
}

/// Runs `wait` with a place for the status, which the caller need not have given.
unsafe fn watched(status: *mut c_int, wait: impl FnOnce(*mut c_int) -> pid_t) -> pid_t {
    let mut own = 0;
    let status = if status.is_null() {
        &raw mut own
    } else {
        status
    };
    let child = wait(status);
    if child > 0 {
        // SAFETY: the call has just written there.
        inspect(child, unsafe { *status });
    }
    child
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wait4(
    pid: pid_t,
    status: *mut c_int,
    options: c_int,
    usage: *mut rusage,
) -> pid_t {
    // SAFETY: passed on from the caller.
    unsafe { watched(status, |status| next::wait4()(pid, status, options, usage)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wait3(status: *mut c_int, options: c_int, usage: *mut rusage) -> pid_t {
    // SAFETY: passed on from the caller.
    unsafe { wait4(-1, status, options, usage) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn waitpid(pid: pid_t, status: *mut c_int, options: c_int) -> pid_t {
    // SAFETY: passed on from the caller.
    unsafe { watched(status, |status| next::waitpid()(pid, status, options)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wait(status: *mut c_int) -> pid_t {
    // SAFETY: passed on from the caller.
    unsafe { wait4(-1, status, 0, null_mut()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn waitid(
    kind: idtype_t,
    id: id_t,
    info: *mut siginfo_t,
    options: c_int,
) -> c_int {
    // SAFETY: passed on from the caller. After a success, `info` is null or describes a child.
    unsafe {
        let result = next::waitid()(kind, id, info, options);
        if let (0, Some(info)) = (result, info.as_ref())
            && [libc::CLD_KILLED, libc::CLD_DUMPED].contains(&info.si_code)
        {
            report(info.si_pid(), info.si_status());
        }
        result
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn system(command: Text) -> c_int {
    // SAFETY: passed on from the caller.
    let status = unsafe { through_shell(command, &|command| next::system()(command)) };
    // Without a command, the answer says only whether there is a shell.
    if command.is_null() {
        status
    } else {
        inspect(0, status)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pclose(stream: *mut FILE) -> c_int {
    // SAFETY: passed on from the caller.
    inspect(0, unsafe { next::pclose()(stream) })
}
