//! Notices other CUPTI clients that come after us. CUPTI serves one at a time.

use cupti_sys::cupti;
use launchtrace_format::TroubleKind;

use super::{Cuda, ask};
use crate::process::Process;

/// CUPTI keeps each thread's last error, which is the only sign that it turned a client away.
#[inline]
pub fn check_refused(process: &Process, cuda: &Cuda) {
    // SAFETY: the function takes no argument.
    let error = cuda.cupti.last_error.map(|get| unsafe { get() });
    if error == Some(cupti::ERROR_MULTIPLE_SUBSCRIBERS) {
        let message = "another CUPTI client (such as torch.profiler) was refused, because CUPTI \
            allows one and launchtrace was first; it gets no GPU events";
        process.trouble(TroubleKind::ClientRefused, message);
    }
}

/// A client that finalises CUPTI ends our subscription with it, and nothing tells us.
pub fn check_subscribed(process: &Process, cuda: &Cuda) {
    let Some(get) = cuda.cupti.callback_state else {
        return;
    };
    // SAFETY: CUPTI checks the subscriber, and the pointer is to a live integer.
    let state = ask(|enabled| unsafe {
        get(
            enabled,
            cuda.subscriber,
            cupti::DOMAIN_RESOURCE,
            cupti::NODE_CREATED,
        )
    });
    if state.unwrap_or(0) == 0 {
        let message = "tracing stopped: another CUPTI client shut CUPTI down; run without it";
        process.trouble(TroubleKind::CuptiConflict, message);
    }
}
