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

/// Replaces each name by its `value`, which is also told the text before the name.
pub fn fill(template: &str, value: impl Fn(&str, &str) -> String) -> String {
    let filled = MARKS.replace_all(template, |mark: &Captures<'_>| match mark.name("name") {
        Some(name) => value(name.as_str(), &template[..name.start() - 1]),
        None => mark
            .name("literal")
            .map_or(&mark[0], |literal| literal.as_str())
            .to_owned(),
    });
    filled.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_in_single_braces_is_filled() {
        let template = "{a} ${a} {{a}} {} {a,b} {print $1} -D{a}{a}";
        assert_eq!(
            fill(template, |_, _| "{a}1".to_owned()),
            "{a}1 ${a} {a} {} {a,b} {print $1} -D{a}1{a}1"
        );
        assert_eq!(names(template).count(), 3);
    }
}
