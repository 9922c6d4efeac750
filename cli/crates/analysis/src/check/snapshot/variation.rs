//! What a section leaves free, and how a run's section is brought to agree with it where it may.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use itertools::Itertools;
use launchtrace_model::{Interner, repeats};

use super::contents::{Key, Section, Seen};
use crate::check::detail::{Detail, DetailKind};
use crate::check::facts::{Fact, Facts};
use crate::check::step::{Step, Steps};

/// The facts that a section can leave free. Where several would do, widening holds the earlier ones.
pub const FREEABLE: [Fact; 13] = [
    Fact::Presence,
    Fact::Waits,
    Fact::Order,
    Fact::Repeats,
    Fact::Blocks,
    Fact::LaunchAttributes,
    Fact::Streams,
    Fact::Spills,
    Fact::Resources,
    Fact::Shared,
    Fact::Grids,
    Fact::Sizes,
    Fact::Counts,
];

/// A sequence without these facts.
pub fn project(sequence: &Steps, free: &Facts, steps: &mut Interner<Step>) -> Steps {
    let bare = sequence.map(|id| {
        let step = steps.table[id].keeping(|detail| !free.contains(&detail.fact()));
        steps.id(step)
    });
    if !free.contains(&Fact::Repeats) {
        return bare;
    }
    let mut once = Vec::from_iter(bare.weighted().map(|(step, _)| step).dedup());
    loop {
        let blocks = repeats::find(once.len(), |a, b| once[a] == once[b]);
        let fewer = Vec::from_iter(
            blocks
                .flat_map(|run| &once[run.start..][..run.length])
                .copied()
                .dedup(),
        );
        if fewer.len() == once.len() {
            return fewer.into_iter().collect();
        }
        once = fewer;
    }
}

impl Section {
    /// The section with these facts free too. Sequences that differed only in them become one.
    pub fn freed(mut self, free: &Facts, steps: &mut Interner<Step>) -> Section {
        if free.is_subset(&self.free) {
            return self;
        }
        self.free.extend(free);
        self.waits.retain(|_, _| !free.contains(&Fact::Waits));
        self.sequences.retain(|_, _| !free.contains(&Fact::Order));
        for (sequence, mut seen) in std::mem::take(&mut self.sequences) {
            seen.instances = seen
                .instances
                .filter(|_| !self.free.contains(&Fact::Counts));
            match self.sequences.entry(project(&sequence, &self.free, steps)) {
                Entry::Vacant(place) => drop(place.insert(seen)),
                Entry::Occupied(mut known) => {
                    let known = known.get_mut();
                    known.instances =
                        (known.instances.zip(seen.instances)).map(|(a, b)| a.saturating_add(b));
                    known.is_optional |= seen.is_optional;
                }
            }
        }
        self
    }

    /// Whether a run may lack all of it.
    pub fn may_be_absent(&self, key: &Key) -> bool {
        let is_optional =
            self.waits.is_empty() && self.sequences.values().all(|seen| seen.is_optional);
        self.free.contains(&Fact::Presence) || (is_optional && !key.is_call())
    }
}

/// A run's section in the terms of the listed one.
pub struct Conformed {
    pub section: Section,
    /// The section is from another GPU, and some size is neither the same nor the same multiple of the SMs.
    pub has_unjudged_sizes: bool,
}

/// `is_part` says that the tests which did not run may have made other instances.
pub fn conform(
    found: Section,
    listed: &Section,
    is_part: bool,
    steps: &mut Interner<Step>,
) -> Conformed {
    let mut found = found.freed(&listed.free, steps);
    let sms = [listed.sms, found.sms];
    let is_other_gpu = sms[0] != sms[1] && !sms.contains(&0);
    let is_listed = |sequence: &Steps| listed.sequences.contains_key(sequence);
    let (mut has_unjudged_sizes, mut matched) = (false, found.sequences.clone());
    if !matched.keys().all(is_listed) {
        let sizes = Facts::from([Fact::Grids, Fact::Shared, Fact::Sizes]);
        let shapes =
            (listed.sequences.keys()).map(|sequence| (project(sequence, &sizes, steps), sequence));
        let shapes = BTreeMap::from_iter(shapes);
        let mut agrees = |listed: &Detail, found: &Detail| match listed.values().zip(found.values())
        {
            _ if listed == found => true,
            Some((listed, found)) if is_part && listed.may_hold(found) => true,
            Some(_) if is_other_gpu => {
                let verdict = scales(listed, found, sms);
                has_unjudged_sizes |= verdict.is_none();
                verdict != Some(false)
            }
            _ => false,
        };
        for (sequence, seen) in &found.sequences {
            if let Some(&known) = shapes.get(&project(sequence, &sizes, steps))
                && !matched.contains_key(known)
                && known.aligned(sequence).all(|pair| {
                    let [old, new] = comparable(pair.map(|id| &steps.table[id]));
                    old.len() == new.len() && old.iter().zip(new).all(|(old, new)| agrees(old, new))
                })
            {
                matched.remove(sequence);
                matched.insert(known.clone(), seen.clone());
            }
        }
    }
    // Sizes of two GPUs are never mixed in one section.
    let is_known = matched.keys().all(is_listed);
    if is_known || !is_other_gpu {
        (found.sequences, found.sms) = (matched, if is_known { listed.sms } else { found.sms });
    }
    for (sequence, seen) in listed.sequences.iter().filter(|(_, seen)| seen.is_optional) {
        if is_known || found.sequences.contains_key(sequence) {
            let own = found.sequences.entry(sequence.clone()).or_default();
            *own = Seen {
                sources: std::mem::take(&mut own.sources),
                ..seen.clone()
            };
        }
    }
    Conformed {
        section: found,
        has_unjudged_sizes: has_unjudged_sizes && is_known,
    }
}

/// The details of two steps, without their grids if those are the same number of whole waves.
fn comparable(steps: [&Step; 2]) -> [Vec<&Detail>; 2] {
    let waves = steps.map(|step| step.detail(DetailKind::Waves));
    let follows_occupancy = waves[0].is_some() && waves[0] == waves[1];
    let is_compared = |detail: &&Detail| match detail.kind() {
        DetailKind::Waves => false,
        DetailKind::Grid => !follows_occupancy,
        _ => true,
    };
    steps.map(|step| step.details.iter().filter(is_compared).collect())
}

/// Whether a grid on another GPU is the same, or the same multiple of the SMs. That is known to be
/// false only where both are multiples.
fn scales(listed: &Detail, found: &Detail, sms: [u32; 2]) -> Option<bool> {
    let (Detail::Grid(listed), Detail::Grid(found)) = (listed, found) else {
        return None;
    };
    let sides = [(listed, found, sms[0]), (found, listed, sms[1])];
    let [listed, found] = sides.map(|(own, other, sms)| {
        let changed = own
            .known()
            .iter()
            .filter(|grid| !other.known().contains(grid));
        let per_sm = |&[x, y, z]: &[u64; 3]| {
            let blocks = x.checked_mul(y)?.checked_mul(z)?;
            blocks
                .is_multiple_of(sms.into())
                .then(|| blocks / u64::from(sms))
        };
        changed
            .map(per_sm)
            .collect::<Option<Vec<u64>>>()
            .filter(|multiples| !multiples.is_empty())
    });
    Some(listed? == found?)
}
