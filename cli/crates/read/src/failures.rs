//! Words for the driver calls that failed.

use launchtrace_model::ProblemKind;

/// Every later call of a capture that is already broken fails with this.
pub const CAPTURE_INVALIDATED: u32 = 901;

/// `TracerFailed` stands for an error whose effect on the work is not known.
pub fn kind_of(result: u32) -> ProblemKind {
    match result {
        900..=908 | 918 => ProblemKind::CaptureFailed,
        214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 => ProblemKind::DeviceFault,
        1..=8 | 34 | 36 | 46 | 47 | 100..=102 | 200..=202 | 205..=227 | 300..=304 | 400..=402 => {
            ProblemKind::Refused
        }
        500 | 600 | 701..=705 | 708..=720 | 800..=812 | 909..=919 => ProblemKind::Refused,
        _ => ProblemKind::TracerFailed,
    }
}

/// `error 700, illegal address`
pub fn describe(result: u32) -> String {
    let meaning = match result {
        1 => "invalid value",
        2 => "out of memory",
        201 => "invalid context",
        209 => "no code for this GPU",
        214 => "uncorrectable ECC error",
        220 => "uncorrectable NVLink error",
        226 => "a contained fault",
        400 => "invalid handle",
        700 => "illegal address",
        701 => "too many resources for a launch",
        702 => "timeout",
        710 => "assertion failed",
        714 => "stack error",
        715 => "illegal instruction",
        716 => "misaligned address",
        717 => "invalid address space",
        718 => "invalid program counter",
        719 => "launch failed",
        720 => "cooperative launch too large",
        721 => "tensor memory was not freed",
        801 => "not supported",
        810 => "the MPS server ended this client",
        900 => "not permitted while capturing",
        901 => "the capture was invalidated",
        902 => "it would merge two captures",
        903 => "the capture began in another stream",
        904 => "a forked stream was not joined",
        905 => "it depends on work outside the capture",
        906 => "the legacy stream would depend on the capture",
        907 => "the event was recorded in a capture",
        908 => "the capture began in another thread",
        910 => "the graph differs too much for an update",
        911 => "an external device failed",
        918 => "the recapture does not match its graph",
        _ => return format!("error {result}"),
    };
    format!("error {result}, {meaning}")
}
