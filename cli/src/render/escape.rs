//! Keeps text from a traced program or a binary as text, whatever it contains.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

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

/// Text that Markdown shows literally, in a paragraph, heading, list item or table cell.
pub fn markdown(text: &str) -> String {
    // GitHub finds mentions and issues after it has dropped any backslash, but never in code.
    static REFERENCES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(?:@[\w-]+|#\d+|\bGH-\d+)+").expect("the pattern is valid")
    });
    let text = terminal(text);
    let (mut escaped, mut done) = (String::with_capacity(text.len()), 0);
    for reference in REFERENCES.find_iter(&text) {
        push_without_markup(&mut escaped, &text[done..reference.start()]);
        escaped += &markdown_code(reference.as_str());
        done = reference.end();
    }
    push_without_markup(&mut escaped, &text[done..]);
    escaped
}

fn push_without_markup(escaped: &mut String, text: &str) {
    let chars: Vec<char> = text.chars().collect();
    for (at, &c) in chars.iter().enumerate() {
        if is_markup(&chars, at) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
}

/// `text` as a Markdown code span. In a table, use [`Column::code`](super::Column::code).
pub fn markdown_code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let text = terminal(text);
    let longest_run = most_backticks(&text);
    let fence = "`".repeat(longest_run + 1);
    let pad = if longest_run > 0 { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// The length of the longest run of backticks, which a fence around `text` has to exceed.
pub(super) fn most_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Text for an element or a quoted attribute.
pub(crate) fn html(text: &str) -> String {
    let text = terminal(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('"', "&quot;")
}

fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
                | '\u{2066}'..='\u{2069}' | '\u{feff}'
        )
}

fn is_markup(chars: &[char], at: usize) -> bool {
    let (before, after) = (&chars[..at], &chars[at + 1..]);
    let is_word = |c: Option<&char>| c.is_some_and(|c| c.is_alphanumeric());
    let ends_marker = after.first().is_none_or(|&c| c == ' ');
    match chars[at] {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' | '#' | '@' => true,
        '_' => !(is_word(before.last()) && is_word(after.first())),
        // List markers, rules and heading underlines count only at the start of a line.
        '-' | '+' | '=' => before.iter().all(|&c| c == ' ') && !is_word(after.first()),
        '.' | ')' if ends_marker => at > 0 && before.iter().all(char::is_ascii_digit),
        // Bare addresses would become links.
        '.' => before.ends_with(&['w'; 3]),
        ':' => after.starts_with(&['/'; 2]),
        _ => false,
    }
}

/// Like [`terminal`], for a whole message of one line or several, which a CI log may show.
pub fn lines(text: &str) -> String {
    let line = |line| super::ci_log::inert(&terminal(line)).into_owned();
    Vec::from_iter(text.lines().map(line)).join("\n")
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

    #[test]
    fn markdown_escapes_markup_and_nothing_else() {
        assert_eq!(markdown("k<int*> | [a](b)"), r"k\<int\*\> \| \[a\](b)");
        assert_eq!(markdown("_a_ http://b"), r"\_a\_ http\://b");
        assert_eq!(markdown("- item"), r"\- item");
        assert_eq!(markdown("1. item"), r"1\. item");
        for plain in ["cub::radix_sort", "4.5 µs", "-3", "+12 %"] {
            assert_eq!(markdown(plain), plain);
        }
    }

    #[test]
    fn mentions_and_issues_become_code() {
        for (text, escaped) in [
            ("ask @octocat", "ask `@octocat`"),
            ("@org/team", "`@org`/team"),
            ("a/b#12, gh-3", "a/b`#12`, `gh-3`"),
            ("@a@b#1_c_", r"`@a@b#1`\_c\_"),
            ("`#1`", r"\``#1`\`"),
            ("# high-3 @", r"\# high-3 \@"),
        ] {
            assert_eq!(markdown(text), escaped);
        }
    }

    #[test]
    fn code_span_cannot_be_closed_from_inside() {
        assert_eq!(markdown_code("k<int>"), "`k<int>`");
        assert_eq!(markdown_code("a``b\n"), r"``` a``b\n ```");
    }
}
