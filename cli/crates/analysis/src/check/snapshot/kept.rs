//! Memory that is never freed. It may be a leak or a pool's growth, and a pool grows alike only for the
//! same calls in the same order. So a snapshot holds a digest of that order beside such memory.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use launchtrace_model::summary::Resource;
use launchtrace_model::{Interner, Text, Trace};
use twox_hash::XxHash3_64;

use super::contents::{CALL_ORDER, Key, Sections, Topic};
use super::ranges::{Entry, title};
use crate::check::facts::Fact;
use crate::check::step::{Kind, Step, Steps};
use crate::gate::differing;

/// A digest for each program that keeps memory. It is the same in whatever order the program's processes ran.
pub fn digests(
    trace: &Trace,
    uses: &[Entry],
    programs: &[Text],
    steps: &mut Interner<Step>,
) -> Vec<Entry> {
    let keepers = uses.iter().filter(|entry| entry.topic == Topic::Kept);
    let mut digests = BTreeMap::from_iter(
        keepers.map(|entry| (&programs[entry.process.index()], (entry.process, 0_u32))),
    );
    for used in &trace.summary.range_uses {
        if let Resource::FirstCall { earlier, size } = used.resource
            && let Some((_, digest)) = digests.get_mut(&programs[used.process.index()])
        {
            let call = format!("{earlier} {size} {}", title(trace.path_names(used.range)));
            *digest = digest.wrapping_add(XxHash3_64::oneshot(call.as_bytes()) as u32);
        }
    }
    let entry = |(process, digest)| {
        let step = Step::new(Kind::Digest, &format!("{digest:08x}"), Vec::new());
        Entry {
            process,
            title: CALL_ORDER.into(),
            topic: Topic::Kept,
            steps: Steps::from_iter([steps.id(step)]),
            count: None,
        }
    };
    digests.into_values().map(entry).collect()
}

/// How a run stands to the memory that a snapshot lists as kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The run is of some calls, which may keep nothing.
    Part,
    Whole,
    /// The run is whole, and an update takes its order.
    Replaces,
    /// The run is whole, and an update frees the order if the memory follows that.
    Widens,
}

/// Gives `found` the listed memory of each program whose calls came in another order. True if some
/// of that memory is not listed in any place.
pub fn excuse(judged: &Sections, found: &mut Sections, reach: impl Fn(&Key) -> Reach) -> bool {
    let is_kept = |key: &Key| key.topic == Topic::Kept;
    let amounts = [judged, found].map(|sections| {
        let kept = sections
            .iter()
            .filter(|(key, _)| is_kept(key) && !key.is_digest());
        let amounts = kept.flat_map(|(key, section)| {
            let sequences = section.sequences.iter();
            sequences.map(|(steps, seen)| (key.program.clone(), (steps.clone(), seen.instances)))
        });
        amounts.sorted().into_group_map()
    });
    let (mut excused, mut is_unjudged) = (BTreeSet::new(), false);
    for (key, listed) in judged.iter().filter(|(key, _)| key.is_digest()) {
        let (reach, is_free) = (reach(key), listed.free.contains(&Fact::Order));
        let is_other_order = match found.get(key) {
            Some(own) => own.sequences != listed.sequences,
            None => reach == Reach::Part,
        };
        let [listed_amounts, own_amounts] =
            (amounts.each_ref()).map(|all| all.get(&key.program).map_or(&[][..], Vec::as_slice));
        let is_taken = match reach {
            Reach::Replaces => true,
            Reach::Widens => listed_amounts != own_amounts,
            Reach::Part | Reach::Whole => false,
        };
        if is_free || (is_other_order && !is_taken) {
            excused.insert(&key.program);
            let is_listed = |amount| listed_amounts.binary_search(amount).is_ok();
            is_unjudged |= !own_amounts.iter().all(is_listed);
        }
    }
    let is_excused = |key: &Key| is_kept(key) && excused.contains(&key.program);
    found.retain(|key, _| !is_excused(key));
    let listed = judged.iter().filter(|(key, _)| is_excused(key));
    found.extend(listed.map(|(key, section)| (key.clone(), section.clone())));
    is_unjudged
}

/// Tells the sections of kept memory whose program has other digests in its two runs.
pub fn unsteady(listed: &Sections, found: &Sections) -> impl Fn(&Key) -> bool + use<> {
    let varying =
        differing(listed, found).filter(|(key, sides)| key.is_digest() && !sides.contains(&None));
    let programs = BTreeSet::from_iter(varying.map(|(key, _)| key.program.clone()));
    move |key| key.topic == Topic::Kept && !key.is_digest() && programs.contains(&key.program)
}
