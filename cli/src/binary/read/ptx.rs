//! The kernels of a PTX module.

use std::hash::Hasher;
use std::sync::LazyLock;

use memchr::{memchr, memchr2, memmem};
use regex::bytes::Regex;
use twox_hash::XxHash3_64;

use super::{Code, Contents, Fault, corrupt};
use crate::binary::target::Features;
use crate::binary::{CodeKind, Resources, Target};

const ENTRY: &[u8] = b".entry";

/// Local names that carry the function's position in its module, which says nothing of its code.
static NUMBERED_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\$L__BB[0-9]+|__local_depot[0-9]+").expect("the pattern is valid")
});

/// Whether `head` starts as PTX must: with `.version`, after any comments.
pub fn is_start(head: &[u8]) -> bool {
    let first_word = |text: &[u8]| {
        text.iter()
            .position(|&byte| byte == b'.' || byte.is_ascii_alphabetic())
    };
    find_in_code(head, first_word).is_some_and(|at| head[at..].starts_with(b".version"))
}

/// The first position that `find` gives outside comments and strings.
fn find_in_code(text: &[u8], find: impl Fn(&[u8]) -> Option<usize>) -> Option<usize> {
    let (mut code, mut found) = (0, find(text)?);
    while let Some(at) = memchr2(b'/', b'"', &text[code..found]).map(|at| code + at) {
        code = at
            + match &text[at..] {
                [b'/', b'/', comment @ ..] => 2 + memchr(b'\n', comment)?,
                [b'/', b'*', comment @ ..] => 4 + memmem::find(comment, b"*/")?,
                [b'"', string @ ..] => 2 + memchr2(b'"', b'\n', string)?,
                _ => 1,
            };
        if code > found {
            found = code + find(&text[code..])?;
        }
    }
    Some(found)
}

pub fn parse(text: &[u8]) -> Result<Contents<'_>, Fault> {
    let target = target(text).ok_or_else(|| corrupt("it has no .target directive"))?;
    let finder = memmem::Finder::new(ENTRY);
    let mut kernels = Vec::new();
    let mut rest = text;
    while let Some(at) = find_in_code(rest, |text| finder.find(text)) {
        let after = &rest[at + ENTRY.len()..];
        if !after.first().is_some_and(u8::is_ascii_whitespace) {
            rest = after;
            continue;
        }
        let definition = after.trim_ascii_start();
        let symbol = identifier(definition);
        let (length, has_body) =
            extent(definition).ok_or_else(|| corrupt("a kernel has no end"))?;
        if has_body && !symbol.is_empty() {
            kernels.push(Code {
                symbol,
                bytes: length as u64,
                digest: digest(&definition[symbol.len()..length]),
                resources: Resources::default(),
            });
        }
        rest = &definition[length..];
    }
    Ok(Contents {
        target,
        relocatable: false,
        kernels,
    })
}

fn target(text: &[u8]) -> Option<Target> {
    let start = find_in_code(text, |text| memmem::find(text, b".target"))?;
    let line = text[start..].split(|&byte| byte == b'\n').next()?;
    let name = identifier(&line[memmem::find(line, b"sm_")? + 3..]);
    let (digits, features) = match name {
        [digits @ .., b'a'] => (digits, Features::Architecture),
        [digits @ .., b'f'] => (digits, Features::Family),
        digits => (digits, Features::Baseline),
    };
    Some(Target {
        kind: CodeKind::Ptx,
        sm: str::from_utf8(digits).ok()?.parse().ok()?,
        features,
    })
}

fn identifier(text: &[u8]) -> &[u8] {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$%".contains(byte);
    &text[..text.iter().take_while(is_part).count()]
}

/// The length of a kernel's text, and whether it is a definition rather than a declaration.
fn extent(text: &[u8]) -> Option<(usize, bool)> {
    let mut end = find_in_code(text, |text| memchr2(b'{', b';', text))? + 1;
    if text[end - 1] == b';' {
        return Some((end, false));
    }
    let mut depth = 1_usize;
    while depth > 0 {
        end += find_in_code(&text[end..], |text| memchr2(b'{', b'}', text))? + 1;
        depth = if text[end - 1] == b'{' {
            depth + 1
        } else {
            depth - 1
        };
    }
    Some((end, true))
}

fn digest(code: &[u8]) -> u64 {
    let mut hasher = XxHash3_64::new();
    NUMBERED_NAME
        .split(code)
        .for_each(|part| hasher.write(part));
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernels(body: &str) -> Vec<(String, u64)> {
        let text = format!("// .entry comment() {{\n.version 8.0\n.target sm_90a, debug\n{body}");
        let contents = parse(text.as_bytes()).unwrap();
        assert_eq!(contents.target.to_string(), "compute_90a");
        let name = |code: &Code| String::from_utf8_lossy(code.symbol).into_owned();
        contents
            .kernels
            .iter()
            .map(|c| (name(c), c.digest))
            .collect()
    }

    #[test]
    fn only_definitions_are_kernels() {
        let found = kernels(
            ".file 1 \"a .entry b\"\n.extern .entry elsewhere();\n.func helper() {}\n\
             .visible .entry a() { { ret; } // }\n}\n.entry\tb{}",
        );
        let names: Vec<_> = found.iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["a", "b"]);
    }

    #[test]
    fn block_comments_and_strings_are_not_code() {
        assert!(is_start(b"/*\nCopyright\n*/\n.version 8.0\n"));
        assert!(!is_start(b"/* .version */ int main;"));
        let found = kernels(
            "/*\n.entry gone() {}\n*/\n.file 1 \"/*/a.cu\"\n\
             .entry a() /* ; */ { /* { */ ret; }\n.entry b() {}",
        );
        let names: Vec<_> = found.iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["a", "b"]);
    }

    #[test]
    fn a_kernels_position_is_not_part_of_its_code() {
        let first = kernels(".entry a() { bra $L__BB0_1; }");
        assert_eq!(first, kernels(".entry a() { bra $L__BB12_1; }"));
        assert_ne!(first, kernels(".entry a() { bra $L__BB0_2; }"));
    }
}
