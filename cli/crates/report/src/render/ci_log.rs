//! Keeps output from being a command in a CI log.
//!
//! GitHub obeys a line that starts with `::name::`, after any white space, and `##[name]` anywhere.
//! Azure Pipelines and TeamCity obey `##vso[…]` and `##teamcity[…]`. Wrapping and cutting decide what
//! starts a line, so this works on finished lines.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::LazyLock;

use regex::Regex;

/// `line` with a backslash in each command. Outside code, Markdown does not show it.
pub fn inert(line: &str) -> Cow<'_, str> {
    static BRACKETED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(##[A-Za-z]*)\[").expect("the pattern is valid"));
    let mut text = line.trim_start();
    while let Some((_, rest)) = text
        .strip_prefix('\x1b')
        .and_then(|style| style.split_once('m'))
    {
        text = rest.trim_start();
    }
    let mut inert = BRACKETED.replace_all(line, r"$1\[");
    if text.starts_with("::") {
        inert.to_mut().insert(line.len() - text.len(), '\\');
    }
    inert
}

/// Passes on each line, made [`inert`], once it has ended.
pub struct Lines<'a> {
    out: &'a mut dyn Write,
    line: Vec<u8>,
}

impl<'a> Lines<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        let line = Vec::new();
        Self { out, line }
    }
}

impl Write for Lines<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                let line = String::from_utf8_lossy(&self.line);
                self.out.write_all(inert(&line).as_bytes())?;
                self.line.clear();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Spells `##` another way in what `serde_json` writes, which never divides it between two writes.
pub struct Json<W>(pub W);

impl<W: Write> Write for Json<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.contains(&b'#') {
            let text = String::from_utf8_lossy(bytes).replace("##", r"#\u0023");
            self.0.write_all(text.as_bytes())?;
        } else {
            self.0.write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_get_a_backslash_and_nothing_else_does() {
        for (line, expected) in [
            ("::warning::a", r"\::warning::a"),
            (" \u{a0}::error::a", " \u{a0}\\::error::a"),
            ("  \x1b[1m ::error::a", "  \x1b[1m \\::error::a"),
            ("a ###[error]b ##vso[c]", r"a ###\[error]b ##vso\[c]"),
            ("## cub::sort::keys [0]", "## cub::sort::keys [0]"),
        ] {
            assert_eq!(inert(line), expected);
        }
    }
}
