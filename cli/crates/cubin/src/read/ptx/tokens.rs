//! Splits PTX into words, strings and punctuation.

use memchr::{memchr, memchr2, memmem};

/// The directives that end with their line, not with a semicolon. None is part of any code.
const LINE_DIRECTIVES: [&[u8]; 5] = [b".loc", b".file", b".version", b".target", b".address_size"];

/// The tokens of a text, without white space, comments and line directives. A dot starts a token,
/// so `add.s32` is two.
pub struct Tokens<'a> {
    rest: &'a [u8],
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text }
    }

    /// The text from the next token on, if there is one.
    pub fn onwards(&mut self) -> Option<&'a [u8]> {
        loop {
            let line = || memchr(b'\n', self.rest);
            let skip = match self.rest {
                [] => return None,
                // A fatbin pads its PTX with zeros.
                [..=b' ', ..] => Some(1),
                [b'/', b'/', ..] => line(),
                [b'/', b'*', comment @ ..] => memmem::find(comment, b"*/").map(|end| end + 4),
                [b'.', b'l' | b'f' | b'v' | b't' | b'a', ..]
                    if LINE_DIRECTIVES.contains(&word(self.rest)) =>
                {
                    line()
                }
                _ => return Some(self.rest),
            };
            self.rest = &self.rest[skip.unwrap_or(self.rest.len())..];
        }
    }

    /// Whether the last token runs straight into a dot, as an opcode does.
    pub fn has_suffix(&self) -> bool {
        self.rest.starts_with(b".")
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.onwards()?;
        let length = match text[0] {
            b'"' => memchr2(b'"', b'\n', &text[1..]).map_or(text.len(), |end| end + 2),
            first if first == b'.' || first == b'%' || is_in_word(first) => word(text).len(),
            _ => 1,
        };
        self.rest = &text[length..];
        Some(&text[..length])
    }
}

/// The first byte of `text`, and the rest of the word that it starts.
fn word(text: &[u8]) -> &[u8] {
    let rest = text[1..].iter().take_while(|&&byte| is_in_word(byte));
    &text[..1 + rest.count()]
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

/// A lone underscore is the operand that discards a result.
pub fn is_name(token: &[u8]) -> bool {
    is_in_word(token[0]) && !token[0].is_ascii_digit() && token != b"_"
}
