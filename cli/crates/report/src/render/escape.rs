//! Keeps text from a traced program or a binary as text in Markdown, HTML and CI logs.

use std::sync::LazyLock;

pub use launchtrace_text::escape::terminal;
use regex::Regex;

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
pub fn html(text: &str) -> String {
    let text = terminal(text).replace('&', "&amp;");
    let text = text.replace('<', "&lt;").replace('"', "&quot;");
    // `##` can begin a command in a CI log.
    text.replace("##", "#&#35;")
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

/// Escapes a whole message of one line or several, which a terminal or a CI log may show.
pub fn lines(text: &str) -> String {
    let line = |line| super::ci_log::inert(&terminal(line)).into_owned();
    Vec::from_iter(text.lines().map(line)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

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
