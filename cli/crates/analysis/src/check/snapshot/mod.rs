//! Snapshots: each call's distinct sequences, as text for review. `docs/snapshots.md` gives the
//! format.
//!
//! A *section* is all that the file says under one heading, such as a call's sequences.

mod compare;
mod contents;
mod file;
mod glossary;
mod observe;
mod parse;
mod scope;
mod settings;
mod update;
mod v1;
mod verify;
mod waits;
mod write;

use anyhow::Result;
pub use file::SnapshotFile;
use launchtrace_model::Trace;
use observe::observe;
pub use settings::Options;

use super::facts::Facts;
use super::failure::Report;
use crate::gate::Obstacle;

/// Checks a trace against the snapshot, or updates the snapshot from it. `uses_no_gpu` says that
/// the trace has no call at all, and that `--allow-no-gpu` allows that.
pub(super) fn judge(
    mut file: SnapshotFile,
    trace: &Trace,
    uses_no_gpu: bool,
    report: &mut Report,
) -> Result<()> {
    let options = file.options.clone();
    let lists_calls = (file.stored.as_ref()).is_some_and(|stored| !stored.is_empty());
    let expects_calls = lists_calls && !options.subset;
    let misses_calls = expects_calls && !options.update && !file.is_narrowed();
    // A run without calls may still have launches that the driver refused.
    let is_empty = file.globs.selection().calls(trace).is_empty()
        && observe(&mut file, trace, &Facts::new()).is_empty();
    if is_empty && !misses_calls {
        report.obstacles.extend(match uses_no_gpu {
            true => expects_calls.then_some(Obstacle::NoGpuWorkForListedCalls),
            false if trace.calls().len() > 0 => Some(Obstacle::NoCallSelected),
            false => Some(Obstacle::NoGpuWork),
        });
    } else if options.update {
        report.update_snapshot(file::FORMAT, &file.path, |stored, notes| {
            update::revise(
                SnapshotFile::new(&file.path, stored, options)?,
                trace,
                notes,
            )
        })?;
    } else {
        verify::verify(file, trace, report);
    }
    Ok(())
}
