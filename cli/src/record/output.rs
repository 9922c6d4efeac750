//! The trace file and, beside it while the program runs, the directory of journals.

use std::fs::{self, File};
use std::io::{BufWriter, Read};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use launchtrace_format::packed;
use launchtrace_format::source::Source;
use tempfile::TempDir;

use crate::files::atomic::Draft;
use crate::read::DIRECTORY_MARKER;
use crate::render::progress::Progress;

pub struct Output {
    file: PathBuf,
    journals: TempDir,
}

/// An empty file is what `mktemp` leaves.
fn is_replaceable(path: &Path) -> std::io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?
        .take(packed::MAGIC.len() as u64)
        .read_to_end(&mut start)?;
    Ok(packed::MAGIC.starts_with(&start))
}

impl Output {
    /// Fails now, rather than after the program has run, if `file` cannot be written.
    pub fn prepare(file: &Path) -> Result<Self> {
        let prepare = || {
            let file = path::absolute(file)?;
            if file.exists() {
                ensure!(file.is_file(), "it is not a regular file");
                ensure!(is_replaceable(&file)?, "it exists and is not a trace");
            }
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
                .map_err(|error| std::io::Error::from(error.kind()))?;
            File::create(journals.path().join(DIRECTORY_MARKER))?;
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

    /// Packs what `open` makes of the journals. They are removed only if that succeeds.
    pub fn finish(self, open: impl FnOnce(&Path) -> Result<Source>) -> Result<()> {
        let Output { file, journals } = self;
        // From here not even a panic removes them.
        let kept = journals.keep();
        open(&kept)
            .and_then(|source| write(&source, &file))
            .map(|()| drop(fs::remove_dir_all(&kept)))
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
    write(source, &output.file).with_context(|| format!("cannot write {}", file.display()))
}

fn write(source: &Source, file: &Path) -> Result<()> {
    let progress = Progress::new("packing", source.chunks());
    let mut draft = Draft::begin(file)?;
    source.pack(BufWriter::new(draft.file()), &|| progress.tick())?;
    Ok(draft.finish_keeping("old")?)
}
