//! Reads a trace into the [`model`](crate::model).
//!
//! Each process has a reader of its own. It walks the host lanes in order of time, decides which
//! call each operation belongs to, joins it with its GPU record, and hands it to a *sink*. It holds
//! only what is still open. One sink folds instances into the summary, and another gives rows.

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
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use launchtrace_format::source::Source;

pub use crate::model::Options;
use crate::model::{Request, Trace, Whole};
use crate::render::units;
pub(crate) use rows::{Entry, Order, rows};

/// The most operations that [`open`] keeps, with graphs expanded. Each takes about 100 bytes.
pub const MAX_OPERATIONS: usize = 250_000_000;
/// Marks a directory as one for journals, so that it is a trace even while it has none.
pub const DIRECTORY_MARKER: &str = ".launchtrace";

/// Called for each chunk that is read, from any thread.
pub(crate) type Tick<'a> = &'a (dyn Fn() + Sync);

/// Reads a packed trace, a journal or a directory of journals, and keeps every operation.
pub fn open(path: &Path, options: &Options) -> Result<Trace> {
    from_source(&source(path)?, options).with_context(|| cannot_read(path))
}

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

pub(crate) fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// Keeps every operation, and needs the source's files no longer.
pub fn from_source(source: &Source, options: &Options) -> Result<Trace> {
    let request = Request {
        raw_names: true,
        ..options.into()
    };
    let mut trace = summary(Arc::new(source.in_memory()?), request, &|| ())?;
    ensure!(
        trace.totals.operations() <= MAX_OPERATIONS as u64,
        "it holds more than {} operations",
        units::number(MAX_OPERATIONS as u64)
    );
    let (mut whole, mut ranges) = (Whole::new(&trace), Vec::new());
    let order = if options.keep_ranges {
        Order::SubmissionWithRanges
    } else {
        Order::Submission
    };
    rows(&trace, order, |entries| {
        for entry in entries {
            match entry {
                Entry::Op(op) => whole.add(op),
                Entry::Range(range) => ranges.push(range),
            }
        }
        Ok(())
    })?;
    (trace.whole, trace.ranges) = (Some(whole.finish()), ranges);
    Ok(trace)
}

/// Keeps only the summary, whose size does not follow the number of launches.
pub(crate) fn summary(source: Arc<Source>, request: Request, tick: Tick<'_>) -> Result<Trace> {
    Ok(merge::read_all(source, request, tick)?)
}

/// The summary of the same recording for another request.
pub(crate) fn again(trace: &Trace, request: Request) -> Result<Trace> {
    summary(Arc::clone(&trace.provenance.source), request, &|| ())
}
