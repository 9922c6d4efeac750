//! Runs the program and waits for all that it started, outliving the signals that are meant for it.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::Context;
use launchtrace_model::Ending;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;

use super::Failure;
use super::watcher::Watcher;
use crate::signals::unless_ignored;

const FORWARDED: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
/// How long the processes that the program leaves behind get to end.
const GRACE: Duration = Duration::from_secs(3);

pub fn run(mut command: Command, watcher: &mut Watcher) -> Result<Ending, Failure> {
    let mut caught = unless_ignored(FORWARDED);
    caught.push(SIGCHLD);
    let mut signals = SignalsInfo::<WithOrigin>::new(caught).context("cannot catch signals")?;
    let (sender, arrivals) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || signals.forever().try_for_each(|origin| sender.send(origin)))
        .context("cannot catch signals")?;
    // Orphans come to us, and so stay in sight.
    set_child_subreaper(Some(getpid())).context("cannot adopt the program's orphans")?;

    let started = command.spawn();
    let name = || command.get_program().display().to_string();
    let child = started.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            Failure::NotFound(name(), "its interpreter or loader is missing".into())
        }
        _ => Failure::NotExecutable(name(), error.to_string()),
    })?;
    let (child, mut ended) = (Pid::from_child(&child), None);
    let status = loop {
        let has_children = reap(|pid, status| match pid == child {
            true => ended = Some((status, Instant::now() + GRACE)),
            false => watcher.orphan_ended(pid, status),
        });
        let pause = watcher.look();
        if let Some((status, deadline)) = ended
            && (!has_children || Instant::now() >= deadline || is_over(watcher))
        {
            // An orphan may have ended while the watcher looked.
            reap(|pid, status| watcher.orphan_ended(pid, status));
            break status;
        }
        let arrival = arrivals.recv_timeout(pause).ok();
        match (
            arrival.filter(|origin| origin.signal != SIGCHLD),
            &mut ended,
        ) {
            (Some(_), Some((_, deadline))) => *deadline = Instant::now(),
            // A terminal sends its signals to the whole group, so the program has those already.
            (Some(origin), None) if origin.cause != Cause::Kernel => {
                let _ =
                    Signal::from_named_raw(origin.signal).map(|signal| kill_process(child, signal));
            }
            _ => {}
        }
    };
    // From here a signal is meant for us. The journals stay behind, and can be read as they are.
    for signal in unless_ignored([SIGINT, SIGTERM]) {
        if status.signal() != Some(signal) {
            let _ = signal_hook::flag::register_conditional_default(signal, Arc::new(true.into()));
        }
    }
    Ok(match status.signal() {
        Some(signal) => Ending::Signalled(signal as u8),
        None => Ending::Exited(status.code().unwrap_or(0) as u8),
    })
}

/// Whether two looks in a row find nothing running. One can miss a child whose parent ends meanwhile.
fn is_over(watcher: &mut Watcher) -> bool {
    watcher.running.is_empty() && {
        watcher.look();
        watcher.running.is_empty()
    }
}

/// Collects the children that have ended, and says whether any others are left.
fn reap(mut ended: impl FnMut(Pid, ExitStatus)) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => ended(pid, ExitStatus::from_raw(status.as_raw())),
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}
