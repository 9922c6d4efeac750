//! Why a file's device code cannot be read.

use std::io;
use std::path::PathBuf;

use launchtrace_text::{escape, units};

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {fault}", escape::terminal(&path.to_string_lossy()))]
pub struct Error {
    pub(super) path: PathBuf,
    pub(super) fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is not a 64-bit ELF file, archive, fatbin, cubin or PTX file")]
    Unrecognised,
    #[error("it is a thin archive, which holds no code; name its object files instead")]
    ThinArchive,
    #[error("it is truncated or corrupt: {0}")]
    Corrupt(String),
    #[error("{what} would unpack to {}, over the limit of {}", units::bytes(*size), units::bytes(*limit))]
    TooLarge { what: String, size: u64, limit: u64 },
}

impl From<object::Error> for Fault {
    fn from(error: object::Error) -> Self {
        Self::Corrupt(error.to_string())
    }
}

pub fn corrupt(why: impl Into<String>) -> Fault {
    Fault::Corrupt(why.into())
}
