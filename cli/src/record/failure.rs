//! Why a program could not be traced, and the exit status for that.

/// The exit status when a program could not be traced.
pub const CANNOT_TRACE: u8 = 125;

/// Why there is no trace.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0:#}")]
    CannotTrace(#[from] anyhow::Error),
    #[error("cannot run {0}: {1}")]
    NotExecutable(String, String),
    #[error("cannot run {0}: {1}")]
    NotFound(String, String),
}

impl Failure {
    pub fn status(&self) -> u8 {
        match self {
            Failure::CannotTrace(_) => CANNOT_TRACE,
            Failure::NotExecutable(..) => 126,
            Failure::NotFound(..) => 127,
        }
    }
}
