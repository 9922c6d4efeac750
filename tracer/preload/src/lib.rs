//! The library that `launchtrace run` preloads into every ordinary process below it.
//!
//! It puts launchtrace's variables back where a process starts another without them, and reports
//! the children that crash. It takes itself out of `LD_PRELOAD` as it loads, and goes back in only
//! for a program that [can take it](launchtrace_follow::Loader::can_preload). So wherever it loses
//! track of a process, that process runs without it.

// Only the `preload` profile makes the library that is shipped.
#![cfg_attr(panic = "abort", no_std)]
// The exported functions have the contracts of the C library's own.
#![allow(clippy::missing_safety_doc)]

mod environment;
mod exec;
mod next;
mod shell;
mod wait;

#[used]
#[unsafe(link_section = ".init_array")]
static LOADED: unsafe extern "C" fn() = {
    unsafe extern "C" fn loaded() {
        next::find_all();
        launchtrace_follow::make_room_for_journal();
        // SAFETY: a preloaded library's constructor runs once, before `main`.
        unsafe { environment::remember() };
    }
    loaded
};

#[cfg(panic = "abort")]
#[link(name = "c")]
unsafe extern "C" {}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: this call takes nothing.
    unsafe { libc::abort() }
}
