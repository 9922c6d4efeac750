//! Reads a trace into the [`model`](crate::model).
//!
//! Each process has a reader of its own. It walks the host lanes in order of time, decides which
//! call each operation belongs to, joins it with its GPU record, and hands it to a *sink*. It holds
//! only what is still open. One sink folds instances into the summary, and another gives rows.

#![forbid(unsafe_code)]

mod builder;
mod calls;
mod definitions;
mod failures;
mod frames;
mod gpu;
mod graphs;
mod host;
mod kernels;
mod log;
mod merge;
mod outline;
mod process;
mod renumber;
mod rows;
mod sink;
mod summarise;
pub mod symbols;
mod tables;
mod test_cases;
mod watch;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use launchtrace_format::source::Source;
use launchtrace_model::{Request, Totals, Trace};

/// Marks a directory as one for journals, so that it is a trace even while it has none.
pub const DIRECTORY_MARKER: &str = ".launchtrace";

/// Called for each chunk that is read, from any thread.
pub type Tick<'a> = &'a (dyn Fn() + Sync);

/// Indexes a trace, and resolves the stacks of those processes that are still journals.
pub fn source(path: &Path) -> Result<Source> {
    let open = || {
        let is_pipe = path
            .metadata()
            .is_ok_and(|it| !it.is_file() && !it.is_dir());
        ensure!(
            !is_pipe && (path != "-" || path.exists()),
            "a trace cannot be read from a pipe or a device; save it to a file first"
        );
        let mut source = Source::open(path)?;
        let is_empty = source.processes.is_empty() && source.run.lanes().next().is_none();
        if is_empty && path.is_dir() && !path.join(DIRECTORY_MARKER).exists() {
            bail!("it is a directory with no journals in it");
        }
        symbols::resolve(&mut source)?;
        Ok(source)
    };
    open().with_context(|| cannot_read(path))
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// A trace's summary, with what it takes to read the trace again for its [rows](crate::model::Rows).
pub struct Summarised {
    pub trace: Trace,
    source: Source,
    request: Request,
    /// The wall clock at time 0.
    epoch: u64,
    /// One for each of the trace's processes.
    places: Vec<ProcessPlace>,
}

/// Where a process of the summary lies in the source and among the others.
struct ProcessPlace {
    /// Its position among the source's processes.
    part: usize,
    /// The time of its first record.
    began: u64,
    /// The instances of the processes before it, after which its own are numbered.
    instances_before: u64,
    totals: Totals,
}

/// Reads a trace once. The summary's size does not follow the number of launches.
pub fn summarise(source: Source, request: Request, tick: Tick<'_>) -> Result<Summarised> {
    Ok(merge::read_all(source, request, tick)?)
}
