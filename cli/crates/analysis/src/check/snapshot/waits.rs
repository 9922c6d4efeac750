//! Host waits that belong to no call. They are counted for each instance of the call before them,
//! so that a loop may run more or less often and a wait that is new in it still shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use launchtrace_model::{Interner, Table, Text};

use super::contents::{Key, Section, Sections, Seen, Topic};
use crate::check::step::{Kind, Step, Steps};

/// How many waits of one cause follow a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quota {
    #[default]
    None,
    /// The call was made once, so any of them may belong to a loop's turn or to its end.
    AfterOnlyInstance(u64),
    Regular {
        each_time: u64,
        more: u64,
    },
}

/// By the cause of the waits.
pub type Quotas = BTreeMap<Text, Quota>;

/// What followed the instances of one call.
#[derive(Clone, Default)]
pub struct Tally {
    pub instances: u64,
    /// By cause.
    pub waits: BTreeMap<Text, Waits>,
}

#[derive(Clone, Default)]
pub struct Waits {
    /// How many there are of the first wait after an instance, of the second, and so on.
    pub by_place: BTreeMap<u32, u64>,
    /// Those of them after which their thread made no further call.
    pub trailing: u64,
}

/// There is one for every call that was made, under the key of the waits after it.
pub type Tallies = BTreeMap<Key, Tally>;

impl Quota {
    /// Reads a line such as `sync stream, 1 each time and 2 more`.
    pub fn of(step: &Step) -> Option<Quota> {
        let ([detail], Kind::Sync) = (&step.details[..], step.kind) else {
            return None;
        };
        let (each_time, more) = match Vec::from_iter(detail.split(' '))[..] {
            [count, "after", "the", "only", "instance"] => {
                return count.parse().ok().map(Quota::AfterOnlyInstance);
            }
            [more, "in", "all"] => ("0", more),
            [each, "each", "time"] => (each, "0"),
            [each, "each", "time", "and", more, "more"] => (each, more),
            _ => return None,
        };
        Some(Quota::Regular {
            each_time: each_time.parse().ok()?,
            more: more.parse().ok()?,
        })
    }

    /// The number of waits after so many instances. Where several are right, it is the largest that
    /// is not above `found`.
    fn total(self, instances: u64, found: u64) -> u64 {
        match self {
            Quota::None => 0,
            Quota::AfterOnlyInstance(count) => {
                let further = instances.saturating_sub(1);
                let each_time = found.saturating_sub(count).checked_div(further);
                count + further * each_time.unwrap_or(0).min(count)
            }
            Quota::Regular { each_time, more } => {
                each_time.saturating_mul(instances).saturating_add(more)
            }
        }
    }
}

impl Waits {
    fn count(&self) -> u64 {
        self.by_place.values().sum()
    }

    fn quota(&self, instances: u64) -> Quota {
        let counts = || self.by_place.values();
        match (self.count(), instances) {
            (0, _) => Quota::None,
            (count, 0 | 1) => Quota::AfterOnlyInstance(count),
            _ => Quota::Regular {
                each_time: counts().map(|count| count / instances).sum(),
                more: counts().map(|count| count % instances).sum(),
            },
        }
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Quota::None => f.write_str("none"),
            Quota::AfterOnlyInstance(count) => write!(f, "{count} after the only instance"),
            Quota::Regular { each_time: 0, more } => write!(f, "{more} in all"),
            Quota::Regular { each_time, more: 0 } => write!(f, "{each_time} each time"),
            Quota::Regular { each_time, more } => {
                write!(f, "{each_time} each time and {more} more")
            }
        }
    }
}

pub fn quotas(section: Option<&Section>, steps: &Table<Step>) -> Quotas {
    let sequences = section.into_iter().flat_map(Section::keys);
    let quota = |(id, _)| Some((steps[id].name.clone(), Quota::of(&steps[id])?));
    sequences
        .flat_map(Steps::weighted)
        .filter_map(quota)
        .collect()
}

/// What a snapshot says about the waits of a run.
pub struct Listed<'a> {
    /// The sections that the run is held to.
    pub judged: &'a Sections,
    /// Those that it did not reach.
    pub kept: &'a Sections,
    /// Whether tests that did not run may have a share in a section.
    pub is_shared: &'a dyn Fn(&Key) -> bool,
}

/// The waits of one program and cause, set against the snapshot's.
#[derive(Default)]
struct Balance {
    /// More than expected, at the end of a thread.
    surplus_at_end: u64,
    has_other_surplus: bool,
    shortfall: u64,
    /// The waits of tests that did not run.
    excused: u64,
}

impl Balance {
    /// A program's last wait follows whichever test ran last. So waits agree with the snapshot if
    /// all that happened is that some moved to the end of their thread.
    fn agrees(&self) -> bool {
        let accounted = self.shortfall..=self.shortfall.saturating_add(self.excused);
        !self.has_other_surplus && accounted.contains(&self.surplus_at_end)
    }
}

/// The sections for the waits that were found. Those that agree with the snapshot are as it has
/// them, so that they neither fail a check nor change the file.
pub fn sections(tallies: &Tallies, listed: &Listed<'_>, steps: &mut Interner<Step>) -> Sections {
    let is_waits = |key: &&Key| key.topic == Topic::WaitsAfter;
    let judged = listed.judged.keys().filter(is_waits);
    let keys: BTreeSet<&Key> = tallies.keys().chain(judged).collect();
    let nothing = Tally::default();
    let tally = |key| tallies.get(key).unwrap_or(&nothing);

    let mut balances: BTreeMap<(Text, Text), Balance> = BTreeMap::new();
    for key in listed.kept.keys().filter(is_waits) {
        for (cause, quota) in quotas(listed.kept.get(key), &steps.table) {
            let balance = balances.entry((key.program.clone(), cause)).or_default();
            balance.excused = balance.excused.saturating_add(quota.total(1, 0));
        }
    }
    for &key in &keys {
        let (tally, quotas) = (tally(key), quotas(listed.judged.get(key), &steps.table));
        for cause in BTreeSet::from_iter(tally.waits.keys().chain(quotas.keys())) {
            let found = tally.waits.get(cause).cloned().unwrap_or_default();
            let quota = quotas.get(cause).copied().unwrap_or_default();
            let expected = quota.total(tally.instances, found.count());
            let account = (key.program.clone(), cause.clone());
            let balance = balances.entry(account).or_default();
            let surplus = found.count().saturating_sub(expected);
            balance.has_other_surplus |= surplus > found.trailing;
            balance.surplus_at_end += surplus;
            // A call that is gone takes its waits with it, and an update must record them anew.
            if tally.instances == 0 {
                continue;
            }
            let owed = if (listed.is_shared)(key) {
                &mut balance.excused
            } else {
                &mut balance.shortfall
            };
            *owed = owed.saturating_add(expected.saturating_sub(found.count()));
        }
    }

    let mut sections = Sections::new();
    for key in keys {
        let (tally, old) = (tally(key), quotas(listed.judged.get(key), &steps.table));
        let mut sequence = Steps::default();
        for cause in BTreeSet::from_iter(tally.waits.keys().chain(old.keys())) {
            let found = tally.waits.get(cause).cloned().unwrap_or_default();
            let was = old.get(cause).copied().unwrap_or_default();
            let agrees = tally.instances > 0
                && (balances[&(key.program.clone(), cause.clone())].agrees()
                    || was.total(tally.instances, found.count()) == found.count());
            let quota = if agrees {
                was
            } else {
                found.quota(tally.instances)
            };
            if quota != Quota::None {
                let step = Step::new(Kind::Sync, &format!("{cause}, {quota}"));
                sequence.push([steps.id(step)], 1);
            }
        }
        if !sequence.is_empty() {
            sections.insert(key.clone(), [(sequence, Seen::default())].into());
        }
    }
    sections
}
