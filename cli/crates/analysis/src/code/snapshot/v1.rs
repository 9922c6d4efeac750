//! Format 1 of the snapshot of compiled code, which becomes format 2 as it is parsed.

use launchtrace_cubin::fingerprint::Scheme;
use launchtrace_files::snapshot::{Stored, first_word};

/// The scheme that a file's digests were worked out in.
pub fn scheme(stored: &Stored) -> Scheme {
    Scheme {
        counts_unused_labels: stored.version == 1,
        ignores_managed: stored.version == 1,
    }
}

/// A line of the file in format 2. Format 1 has no column of alignments after its fourth.
pub fn migrate(stored: &Stored, line: &str) -> String {
    if stored.version > 1 {
        return line.to_owned();
    }
    let name = (0..4).fold(line, |rest, _| first_word(rest).1);
    format!("{} - {name}", &line[..line.len() - name.len()])
}
