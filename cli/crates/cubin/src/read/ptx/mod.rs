//! The functions and variables of a PTX module.

mod digests;
mod tokens;

use memchr::{memchr, memchr2, memmem};
use rustc_hash::FxHashMap;
use tokens::{Tokens, is_name};

use super::error::{Fault, corrupt};
use super::graph::{Contents, Graph, Node, NodeId, Role};
use crate::binary::{Compiler, Resources};
use crate::fingerprint::{Scheme, combine, digest};
use crate::target::{CodeKind, Features, Target};

/// The state spaces of variables that have a name to go by.
const SPACES: [&[u8]; 5] = [
    b".global",
    b".const",
    b".texref",
    b".surfref",
    b".samplerref",
];
/// The option that `-lineinfo` leaves for the driver's compiler, which changes no instruction.
const LINE_INFO: &str = "--generate-line-info";
/// The version and the compiler are named within this many bytes of the start.
const PREAMBLE_BYTES: usize = 1024;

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

/// Parses a module. `options` are what its fatbin keeps for the driver's compiler.
pub fn parse<'a>(text: &'a [u8], options: &str, scheme: Scheme) -> Result<Contents<'a>, Fault> {
    let target = target(text).ok_or_else(|| corrupt("it has no .target directive"))?;
    let options_that_count = options.split_whitespace().filter(|&each| each != LINE_INFO);
    let mut settings: Vec<_> = options_that_count
        .map(|option| digest(option.as_bytes()))
        .collect();
    let mut graph = Graph::default();
    let mut by_name = FxHashMap::default();
    let mut rest = text;
    while let Some(start) = Tokens::new(rest).onwards() {
        let (length, has_block) =
            extent(start).ok_or_else(|| corrupt("its last statement has no end"))?;
        let (statement, after) = start.split_at(length);
        rest = after;
        match declared(statement, has_block) {
            Some(node) => {
                // A function can be declared both before and after it is defined.
                let id = NodeId(graph.nodes.len());
                if node.role != Role::Import || !by_name.contains_key(node.symbol) {
                    by_name.insert(node.symbol, id);
                    graph.nodes.push(node);
                }
            }
            None if statement == b";" || statement.starts_with(b".section") => {}
            // What is not understood, such as a pragma, may bear on every kernel.
            None => settings.extend(Tokens::new(statement).map(digest)),
        }
    }
    let settings = combine(settings);
    for node in &mut graph.nodes {
        digests::fill_in(node, &by_name, scheme);
        node.attributes = combine([node.attributes, settings]);
    }
    Ok(Contents {
        target,
        relocatable: false,
        graph,
        compilers: compiler(text, options).into_iter().collect(),
    })
}

/// The function or variable that `statement` declares, with no digests yet.
fn declared(statement: &[u8], has_block: bool) -> Option<Node<'_>> {
    let mut tokens = Tokens::new(statement);
    let mut directives = Vec::new();
    let mut depth = 0;
    let (symbol, from_symbol) = loop {
        let onwards = tokens.onwards()?;
        match tokens.next()? {
            b"{" => return None,
            b"(" => depth += 1,
            b")" => depth -= 1,
            _ if depth > 0 => {}
            token if is_name(token) => break (token, onwards),
            token => directives.push(token),
        }
    };
    let has = |directive: &[u8]| directives.contains(&directive);
    let role = if has(b".entry") && has_block {
        Role::Kernel {
            code_bytes: from_symbol.len() as u64,
            resources: Resources::default(),
        }
    } else if has(b".func") && has_block {
        Role::Function
    } else if has(b".shared") || has(b".local") {
        Role::Storage
    } else if has(b".entry") || has(b".func") || has(b".extern") {
        Role::Import
    } else if SPACES.into_iter().any(has) {
        let initialised = tokens.any(|token| token == b"=");
        Role::Variable { initialised }
    } else {
        return None;
    };
    Some(Node {
        symbol,
        role,
        exported: digests::LINKAGES.into_iter().any(has),
        text: statement,
        ..Node::default()
    })
}

/// A fatbin drops the comment that names the compiler, which leaves the language's version.
fn compiler(text: &[u8], options: &str) -> Option<Compiler> {
    let preamble = String::from_utf8_lossy(&text[..text.len().min(PREAMBLE_BYTES)]);
    let word_after = |mark| preamble.split_once(mark)?.1.split_whitespace().next();
    let (tool, version) = match word_after(", V").filter(|_| preamble.contains("Cuda comp")) {
        Some(version) => ("NVVM", version),
        None => ("PTX ISA", word_after(".version")?),
    };
    Some(Compiler {
        tool: tool.to_owned(),
        version: version.to_owned(),
        flags: options.to_owned(),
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

/// The length of a statement's text, and whether it ends with a block rather than a semicolon.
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

#[cfg(test)]
mod tests {
    use super::super::symbols::Symbols;
    use super::*;
    use crate::binary::Entry;

    fn kernels(body: &str) -> Vec<(String, u64)> {
        let text = format!("// .entry comment() {{\n.version 8.0\n.target sm_90a, debug\n{body}");
        let contents = parse(text.as_bytes(), "", Scheme::default()).unwrap();
        assert_eq!(contents.target.to_string(), "compute_90a");
        let (entries, _) = contents.graph.list(&Symbols::default());
        let named = |entry: &Entry| (entry.symbol.to_string(), entry.fingerprint.digest());
        entries.iter().map(named).collect()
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
    fn labels_registers_and_lines_count_by_their_use() {
        let digest = |body: &str| kernels(&format!(".entry a() {{ {body} }}"))[0].1;
        let first = digest(".reg .b32 %r<3>; $L__BB0_1: mov.u32 %r1, %r2; bra $L__BB0_1;");
        let renumbered = ".reg .b32 %r<9>;\n.loc 1 2 3\n$L__BB7_2: mov.u32 %r8,%r4; bra $L__BB7_2;";
        assert_eq!(first, digest(renumbered));
        for other in [
            ".reg .b32 %r<3>; $L__BB0_1: mov.u32 %r1, %r2; bra $L__BB0_2;",
            ".reg .b32 %r<3>; $L__BB0_1: mov.u32 %r1, %r1; bra $L__BB0_1;",
        ] {
            assert_ne!(first, digest(other), "{other}");
        }
        let read = |register| digest(&format!(".reg .b32 %r<3>; mov.u32 %r1, {register};"));
        assert_ne!(read("%envreg1"), read("%envreg2"));
    }

    #[test]
    fn a_label_counts_only_if_something_names_it() {
        let digest = |body: &str| kernels(&format!(".entry a() {{ {body} }}"))[0].1;
        let plain = digest("bra $L__BB0_1; trap; $L__BB0_1: ret;");
        let marked = "$L__func_begin0: bra $L__BB0_1; $L__tmp1: trap; $L__BB0_1: ret; $L__end0:";
        assert_eq!(plain, digest(marked));
        assert_ne!(plain, digest("bra $L__BB0_1; $L__BB0_1: trap; ret;"));
        assert_ne!(
            digest("$L__BB0_1: trap; ret; bra $L__BB0_1;"),
            digest("trap; $L__BB0_1: ret; bra $L__BB0_1;")
        );
    }

    #[test]
    fn an_opcode_is_no_call_of_its_namesake() {
        let with = |body| {
            kernels(&format!(
                ".entry a() {{ add.s32; }} .entry add() {{ {body} }}"
            ))
        };
        assert_eq!(with("ret;")[0], with("trap;")[0]);
    }
}
