//! Reads a trace into the [`model`](crate::model).
//!
//! For each process: its definitions, then its host lanes merged by time, which give the
//! operations and their calls, then the GPU's records, which add the times. Last, instances fold.

mod builder;
mod calls;
mod definitions;
mod failures;
mod fold;
mod gpu;
mod graphs;
mod host;

use std::path::Path;

use anyhow::{Context, Result, bail};
use launchtrace_format::source::{Part, Reader, Source};

use crate::model::{ProblemKind, Trace};
use crate::render::{progress::Progress, units};
use crate::select::Glob;
use builder::Builder;

/// The most operations in one trace, with graphs expanded. Each takes about 45 bytes.
pub const MAX_OPERATIONS: usize = 250_000_000;
/// Marks a directory as one for journals, so that it is a trace even while it has none.
pub const DIRECTORY_MARKER: &str = ".launchtrace";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Ranges and functions that are calls, before any other rule.
    pub calls: Vec<Glob>,
    /// Instances fold only if their grids and byte counts agree too.
    pub split: bool,
    /// Fill [`Trace::ranges`].
    pub keep_ranges: bool,
}

/// Reads a packed trace, a journal or a directory of journals.
pub fn open(path: &Path, options: &Options) -> Result<Trace> {
    from_source(&source(path)?, options).with_context(|| cannot_read(path))
}

/// Indexes a trace, and resolves the stacks of those processes that are still journals.
pub fn source(path: &Path) -> Result<Source> {
    let open = || {
        let mut source = Source::open(path)?;
        let is_empty = source.processes.is_empty() && source.run.lanes().next().is_none();
        if is_empty && path.is_dir() && !path.join(DIRECTORY_MARKER).exists() {
            bail!("it is a directory with no journals in it");
        }
        crate::symbols::resolve(&mut source)?;
        Ok(source)
    };
    open().with_context(|| cannot_read(path))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

pub fn from_source(source: &Source, options: &Options) -> Result<Trace> {
    let progress = Progress::new("reading", source.chunks());
    let mut builder = Builder::default();
    let reader = Reader::new(&source.run, &|| ())?;
    definitions::read_run(&mut builder, &reader);
    note_losses(&mut builder, &reader);
    for part in &source.processes {
        read_process(&mut builder, part, options, &|| progress.tick())?;
    }
    if builder.trace.processes.is_empty() && builder.trace.is_complete() {
        builder.problem(
            ProblemKind::CudaNeverStarted,
            false,
            "CUDA never started, so nothing was launched".to_owned(),
        );
    }
    let mut trace = builder.finish();
    fold::fold(&mut trace, options.split);
    Ok(trace)
}

fn read_process(
    builder: &mut Builder,
    part: &Part,
    options: &Options,
    tick: &dyn Fn(),
) -> Result<()> {
    let reader = Reader::new(part, tick)?;
    if let Some(definitions) = definitions::read(builder, &reader) {
        let lanes = part
            .lanes()
            .filter(|&lane| lane >= launchtrace_format::Lane::FIRST_HOST);
        let submitted = host::read(
            builder,
            &definitions,
            options,
            lanes.map(|lane| reader.lane(lane)).collect(),
        )?;
        gpu::join(builder, &definitions, submitted, &reader)?;
        note_losses(builder, &reader);
    }
    builder.process = None;
    Ok(())
}

fn note_losses(builder: &mut Builder, reader: &Reader<'_>) {
    if reader.lost() > 0 {
        let message = format!(
            "{} of records missing or damaged",
            units::count(reader.lost(), "chunk")
        );
        builder.problem(ProblemKind::Damaged, true, message);
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
