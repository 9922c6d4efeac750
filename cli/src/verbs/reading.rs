//! Reads the traces that a command line names.

use std::path::Path;

use anyhow::{Context, Result};
use launchtrace_format::source::Source;
use launchtrace_model::select::{Selection, unmatched};
use launchtrace_model::{Request, Trace};
use launchtrace_read::{self as read, Summarised};

use crate::terminal::progress::Progress;
use crate::terminal::streams::say;

/// Reads a trace's summary, with a progress bar if that takes long.
pub fn summarise(path: &Path, request: Request) -> Result<Summarised> {
    summarise_source(read::source(path)?, request).with_context(|| read::cannot_read(path))
}

pub fn summarise_source(source: Source, request: Request) -> Result<Summarised> {
    let progress = Progress::new("reading", source.chunks());
    Ok(read::summarise(source, request, &|| progress.tick())?)
}

/// Says which of the selection's globs match nothing in any of the traces.
pub fn say_unmatched<'t>(selection: &Selection, traces: impl IntoIterator<Item = &'t Trace>) {
    let notes = unmatched::notes(selection, &Vec::from_iter(traces));
    notes.iter().for_each(say);
}
