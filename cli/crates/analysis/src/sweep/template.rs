//! Text with `{name}` in it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// `${name}` is the shell's, and `{{name}}` stands for `{name}` itself.
static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    let name = "[A-Za-z_][A-Za-z0-9_-]*";
    let marks = format!(r"\$\{{{name}\}}|\{{(?<literal>\{{{name}\}})\}}|\{{(?<name>{name})\}}");
    Regex::new(&marks).expect("it is a constant")
});

pub fn names(template: &str) -> impl Iterator<Item = &str> {
    let marks = MARKS.captures_iter(template);
    marks.filter_map(|mark| Some(mark.name("name")?.as_str()))
}

/// `value` is given each name, with the text before it.
fn fill(template: &str, value: impl Fn(&str, &str) -> String) -> String {
    let filled = MARKS.replace_all(template, |mark: &Captures<'_>| match mark.name("name") {
        Some(name) => value(name.as_str(), &template[..name.start() - 1]),
        None => mark
            .name("literal")
            .map_or(&mark[0], |it| it.as_str())
            .to_owned(),
    });
    filled.into_owned()
}

/// An argument or a path.
pub fn word<'v>(template: &str, value: impl Fn(&str) -> &'v str) -> String {
    fill(template, |name, _| value(name).to_owned())
}

/// A shell command in which each name becomes the variable that `variable` gives. The shell never
/// parses a value, wherever it stands.
pub fn script(template: &str, variable: impl Fn(&str) -> String) -> String {
    fill(template, |name, before| {
        let quote = open_quote(before);
        format!("{quote}\"${{{}}}\"{quote}", variable(name))
    })
}

/// The same command as a person would type it.
pub fn typed<'v>(template: &str, value: impl Fn(&str) -> &'v str) -> String {
    fill(template, |name, before| {
        let (value, quote) = (value(name), open_quote(before));
        match shlex::try_quote(value).unwrap_or_default() {
            plain if plain == value => plain.into_owned(),
            quoted => format!("{quote}{quoted}{quote}"),
        }
    })
}

/// The quote that is open at the end of a shell command, or nothing.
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
    fn only_a_name_in_single_braces_is_filled() {
        let template = "{a} ${a} {{a}} {} {a,b} {print $1} -D{a}{a}";
        assert_eq!(
            word(template, |_| "{a}1"),
            "{a}1 ${a} {a} {} {a,b} {print $1} -D{a}1{a}1"
        );
        assert_eq!(names(template).count(), 3);
    }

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
