//! Runs the program, and outlives the signals that are meant for it.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;

use super::Failure;
use crate::model::Ending;
use crate::signals::unless_ignored;

const FORWARDED: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

pub fn run(command: &[OsString], variables: &[(&str, OsString)]) -> Result<Ending, Failure> {
    // SIGXFSZ is caught so that packing past the file size limit is an error and not our death.
    let mut caught = unless_ignored(FORWARDED.into_iter().chain([SIGXFSZ]));
    caught.push(SIGCHLD);
    let mut signals = SignalsInfo::<WithOrigin>::new(caught).context("cannot catch signals")?;

    let name = || command[0].display().to_string();
    let started = Command::new(&command[0])
        .args(&command[1..])
        .envs(variables.iter().cloned())
        .spawn();
    let mut child = started.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            Failure::NotFound(name(), "its interpreter or loader is missing".into())
        }
        _ => Failure::NotExecutable(name(), error.to_string()),
    })?;
    let status = loop {
        if let Some(status) = child.try_wait().context("cannot wait for the program")? {
            break status;
        }
        // A terminal sends its signals to the whole group, so the program has those already.
        for origin in signals
            .wait()
            .filter(|origin| origin.cause != Cause::Kernel && FORWARDED.contains(&origin.signal))
        {
            if let Some(signal) = Signal::from_named_raw(origin.signal) {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    };
    // From here a signal is meant for us. The journals stay behind, and can be read as they are.
    for signal in unless_ignored([SIGINT, SIGTERM]) {
        if status.signal() != Some(signal) {
            let _ = signal_hook::flag::register_conditional_default(
                signal,
                std::sync::Arc::new(true.into()),
            );
        }
    }
    Ok(status
        .signal()
        .map_or(Ending::Exited(status.code().unwrap_or(0) as u8), |signal| {
            Ending::Signalled(signal as u8)
        }))
}
