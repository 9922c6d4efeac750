//! Keeps text from a traced program or a binary as text on a terminal and in a stored file.

use std::borrow::Cow;

/// Spells out whatever could move the cursor, restyle the terminal or reorder a line.
pub fn terminal(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_invisible(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
                | '\u{2066}'..='\u{2069}' | '\u{feff}'
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_spells_out_controls_and_bidi_overrides() {
        assert_eq!(terminal("a\x1b[2J\nb"), r"a\u{1b}[2J\nb");
        assert_eq!(terminal("\u{9b}\u{202e}"), r"\u{9b}\u{202e}");
        assert!(matches!(terminal("sort<é> ×2"), Cow::Borrowed(_)));
    }
}
