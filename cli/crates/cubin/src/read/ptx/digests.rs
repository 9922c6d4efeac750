//! Digests one PTX definition, with the names that the compiler made up replaced by ordinals.

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tokens::{Tokens, is_name};
use crate::fingerprint::{Attribute, Scheme, digest};
use crate::read::graph::{Node, NodeId, Role};

/// The directives that say who may link to a definition, which does not change what it does.
pub const LINKAGES: [&[u8]; 3] = [b".visible", b".weak", b".common"];

/// Fills in the digests and references of `node`. `module` has every name that it could refer to.
pub fn fill_in(node: &mut Node, module: &FxHashMap<&[u8], NodeId>, scheme: Scheme) {
    if node.role == Role::Import {
        return;
    }
    let unused_labels = digest_without(&FxHashSet::default(), node, module);
    // `-lineinfo` adds labels that only debug sections name. Few functions need this second pass.
    if !unused_labels.is_empty() && !scheme.counts_unused_labels {
        node.references.clear();
        node.addresses.clear();
        digest_without(&unused_labels, node, module);
    }
}

/// Digests `node` as if it lacked `labels`, and returns its other labels that nothing in it names.
fn digest_without<'a>(
    labels: &FxHashSet<&[u8]>,
    node: &mut Node<'a>,
    module: &FxHashMap<&[u8], NodeId>,
) -> FxHashSet<&'a [u8]> {
    let mut unused_labels = FxHashSet::default();
    let mut text = Vec::with_capacity(node.text.len());
    let mut locals: FxHashMap<&[u8], u32> = FxHashMap::default();
    // `%r<9>` declares `%r0` to `%r8`. Any other register, such as `%clock64`, is the hardware's.
    let mut register_stems = FxHashSet::default();
    let mut body_start = None;
    let mut in_call = false;
    let mut tokens = Tokens::new(node.text);
    while let Some(token) = tokens.next() {
        match token {
            b"call" => in_call = true,
            b";" => in_call = false,
            b".callprototype" | b".calltargets" => node.calls_by_pointer = true,
            _ => {}
        }
        let mut is_local = false;
        if token[0] == b'%' {
            if tokens.onwards().is_some_and(|next| next[0] == b'<') {
                register_stems.insert(token);
                tokens.find(|&token| token == b">");
            }
            let digits = token.iter().rev().take_while(|byte| byte.is_ascii_digit());
            let stem = &token[..token.len() - digits.count()];
            is_local = register_stems.contains(stem);
            text.extend(if is_local { stem } else { token });
        } else if is_name(token) && !tokens.has_suffix() {
            if let Some(&id) = module.get(token) {
                node.references.push(id);
                if !in_call && token != node.symbol {
                    node.addresses.push(id);
                }
                text.push(b'@');
            } else if is_made_up(token) {
                if labels.contains(token) {
                    tokens.find(|&token| token == b":");
                    continue;
                }
                if locals.contains_key(token) {
                    unused_labels.remove(token);
                } else if tokens.onwards().is_some_and(|next| next[0] == b':') {
                    unused_labels.insert(token);
                }
                is_local = true;
            } else {
                text.extend(token);
            }
        } else if !LINKAGES.contains(&token) {
            if token == b"{" {
                body_start.get_or_insert(text.len());
            }
            text.extend(token);
        } else {
            continue;
        }
        if is_local {
            let next = locals.len() as u32;
            text.push(b'#');
            text.extend(locals.entry(token).or_insert(next).to_le_bytes());
        }
        text.push(b' ');
    }
    match node.role {
        Role::Kernel { .. } => {
            let (header, body) = text.split_at(body_start.unwrap_or(0));
            (node.attributes, node.instructions) = (digest(header), digest(body));
            let (parameters, directives) =
                header.split_at(memmem::rfind(header, b")").unwrap_or(0));
            let directives = directives.split(|&byte| byte == b'.').map(|directive| {
                match memmem::find(directive, b"cluster") {
                    Some(_) => (Attribute::Clusters, directive),
                    None => (Attribute::LaunchBounds, directive),
                }
            });
            node.each_attribute =
                Attribute::digests(directives.chain([(Attribute::Parameters, parameters)]));
        }
        Role::Function => node.instructions = digest(&text),
        _ => node.data = digest(&text),
    }
    unused_labels
}

/// Labels, parameters and local storage are named after their function or its position.
fn is_made_up(name: &[u8]) -> bool {
    matches!(name[0], b'$' | b'_')
        || name.starts_with(b"prototype_")
        || memmem::rfind(name, b"_param_").is_some()
}
