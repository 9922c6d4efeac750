//! The parts of a name that depend on how it was built: versions, target lists and path hashes.

use super::tokens::{Kind, tokens};

/// Under `-rdc`, a kernel with internal linkage is `__nv_static_<n>_<n-byte file id>_<symbol>`.
pub fn strip_static_prefix(symbol: &str) -> &str {
    let stripped = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse().ok()?..)?.strip_prefix('_')
    };
    stripped().filter(|rest| !rest.is_empty()).unwrap_or(symbol)
}

/// Drops what optimisers and linkers append: `.isra.0`, `.cold`, `@plt`, ` [clone .part.1]`.
pub fn strip_clone_suffix(symbol: &str) -> &str {
    const SUFFIXES: [&str; 11] = [
        " [clone ",
        "@",
        ".isra.",
        ".part.",
        ".constprop.",
        ".cold",
        ".lto_priv.",
        ".llvm.",
        ".localalias",
        ".__uniq.",
        "._omp_fn.",
    ];
    let end = SUFFIXES.iter().filter_map(|mark| symbol.find(mark)).min();
    &symbol[..end.unwrap_or(symbol.len())]
}

/// A demangled name without its accidental namespaces, and with `> >` written `>>`.
pub fn remove(name: &str) -> String {
    let mut clean = String::with_capacity(name.len());
    let mut tokens = tokens(name).peekable();
    while let Some(token) = tokens.next() {
        let next = tokens.peek().map(|next| next.kind);
        match (token.kind, next) {
            (Kind::Word, Some(Kind::Scope)) if is_accidental_namespace(token.text) => {
                tokens.next();
            }
            (Kind::Space, Some(Kind::Close('>'))) => {}
            _ => clean.push_str(token.text),
        }
    }
    clean
}

fn is_accidental_namespace(word: &str) -> bool {
    const BEFORE_VERSION: [&str; 5] = ["CUB_", "THRUST_", "_V_", "__cxx", "__version_bump_ver"];
    let versioned = |prefix: &&str| {
        word.strip_prefix(prefix)
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let abi_number = word
        .strip_prefix("__")
        .is_some_and(|rest| rest.parse::<u32>().is_ok());
    abi_number || word.starts_with("_INTERNAL_") || BEFORE_VERSION.iter().any(versioned)
}
