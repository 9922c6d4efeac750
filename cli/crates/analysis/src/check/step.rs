//! A step as a check sees it: what ran, and the details of it that are held.

use std::fmt;

use itertools::Itertools;
use launchtrace_files::snapshot::on_one_line;
use launchtrace_model::align::Runs;
use launchtrace_model::{Call, Id, Interner, Kernel, Placement, Text, Work};
use launchtrace_names as names;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use strum::{Display, EnumString, VariantNames};

use super::detail::{Detail, DetailKind};
use super::facts::{Fact, Facts};

pub type Steps = Runs<Id<Step>>;

/// The first word of a step's line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Kernel,
    Memset,
    Copy,
    Sync,
    /// A launch or another call that the driver refused.
    Refused,
    /// A call that broke a capture.
    Capture,
    /// A call or range in the order of the range around it.
    Then,
    /// A call, a wait or an event among those that share a stream.
    UsedBy,
    Allocation,
    Prefetch,
    Instantiation,
    GraphUpdate,
    Poll,
    HostFunction,
    WaitValue,
    WaitEvent,
    /// A call that an event makes this one wait for.
    Follows,
    HostWait,
    StreamSwitch,
    BlockingStream,
    /// What is too long to list of the order of calls.
    Digest,
    Finding,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Step {
    pub kind: Kind,
    /// A kernel's name, a copy's direction, a wait's cause or the function that failed.
    pub name: Text,
    pub details: Vec<Detail>,
}

impl Step {
    /// Reads what follows the first word of a step's line.
    pub(super) fn parse(kind: Kind, mut text: &str) -> Self {
        let mut details = Vec::new();
        // A range's name may end as a detail does, as `stage 2, block 3` does.
        while !matches!(kind, Kind::Then | Kind::UsedBy | Kind::Follows)
            && let Some((rest, last)) = text.rsplit_once(',')
            && let Some(detail) = Detail::parse(last)
        {
            details.push(detail);
            text = rest.trim_end();
        }
        details.reverse();
        Step::new(kind, text, details)
    }

    pub(super) fn new(kind: Kind, name: &str, details: Vec<Detail>) -> Self {
        let name = name.into();
        Step {
            kind,
            name,
            details,
        }
    }

    pub(super) fn detail(&self, kind: DetailKind) -> Option<&Detail> {
        self.details.iter().find(|detail| detail.kind() == kind)
    }

    /// The same step with these details too.
    pub(super) fn with(&self, more: impl IntoIterator<Item = Detail>) -> Self {
        let mut step = self.clone();
        step.details.extend(more);
        step.details.sort_by_key(Detail::kind);
        step
    }

    /// The same step with only some of its details.
    pub(super) fn keeping(&self, is_kept: impl Fn(&Detail) -> bool) -> Self {
        let mut step = self.clone();
        step.details.retain(is_kept);
        step
    }

    /// The same step under another name.
    pub(super) fn named(&self, name: &str) -> Self {
        Step::new(self.kind, name, self.details.clone())
    }
}

/// The stream that all these steps are on, unless that is the main stream.
pub(super) fn shared_stream<'s>(steps: impl Iterator<Item = &'s Step>) -> Option<&'s Detail> {
    let mut streams = steps.map(|step| step.detail(DetailKind::On));
    streams.all_equal_value().ok()?
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = if self.name.is_empty() { "" } else { " " };
        write!(f, "{}{space}{}", self.kind, self.name)?;
        (self.details.iter()).try_for_each(|detail| write!(f, ", {detail}"))
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Turns the calls of one trace into steps that hold just some facts.
pub(super) struct Sequencer<'a> {
    facts: &'a Facts,
    pub steps: &'a mut Interner<Step>,
    by_work: FxHashMap<(Id<Work>, Id<Placement>), Id<Step>>,
    /// The sizes are left out, to be added for all instances together.
    pub pools_sizes: bool,
}

impl<'a> Sequencer<'a> {
    pub fn new(facts: &'a Facts, steps: &'a mut Interner<Step>) -> Self {
        let by_work = FxHashMap::default();
        Sequencer {
            facts,
            steps,
            by_work,
            pools_sizes: false,
        }
    }

    pub fn sequence(&mut self, call: Call<'_>) -> Steps {
        let has_whole_names = self.facts.contains(&Fact::WholeNames);
        let mut short_names = FxHashMap::default();
        if !has_whole_names && self.facts.contains(&Fact::DistinguishingArguments) {
            // These names hold within one call only.
            self.by_work.clear();
            short_names = distinguishing_names(call);
        }
        let kernel_name = |kernel| match short_names.get(&kernel) {
            Some(short) => spell(short),
            None if has_whole_names => spell(&names::without_const_parameters(
                &call.trace.kernels[kernel].names.identity(),
            )),
            None => spell(&call.trace.kernels[kernel].names.base_name),
        };
        let step = |work: &Work, placement: &Placement| {
            let (kind, name) = match work {
                Work::Kernel(launch) => (Kind::Kernel, kernel_name(launch.kernel)),
                Work::Memset { .. } => (Kind::Memset, "".into()),
                Work::Copy { direction, .. } => (Kind::Copy, direction.label().into()),
                Work::Sync { cause } => (Kind::Sync, cause.label().into()),
            };
            let own = std::iter::once(work).filter(|_| !self.pools_sizes);
            let details = Detail::of_shape(call.trace, work, placement, self.facts);
            Step::new(kind, &name, details).with(Detail::of_sizes(own, self.facts))
        };
        let (works, placements) = (&call.trace.works, &call.trace.placements);
        // A wait for no stream in particular goes with the call's first, so that a call on one stream has one role.
        let first = call
            .placed_works()
            .weighted()
            .map(|((_, place), _)| place)
            .find(|&place| placements[place].role.is_some());
        call.placed_works().map(|(work, place)| {
            let place = first
                .filter(|_| placements[place].role.is_none())
                .unwrap_or(place);
            let known = self.by_work.entry((work, place));
            *known.or_insert_with(|| self.steps.id(step(&works[work], &placements[place])))
        })
    }
}

/// Names that tell a call's kernels from each other, and from no others.
fn distinguishing_names(call: Call<'_>) -> FxHashMap<Id<Kernel>, String> {
    let launched = call.works().filter_map(|work| Some(work.launch()?.kernel));
    let mut kernels = Vec::from_iter(launched.sorted().dedup());
    let name = |&kernel: &Id<Kernel>| &call.trace.kernels[kernel].names;
    kernels.sort_by_key(|kernel| (&name(kernel).base_name, &name(kernel).full_name));
    let short = names::format_1_names(&Vec::from_iter(kernels.iter().map(name)));
    kernels.into_iter().zip(short).collect()
}

/// A name in a form that reads back from a snapshot, whose lines are trimmed.
pub(super) fn spell(name: &str) -> Text {
    let text = on_one_line(name);
    if name.is_empty() || name.trim() != name {
        return format!("\"{text}\"").into();
    }
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_in_an_order_keeps_its_whole_name() {
        let name = "stage 2, block 3";
        assert!(Step::parse(Kind::Then, name) == Step::new(Kind::Then, name, Vec::new()));
    }
}
