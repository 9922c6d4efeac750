//! What all files that are kept for review have in common: how they are read as people save them,
//! their version header, and how `--update` writes them and says what it did.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use launchtrace_text::cut::truncate_middle;
use serde::Serialize;

use crate::atomic::Draft;

const MAX_SNAPSHOT_MEBIBYTES: u64 = 1024;
/// Editors, chat programs and web pages put these where a space was typed.
const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// The text of a file of at most that size.
pub fn read(path: &Path, max_mebibytes: u64) -> io::Result<String> {
    let limit = max_mebibytes << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!(
            "it is larger than {max_mebibytes} MiB"
        )));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))
}

/// The text with no byte-order mark, and with plain spaces and line ends. A name that is compared
/// with one from a snapshot must pass through this too.
pub fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace(NO_BREAK_SPACES, " ")
}

/// The lines that mean something, trimmed, each with its number from 1.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let numbered = (1..).zip(text.lines().map(str::trim));
    numbered.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// Whether the line is the header of any kind of snapshot, such as `launchtrace snapshot 2`.
pub fn is_header(line: &str) -> bool {
    let words: Vec<&str> = line.split_whitespace().collect();
    matches!(words[..], ["launchtrace", _, .., version] if version.parse::<u32>().is_ok())
}

/// A kind of snapshot. Its first line is `MAGIC VERSION`.
#[derive(Clone, Copy)]
pub struct Format {
    /// Such as `launchtrace snapshot`.
    pub magic: &'static str,
    /// The version that is written. Every one from 1 up to it is read.
    pub version: u32,
}

/// A snapshot that exists, and whose header is understood.
pub struct Stored {
    path: PathBuf,
    text: String,
    pub version: u32,
}

impl Format {
    /// `None` if the file is missing or empty. Any other file that is not of this format is an
    /// error, so an update that opens its file first never replaces something else.
    pub fn open(self, path: &Path) -> Result<Option<Stored>> {
        let text = match read(path, MAX_SNAPSHOT_MEBIBYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read the snapshot {}", path.display()))?,
        };
        let mut stored = Stored {
            path: path.to_owned(),
            text: tidy(&text),
            version: 0,
        };
        if stored.text.trim().is_empty() {
            return Ok(None);
        }
        let is_marker = |line: &str| {
            let markers = ["<<<<<<<", "=======", ">>>>>>>"];
            markers.iter().any(|marker| line.starts_with(marker))
        };
        if let Some((line, _)) = lines(&stored.text).find(|(_, text)| is_marker(text)) {
            let advice = "a merge conflict: keep either side, then run with --update";
            return Err(stored.error(line, advice));
        }
        let (line, header) = lines(&stored.text).next().unwrap_or((1, ""));
        stored.version = (self.version_in(header)).map_err(|error| stored.error(line, &error))?;
        Ok(Some(stored))
    }

    fn version_in(self, header: &str) -> Result<u32, String> {
        let Format { magic, version } = self;
        match header.strip_prefix(magic).map(|rest| rest.trim().parse()) {
            Some(Ok(found)) if (1..=version).contains(&found) => Ok(found),
            Some(Ok(found)) => Err(format!(
                "the snapshot has format {found}, and this launchtrace reads up to format {version}"
            )),
            _ if is_header(header) => Err(format!(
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
            super::make_parent(path)?;
            let mut draft = Draft::begin(path)?;
            write!(draft.file(), "{} {}\n{body}", self.magic, self.version)?;
            draft.finish()
        };
        write().with_context(|| format!("cannot write the snapshot {}", path.display()))
    }
}

impl Stored {
    /// The [`lines`] after the header.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        lines(&self.text).skip(1)
    }

    /// `FILE:LINE: message`
    pub fn error(&self, line: usize, message: &str) -> anyhow::Error {
        anyhow!("{}:{line}: {message}", self.path.display())
    }
}

/// Why nothing can be judged without `--update`.
pub fn missing(path: &Path) -> String {
    format!("there is no snapshot {} yet", path.display())
}

/// What an update did, as the names of the snapshot's entries.
#[derive(Debug, Default, Serialize)]
pub struct Changes {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl Changes {
    /// Adds the entries in which `new` differs from `old`.
    pub fn note<K: Ord, V: PartialEq>(
        &mut self,
        old: &BTreeMap<K, V>,
        new: &BTreeMap<K, V>,
        name: impl Fn(&K) -> String,
    ) {
        for (key, value) in new {
            match old.get(key) {
                None => self.added.push(name(key)),
                Some(earlier) if earlier != value => self.changed.push(name(key)),
                Some(_) => {}
            }
        }
        let gone = old.keys().filter(|key| !new.contains_key(key));
        self.removed.extend(gone.map(name));
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.changed.is_empty() && self.removed.is_empty()
    }

    /// A line such as `added: NAME` for the first `limit` of each kind. The names are not escaped.
    pub fn lines(&self, limit: usize) -> Vec<String> {
        let kinds = [
            ("added", &self.added),
            ("changed", &self.changed),
            ("removed", &self.removed),
        ];
        let mut lines = Vec::new();
        for (verb, names) in kinds {
            let shown = names.iter().take(limit);
            lines.extend(shown.map(|name| format!("{verb}: {name}")));
            if names.len() > limit {
                let more = launchtrace_text::units::number((names.len() - limit) as u64);
                lines.push(format!("{verb}: {more} more; --all shows them"));
            }
        }
        lines
    }
}

/// The words before the [`accept_command`].
pub fn accept_lead(is_new: bool) -> &'static str {
    if is_new {
        "To write the snapshot:"
    } else {
        "If the change is intended, accept it:"
    }
}

/// This process's own command line, with `--update` after the verb.
pub fn accept_command() -> String {
    let mut words: Vec<String> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    words.insert(words.len().min(2), "--update".to_owned());
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
