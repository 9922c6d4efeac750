//! Knows a submission's work by its bytes, since a program makes the same few again and again.

use launchtrace_format::{self as format, Blocking, Encoded};
use launchtrace_model::{Gpu, Id, Work};
use rustc_hash::FxHashMap;

use crate::builder::Builder;
use crate::definitions::Definitions;

/// The most works that are known at once.
const MOST_KNOWN: usize = 1 << 14;

#[derive(Clone, Copy)]
pub struct KnownWork {
    /// The work is absent if it is of a kind that is no step.
    pub work: Option<Id<Work>>,
    pub blocking: Blocking,
    kind: u32,
    gpu: Option<Id<Gpu>>,
}

#[derive(Default)]
pub struct KnownWorks(FxHashMap<Box<[u8]>, KnownWork>);

impl KnownWorks {
    #[inline]
    pub fn peek(&self, encoded: Encoded<'_>, gpu: Option<Id<Gpu>>) -> Option<KnownWork> {
        let known = self.0.get(encoded.body).copied();
        known.filter(|known| (known.kind, known.gpu) == (encoded.kind, gpu))
    }

    /// `None` if the bytes are damaged.
    #[inline]
    pub fn get(
        &mut self,
        builder: &mut Builder<'_>,
        definitions: &Definitions,
        encoded: Encoded<'_>,
        gpu: Option<Id<Gpu>>,
    ) -> Option<KnownWork> {
        if let Some(known) = self.peek(encoded, gpu) {
            return Some(known);
        }
        let recorded = format::Work::decode(encoded)?;
        let known = KnownWork {
            work: definitions.work(builder, recorded, gpu),
            blocking: match recorded {
                format::Work::Copy { blocking, .. } => blocking,
                _ => Blocking::No,
            },
            kind: encoded.kind,
            gpu,
        };
        if self.0.len() == MOST_KNOWN {
            self.0.clear();
        }
        self.0.insert(encoded.body.into(), known);
        Some(known)
    }
}
