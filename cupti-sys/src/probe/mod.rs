//! Small programs that use the driver alone, so that a setup can be tried without nvcc. Their kernels
//! count themselves.

mod cases;
mod gpu;

pub use cases::Case;
pub use gpu::Api;

pub const KERNEL: &str = "launchtrace_probe";

/// What a case did, by its own count.
pub struct Tally {
    pub kernels: u64,
    pub waits: u64,
}

pub enum Failure {
    /// The driver is too old for the case.
    Unsupported,
    /// The text says which step failed.
    Failed(String),
}

/// Runs a case on the first GPU.
pub fn run(case: Case) -> Result<Tally, Failure> {
    let gpu = gpu::Gpu::open()?;
    case.run(&gpu)?;
    gpu.tally()
}
