//! What a kernel's code comes to once its place in the file is left out.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;
use twox_hash::XxHash3_64;

/// Digests of a kernel together with all that it reaches. None depends on the name of a function
/// or on where a variable lies.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    /// The kernel's instructions, and those of the functions that it calls.
    pub instructions: u64,
    /// The offsets at which the instructions read the parameters, in order.
    pub parameter_offsets: u64,
    /// The names and initial contents of the variables, tables and strings that the kernel refers to.
    pub data: u64,
    /// The sizes of the kernel's parameters, its launch bounds and its cluster shape.
    pub attributes: u64,
    /// A digest of each [`Attribute`] alone. These are no part of the kernel's digest.
    pub each_attribute: [u64; 3],
    /// The constants that the kernel may read, if it works out their addresses as it runs.
    pub any_constant: Option<AnyConstant>,
    /// The alignments of the variables in the machine code, in order. They are no
    /// part of the digest, since their bounds change when a variable only moves.
    pub alignments: Vec<Alignment>,
    /// The symbols that the kernel needs from other units, until the reader has looked for them.
    pub imports: Vec<Arc<str>>,
}

/// A kind of attribute that decides which launches a kernel accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Attribute {
    Parameters,
    LaunchBounds,
    Clusters,
}

impl Attribute {
    pub const ALL: [Self; 3] = [Self::Parameters, Self::LaunchBounds, Self::Clusters];

    /// A digest of each kind of these attributes.
    pub fn digests<'a>(all: impl Iterator<Item = (Self, &'a [u8])> + Clone) -> [u64; 3] {
        Self::ALL.map(|wanted| {
            combine(
                all.clone()
                    .filter(|&(kind, _)| kind == wanted)
                    .map(|(_, bytes)| digest(bytes)),
            )
        })
    }
}

/// The bounds that a cubin sets on a variable's declared alignment, which it does not record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment {
    pub least: u64,
    pub most: u64,
}

/// What goes into digests. A snapshot is compared in the scheme that it was written with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scheme {
    /// A label of PTX counts even if nothing names it.
    pub counts_unused_labels: bool,
    /// A `__managed__` variable is taken for a plain one.
    pub ignores_managed: bool,
}

/// The `__constant__` variables of an image, any of which a kernel may read.
#[derive(Clone, Debug)]
pub struct AnyConstant {
    pub bank: Arc<ConstantBank>,
    /// The offset that the first such address counts from, where that might be outside the variable
    /// that it reads, as in `table[i - 4]`.
    pub base: Option<i64>,
}

#[derive(Debug)]
pub struct ConstantBank {
    /// The digest of each variable's name and contents, by offset.
    variables: BTreeMap<i64, u64>,
    digests: FxHashSet<u64>,
    digest: u64,
}

/// A way in which two builds of a kernel differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Difference {
    Instructions,
    ParameterOffsets,
    Data,
    Attributes,
    Resources,
    /// The kernel has other code in each of several units, and those do not line up.
    Copies,
    /// Only one of the builds has the target.
    Target,
}

impl Difference {
    /// Whether a disassembly would differ too.
    pub fn is_in_instructions(self) -> bool {
        !matches!(self, Self::Data | Self::Attributes | Self::Resources)
    }
}

/// Snapshots store what comes of this hash, so it must be the same in every release.
pub fn digest(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

/// A digest of `words`, in order.
pub fn combine(words: impl IntoIterator<Item = u64>) -> u64 {
    let bytes: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
    digest(&bytes)
}

impl Fingerprint {
    pub fn digest(&self) -> u64 {
        let any = self.any_constant.as_ref();
        combine([
            self.instructions,
            self.parameter_offsets,
            self.data,
            self.attributes,
            any.map_or(0, |any| any.bank.digest),
            any.and_then(|any| any.base).unwrap_or(-1) as u64,
        ])
    }

    pub fn differences(&self, other: &Self) -> impl Iterator<Item = Difference> + use<> {
        let same_instructions = self.instructions == other.instructions;
        let same_constants = match (&self.any_constant, &other.any_constant) {
            (Some(own), Some(other)) => own.reads_the_same_as(other),
            (own, other) => own.is_none() && other.is_none(),
        };
        let same_data = self.data == other.data
            && same_constants
            && Alignment::all_agree(&self.alignments, &other.alignments);
        let checks = [
            (Difference::Instructions, !same_instructions),
            // Other instructions nearly always read the parameters in another order.
            (
                Difference::ParameterOffsets,
                same_instructions && self.parameter_offsets != other.parameter_offsets,
            ),
            (Difference::Data, !same_data),
            (Difference::Attributes, self.attributes != other.attributes),
        ];
        (checks.into_iter()).filter_map(|(difference, holds)| holds.then_some(difference))
    }
}

impl Alignment {
    /// Whether each variable could have been declared with one alignment in both builds.
    pub fn all_agree(old: &[Self], new: &[Self]) -> bool {
        (old.iter().zip(new)).all(|(old, new)| old.least <= new.most && new.least <= old.most)
    }
}

impl ConstantBank {
    pub fn new(variables: BTreeMap<i64, u64>) -> Self {
        let words = variables
            .iter()
            .flat_map(|(&offset, &digest)| [offset as u64, digest]);
        Self {
            digest: combine(words),
            digests: variables.values().copied().collect(),
            variables,
        }
    }
}

impl AnyConstant {
    /// Whether the same instructions read the same values. They do if variables were only added or
    /// only removed, and none has taken another's place as seen from the base.
    fn reads_the_same_as(&self, other: &Self) -> bool {
        let (own, theirs) = (&*self.bank, &*other.bank);
        let is_displaced = |shift: i64| {
            own.variables.iter().any(|(offset, digest)| {
                let in_its_place = theirs.variables.get(&offset.wrapping_add(shift));
                in_its_place.is_some_and(|other| other != digest)
            })
        };
        let shift = self.base.zip(other.base).map(|(own, other)| other - own);
        (own.digests.is_subset(&theirs.digests) || theirs.digests.is_subset(&own.digests))
            && !shift.is_some_and(is_displaced)
    }
}
