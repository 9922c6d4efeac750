//! The kernels of a PTX module.

use std::hash::Hasher;
use std::sync::LazyLock;

use memchr::{memchr, memchr3_iter, memmem};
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
    directives(head)
        .next()
        .is_some_and(|line| line.starts_with(b".version"))
}

pub fn parse(text: &[u8]) -> Result<Contents<'_>, Fault> {
    let target = target(text).ok_or_else(|| corrupt("it has no .target directive"))?;
    let finder = memmem::Finder::new(ENTRY);
    let mut kernels = Vec::new();
    let mut rest = text;
    while let Some(at) = finder.find(rest) {
        let (before, after) = (&rest[..at], &rest[at + ENTRY.len()..]);
        if !is_directive(before, after) {
            rest = &after[memchr(b'\n', after).unwrap_or(after.len())..];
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

fn directives(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| line.starts_with(b".") || line.first().is_some_and(u8::is_ascii_alphabetic))
}

fn target(text: &[u8]) -> Option<Target> {
    let line = directives(text).find_map(|line| line.strip_prefix(b".target"))?;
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

/// Whether a `.entry` between these texts is the directive, not part of a comment or a file name.
fn is_directive(before: &[u8], after: &[u8]) -> bool {
    let line = before
        .rsplit(|&byte| byte == b'\n')
        .next()
        .unwrap_or(before);
    let is_linkage = matches!(line.trim_ascii(), b"" | b".visible" | b".weak" | b".extern");
    is_linkage && after.first().is_some_and(u8::is_ascii_whitespace)
}

fn identifier(text: &[u8]) -> &[u8] {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$%".contains(byte);
    &text[..text.iter().take_while(is_part).count()]
}

/// The length of a kernel's text, and whether it is a definition rather than a declaration.
fn extent(text: &[u8]) -> Option<(usize, bool)> {
    let open = memchr::memchr2(b'{', b';', text)?;
    if text[open] == b';' {
        return Some((open + 1, false));
    }
    let mut depth = 0_usize;
    let mut comment_end = 0;
    for at in memchr3_iter(b'{', b'}', b'/', &text[open..]).map(|at| open + at) {
        match &text[at..] {
            _ if at < comment_end => {}
            [b'/', b'/', comment @ ..] => comment_end = at + 2 + memchr(b'\n', comment)?,
            [b'{', ..] => depth += 1,
            [b'}', ..] if depth == 1 => return Some((at + 1, true)),
            [b'}', ..] => depth -= 1,
            _ => {}
        }
    }
    None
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
    fn a_kernels_position_is_not_part_of_its_code() {
        let first = kernels(".entry a() { bra $L__BB0_1; }");
        assert_eq!(first, kernels(".entry a() { bra $L__BB12_1; }"));
        assert_ne!(first, kernels(".entry a() { bra $L__BB0_2; }"));
    }
}
