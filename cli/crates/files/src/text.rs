//! Reads text files as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Editors, chat programs and web pages put these characters where a space was typed.
const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// The text of a file of at most that size, without its byte-order mark.
pub fn read(path: &Path, max_mebibytes: u64) -> io::Result<String> {
    let limit = max_mebibytes << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        let message = format!("it is larger than {max_mebibytes} MiB");
        return Err(io::Error::other(message));
    }
    let text = str::from_utf8(&bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The text with a plain space for each no-break one.
pub fn with_plain_spaces(text: &str) -> String {
    text.replace(NO_BREAK_SPACES, " ")
}
