//! The environment variables through which the CLI configures the tracer.

/// The directory for journals.
pub const DIR: &str = "LAUNCHTRACE_DIR";
/// `none`, `sampled`, `kernels` or `all`.
pub const TIMING: &str = "LAUNCHTRACE_TIMING";
/// The value of [`TIMING`] that times a sample of the kernels.
pub const SAMPLED: &str = "sampled";
/// `1` records host stacks.
pub const STACKS: &str = "LAUNCHTRACE_STACKS";
/// `1` reads hardware counters around a few instances of each launch.
pub const COUNTERS: &str = "LAUNCHTRACE_COUNTERS";
/// Further metrics to read, one a line.
pub const COUNTER_METRICS: &str = "LAUNCHTRACE_COUNTERS_METRICS";
/// Patterns for the kernels to measure, one a line.
pub const COUNTER_KERNELS: &str = "LAUNCHTRACE_COUNTERS_KERNELS";
/// Patterns for the ranges in which to measure, one a line.
pub const COUNTER_CALLS: &str = "LAUNCHTRACE_COUNTERS_CALLS";
/// The CUPTI library to use, whatever else is found.
pub const CUPTI: &str = "LAUNCHTRACE_CUPTI";
/// `KEY=VALUE` tags, one a line.
pub const TAGS: &str = "LAUNCHTRACE_TAGS";
/// The value of [`PYTEST_TEST`] in the test that runs launchtrace, which is not being traced.
pub const OUTER_TEST: &str = "LAUNCHTRACE_OUTER_TEST";
/// The variable in which pytest names the test that is running.
pub const PYTEST_TEST: &str = "PYTEST_CURRENT_TEST";
/// The most kernels of conditional bodies that are counted on one GPU, in one process.
pub const BODY_KERNELS: &str = "LAUNCHTRACE_BODY_KERNELS";
pub const DEFAULT_BODY_KERNELS: u64 = 5_500_000;
/// CUPTI's buffer for this many stays below 2 GiB.
pub const MAX_BODY_KERNELS: u64 = 40_000_000;
/// The library that the CUDA driver loads as it starts.
pub const CUDA_INJECTION: &str = "CUDA_INJECTION64_PATH";
/// The library that NVTX loads at its first call.
pub const NVTX_INJECTION: &str = "NVTX_INJECTION64_PATH";
