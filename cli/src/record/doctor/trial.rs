//! Traces one of the driver's small programs. It is a process of its own, because a broken CUDA
//! setup can crash it.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use cupti_sys::probe::{self, Case, Failure, Tally};
use launchtrace_model::Trace;
use launchtrace_read as read;

use crate::record::{Attachment, RecordArgs, mark_as_trace};

/// The child's status if the driver is too old for its case.
const UNSUPPORTED: u8 = 3;

/// The child's side. It prints its tally, or why it failed.
pub fn be_probe(case: usize) -> Result<ExitCode> {
    let (status, text) = match probe::run(*Case::ALL.get(case).context("there is no such case")?) {
        Ok(Tally { kernels, waits }) => (0, format!("{kernels} {waits}")),
        Err(Failure::Unsupported) => (UNSUPPORTED, String::new()),
        Err(Failure::Failed(why)) => (1, why),
    };
    println!("{text}");
    Ok(status.into())
}

pub struct Trial {
    pub attachment: Attachment,
    pub tally: Result<Tally, Failure>,
    pub trace: Trace,
}

impl Trial {
    pub fn of(case: Case, options: &RecordArgs) -> Result<Self> {
        let directory = tempfile::tempdir().context("cannot make a temporary directory")?;
        mark_as_trace(directory.path())?;
        let attachment = Attachment::new(options, directory.path())?;
        let ran = Command::new(std::env::current_exe()?)
            .args(["doctor", "--probe", &(case as usize).to_string()])
            .envs(attachment.variables.iter().cloned())
            .output()?;
        let said = String::from_utf8_lossy(&ran.stdout);
        let numbers = Vec::from_iter(said.split_whitespace().map(str::parse));
        let tally = match (ran.status.code(), &numbers[..]) {
            (Some(0), &[Ok(kernels), Ok(waits)]) => Ok(Tally { kernels, waits }),
            (status, _) if status == Some(UNSUPPORTED.into()) => Err(Failure::Unsupported),
            (_, []) => Err(Failure::Failed(ran.status.to_string())),
            _ => Err(Failure::Failed(said.trim().to_owned())),
        };
        let source = read::source(directory.path())?;
        let trace = read::summarise(source.into(), Default::default(), &|| ())?.trace;
        Ok(Trial {
            attachment,
            tally,
            trace,
        })
    }
}
