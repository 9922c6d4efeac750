//! Reads the traces that a command line names.

use std::path::Path;

use anyhow::{Context, Result};
use launchtrace_model::select::{Selection, unmatched};
use launchtrace_model::{Request, Trace};
use launchtrace_read::{self as read, Summarised};

use crate::terminal::progress;
use crate::terminal::streams::say;

/// Reads a trace's summary.
pub fn summarise(path: &Path, request: Request) -> Result<Summarised> {
    progress::summarise(read::source(path)?.into(), request)
        .with_context(|| read::cannot_read(path))
}

/// Says which of the selection's globs match nothing in any of the traces.
pub fn say_unmatched<'t>(selection: &Selection, traces: impl IntoIterator<Item = &'t Trace>) {
    let notes = unmatched::notes(selection, &Vec::from_iter(traces));
    notes.iter().for_each(say);
}
