//! What every kind of snapshot file has in common: a header with a version, and lines after it.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::escape;

use crate::atomic::Draft;
use crate::{make_parent, resolve, text};

const MAX_MEBIBYTES: u64 = 1024;
const CONFLICT_MARKERS: [&str; 3] = ["<<<<<<<", "=======", ">>>>>>>"];

/// A kind of snapshot, whose first line is `MAGIC VERSION`.
#[derive(Clone, Copy)]
pub struct Format {
    /// The words before the version, such as `launchtrace snapshot`.
    pub magic: &'static str,
    /// The version that is written. Every version from 1 up to it is read.
    pub version: u32,
}

/// A snapshot that exists, and whose header is understood.
pub struct Stored {
    path: PathBuf,
    text: String,
    pub version: u32,
}

impl Format {
    /// Gives `None` for a file that is missing or empty. Any other file that is not of this format
    /// is an error, so an update that opens its file first never replaces something else.
    pub fn open(self, path: &Path) -> Result<Option<Stored>> {
        let text = match text::read(path, MAX_MEBIBYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read the snapshot {}", path.display()))?,
        };
        if text.trim().is_empty() {
            return Ok(None);
        }
        let mut stored = Stored {
            path: path.to_owned(),
            text: text::with_plain_spaces(&text),
            version: 0,
        };
        let is_marker = |text: &str| CONFLICT_MARKERS.iter().any(|mark| text.starts_with(mark));
        if let Some((line, _)) = stored.all_lines().find(|(_, text)| is_marker(text)) {
            let advice = "a merge conflict: keep either side, then run with --update";
            return Err(stored.error(line, advice));
        }
        let (line, header) = stored.all_lines().next().unwrap_or((1, ""));
        stored.version = (self.version_in(header)).map_err(|error| stored.error(line, &error))?;
        Ok(Some(stored))
    }

    fn version_in(self, header: &str) -> Result<u32, String> {
        let Format { magic, version } = self;
        let is_another_header = matches!(Vec::from_iter(header.split_whitespace())[..],
            ["launchtrace", _, .., number] if number.parse::<u32>().is_ok());
        match header.strip_prefix(magic).map(|rest| rest.trim().parse()) {
            Some(Ok(found)) if (1..=version).contains(&found) => Ok(found),
            Some(Ok(found)) => Err(format!(
                "the snapshot has format {found}, and this launchtrace reads up to format {version}"
            )),
            _ if is_another_header => Err(format!(
                "`{}` begins the snapshot of another command; this one's begins with `{magic} {version}`",
                truncate_middle(header, 60)
            )),
            _ => Err(format!(
                "not a snapshot, which begins with `{magic} {version}`"
            )),
        }
    }

    /// Writes the header and then `body`, whole or not at all.
    pub fn write(self, path: &Path, body: &str) -> Result<()> {
        let write = || {
            make_parent(path)?;
            let mut draft = Draft::begin(path)?;
            write!(draft.file(), "{} {}\n{body}", self.magic, self.version)?;
            draft.finish()
        };
        write().with_context(|| format!("cannot write the snapshot {}", path.display()))
    }
}

impl Stored {
    fn all_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let numbered = (1..).zip(self.text.lines().map(str::trim));
        numbered.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    }

    /// The lines after the header that are neither blank nor comments, trimmed and numbered from 1.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        self.all_lines().skip(1)
    }

    /// An error of the form `FILE:LINE: message`.
    pub fn error(&self, line: usize, message: &str) -> anyhow::Error {
        anyhow!("{}:{line}: {message}", self.path.display())
    }
}

/// A line's first word, and the rest of the line.
pub fn first_word(line: &str) -> (&str, &str) {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word, rest.trim_start())
}

/// A name as it reads back from the middle of a snapshot's line.
pub fn on_one_line(name: &str) -> String {
    text::with_plain_spaces(&escape::terminal(name))
}

/// Keeps other updates of a snapshot waiting until the result is dropped. The file itself is
/// replaced, so its directory holds the lock. Without a lock, each write is still whole.
pub fn lock(path: &Path) -> Option<File> {
    let path = resolve(path).ok()?;
    make_parent(&path).ok()?;
    let directory = File::open(path.parent()?).ok()?;
    directory.lock().ok().map(|()| directory)
}
