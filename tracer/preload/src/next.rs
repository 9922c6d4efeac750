//! The C library's own functions, for which this library stands in.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{FILE, id_t, idtype_t, pid_t, rusage, siginfo_t};

pub type Text = *const c_char;
pub type List = *const Text;
pub type Spawn =
    unsafe extern "C" fn(*mut pid_t, Text, *const c_void, *const c_void, List, List) -> c_int;

#[cold]
fn find(name: &CStr) -> *mut c_void {
    // SAFETY: the names are terminated.
    unsafe {
        // Without a version, glibc may give the `posix_spawn` of before 2.15, which behaves otherwise.
        let is_versioned =
            cfg!(target_arch = "x86_64") && name.to_bytes().starts_with(b"posix_spawn");
        let plain = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        let version =
            |version: &CStr| libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), version.as_ptr());
        match is_versioned && plain == version(c"GLIBC_2.2.5") {
            true => version(c"GLIBC_2.15"),
            false => plain,
        }
    }
}

macro_rules! functions {
    ($($function:ident = $name:literal: $signature:ty;)*) => {
        $(pub fn $function() -> $signature {
            static FOUND: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());
            if FOUND.load(Relaxed).is_null() {
                FOUND.store(find($name), Relaxed);
            }
            // SAFETY: every glibc has this function, with this signature.
            unsafe { core::mem::transmute::<*mut c_void, $signature>(FOUND.load(Relaxed)) }
        })*

        /// A search takes locks, so it is made before any fork or signal handler can need its result.
        pub fn find_all() {
            $($function();)*
        }
    };
}

functions! {
    execve = c"execve": unsafe extern "C" fn(Text, List, List) -> c_int;
    execvpe = c"execvpe": unsafe extern "C" fn(Text, List, List) -> c_int;
    fexecve = c"fexecve": unsafe extern "C" fn(c_int, List, List) -> c_int;
    posix_spawn = c"posix_spawn": Spawn;
    posix_spawnp = c"posix_spawnp": Spawn;
    wait4 = c"wait4": unsafe extern "C" fn(pid_t, *mut c_int, c_int, *mut rusage) -> pid_t;
    waitid = c"waitid": unsafe extern "C" fn(idtype_t, id_t, *mut siginfo_t, c_int) -> c_int;
    waitpid = c"waitpid": unsafe extern "C" fn(pid_t, *mut c_int, c_int) -> pid_t;
    system = c"system": unsafe extern "C" fn(Text) -> c_int;
    popen = c"popen": unsafe extern "C" fn(Text, Text) -> *mut FILE;
    pclose = c"pclose": unsafe extern "C" fn(*mut FILE) -> c_int;
}
