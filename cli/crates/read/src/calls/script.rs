//! The operations of one launch of a graph, shared out among the calls that were captured in it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use launchtrace_model::{FoundBy, Id, Kernel, Mode, Name, PathNode, Shape, Source, Totals, Work};

use super::naming::Trail;
use super::open::{CapturedRange, Label, Template, Templates};
use crate::sink::{Replay, ReplayStep};
use crate::tables::Tables;

/// The places that a graph may be launched from in turn without its origins being worked out anew.
const PLACES_REMEMBERED: usize = 16;

/// How often each shape occurs.
pub type Contents = BTreeMap<Shape, u64>;

/// Where a graph is launched from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LaunchPlace {
    pub trail: Trail,
    pub source: Option<Id<Source>>,
}

pub struct Script {
    pub steps: Rc<[ReplayStep]>,
    /// One for each instance. `None` is the unmarked work, which is the graph's own call.
    pub parts: Vec<Option<Id<Template>>>,
    pub totals: Totals,
    pub contents: Contents,
    /// What runs of each range that was open at the capture.
    pub captured_ranges: Vec<(Id<PathNode>, Contents)>,
    /// Its kernels that may launch more from the device.
    pub launchers: Vec<Id<Kernel>>,
    graph_name: Id<Name>,
    replays: RefCell<Vec<KnownReplay>>,
}

struct KnownReplay {
    place: LaunchPlace,
    revisions: u64,
    replay: Rc<Replay>,
}

impl Script {
    /// The instances of a launch from this place.
    pub fn replay(
        &self,
        tables: &mut Tables,
        templates: &Templates,
        place: LaunchPlace,
    ) -> Rc<Replay> {
        let (mut known, revisions) = (self.replays.borrow_mut(), templates.revisions);
        let is_same = |known: &&KnownReplay| known.place == place && known.revisions == revisions;
        if let Some(known) = known.iter().find(is_same) {
            return Rc::clone(&known.replay);
        }
        let own = Label {
            source: place.source,
            ..Label::new(self.graph_name, place.trail, FoundBy::Graph)
        };
        let label = |part: &Option<Id<Template>>| {
            part.map_or(own, |template| templates.table[template].label)
        };
        let labels = self.parts.iter().map(label);
        let origin = |label: Label| {
            tables
                .origins
                .id(label.origin(Mode::Replay, place.trail.path))
        };
        let replay = Rc::new(Replay {
            steps: Rc::clone(&self.steps),
            origins: labels.clone().map(origin).collect(),
            raw: labels.map(Label::raw).collect(),
            totals: self.totals,
        });
        if known.len() == PLACES_REMEMBERED {
            known.remove(0);
        }
        known.push(KnownReplay {
            place,
            revisions,
            replay: Rc::clone(&replay),
        });
        replay
    }
}

#[derive(Default)]
pub struct ScriptWriter {
    steps: Vec<ReplayStep>,
    parts: Vec<Option<Id<Template>>>,
    open_ranges: BTreeMap<CapturedRange, Contents>,
    closed_ranges: Vec<(Id<PathNode>, Contents)>,
}

impl ScriptWriter {
    /// Begins an instance of a captured call, or of the graph's own, and gives its number.
    pub fn begin_part(&mut self, template: Option<Id<Template>>) -> u32 {
        self.parts.push(template);
        self.parts.len() as u32 - 1
    }

    /// A loop has come round to this call again. So it has to the ranges around the call, apart
    /// from those that are around the loop too.
    pub fn repeat_ranges(&mut self, call: &Template, around_loop: Option<&Template>) {
        let kept = around_loop.map_or(&[][..], |outer| &outer.around);
        for range in call.around.iter().filter(|range| !kept.contains(range)) {
            let contents = self.open_ranges.remove(range);
            self.closed_ranges
                .extend(contents.map(|contents| (range.node, contents)));
        }
    }

    pub fn push(&mut self, tables: &Tables, templates: &Templates, step: ReplayStep) {
        self.steps.push(step);
        if let Some(template) = self.parts[step.part as usize] {
            for &range in &templates.table[template].around {
                let contents = self.open_ranges.entry(range).or_default();
                *contents.entry(tables.work(step.work).shape()).or_default() += 1;
            }
        }
    }

    pub fn finish(mut self, tables: &mut Tables) -> Script {
        let mut counts: BTreeMap<Id<Work>, u64> = BTreeMap::new();
        for step in &self.steps {
            *counts.entry(step.work).or_default() += 1;
        }
        let (mut totals, mut contents, mut launchers) =
            (Totals::default(), Contents::new(), vec![]);
        for (work, count) in counts {
            let (work, mut one) = (tables.work(work), Totals::default());
            one.count(work, false);
            totals += one.times(count);
            *contents.entry(work.shape()).or_default() += count;
            let kernel = work.launch().map(|launch| launch.kernel);
            launchers
                .extend(kernel.filter(|&kernel| tables.kernels[kernel].may_launch_from_device));
        }
        // The graph's own call is named after its first unmarked kernel.
        let mut unmarked =
            (self.steps.iter()).filter(|step| self.parts[step.part as usize].is_none());
        let name = match unmarked.find(|step| tables.kernel_of(step.work).is_some()) {
            Some(step) => {
                let kernel = tables.name_of(step.work);
                format!("graph: {}", tables.names.table[kernel])
            }
            None => "graph".to_owned(),
        };
        let open = self.open_ranges.into_iter();
        self.closed_ranges
            .extend(open.map(|(range, contents)| (range.node, contents)));
        Script {
            steps: self.steps.into(),
            parts: self.parts,
            totals,
            contents,
            captured_ranges: self.closed_ranges,
            launchers,
            graph_name: tables.names.id_of(&*name),
            replays: RefCell::default(),
        }
    }
}
