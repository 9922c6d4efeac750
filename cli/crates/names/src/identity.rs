//! What makes two kernels the same in different builds.

use std::cmp::Reverse;

use super::KernelName;
use super::tokens::{Kind, Token, tokens};

/// Test frameworks number the function of each test case by its line or its place in the file,
/// and that function is part of the name of every lambda and local type inside it.
const NUMBERED_TESTS: [&str; 3] = ["CATCH2_INTERNAL_", "C_A_T_C_H_", "DOCTEST_ANON_"];
/// Namespaces that depend on the build, as they begin in a mangled name.
const MANGLED_ACCIDENTS: [&str; 5] = ["_GLOBAL__N_", "_INTERNAL_", "CUB_", "THRUST_", "_V_"];
/// A template argument that is shorter than this is not worth a reference.
const WORTH_A_REFERENCE: usize = 16;

impl KernelName {
    /// The whole name, with namespaces, template arguments and parameters, and with nothing that
    /// follows the build directory, the targets, the library's version or the source's layout.
    /// In the parameters, `$2` stands for the second template argument.
    pub fn identity(&self) -> String {
        if self.base_name.starts_with("_Z") {
            return without_mangled_accidents(&self.base_name);
        }
        let mut parameters = self.omitted_parameters.clone();
        let mut arguments: Vec<_> = (1..).zip(last_list(&self.full_name, '<')).collect();
        arguments.retain(|(_, text)| text.len() >= WORTH_A_REFERENCE);
        arguments.sort_by_key(|(_, text)| Reverse(text.len()));
        for (number, text) in arguments {
            parameters = parameters.replace(text, &format!("${number}"));
        }
        without_test_numbers(&format!("{}{parameters}", self.full_name))
    }
}

pub(super) fn is_numbered_test(word: &str) -> bool {
    NUMBERED_TESTS.iter().any(|mark| word.contains(mark))
}

/// `CATCH2_INTERNAL_TEST_12` becomes `CATCH2_INTERNAL_TEST_`.
pub(super) fn without_test_numbers(name: &str) -> String {
    let bare = |word| {
        if is_numbered_test(word) {
            str::trim_end_matches(word, |c: char| c.is_ascii_digit())
        } else {
            word
        }
    };
    tokens(name).map(|token| bare(token.text)).collect()
}

/// Cleans a symbol that cannot be demangled. Each of its identifiers follows its own length.
fn without_mangled_accidents(symbol: &str) -> String {
    let (mut clean, mut rest) = (String::new(), symbol);
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        clean.push_str(&rest[..start]);
        rest = &rest[start..];
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = rest.len() - after.len();
        let length = rest[..digits].parse().ok();
        let word = length.and_then(|length: usize| after.get(..length));
        match word {
            Some(word)
                if MANGLED_ACCIDENTS
                    .iter()
                    .any(|start| word.starts_with(start)) =>
            {
                rest = &after[word.len()..];
            }
            _ => {
                clean.push_str(&rest[..digits]);
                rest = after;
            }
        }
    }
    clean + rest
}

/// The items of the last outermost list that opens with `bracket`.
pub(super) fn last_list(text: &str, bracket: char) -> Vec<&str> {
    let (mut items, mut start) = (Vec::new(), None);
    for token in tokens(text) {
        match (token.kind, token.depth) {
            (Kind::Open(open), 0) if open == bracket => {
                items.clear();
                start = Some(token.offset + 1);
            }
            (Kind::Comma, 1) | (Kind::Close(_), 0) => {
                items.extend(start.map(|start| text[start..token.offset].trim()));
                start = start.filter(|_| token.depth == 1).map(|_| token.offset + 1);
            }
            _ => {}
        }
    }
    items.retain(|item| !item.is_empty());
    items
}

/// An identity without the `const` of its parameters, which changes nothing that a kernel does.
pub fn without_const_parameters(identity: &str) -> String {
    let opens = |token: &Token| token.kind == Kind::Open('(') && token.depth == 0;
    let Some(list) = tokens(identity)
        .filter(opens)
        .last()
        .filter(|_| identity.ends_with(')'))
    else {
        return identity.to_owned();
    };
    let (name, parameters) = identity.split_at(list.offset);
    let mut bare = name.to_owned();
    for token in tokens(parameters) {
        match token.text {
            "const" => bare.truncate(bare.trim_end().len()),
            text => bare.push_str(text),
        }
    }
    bare
}
