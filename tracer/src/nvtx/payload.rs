//! The range functions of NVTX's payload extension. They share their ranges with the plain ones:
//! NCCL pushes with those and pops with these.

use std::ffi::c_void;

use cupti_sys::nvtx::{self, ExtensionModule};

use super::{Handle, Message, close, handlers, push, start};
use crate::c_list;

type Payloads = *const c_void;

/// Payloads are not decoded, so a range that has its name in one is named after its domain.
fn name(domain: Handle) -> Message {
    match domain {
        Some(_) => Message::Registered(domain),
        None => Message::Narrow(c"payload range".as_ptr()),
    }
}

/// Fills one copy of the extension's slots. NVTX disables those that are left, and other modules.
///
/// # Safety
/// `module` must be NVTX's own.
pub unsafe fn install(module: &ExtensionModule) -> Option<()> {
    let handlers = handlers! {
        // NVTX 3.2 takes a domain to be disabled unless the tool answers this.
        PAYLOAD_DOMAIN_IS_ENABLED(_: Handle) -> u8 = 1;
        PAYLOAD_RANGE_PUSH(domain: Handle, _: Payloads, _: usize) -> i32 = push(domain, name(domain));
        PAYLOAD_RANGE_POP(domain: Handle, _: Payloads, _: usize) -> i32 = { close(0, domain); nvtx::NO_DEPTH };
        PAYLOAD_RANGE_START(domain: Handle, _: Payloads, _: usize) -> u64 = start(domain, name(domain));
        PAYLOAD_RANGE_END(domain: Handle, id: u64, _: Payloads, _: usize) -> () = if id != 0 { close(id, domain) };
    };
    (u32::from(module.id) == nvtx::MODULE_PAYLOAD).then_some(())?;
    // SAFETY: NVTX states the length of each list, and each slot is a function pointer to be set.
    unsafe {
        let segment = c_list(module.segments, module.segment_count).first()?;
        for (slot, handler) in handlers {
            if (slot as usize) < segment.slot_count {
                segment.slots.add(slot as usize).write(handler);
            }
        }
    }
    Some(())
}
