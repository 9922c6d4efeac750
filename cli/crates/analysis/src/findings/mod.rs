//! What is wrong with a trace's calls, with no snapshot to go by. `docs/findings.md` gives each rule.

pub mod capture;
mod dependent_launch;
mod refused_launch;
mod renewals;
mod streams;

use std::cmp::Reverse;

use indexmap::IndexMap;
use launchtrace_model::select::{CallPath, Selection};
use launchtrace_model::{Call, Cohort, Id, Origin, Process, Source, Title, Trace};
use launchtrace_names::KernelName;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// Each finder adds what it finds, with one place for a finding.
const FINDERS: [fn(&Trace, &mut Findings); 4] = [
    streams::find,
    dependent_launch::find,
    refused_launch::find,
    renewals::find,
];

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum FindingId {
    EscapedCapture,
    DependentLaunchWithoutWait,
    DefaultStream,
    UnforkedStream,
    UnjoinedStream,
    RefusedLaunch,
    AllocatesEachTime,
    LoadsAfterWarmUp,
    RebuildsGraph,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
}

/// A process, and the call in it unless the finding lies outside all.
pub type Place = (Id<Process>, Option<Id<Origin>>);

#[derive(Clone)]
pub struct Finding {
    pub id: FindingId,
    pub level: Level,
    /// `--deny` names the finding, so that no snapshot can accept it.
    pub is_denied: bool,
    /// The call's name, and the ranges around it in the first of its places.
    pub call: Option<String>,
    pub path: Vec<String>,
    pub places: Vec<Place>,
    /// The step's number, from 1.
    pub step: Option<usize>,
    /// The step's kernel by its base name, or else its kind.
    pub subject: Option<String>,
    pub kernel: Option<KernelName>,
    /// How many instances have the finding.
    pub count: u64,
    pub source: Option<Source>,
    /// The streams are ordered after all, and only overlap is lost.
    pub is_ordered: bool,
    /// The bytes and the host time of all the renewals that the finding is about.
    pub bytes: u64,
    pub host_ns: u64,
}

/// What `--allow` and `--deny` say.
#[derive(Clone, Default)]
pub struct Policy {
    pub allowed: Vec<FindingId>,
    pub denied: Vec<FindingId>,
    pub denies_warnings: bool,
}

#[derive(Clone, Default)]
pub struct Findings {
    /// Errors come first.
    pub list: Vec<Finding>,
    /// The findings that this trace cannot show, and that are not allowed.
    pub unseen: Vec<FindingId>,
    /// The unseen findings that are denied.
    pub unjudged: Vec<FindingId>,
}

impl FindingId {
    /// Whether the finding rests on records that release 0.1 did not make.
    pub fn needs_usage(self) -> bool {
        matches!(self, Self::AllocatesEachTime | Self::LoadsAfterWarmUp)
    }
}

impl Finding {
    fn new(id: FindingId, level: Level, trace: &Trace, place: Place, count: u64) -> Self {
        let names = CallPath::of(trace, place.1).names;
        let mut path = Vec::from_iter(names.into_iter().map(str::to_owned));
        Finding {
            id,
            level,
            is_denied: false,
            call: path.pop(),
            path,
            places: vec![place],
            step: None,
            subject: None,
            kernel: None,
            count,
            source: (place.1).and_then(|origin| trace.source(&trace.origins[origin]).cloned()),
            is_ordered: false,
            bytes: 0,
            host_ns: 0,
        }
    }

    /// The call and the ranges around it, in the first of the finding's places.
    pub(crate) fn call_path(&self) -> CallPath<'_> {
        let mut path = CallPath::default();
        (path.names).extend(self.path.iter().chain(&self.call).map(String::as_str));
        path
    }

    /// A finding at the step in this position, in `count` instances of a cohort.
    fn at_step(
        id: FindingId,
        level: Level,
        call: Call<'_>,
        cohort: &Cohort,
        position: usize,
        count: u64,
    ) -> Self {
        let (trace, place) = (call.trace, (cohort.began.process, Some(cohort.origin)));
        let work = &trace.works[call.work_at(position)];
        let kernel = work
            .launch()
            .map(|launch| trace.kernels[launch.kernel].names.clone());
        let finding = Finding::new(id, level, trace, place, count);
        Finding {
            step: Some(position + 1),
            subject: Some(
                kernel
                    .as_ref()
                    .map_or(work.name(trace), |kernel| kernel.base_name.clone()),
            ),
            kernel,
            source: call.source_at(position).cloned().or(finding.source),
            ..finding
        }
    }
}

impl Policy {
    fn denies(&self, id: FindingId) -> bool {
        self.denies_warnings || self.denied.contains(&id)
    }
}

impl Findings {
    /// The trace's findings, without those in its other calls.
    pub fn of_calls(trace: &Trace, calls: &[Call<'_>]) -> Self {
        let title = |call: Call<'_>| Title::from(call.origin());
        let mut others = FxHashSet::from_iter(trace.calls().map(title));
        for &call in calls {
            others.remove(&title(call));
        }
        let is_elsewhere = |found: &Finding| {
            (found.places[0].1)
                .is_some_and(|origin| others.contains(&Title::from(&trace.origins[origin])))
        };
        Self::without(
            trace,
            &Selection::default(),
            &Policy::default(),
            is_elsewhere,
        )
    }

    pub fn new(trace: &Trace, selection: &Selection, policy: &Policy) -> Self {
        Self::without(trace, selection, policy, |_| false)
    }

    /// `is_excused` is asked of each place of a finding by itself.
    pub fn without(
        trace: &Trace,
        selection: &Selection,
        policy: &Policy,
        is_excused: impl Fn(&Finding) -> bool,
    ) -> Self {
        let mut all = Findings::default();
        FINDERS.iter().for_each(|find| find(trace, &mut all));
        // A library's fault is one, however many ranges the call is made in.
        let mut distinct: IndexMap<_, Finding> = IndexMap::new();
        for mut found in all.list {
            let is_selected = selection.keeps_path(&CallPath::of(trace, found.places[0].1));
            if !is_selected || policy.allowed.contains(&found.id) || is_excused(&found) {
                continue;
            }
            if policy.denies(found.id) {
                (found.level, found.is_denied) = (Level::Error, true);
            }
            let key = (
                found.id,
                found.level,
                found.call.clone(),
                found.subject.clone(),
            );
            let merge = |known: &mut Finding| {
                known.count += found.count;
                known.bytes = known.bytes.saturating_add(found.bytes);
                known.host_ns = known.host_ns.saturating_add(found.host_ns);
                known.places.push(found.places[0]);
            };
            distinct.entry(key).and_modify(merge).or_insert(found);
        }
        let mut list = Vec::from_iter(distinct.into_values());
        list.sort_by_key(|found| (found.level, found.id, Reverse(found.count)));
        let mut unseen = all.unseen;
        unseen.retain(|id| !policy.allowed.contains(id));
        let mut unjudged = unseen.clone();
        unjudged.retain(|&id| policy.denies(id));
        Findings {
            list,
            unseen,
            unjudged,
        }
    }

    /// The exit status that `--deny` asks for: 1 if it found something, and 2 if it cannot tell.
    pub fn status(&self) -> u8 {
        match self.list.iter().any(|found| found.is_denied) {
            true => 1,
            false => 2 * u8::from(!self.unjudged.is_empty()),
        }
    }
}
