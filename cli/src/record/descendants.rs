//! Follows the processes below the program through `/proc`.
//!
//! This finds the ones that use the GPU without the tracer, and those that outlive the program.

use std::collections::BTreeMap;
use std::{fmt, fs};

use rustc_hash::FxHashMap;

/// The starts of the names of the threads that the driver runs in a process that has started CUDA.
const DRIVER_THREADS: [&str; 2] = ["cuda0", "cuda-EvtHandlr"];
const TRACER_THREAD: &str = "launchtrace";

/// A process as a message names it.
#[derive(Clone)]
pub struct Named {
    pub pid: u32,
    pub program: String,
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {})", self.program, self.pid)
    }
}

pub struct Descendants {
    /// Whether each process on the machine is one of the run's.
    known: FxHashMap<u32, bool>,
    /// The processes that were seen with the driver's threads and without the tracer's.
    pub untraced: BTreeMap<u32, Named>,
}

struct Status {
    program: String,
    parent: u32,
    has_ended: bool,
}

fn numbered(directory: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn status(pid: u32) -> Option<Status> {
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let line = String::from_utf8_lossy(&line);
    let (program, rest) = line.split_once('(')?.1.rsplit_once(')')?;
    let mut fields = rest.split_whitespace();
    let (state, parent) = (fields.next()?, fields.next()?.parse().ok()?);
    Some(Status {
        program: program.to_owned(),
        parent,
        // A process whose first thread has ended reads as a zombie while its others run.
        has_ended: state == "Z" && numbered(&format!("/proc/{pid}/task")).count() < 2,
    })
}

/// The descendants of this process that have not ended.
pub fn all_running() -> Vec<u32> {
    let all = numbered("/proc").filter_map(|pid| Some((pid, status(pid)?)));
    let all = Vec::from_iter(all.filter(|(_, status)| !status.has_ended));
    let (mut found, mut parents) = (Vec::new(), vec![std::process::id()]);
    while let Some(next) = parents.pop() {
        for &(child, _) in all.iter().filter(|(_, status)| status.parent == next) {
            found.push(child);
            parents.push(child);
        }
    }
    found
}

/// Anyone may read the names of a process's threads, and a forked child inherits none of them.
fn uses_gpu_untraced(pid: u32) -> bool {
    let tasks = format!("/proc/{pid}/task");
    let threads = numbered(&tasks).filter(|&thread| thread != pid);
    let names: Vec<String> = threads
        .filter_map(|thread| fs::read_to_string(format!("{tasks}/{thread}/comm")).ok())
        .collect();
    let has = |start: &str| names.iter().any(|name| name.starts_with(start));
    DRIVER_THREADS.into_iter().any(has) && !has(TRACER_THREAD)
}

impl Descendants {
    /// The survey begins before the program starts. No process that exists by then is the run's.
    pub fn new() -> Self {
        Descendants {
            known: numbered("/proc").map(|pid| (pid, false)).collect(),
            untraced: BTreeMap::new(),
        }
    }

    /// An orphan of the run has this process as its parent, since that is a subreaper.
    fn belongs(&mut self, pid: u32) -> Option<bool> {
        if let Some(&known) = self.known.get(&pid) {
            return Some(known);
        }
        let parent = status(pid)?.parent;
        let belongs = parent == std::process::id() || (parent != 0 && self.belongs(parent)?);
        self.known.insert(pid, belongs);
        Some(belongs)
    }

    /// Looks at every process once, and gives the run's that are still running.
    pub fn look(&mut self, is_traced: impl Fn(u32) -> bool) -> Vec<Named> {
        let present: Vec<u32> = numbered("/proc").collect();
        let still_known = present
            .iter()
            .filter_map(|pid| Some((*pid, *self.known.get(pid)?)));
        self.known = still_known.collect();
        let mut running = Vec::new();
        for pid in present {
            if self.belongs(pid) == Some(true)
                && let Some(Status {
                    program,
                    has_ended: false,
                    ..
                }) = status(pid)
            {
                let named = Named { pid, program };
                if !is_traced(pid) && uses_gpu_untraced(pid) {
                    self.untraced.insert(pid, named.clone());
                }
                running.push(named);
            }
        }
        running
    }
}
