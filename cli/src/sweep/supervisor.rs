//! Runs a sweep's steps, and ends the one in progress when the sweep is asked to end.
//!
//! A step stays in the sweep's process group, so that it keeps the terminal, and a signal to the
//! group reaches it. Its processes are therefore found through `/proc`.

use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Result, ensure};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::{Cause, Origin};
use wait4::{ResUse, Wait4};

use crate::record::descendants::all_running;
use crate::signals::unless_ignored;

/// How long a step's processes have to end by themselves, before they are killed.
const GRACE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

pub struct Supervisor {
    signals: SignalsInfo<WithOrigin>,
    /// The signal that asked the sweep to end.
    request: Option<Origin>,
    /// Once this is set, signals have their usual effect again.
    is_finished: Arc<AtomicBool>,
}

impl Supervisor {
    /// From now until [`Self::finish`], a request to end only makes [`Self::run`] fail.
    pub fn new() -> io::Result<Self> {
        let endings = unless_ignored([SIGHUP, SIGINT, SIGQUIT, SIGTERM]);
        let is_finished = Arc::default();
        for &signal in &endings {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(&is_finished))?;
        }
        Ok(Supervisor {
            signals: SignalsInfo::new(endings.into_iter().chain([SIGCHLD]))?,
            request: None,
            is_finished,
        })
    }

    pub fn run(&mut self, command: &mut Command) -> Result<ResUse> {
        ensure!(!self.is_asked_to_end(), "the sweep was interrupted");
        let mut child = command.spawn()?;
        while self.request.is_none() && !has_ended(&child)? {
            self.request = self.signals.wait().find(is_request);
        }
        if self.is_asked_to_end() {
            self.request.iter().for_each(end_descendants);
        }
        let ended = child.wait4()?;
        ensure!(self.request.is_none(), "the sweep was interrupted");
        Ok(ended)
    }

    /// Dies of the signal, if there was one.
    pub fn finish(mut self) -> io::Result<()> {
        self.is_finished.store(true, Ordering::SeqCst);
        self.is_asked_to_end();
        let die = |request: Origin| signal_hook::low_level::emulate_default_handler(request.signal);
        self.request.map_or(Ok(()), die)
    }

    fn is_asked_to_end(&mut self) -> bool {
        if self.request.is_none() {
            self.request = self.signals.pending().find(is_request);
        }
        self.request.is_some()
    }
}

fn is_request(origin: &Origin) -> bool {
    origin.signal != SIGCHLD
}

/// The child is left to be reaped, which gives its cost.
fn has_ended(child: &Child) -> io::Result<bool> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(process::waitid(WaitId::Pid(Pid::from_child(child)), options)?.is_some())
}

fn end_descendants(request: &Origin) {
    // A process whose parent ends first then stays a descendant.
    let _ = process::set_child_subreaper(Some(process::getpid()));
    let send = |signal| {
        for pid in all_running() {
            let _ = Pid::from_raw(pid.cast_signed()).map(|pid| process::kill_process(pid, signal));
        }
    };
    // A terminal sends its signals to the whole group, so the step has those already.
    if request.cause != Cause::Kernel {
        send(Signal::from_named_raw(request.signal).unwrap_or(Signal::TERM));
    }
    let deadline = Instant::now() + GRACE;
    while !all_running().is_empty() && Instant::now() < deadline {
        thread::sleep(POLL);
    }
    send(Signal::KILL);
}
