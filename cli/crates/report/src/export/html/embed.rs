//! JSON that is safe inside a `<script>` element. Every string of the page passes through here, so
//! none can close the element or command a CI log, and each shows its control characters spelled out.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};

use crate::render::escape;

pub fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Embedded))?)
}

struct Embedded;

impl Formatter for Embedded {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        let text = escape::terminal(fragment);
        if text.contains(['\\', '<', '#']) {
            let escaped = text.replace('\\', r"\\").replace('<', r"\u003c");
            out.write_all(escaped.replace('#', r"\u0023").as_bytes())
        } else {
            out.write_all(text.as_bytes())
        }
    }

    fn write_char_escape<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        let control = match escape {
            CharEscape::Backspace => '\u{8}',
            CharEscape::FormFeed => '\u{c}',
            CharEscape::LineFeed => '\n',
            CharEscape::CarriageReturn => '\r',
            CharEscape::Tab => '\t',
            CharEscape::AsciiControl(byte) => byte.into(),
            printable => return CompactFormatter.write_char_escape(out, printable),
        };
        self.write_string_fragment(out, control.encode_utf8(&mut [0; 4]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn any_text_reads_back_as_a_terminal_shows_it(text in r#"([\x00-\x1f"\\<#\u{202e}]|.)*"#) {
            let mut json = Vec::new();
            write(&mut json, &text).unwrap();
            assert!(!json.contains(&b'<') && !json.contains(&b'#'));
            assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), escape::terminal(&text));
        }
    }
}
