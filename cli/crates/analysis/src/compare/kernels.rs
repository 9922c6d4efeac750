//! Tells which kernel of one trace is which of another, across builds and library versions.

use std::hash::{BuildHasher, Hash, Hasher};

use itertools::Itertools;
use launchtrace_model::{Call, Id, Kernel, Shape, Trace};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use serde::Serialize;
use strum::VariantArray;

use crate::pairing::Unpaired;

/// The most exact name that two kernels share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum KernelMatch {
    FullName,
    /// Namespaces, policies or other types differ, and the built-in types do not.
    StableName,
    /// Built-in types among the template arguments differ too.
    BaseName,
}

/// What the kernels of one trace are known by in other traces.
pub(super) struct KernelKeys(Vec<KernelKey>);

struct KernelKey {
    /// One name for each [`KernelMatch`].
    names: [String; 3],
    identity_hash: u64,
    key_type: Option<String>,
}

impl KernelKeys {
    pub fn new(trace: &Trace) -> Self {
        let key = |Kernel { names, .. }: &Kernel| {
            let identity = names.identity();
            KernelKey {
                identity_hash: FxBuildHasher.hash_one(&identity),
                names: [identity, names.stable_name(), names.base_name.clone()],
                key_type: names.key_type(),
            }
        };
        KernelKeys(trace.kernels.values().iter().map(key).collect())
    }

    /// The key type of the call's last kernel that has one. The kernels that count, bin or
    /// partition before the real work are instantiated for offsets.
    pub fn key_type(&self, call: Call<'_>) -> Option<&str> {
        let types = launched(call).filter_map(|kernel| self.0[kernel.index()].key_type.as_deref());
        types.last()
    }

    /// A hash of the call's steps that holds across traces.
    pub fn hash_of_steps(&self, call: Call<'_>, with_streams: bool) -> u64 {
        let mut hasher = FxHasher::default();
        for ((work, placement), times) in call.placed_works().weighted() {
            let work = &call.trace.works[work];
            match work.launch() {
                Some(launch) => {
                    (self.0[launch.kernel.index()].identity_hash, launch.block).hash(&mut hasher)
                }
                None => work.shape().hash(&mut hasher),
            }
            (
                with_streams.then(|| &call.trace.placements[placement]),
                times,
            )
                .hash(&mut hasher);
        }
        hasher.finish()
    }
}

fn launched(call: Call<'_>) -> impl Iterator<Item = Id<Kernel>> {
    call.works().filter_map(|work| Some(work.launch()?.kernel))
}

/// Steps of two calls may be aligned if their tokens are equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Token {
    /// The number of a group of kernels that stand for each other, and why they do.
    Matched(usize, KernelMatch),
    /// A kernel that only this side has.
    Unmatched(usize),
    Other(Shape),
}

/// The tokens of those kernels of two calls that have a partner, by side and kernel.
#[derive(Clone, Default)]
pub(super) struct Matches(FxHashMap<(usize, Id<Kernel>), Token>);

impl Matches {
    /// A vaguer name counts only among the kernels that a more exact one left over. So the tiers
    /// of one template keep apart, and a new tier is an added step.
    pub fn new(calls: [Call<'_>; 2], keys: [&KernelKeys; 2]) -> Self {
        let kernels = |side: usize| launched(calls[side]).unique().map(move |id| (side, id));
        let mut unpaired = Unpaired::new(kernels(0), kernels(1));
        let mut tokens = FxHashMap::default();
        for &level in KernelMatch::VARIANTS {
            let groups =
                unpaired.take_groups(|(side, id)| &keys[side].0[id.index()].names[level as usize]);
            for (number, group) in groups.into_iter().enumerate() {
                let token = Token::Matched(number, level);
                tokens.extend(group.into_iter().flatten().map(|kernel| (kernel, token)));
            }
        }
        Matches(tokens)
    }

    pub fn token(&self, side: usize, shape: Shape) -> Token {
        match shape {
            Shape::Kernel { kernel, .. } => *self
                .0
                .get(&(side, kernel))
                .unwrap_or(&Token::Unmatched(side)),
            other => Token::Other(other),
        }
    }

    /// How a step of the old call matches its partner, if it is a launch.
    pub fn level(&self, old: Shape) -> Option<KernelMatch> {
        match self.token(0, old) {
            Token::Matched(_, level) => Some(level),
            _ => None,
        }
    }
}
