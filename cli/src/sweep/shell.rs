//! Puts the values of parameters into shell commands, where they stay text.

use launchtrace_analysis::sweep::template::fill;

/// The words as a shell command.
pub fn joined(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// A shell command in which each name becomes the variable that `variable` gives. The shell never
/// parses a value, wherever it stands.
pub fn script(template: &str, variable: impl Fn(&str) -> String) -> String {
    fill(template, |name, before| {
        let quote = open_quote(before);
        format!("{quote}\"${{{}}}\"{quote}", variable(name))
    })
}

/// A shell command with its values, as a person would type it.
pub fn typed<'v>(template: &str, value: impl Fn(&str) -> &'v str) -> String {
    fill(template, |name, before| {
        let (value, quote) = (value(name), open_quote(before));
        match shlex::try_quote(value).unwrap_or_default() {
            plain if plain == value => plain.into_owned(),
            quoted => format!("{quote}{quoted}{quote}"),
        }
    })
}

/// The quote that is open at the end of a shell command, or nothing. `shlex` cannot tell, since it
/// does not know `$(`.
fn open_quote(command: &str) -> &'static str {
    // Each `$(` starts afresh, so the quotes around it wait here for its `)`.
    let (mut quote, mut outer, mut rest) = ("", Vec::new(), command.chars().peekable());
    while let Some(next) = rest.next() {
        match (quote, next) {
            ("'", '\'') | ("\"", '"') => quote = "",
            ("'", _) => {}
            (_, '\\') => drop(rest.next()),
            (_, '$') if rest.next_if_eq(&'(').is_some() => outer.push(std::mem::take(&mut quote)),
            ("", '(') => outer.push(""),
            ("", ')') => quote = outer.pop().unwrap_or(""),
            ("", '\'') => quote = "'",
            ("", '"') => quote = "\"",
            _ => {}
        }
    }
    quote
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_value_is_one_word_of_text_whatever_quotes_are_around_it() {
        let template = r#"printf '[%s]' {v} "a {v}" 'b {v}' \"{v} "$(printf %s {v})""#;
        for value in ["x  y", "", "*", "'; echo no; '", "\"$(echo no)`echo no`\\"] {
            let expected = format!("[{value}][a {value}][b {value}][\"{value}][{value}]");
            for command in [script(template, |_| "V".into()), typed(template, |_| value)] {
                let done = Command::new("sh")
                    .args(["-c", &command])
                    .env("V", value)
                    .output();
                assert_eq!(String::from_utf8(done.unwrap().stdout).unwrap(), expected);
            }
        }
    }
}
