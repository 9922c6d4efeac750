//! nvbench holds its stream with a kernel that spins until the host sets a flag, and sets that flag
//! once a trial is submitted. A measurement needs an idle GPU before that, so it sets the flag early.

use cupti_sys::driver::LaunchCall;
use cupti_sys::entry_points::Action;

use crate::c_text;
use crate::cuda::call::Call;

/// The end of the symbol of `block_stream(const volatile int* flag, volatile int*, double)`, which is
/// in an anonymous namespace of a file of this name.
const KERNEL: &[u8] = b"12block_streamEPVKiPVid";
const FILE: &str = "blocking_kernel_cu";

impl Call<'_> {
    /// Notes the flag if this launch is of the blocking kernel, and says whether it is.
    pub(super) fn note_blocking_kernel(&mut self) -> bool {
        if self.entry.action != (Action::Launch { cooperative: false }) {
            return false;
        }
        // SAFETY: for a launch, CUPTI gives the kernel's name or null.
        let symbol = unsafe { c_text(self.data.symbol) };
        if !symbol.ends_with(KERNEL) || !String::from_utf8_lossy(symbol).contains(FILE) {
            return false;
        }
        // SAFETY: the action says what the parameters are, and the symbol that the first argument is a pointer.
        self.thread.cuda.counters.blocking_flag = unsafe {
            let arguments =
                (*self.data.params.cast::<LaunchCall>()).arguments as *const *const usize;
            arguments.as_ref().and_then(|first| first.as_ref()).copied()
        };
        true
    }

    /// Lets the blocking kernel end, if this thread has launched one since it last waited.
    pub(super) fn release_blocking_kernel(&mut self) {
        let flag = self.thread.cuda.counters.blocking_flag.take();
        if let Some(address @ 1..) = flag.map(|flag| self.cuda.pinned_address(flag)) {
            // SAFETY: the driver has this word pinned, and only this thread writes it or unpins it.
            unsafe { (address as *mut i32).write_volatile(1) };
        }
    }
}
