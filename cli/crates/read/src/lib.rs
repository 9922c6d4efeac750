//! Reads a trace into the model.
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
mod order;
mod outline;
mod process;
mod renumber;
mod rows;
mod run;
mod sink;
mod spending;
mod summarise;
mod symbols;
mod tables;
mod test_cases;
mod timing_state;
mod usage;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use launchtrace_format::source::Source;
pub use merge::{Summarised, summarise};

/// Marks a directory as one for journals, so that it is a trace even while it has none.
pub const DIRECTORY_MARKER: &str = ".launchtrace";

#[cfg(test)]
thread_local! {
    static IS_STEPWISE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Whether this thread may take many steps at once. A test compares that with taking each by itself.
#[inline(always)]
fn takes_many_steps() -> bool {
    #[cfg(test)]
    return !IS_STEPWISE.get();
    #[cfg(not(test))]
    true
}

/// Indexes a trace, and resolves the stacks of those processes that are still journals.
pub fn source(path: &Path) -> Result<Source> {
    let open = || {
        let is_pipe = path
            .metadata()
            .is_ok_and(|found| !found.is_file() && !found.is_dir());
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
