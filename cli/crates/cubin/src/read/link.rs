//! Follows references from one unit of a file into another, as the device link will.
//!
//! In an archive built with `-rdc`, a kernel can call a function that another object defines.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::name_digest;
use crate::binary::Image;
use crate::fingerprint::{Fingerprint, combine};
use crate::target::Target;

type Export = (Target, Arc<str>);

/// Completes each fingerprint and digest, and keeps only the definitions that no kernel reaches.
pub fn link(images: &mut [Image]) {
    let mut exports: FxHashMap<Export, Vec<Fingerprint>> = FxHashMap::default();
    for image in &*images {
        for definition in image.definitions.iter().filter(|found| found.exported) {
            let export = (image.target, Arc::clone(&definition.symbol));
            let bodies = exports.entry(export).or_default();
            // The linker picks one copy of a weak symbol, and it could be any of them.
            let digest = definition.fingerprint.digest();
            if bodies.iter().all(|body| body.digest() != digest) {
                bodies.push(definition.fingerprint.clone());
            }
        }
    }

    let mut reached = FxHashSet::default();
    for image in &mut *images {
        for entry in &mut image.entries {
            let imports = resolve(&mut entry.fingerprint, image.target, &exports);
            reached.extend(imports.into_iter().map(|symbol| (image.target, symbol)));
            let needs = entry.resources;
            entry.digest = combine([
                entry.fingerprint.digest(),
                needs.registers.map_or(u64::MAX, u64::from),
                needs.shared_bytes.unwrap_or(u64::MAX),
                needs.stack_bytes.map_or(u64::MAX, u64::from),
            ]);
        }
    }
    for image in images {
        image.definitions.retain_mut(|definition| {
            let export = (image.target, Arc::clone(&definition.symbol));
            let is_imported = definition.exported && reached.contains(&export);
            let is_kept = definition.stands_alone && !is_imported;
            if is_kept {
                resolve(&mut definition.fingerprint, image.target, &exports);
            }
            is_kept
        });
    }
}

/// Adds what `fingerprint` imports to it, and returns all the symbols that this led to.
fn resolve(
    fingerprint: &mut Fingerprint,
    target: Target,
    exports: &FxHashMap<Export, Vec<Fingerprint>>,
) -> Vec<Arc<str>> {
    let mut symbols = std::mem::take(&mut fingerprint.imports);
    let mut ordinals: FxHashMap<Arc<str>, u64> = symbols.iter().cloned().zip(0..).collect();
    let mut next = 0;
    while let Some(symbol) = symbols.get(next).cloned() {
        next += 1;
        let name = name_digest(symbol.as_bytes());
        let Some(bodies) = exports.get(&(target, symbol)) else {
            fingerprint.instructions = combine([fingerprint.instructions, name]);
            continue;
        };
        for body in bodies {
            let mut words = vec![fingerprint.instructions, body.instructions];
            for import in &body.imports {
                words.push(*ordinals.entry(Arc::clone(import)).or_insert_with(|| {
                    symbols.push(Arc::clone(import));
                    symbols.len() as u64 - 1
                }));
            }
            fingerprint.instructions = combine(words);
            fingerprint.data = combine([fingerprint.data, body.data, body.parameter_offsets]);
            fingerprint.alignments.extend(&body.alignments);
        }
    }
    symbols
}
