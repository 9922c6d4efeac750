//! Unwinds with libgcc, as a C++ exception would.
//!
//! Current distributions sign return addresses. framehop does not read the unwind tables of such
//! code, and would lose frames wherever signed and unsigned code call each other.

use std::ffi::{c_int, c_void};

use crate::modules::Loaded;

const GO_ON: c_int = 0;
const STOP: c_int = 4;

type Visit = extern "C" fn(context: *mut c_void, walk: *mut c_void) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visit, walk: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

pub struct Unwinder;

struct Walk<'a> {
    addresses: &'a mut Vec<u64>,
    limit: usize,
}

extern "C" fn visit(context: *mut c_void, walk: *mut c_void) -> c_int {
    // SAFETY: libgcc passes a frame's context, and the pointer that `Unwinder::walk` gave it.
    let (returns_to, walk) = unsafe { (_Unwind_GetIP(context), &mut *walk.cast::<Walk>()) };
    if returns_to == 0 || walk.addresses.len() >= walk.limit {
        return STOP;
    }
    walk.addresses.push(returns_to as u64 - 1);
    GO_ON
}

impl Unwinder {
    pub fn for_this_thread() -> Self {
        Unwinder
    }

    /// libgcc finds the tables itself.
    pub fn load(&mut self, _: &[Loaded]) {}

    pub fn walk(&mut self, addresses: &mut Vec<u64>, limit: usize) {
        let mut walk = Walk { addresses, limit };
        // SAFETY: `walk` outlives the call, and `visit` takes it for what it is.
        unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    }
}
