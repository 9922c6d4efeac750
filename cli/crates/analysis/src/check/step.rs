//! A step as a check sees it: what ran, and the details of it that are held.

use std::fmt;

use launchtrace_files::snapshot::on_one_line;
use launchtrace_model::align::Runs;
use launchtrace_model::{Call, Dim3, Id, Interner, Kernel, Launch, Text, Work};
use launchtrace_names as names;
use launchtrace_text::units::dim3;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use strum::{Display, EnumString, VariantArray, VariantNames};

use super::facts::{Fact, Facts};

pub type Steps = Runs<Id<Step>>;

/// The first word of a step's line.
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
    VariantArray,
    VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Kernel,
    Memset,
    Copy,
    Sync,
    /// A launch or another call that the driver refused.
    Refused,
    /// A call that broke a capture.
    Capture,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub kind: Kind,
    /// A kernel's name, a copy's direction, a wait's cause or the function that failed.
    pub name: Text,
    pub details: Vec<Detail>,
}

/// What follows a step's name. A resource is `None` if the driver did not give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detail {
    Block(Dim3),
    Cluster(Dim3),
    Cooperative,
    Programmatic,
    Grid(Dim3),
    Registers(Option<u32>),
    Shared(Option<u32>),
    Local(Option<u32>),
    Error(u32),
}

impl Step {
    /// Reads what follows the first word of a step's line.
    pub(super) fn parse(kind: Kind, mut text: &str) -> Self {
        let mut details = Vec::new();
        while let Some((rest, last)) = text.rsplit_once(',')
            && let Some(detail) = Detail::parse(last)
        {
            details.push(detail);
            text = rest.trim_end();
        }
        details.reverse();
        Step {
            kind,
            name: text.into(),
            details,
        }
    }

    /// The same step under another name.
    pub(super) fn named(&self, name: &str) -> Self {
        Step {
            name: name.into(),
            ..self.clone()
        }
    }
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

impl Detail {
    fn parse(text: &str) -> Option<Self> {
        let sides = |text: &str| {
            let sides = text.split('×').map(|side| side.parse().ok());
            let mut sides = sides.collect::<Option<Vec<u32>>>()?;
            sides.resize(sides.len().max(3), 1);
            Dim3::try_from(sides).ok()
        };
        Some(match Vec::from_iter(text.split_whitespace())[..] {
            ["block", extent] => Detail::Block(sides(extent)?),
            ["cluster", extent] => Detail::Cluster(sides(extent)?),
            ["cooperative"] => Detail::Cooperative,
            ["programmatic"] => Detail::Programmatic,
            ["grid", extent] => Detail::Grid(sides(extent)?),
            ["registers", count] => Detail::Registers(count.parse().ok()),
            ["shared", bytes] => Detail::Shared(bytes.parse().ok()),
            ["local", bytes] => Detail::Local(bytes.parse().ok()),
            ["error", code] => Detail::Error(code.parse().ok()?),
            _ => return None,
        })
    }

    fn of_launch(launch: &Launch, facts: &Facts) -> Vec<Self> {
        let cluster = launch.cluster.filter(|&sides| sides != [1; 3]);
        let all = [
            (Fact::Blocks, Some(Self::Block(launch.block))),
            (Fact::LaunchAttributes, cluster.map(Self::Cluster)),
            (
                Fact::LaunchAttributes,
                launch.cooperative.then_some(Self::Cooperative),
            ),
            (
                Fact::LaunchAttributes,
                launch.programmatic.then_some(Self::Programmatic),
            ),
            (Fact::Grids, Some(Self::Grid(launch.grid))),
            (Fact::Resources, Some(Self::Registers(launch.registers))),
            (Fact::Resources, Some(Self::Shared(launch.shared()))),
            (Fact::Resources, Some(Self::Local(launch.local))),
        ];
        let held = all.into_iter().filter(|(fact, _)| facts.contains(fact));
        held.filter_map(|(_, detail)| detail).collect()
    }
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figure = |value: Option<u32>| value.map_or("unknown".into(), |value| value.to_string());
        match *self {
            Detail::Block(sides) => write!(f, "block {}", dim3(sides)),
            Detail::Cluster(sides) => write!(f, "cluster {}", dim3(sides)),
            Detail::Cooperative => write!(f, "cooperative"),
            Detail::Programmatic => write!(f, "programmatic"),
            Detail::Grid(sides) => write!(f, "grid {}", dim3(sides)),
            Detail::Registers(count) => write!(f, "registers {}", figure(count)),
            Detail::Shared(bytes) => write!(f, "shared {}", figure(bytes)),
            Detail::Local(bytes) => write!(f, "local {}", figure(bytes)),
            Detail::Error(code) => write!(f, "error {code}"),
        }
    }
}

/// Turns the calls of one trace into steps that hold just some facts.
pub(super) struct Sequencer<'a> {
    facts: &'a Facts,
    pub steps: &'a mut Interner<Step>,
    by_work: FxHashMap<Id<Work>, Id<Step>>,
}

impl<'a> Sequencer<'a> {
    pub fn new(facts: &'a Facts, steps: &'a mut Interner<Step>) -> Self {
        let by_work = FxHashMap::default();
        Sequencer {
            facts,
            steps,
            by_work,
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
            None if has_whole_names => spell(&call.trace.kernels[kernel].names.identity()),
            None => spell(&call.trace.kernels[kernel].names.base_name),
        };
        let step = |work: &Work| {
            let (kind, name) = match work {
                Work::Kernel(launch) => (Kind::Kernel, kernel_name(launch.kernel)),
                Work::Memset { .. } => (Kind::Memset, "".into()),
                Work::Copy { direction, .. } => (Kind::Copy, direction.label().into()),
                Work::Sync { cause } => (Kind::Sync, cause.label().into()),
            };
            let details =
                (work.launch()).map_or(Vec::new(), |launch| Detail::of_launch(launch, self.facts));
            Step {
                kind,
                name,
                details,
            }
        };
        Runs::of(call).map(|work| {
            let known = self.by_work.entry(work);
            *known.or_insert_with(|| self.steps.id(step(&call.trace.works[work])))
        })
    }
}

/// Names that tell a call's kernels from each other, and from no others.
fn distinguishing_names(call: Call<'_>) -> FxHashMap<Id<Kernel>, String> {
    let launched = call.works().filter_map(|work| Some(work.launch()?.kernel));
    let mut kernels = Vec::from_iter(std::collections::BTreeSet::from_iter(launched));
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
