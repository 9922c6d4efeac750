//! The trace file and, beside it while the program runs, the directory of journals.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{self, Path, PathBuf};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use launchtrace_files::atomic::Draft;
use launchtrace_files::kinds::{self, Kind};
use launchtrace_format::source::{Part, Reader, Source};
use launchtrace_format::{Lane, Record};
use launchtrace_read::DIRECTORY_MARKER;
use tempfile::TempDir;

use crate::terminal::progress::Progress;

pub struct Output {
    file: PathBuf,
    journals: TempDir,
}

/// Removes a directory of journals while their trace is read. Dropping it waits for that.
pub struct Removal(PathBuf, Option<JoinHandle<io::Result<()>>>);

impl Removal {
    fn begin(journals: PathBuf) -> Self {
        // What a signal leaves of the directory must not pass for a trace of no work.
        let _ = fs::remove_file(journals.join(DIRECTORY_MARKER));
        let path = journals.clone();
        Removal(
            journals,
            thread::Builder::new()
                .spawn(|| fs::remove_dir_all(path))
                .ok(),
        )
    }
}

impl Drop for Removal {
    fn drop(&mut self) {
        if self
            .1
            .take()
            .is_none_or(|removing| removing.join().is_err())
        {
            let _ = fs::remove_dir_all(&self.0);
        }
    }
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

    /// Packs what `open` makes of the journals, which are removed only if that succeeds. Gives the
    /// packed trace, whether it was stored, and that removal.
    pub fn finish(
        self,
        open: impl FnOnce(&Path) -> Result<Source>,
    ) -> Result<(Source, bool, Removal)> {
        let Output { file, journals } = self;
        // From here not even a panic removes them.
        let kept = journals.keep();
        // The program may have cleaned the directory away.
        (mark_as_trace(&kept).map_err(anyhow::Error::from))
            .and_then(|()| write(&open(&kept)?, &file))
            .map(|(source, is_stored)| (source, is_stored, Removal::begin(kept.clone())))
            .with_context(|| {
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
    let cannot_write = || format!("cannot write {}", file.display());
    let (_, is_stored) = write(source, &output.file).with_context(cannot_write)?;
    ensure!(
        is_stored,
        "the journals hold no GPU work, so {} is left as it is",
        file.display()
    );
    Ok(())
}

fn write(source: &Source, file: &Path) -> Result<(Source, bool)> {
    let progress = Progress::new("packing", source.chunks());
    let mut draft = Draft::begin(file)?;
    source.pack(BufWriter::new(draft.file()), &|| progress.tick())?;
    let packed = Source::of_packed(draft.file().try_clone()?)?;
    // An earlier trace that cannot be opened may be of a newer release.
    let is_worth_keeping = file.metadata().is_ok_and(|earlier| earlier.len() > 0)
        && Source::open(file).map_or(true, |earlier| has_work(&earlier));
    match (is_worth_keeping, has_work(source)) {
        (true, false) => return Ok((packed, false)),
        (true, true) => draft.finish_keeping(EARLIER)?,
        (false, _) => draft.finish()?,
    }
    Ok((packed, true))
}
