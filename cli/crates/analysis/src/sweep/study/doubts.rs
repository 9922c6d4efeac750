//! Reasons to doubt that a sweep's figures are those that were meant.

use std::collections::BTreeMap;

use itertools::Itertools;
use launchtrace_model::Call;

use super::calls::StudiedCall;
use crate::sweep::directory::Directory;
use crate::sweep::plan::{BuildId, ConfigurationId};
use crate::sweep::results::Results;

pub enum Doubt {
    /// The sweep was resumed in another state of the git repository.
    OtherRevision,
    UnreadableImages(BuildId, u64),
    NoDeviceCode(BuildId),
    /// A build made the same files as an earlier one, which comes second.
    SameFiles(BuildId, BuildId),
    /// A run that was to read counters gave none for any of the calls.
    NoCounters(ConfigurationId),
}

pub(super) fn find(
    directory: &Directory,
    results: &Results,
    calls: &[StudiedCall<'_>],
) -> Vec<Doubt> {
    let plan = &directory.plan;
    let mut states = directory
        .invocations
        .iter()
        .map(|each| (&each.revision, each.dirty));
    let mut doubts = Vec::from_iter((!states.all_equal()).then_some(Doubt::OtherRevision));
    let mut first_with = BTreeMap::new();
    for (&id, record) in results
        .builds
        .iter()
        .filter(|(_, record)| record.failure.is_none())
    {
        if record.code.uncounted_images > 0 {
            doubts.push(Doubt::UnreadableImages(id, record.code.uncounted_images));
        }
        if plan.program.is_empty() && !record.has_code() {
            doubts.push(Doubt::NoDeviceCode(id));
        }
        let first = *first_with.entry(&record.outputs).or_insert(id);
        if first != id && !record.outputs.is_empty() && plan.builds_anything() {
            doubts.push(Doubt::SameFiles(id, first));
        }
    }
    let has_counters = |call: Call<'_>| call.has_counted_steps() || call.graph_counters().is_some();
    let mut is_counted = BTreeMap::new();
    for measured in calls.iter().flat_map(|call| &call.measured) {
        *is_counted.entry(measured.configuration).or_default() |=
            measured.counted.is_some_and(has_counters);
    }
    let uncounted = results
        .counters
        .keys()
        .find(|id| is_counted.get(id) == Some(&false));
    doubts.extend(uncounted.copied().map(Doubt::NoCounters));
    doubts
}
