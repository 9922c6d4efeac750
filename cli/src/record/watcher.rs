//! Accounts for every process of a run: each one that uses the GPU has a journal, or is named.

use std::ffi::{OsStr, OsString};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use itertools::chain;
use launchtrace_follow::report::{MAX_BYTES, Report, WATCHERS};
use launchtrace_format::source::{Part, Source};
use launchtrace_format::{Record, TroubleKind};
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::process::Pid;
use signal_hook::consts::*;

use super::descendants::{Descendants, Named};

/// Starting CUDA alone takes 200 ms, so no process that does it is over between two looks.
const LOOK_EVERY: Duration = Duration::from_millis(25);
/// Where looks are slow, they take at most one part in so many of a core.
const PARTS_OF_A_CORE: u32 = 20;
/// The signals that no parent sends to ask a child to end.
const CRASHES: [i32; 10] = [
    SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGSYS, SIGTRAP, SIGXCPU, SIGXFSZ,
];

/// A process that has reported starting CUDA.
struct Started {
    process: Named,
    parent: u32,
    journal: PathBuf,
    crash: Option<u32>,
}

pub struct Watcher {
    /// `NAME.SECRET`
    address: String,
    secret: String,
    socket: UnixDatagram,
    datagrams: Receiver<Vec<u8>>,
    started: Vec<Started>,
    /// The position of each pid's latest entry in `started`.
    by_pid: FxHashMap<u32, usize>,
    descendants: Descendants,
    /// The run's processes that the last look found running.
    pub running: Vec<Named>,
}

fn random_word() -> io::Result<String> {
    let mut bytes = [0; 16];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl Watcher {
    /// The watcher must exist before the program starts. It tells `exiting` when the program itself
    /// is about to succeed, if that has started CUDA.
    pub fn new(exiting: Sender<()>) -> io::Result<Self> {
        let (name, secret) = (format!("launchtrace-{}", random_word()?), random_word()?);
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        let (listener, (sender, datagrams)) = (socket.try_clone()?, mpsc::channel());
        let own = secret.clone().into_bytes();
        // The socket's queue is short, and a process waits while that is full.
        thread::Builder::new().spawn(move || {
            let mut room = [0; MAX_BYTES];
            loop {
                match listener.recv(&mut room).map(|length| &room[..length]) {
                    Ok(datagram) if datagram == own => break,
                    Ok(datagram) if datagram.starts_with(&own) => {
                        let of_program = Report::Exiting {
                            parent: std::process::id(),
                        };
                        match Report::parse(datagram, &own) == Some(of_program) {
                            true => drop(exiting.send(())),
                            false => drop(sender.send(datagram.to_vec())),
                        }
                    }
                    Err(error) if error.kind() != io::ErrorKind::Interrupted => break,
                    _ => {}
                }
            }
        })?;
        Ok(Watcher {
            address: format!("{name}.{secret}"),
            secret,
            socket,
            datagrams,
            started: Vec::new(),
            by_pid: FxHashMap::default(),
            descendants: Descendants::new(),
            running: Vec::new(),
        })
    }

    /// The variable that makes processes report here, and to any launchtrace further out.
    pub fn variable(&self) -> (&'static OsStr, OsString) {
        let name = OsStr::from_bytes(WATCHERS.to_bytes());
        let all = Vec::from_iter(chain!(env::var_os(name), [self.address.clone().into()]));
        (name, all.join(OsStr::new(",")))
    }

    fn take_in(&mut self, datagram: &[u8]) {
        match Report::parse(datagram, self.secret.as_bytes()) {
            Some(Report::Started {
                pid,
                parent,
                program,
                journal,
            }) => {
                let program = String::from_utf8_lossy(program).into_owned();
                self.by_pid.insert(pid, self.started.len());
                self.started.push(Started {
                    process: Named { pid, program },
                    parent,
                    journal: OsStr::from_bytes(journal).into(),
                    crash: None,
                });
            }
            Some(Report::Died {
                pid,
                parent,
                signal,
            }) if CRASHES.contains(&(signal as i32)) => {
                let latest_child = || self.started.iter().rposition(|one| one.parent == parent);
                let position = match pid {
                    0 => latest_child(),
                    _ => self.by_pid.get(&pid).copied(),
                };
                if let Some(at) = position {
                    self.started[at].crash = Some(signal);
                }
            }
            _ => {}
        }
    }

    /// Reports the death of an orphan, which only this process has seen.
    pub fn orphan_ended(&self, pid: Pid, status: ExitStatus) {
        let Some(signal) = status.signal() else {
            return;
        };
        Report::Died {
            pid: pid.as_raw_pid() as u32,
            parent: std::process::id(),
            signal: signal as u32,
        }
        .send(self.address.as_bytes());
    }

    /// Looks at the run's processes, and says how soon that is due again.
    pub fn look(&mut self) -> Duration {
        let began = Instant::now();
        while let Ok(datagram) = self.datagrams.try_recv() {
            self.take_in(&datagram);
        }
        self.running = self.descendants.look(|pid| self.by_pid.contains_key(&pid));
        LOOK_EVERY.max(began.elapsed() * PARTS_OF_A_CORE)
    }

    /// Ends the watch, and notes in the trace whatever it lacks. `directory` held its journals.
    pub fn finish(mut self, source: &mut Source, directory: &Path) -> io::Result<()> {
        // The secret alone ends the listener, after all that came before it.
        (self.socket).send_to_addr(self.secret.as_bytes(), &self.socket.local_addr()?)?;
        while let Ok(datagram) = self.datagrams.recv() {
            self.take_in(&datagram);
        }
        let named = |part: &Part| Some(part.journal()?.file_name()?.to_owned());
        let mut parts: FxHashMap<OsString, &mut Part> = (source.processes.iter_mut())
            .filter_map(|part| Some((named(part)?, part)))
            .collect();
        let (run, mut journalled) = (&mut source.run, FxHashSet::default());
        let mut lost = |process: &Named, why: &str| {
            let message = format!("{process} used the GPU and is not in the trace: {why}");
            run.note_trouble(TroubleKind::Untraced, &message);
        };
        for Started {
            process,
            journal,
            crash,
            ..
        } in &self.started
        {
            match journal.file_name().map(|name| parts.get_mut(name)) {
                Some(Some(part)) => {
                    journalled.insert(process.pid);
                    part.note(crash.map(|signal| Record::Crashed { signal }))
                }
                None => lost(
                    process,
                    "it could not write a journal, as when it runs as another user",
                ),
                Some(None) if journal.starts_with(directory) => lost(
                    process,
                    "its journal was removed during the run; with -o, choose a place that is not cleaned",
                ),
                Some(None) => lost(
                    process,
                    "its journal went elsewhere, as under another launchtrace",
                ),
            }
        }
        for (pid, process) in &self.descendants.untraced {
            if !self.by_pid.contains_key(pid) {
                let why = "it started without the tracer, as when a setuid or static program clears its variables";
                lost(process, why);
            }
        }
        // A journal says by itself that its process is still running.
        for process in self
            .running
            .iter()
            .filter(|one| !journalled.contains(&one.pid))
        {
            let message = format!(
                "{process} outlived the program, and may yet use the GPU; have the program end it or wait for it"
            );
            run.note_trouble(TroubleKind::StillRunning, &message);
        }
        Ok(())
    }
}
