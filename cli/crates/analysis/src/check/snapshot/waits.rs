//! Host waits that belong to no call. They are counted for each instance of the call before them,
//! so that a loop may run more or less often and a wait that is new in it still shows.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_model::Text;

use super::contents::{Key, Section, Sections};
use crate::check::facts::Fact;
use crate::check::quota::Quota;

/// What followed the instances of one call.
#[derive(Default, PartialEq)]
pub struct Tally {
    pub instances: u64,
    /// The waits of each cause.
    pub waits: BTreeMap<Text, Waits>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Waits {
    /// How many there are of the first wait after an instance, of the second, and so on.
    pub by_place: BTreeMap<u32, u64>,
    /// How many of the waits have no further call after them on their thread.
    pub trailing: u64,
}

/// A tally for every call that was made, under the key of the waits after it.
pub type Tallies = BTreeMap<Key, Tally>;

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

/// The waits of one program and cause, set against the snapshot's.
#[derive(Default)]
struct Balance {
    /// How many more waits than expected come at the end of a thread.
    surplus_at_end: u64,
    has_other_surplus: bool,
    shortfall: u64,
    /// The waits of tests that did not run.
    excused: u64,
}

impl Balance {
    /// A program's last wait follows whichever test ran last. So waits agree with the snapshot if
    /// all that happened is that some moved to the end of their thread.
    ///
    /// Where a snapshot `is_selective`, a call that it leaves out can take any wait from the call
    /// before it, and can give back the last.
    fn agrees(&self, is_selective: bool) -> bool {
        let most = self.shortfall.saturating_add(self.excused);
        let accounted = match is_selective {
            true => 0..=most.saturating_add(1),
            false => self.shortfall..=most,
        };
        !self.has_other_surplus && accounted.contains(&self.surplus_at_end)
    }
}

/// The sections for the waits that were found. Waits that agree with the `judged` sections get the
/// quota that those have, so that they neither fail a check nor change the file.
///
/// The run did not reach the `kept` sections, and tests that did not run may have a part in any
/// section that `is_shared`.
pub fn sections(
    tallies: &Tallies,
    judged: &Sections,
    kept: &Sections,
    is_shared: impl Fn(&Key) -> bool,
    is_selective: bool,
) -> Sections {
    let mut balances: BTreeMap<(&Text, &Text), Balance> = BTreeMap::new();
    for (key, section) in kept {
        for (cause, quota) in &section.waits {
            let balance = balances.entry((&key.program, cause)).or_default();
            balance.excused = balance.excused.saturating_add(quota.total(1, 0));
        }
    }
    // A call that is gone has no tally. It takes its waits with it, and an update records them anew.
    let mut compared = Vec::new();
    let is_free = |key| {
        judged
            .get(key)
            .is_some_and(|section: &Section| section.free.contains(&Fact::Waits))
    };
    for (key, tally) in tallies.iter().filter(|(key, _)| !is_free(*key)) {
        let quotas = judged.get(key).map(|section| &section.waits);
        let causes = tally
            .waits
            .keys()
            .chain(quotas.into_iter().flat_map(BTreeMap::keys));
        for cause in BTreeSet::from_iter(causes) {
            let found = tally.waits.get(cause).cloned().unwrap_or_default();
            let listed = quotas
                .and_then(|quotas| quotas.get(cause).copied())
                .unwrap_or_default();
            let expected = listed.total(tally.instances, found.count());
            let balance = balances.entry((&key.program, cause)).or_default();
            let surplus = found.count().saturating_sub(expected);
            balance.has_other_surplus |= surplus > found.trailing;
            balance.surplus_at_end += surplus;
            let owed = if is_shared(key) {
                &mut balance.excused
            } else {
                &mut balance.shortfall
            };
            *owed = owed.saturating_add(expected.saturating_sub(found.count()));
            let changed = (expected != found.count()).then(|| found.quota(tally.instances));
            compared.push((key, cause, listed, changed));
        }
    }
    let mut sections = Sections::new();
    for (key, cause, listed, changed) in compared {
        let changed = changed.filter(|_| !balances[&(&key.program, cause)].agrees(is_selective));
        let quota = changed.unwrap_or(listed);
        if quota != Quota::None {
            let section = sections.entry(key.clone()).or_default();
            section.waits.insert(cause.clone(), quota);
        }
    }
    sections
}
