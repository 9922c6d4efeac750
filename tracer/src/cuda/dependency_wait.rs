//! Finds where a loaded kernel's code waits for the kernel before it.
//!
//! The operations have these numbers from sm_90 to sm_121, and the reader ignores the answer elsewhere.

use launchtrace_format::DependencyWait;

use super::call_graph::kernels_reaching;

/// `ACQBULK`
const WAIT: u16 = 0x82e;
const CALLS: [u16; 3] = [0x343, 0x943, 0x944];
/// The low nine bits of `LD`, `LDG` and `LDGSTS`, in each of their forms.
const READS: [u16; 3] = [0x180, 0x181, 0x1ae];

fn operations(code: &[u8]) -> impl Iterator<Item = u16> {
    let instructions = code.as_chunks::<16>().0.iter();
    instructions.map(|&[low, high, ..]| u16::from_le_bytes([low, high]) & 0xfff)
}

/// The symbols of the kernels that wait, themselves or in a function that they call.
pub fn kernels(image: &[u8]) -> Option<Vec<&[u8]>> {
    kernels_reaching(image, |_, code| operations(code).any(|found| found == WAIT))
}

/// Any call is taken for the wait, so a read counts only if it comes before both in the code.
pub fn place(code: &[u8], waits: bool) -> DependencyWait {
    let mut before = operations(code).take_while(|found| *found != WAIT && !CALLS.contains(found));
    match waits {
        false => DependencyWait::Never,
        true if before.any(|found| READS.contains(&(found & 0x1ff))) => DependencyWait::AfterRead,
        true => DependencyWait::First,
    }
}
