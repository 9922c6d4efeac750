//! Reads the text files that people edit, and helps with their slips.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The file's text without a byte-order mark.
pub fn read(path: &Path, max_mebibytes: u64) -> io::Result<String> {
    let limit = max_mebibytes << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!(
            "it is larger than {max_mebibytes} MiB"
        )));
    }
    let mut text =
        String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// The most similar of `known`.
pub fn nearest<'k>(word: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let word: String = word.to_lowercase().chars().take(200).collect();
    let scored = known
        .into_iter()
        .map(|it| (strsim::jaro_winkler(&word, &it.to_lowercase()), it));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it)
}
