//! The environment variables through which the CLI configures the tracer.

/// The directory for journals.
pub const DIR: &str = "LAUNCHTRACE_DIR";
/// `none`, `kernels` or `all`.
pub const TIMING: &str = "LAUNCHTRACE_TIMING";
/// `1` records host stacks.
pub const STACKS: &str = "LAUNCHTRACE_STACKS";
/// The CUPTI library to use, whatever else is found.
pub const CUPTI: &str = "LAUNCHTRACE_CUPTI";
/// `KEY=VALUE` tags, one a line.
pub const TAGS: &str = "LAUNCHTRACE_TAGS";
/// The most kernels of conditional bodies that are counted on one GPU, in one process.
pub const BODY_KERNELS: &str = "LAUNCHTRACE_BODY_KERNELS";
pub const DEFAULT_BODY_KERNELS: u64 = 5_500_000;
/// CUPTI's buffer for this many stays below 2 GiB.
pub const MAX_BODY_KERNELS: u64 = 40_000_000;
/// The library that the CUDA driver loads as it starts.
pub const CUDA_INJECTION: &str = "CUDA_INJECTION64_PATH";
/// The library that NVTX loads at its first call.
pub const NVTX_INJECTION: &str = "NVTX_INJECTION64_PATH";
