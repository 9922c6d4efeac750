//! The operations of one launch of a graph, shared out among the calls that were captured in it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use launchtrace_model::{
    Amount, FoundBy, Id, Kernel, MemoryKind, Mode, Name, PathNode, Source, Table, Totals,
    UsageKind, Work,
};
use rustc_hash::FxHashMap;

use super::contents::Contents;
use super::links::Link;
use super::naming::Trail;
use super::open::{CapturedRange, Label, Template, Templates};
use crate::order::{StepKind, Stream, StreamOrder};
use crate::sink::{Replay, ReplayStep};
use crate::tables::{Tables, UNNAMED};

/// The places that a graph may be launched from in turn without its origins being worked out anew.
const PLACES_REMEMBERED: usize = 16;

/// A node that allocates at each launch, and the call that it was captured in.
pub struct NodeAllocation {
    pub template: Option<Id<Template>>,
    pub bytes: u64,
}

/// Where a graph is launched from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LaunchPlace {
    pub trail: Trail,
    pub source: Option<Id<Source>>,
}

pub struct Script {
    pub steps: Arc<[ReplayStep]>,
    /// The lengths of the stretches of steps that are of one instance. Only the last of each has a line.
    pub stretches: Vec<usize>,
    /// The template of each instance. `None` is the unmarked work, which is the graph's own call.
    pub parts: Vec<Option<Id<Template>>>,
    /// How many streams each instance has.
    pub streams: Vec<u64>,
    /// What the graph's nodes allocate, each with the number of its instance.
    pub allocations: Vec<(usize, Amount)>,
    /// A link for each node, unless the graph is one chain.
    pub links: Option<Rc<[Link]>>,
    pub totals: Totals,
    pub contents: Contents,
    /// What runs of each range that was open at the capture.
    pub captured_ranges: Vec<(Id<PathNode>, Contents)>,
    /// The graph's kernels that may launch more from the device.
    pub launchers: Vec<Id<Kernel>>,
    /// Only the GPU's records can name some of its kernels.
    pub has_unnamed_kernel: bool,
    graph_name: Id<Name>,
    replays: RefCell<Vec<KnownReplay>>,
}

struct KnownReplay {
    place: LaunchPlace,
    revisions: u64,
    replay: Arc<Replay>,
}

impl Script {
    /// The instances of a launch from this place.
    pub fn replay(
        &self,
        tables: &mut Tables,
        templates: &Templates,
        place: LaunchPlace,
    ) -> Arc<Replay> {
        let (mut known, revisions) = (self.replays.borrow_mut(), templates.revisions);
        let is_same = |known: &&KnownReplay| known.place == place && known.revisions == revisions;
        if let Some(known) = known.iter().find(is_same) {
            return Arc::clone(&known.replay);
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
        let replay = Arc::new(Replay {
            steps: Arc::clone(&self.steps),
            origins: labels.clone().map(origin).collect(),
            raw: labels.map(Label::raw).collect(),
            totals: self.totals,
            offered: Default::default(),
            edges: Default::default(),
        });
        if known.len() == PLACES_REMEMBERED {
            known.remove(0);
        }
        known.push(KnownReplay {
            place,
            revisions,
            replay: Arc::clone(&replay),
        });
        replay
    }
}

pub struct ScriptWriter<'t> {
    templates: &'t Table<Template>,
    links: Option<Rc<[Link]>>,
    steps: Vec<ReplayStep>,
    parts: Vec<Option<Id<Template>>>,
    open_ranges: BTreeMap<CapturedRange, Contents>,
    closed_ranges: Vec<(Id<PathNode>, Contents)>,
}

impl<'t> ScriptWriter<'t> {
    pub fn new(templates: &'t Templates, links: Option<Rc<[Link]>>) -> Self {
        ScriptWriter {
            templates: &templates.table,
            links,
            steps: Vec::new(),
            parts: Vec::new(),
            open_ranges: BTreeMap::new(),
            closed_ranges: Vec::new(),
        }
    }

    fn stream_of(&self, step: &ReplayStep) -> Stream {
        Stream::of_chain(
            self.links
                .as_ref()
                .map_or(0, |links| links[step.node as usize].chain),
        )
    }

    /// Gives each step its placement within its own instance, and returns the streams of each instance.
    fn place_steps(&mut self, tables: &mut Tables) -> Vec<u64> {
        let mut last_steps = vec![0; self.parts.len()];
        (self.steps.iter().enumerate())
            .for_each(|(position, step)| last_steps[step.part as usize] = position);
        let (mut open, mut streams) = (
            BTreeMap::<u32, StreamOrder>::new(),
            vec![0; self.parts.len()],
        );
        for position in 0..self.steps.len() {
            let (step, stream) = (self.steps[position], self.stream_of(&self.steps[position]));
            let link = self.links.as_ref().map(|links| &links[step.node as usize]);
            // Every open instance follows the edges, since one may lead through another's steps.
            if let Some(link) = link {
                (open.values_mut()).for_each(|order| link.enter(order, stream));
            }
            let order = open.entry(step.part).or_default();
            self.steps[position].placement =
                order.step(&mut tables.placements, Some(stream), StepKind::Other);
            if last_steps[step.part as usize] == position {
                self.steps[position].is_last = true;
                streams[step.part as usize] = order.streams();
                open.remove(&step.part);
            }
            if let Some(link) = link {
                (open.values_mut()).for_each(|order| link.leave(order, stream, step.node));
            }
        }
        streams
    }

    /// Begins an instance of a captured call, or of the graph's own, and gives its number.
    pub fn begin_part(&mut self, template: Option<Id<Template>>) -> u32 {
        self.parts.push(template);
        self.parts.len() as u32 - 1
    }

    /// A loop has come round to this call again. So it has to the ranges around the call, apart
    /// from those that are around the loop too.
    pub fn repeat_ranges(&mut self, call: Id<Template>, around_loop: Option<Id<Template>>) {
        let call = &self.templates[call];
        let kept = around_loop.map_or(&[][..], |outer| &self.templates[outer].around);
        for range in call.around.iter().filter(|range| !kept.contains(range)) {
            let contents = self.open_ranges.remove(range);
            self.closed_ranges
                .extend(contents.map(|contents| (range.node, contents)));
        }
    }

    pub fn push(
        &mut self,
        tables: &Tables,
        work: Id<Work>,
        part: u32,
        source: Option<Id<Source>>,
        node: u32,
    ) {
        let step = ReplayStep {
            work,
            part,
            source,
            node,
            placement: Id::default(),
            is_last: false,
        };
        self.steps.push(step);
        if let Some(template) = self.parts[step.part as usize] {
            for &range in &self.templates[template].around {
                let stream = Some(self.stream_of(&step));
                self.open_ranges
                    .entry(range)
                    .or_default()
                    .add_step(tables.work(step.work).shape(), stream);
            }
        }
    }

    pub fn finish(mut self, tables: &mut Tables, allocations: &[NodeAllocation]) -> Script {
        let streams = self.place_steps(tables);
        let mut counts: BTreeMap<Id<Work>, u64> = BTreeMap::new();
        for step in &self.steps {
            *counts.entry(step.work).or_default() += 1;
        }
        let (mut totals, mut contents, mut launchers) =
            (Totals::default(), Contents::default(), vec![]);
        let mut kernels = counts.keys().filter_map(|&work| tables.kernel_of(work));
        let has_unnamed_kernel = kernels.any(|kernel| kernel.names.symbol == UNNAMED);
        for (work, count) in counts {
            let (work, mut one) = (tables.work(work), Totals::default());
            one.count(work, false);
            totals += one.times(count);
            *contents.shapes.entry(work.shape()).or_default() += count;
            let kernel = work.launch().map(|launch| launch.kernel);
            launchers
                .extend(kernel.filter(|&kernel| tables.kernels[kernel].may_launch_from_device));
        }
        let chains = self.links.iter().flat_map(|links| {
            self.steps
                .iter()
                .map(|step| links[step.node as usize].chain)
        });
        contents
            .streams
            .extend(chains.chain([0]).map(|chain| Stream::of_chain(chain).id));
        let numbered = self.parts.iter().copied().zip(0..self.parts.len());
        let parts = FxHashMap::from_iter(numbered.rev());
        let mut allocate = |&NodeAllocation { template, bytes }| {
            let amount = Amount {
                count: 1,
                bytes,
                memory: MemoryKind::Pool.into(),
                ..Amount::default()
            };
            contents.footprint.add(UsageKind::Allocation, amount);
            for &range in template.iter().flat_map(|&id| &self.templates[id].around) {
                let inside = self.open_ranges.entry(range).or_default();
                inside.footprint.add(UsageKind::Allocation, amount);
            }
            (parts.get(&template).copied().unwrap_or(0), amount)
        };
        let allocations = allocations.iter().map(&mut allocate).collect();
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
        let stretches =
            (self.steps).chunk_by(|step, next| step.part == next.part && step.source.is_none());
        Script {
            stretches: stretches.map(<[_]>::len).collect(),
            steps: self.steps.into(),
            parts: self.parts,
            streams,
            allocations,
            links: self.links,
            totals,
            contents,
            captured_ranges: self.closed_ranges,
            launchers,
            has_unnamed_kernel,
            graph_name: tables.names.id_of(&*name),
            replays: RefCell::default(),
        }
    }
}
