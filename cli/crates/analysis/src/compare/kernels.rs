//! Tells which kernel of one trace is which of another, across builds and library versions.

use launchtrace_model::{Call, Cause, Direction, Id, Interner, Kernel, Shape};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::Side;

/// The most exact name that two kernels share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelMatch {
    FullName,
    /// Namespaces, policies or other types differ, and the built-in types do not.
    StableName,
    /// Built-in types among the template arguments differ too.
    BaseName,
}

const LEVELS: [KernelMatch; 3] = [
    KernelMatch::FullName,
    KernelMatch::StableName,
    KernelMatch::BaseName,
];

/// The names of a trace's kernels at each level, as ids that hold for all sides.
pub(super) struct KernelIds(Vec<[Id<String>; 3]>);

/// Steps may be aligned if these are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Token {
    Kernel(KernelMatch, Id<String>),
    Memset,
    Copy(Direction),
    Sync(Cause),
}

pub(super) fn identify<'s, 't: 's>(
    sides: impl IntoIterator<Item = &'s Side<'t>>,
) -> Vec<KernelIds> {
    let mut names = Interner::default();
    let mut ids = |Kernel { names: kernel, .. }: &Kernel| {
        [
            kernel.identity(),
            kernel.stable_name(),
            kernel.base_name.clone(),
        ]
        .map(|name| names.id(name))
    };
    sides
        .into_iter()
        .map(|side| KernelIds(side.trace.kernels.values().iter().map(&mut ids).collect()))
        .collect()
}

impl KernelIds {
    fn name(&self, kernel: Id<Kernel>, level: KernelMatch) -> Id<String> {
        self.0[kernel.index()][level as usize]
    }

    pub fn token(&self, shape: Shape, level: impl FnOnce(Id<Kernel>) -> KernelMatch) -> Token {
        match shape {
            Shape::Kernel { kernel, .. } => {
                let level = level(kernel);
                Token::Kernel(level, self.name(kernel, level))
            }
            Shape::Memset => Token::Memset,
            Shape::Copy(direction) => Token::Copy(direction),
            Shape::Sync(cause) => Token::Sync(cause),
        }
    }
}

/// The level at which each kernel of a call has a partner in the other call. Those that have none
/// are left out.
pub(super) type Matches = FxHashMap<Id<Kernel>, KernelMatch>;

/// A vaguer name counts only among the kernels that a more exact one left over. So the tiers of
/// one template keep apart, and a new tier is an added step.
pub(super) fn matches(calls: [Call<'_>; 2], ids: [&KernelIds; 2]) -> [Matches; 2] {
    let mut open = calls.map(|call| {
        let mut kernels = FxHashSet::default();
        kernels.extend(call.works().filter_map(|work| Some(work.launch()?.kernel)));
        kernels
    });
    let mut matches = [Matches::default(), Matches::default()];
    for level in LEVELS {
        let names = [0, 1].map(|side| -> FxHashSet<_> {
            open[side]
                .iter()
                .map(|&kernel| ids[side].name(kernel, level))
                .collect()
        });
        for side in [0, 1] {
            let paired = open[side]
                .extract_if(|&kernel| names[1 - side].contains(&ids[side].name(kernel, level)));
            matches[side].extend(paired.map(|kernel| (kernel, level)));
        }
    }
    matches
}
