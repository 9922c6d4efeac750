//! What depends on the host's processor, which is how its stack is unwound.
//!
//! Each processor has an `Unwinder` for a thread. `load` is told of the loaded modules whenever they
//! change. `walk` appends an address inside each frame's call instruction, innermost first. Both run
//! while the loader is frozen.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod native;

pub use native::Unwinder;
