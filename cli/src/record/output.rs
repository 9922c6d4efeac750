//! The trace file and, beside it while the program runs, the directory of journals.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::panic::resume_unwind;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, ensure};
use launchtrace_files::atomic::Draft;
use launchtrace_files::kinds::{self, Kind};
use launchtrace_format::source::{Part, Reader, Source};
use launchtrace_format::{Lane, Record};
use launchtrace_model::Trace;
use launchtrace_read::DIRECTORY_MARKER;
use tempfile::TempDir;

use super::head_start::HeadStart;
use crate::terminal::progress::Progress;

pub struct Output {
    file: PathBuf,
    journals: TempDir,
}

/// The extension that is added to the name of an earlier trace.
const EARLIER: &str = "old";

/// Whether any process gave the GPU work. A part that cannot be read may hold some.
fn has_work(source: &Source) -> bool {
    let has_work = |part: &Part| {
        let Ok(reader) = Reader::new(part, &|| ()) else {
            return true;
        };
        part.lanes()
            .filter(|&lane| lane >= Lane::FIRST_HOST)
            .any(|lane| {
                let mut cursor = reader.lane(lane);
                while cursor.has_next() {
                    if let Some((_, Record::Submit { .. } | Record::GraphLaunched { .. })) =
                        cursor.take()
                    {
                        return true;
                    }
                }
                false
            })
    };
    source.processes.iter().any(has_work)
}

/// Makes a directory a trace, even while it has no journals.
pub fn mark_as_trace(journals: &Path) -> io::Result<()> {
    fs::create_dir_all(journals)?;
    File::create(journals.join(DIRECTORY_MARKER)).map(drop)
}

impl Output {
    /// Fails now, rather than after the program has run, if `file` cannot be written.
    pub fn prepare(file: &Path) -> Result<Self> {
        let prepare = || {
            let file = path::absolute(file)?;
            ensure!(
                file.metadata().map_or(true, |found| found.is_file()),
                "it is not a regular file"
            );
            kinds::guard(&file, Kind::Trace)?;
            let earlier = file.with_added_extension(EARLIER);
            kinds::guard(&earlier, Kind::Trace).with_context(|| earlier.display().to_string())?;
            let (directory, name) = file
                .parent()
                .zip(file.file_name())
                .context("it names no file")?;
            ensure!(
                directory.is_dir(),
                "{} is not a directory",
                directory.display()
            );
            let prefix = Path::new(name).with_added_extension("journals-");
            let journals = tempfile::Builder::new()
                .prefix(&prefix)
                .tempdir_in(directory)
                .map_err(|error| io::Error::from(error.kind()))?;
            mark_as_trace(journals.path())?;
            Ok(Output { file, journals })
        };
        prepare().with_context(|| {
            format!(
                "cannot write the trace to {} (choose another place with -o)",
                file.display()
            )
        })
    }

    pub fn journals(&self) -> &Path {
        self.journals.path()
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Packs what `open` makes of the journals, and meanwhile gives it to `read`. The journals are removed
    /// only if packing succeeds. Also says whether the trace was stored.
    pub fn finish(
        self,
        open: impl FnOnce(&Path) -> Result<Source>,
        head_start: HeadStart,
        read: impl FnOnce(Arc<Source>) -> io::Result<Trace>,
    ) -> Result<(io::Result<Trace>, bool)> {
        let Output { file, journals } = self;
        // From here not even a panic removes them.
        let kept = journals.keep();
        let finish = || {
            // The program may have cleaned the directory away.
            mark_as_trace(&kept)?;
            let source = Arc::new(open(&kept)?);
            let lead = head_start.lead_on(&source);
            let store = || {
                let draft = (lead.draft).map_or_else(|| draft(&source, &file, &|| ()), Ok)?;
                put_in_place(draft, &source, &file)
            };
            let read = || (lead.summary.wait()).map_or_else(|| read(Arc::clone(&source)), Ok);
            let (read, stored) = thread::scope(|scope| {
                let storing = thread::Builder::new().spawn_scoped(scope, store);
                storing.map(|storing| (read(), storing.join()))
            })?;
            let is_stored = stored.unwrap_or_else(|cause| resume_unwind(cause))?;
            // What a signal leaves of the directory must not pass for a trace of no work.
            let _ = fs::remove_file(kept.join(DIRECTORY_MARKER));
            let _ = fs::remove_dir_all(&kept);
            anyhow::Ok((read, is_stored))
        };
        finish().with_context(|| {
            format!(
                "cannot write {}; the journals are kept, and `launchtrace show {}` reads them",
                file.display(),
                kept.display()
            )
        })
    }
}

/// Writes a trace as one packed file.
pub fn pack(source: &Source, file: &Path) -> Result<()> {
    let output = Output::prepare(file)?;
    let progress = Progress::new("packing", source.chunks());
    let is_stored = draft(source, &output.file, &|| progress.tick())
        .and_then(|draft| put_in_place(draft, source, &output.file))
        .with_context(|| format!("cannot write {}", file.display()))?;
    ensure!(
        is_stored,
        "the journals hold no GPU work, so {} is left as it is",
        file.display()
    );
    Ok(())
}

/// Packs a trace onto the disk, and leaves `file` as it is.
pub fn draft(source: &Source, file: &Path, tick: &dyn Fn()) -> io::Result<Draft> {
    let mut draft = Draft::begin(file)?;
    source.pack(BufWriter::with_capacity(1 << 20, draft.file()), tick)?;
    draft.file().sync_all()?;
    Ok(draft)
}

/// False if `source` has no GPU work, and so leaves an earlier trace in its place.
fn put_in_place(draft: Draft, source: &Source, file: &Path) -> io::Result<bool> {
    // An earlier trace that cannot be opened may be of a newer release.
    let is_worth_keeping = file.metadata().is_ok_and(|earlier| earlier.len() > 0)
        && Source::open(file).map_or(true, |earlier| has_work(&earlier));
    match (is_worth_keeping, has_work(source)) {
        (true, false) => return Ok(false),
        (true, true) => draft.finish_keeping(EARLIER)?,
        (false, _) => draft.finish()?,
    }
    Ok(true)
}
