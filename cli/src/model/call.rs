//! Calls, and their instances.

use std::fmt;

use serde::Serialize;

use super::{
    Gpu, Id, Nanos, Op, OpData, PATH_SEPARATOR, Process, Span, Table, Text, Totals, Trace,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Direct,
    /// Run by a graph launch.
    Replay,
}

impl Mode {
    pub fn label(self) -> &'static str {
        match self {
            Mode::Direct => "direct",
            Mode::Replay => "replay",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FoundBy {
    Nvtx,
    Stack,
    Sync,
    Graph,
}

impl FoundBy {
    pub fn label(self) -> &'static str {
        match self {
            FoundBy::Nvtx => "NVTX range",
            FoundBy::Stack => "host stack",
            FoundBy::Sync => "host waits",
            FoundBy::Graph => "graph",
        }
    }
}

/// The place in the user's own code that made a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Source {
    /// The function, or `module+0xoffset` in a stripped binary.
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// `sorts.cu:42`, or the function without debug information.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => {
                write!(f, "{}:{line}", file.rsplit('/').next().unwrap_or(file))
            }
            _ => f.write_str(&self.function),
        }
    }
}

/// Nested ranges, by their innermost. `None` is outside all ranges.
pub(crate) type Path = Option<Id<PathNode>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PathNode {
    pub parent: Path,
    pub name: Id<Text>,
}

impl PathNode {
    pub fn names<'t>(path: Path, paths: &Table<PathNode>, texts: &'t Table<Text>) -> Vec<&'t str> {
        let nodes = std::iter::successors(path, |&node| paths[node].parent);
        let mut names: Vec<&str> = nodes.map(|node| &*texts[paths[node].name]).collect();
        names.reverse();
        names
    }
}

/// What many instances have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub name: Id<Text>,
    pub path: Path,
    pub mode: Mode,
    pub found_by: FoundBy,
    pub inferred: bool,
    pub source: Option<std::rc::Rc<Source>>,
    pub launched_from: Path,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InstanceData {
    pub origin: Id<Origin>,
    /// Where its operations end in [`Trace::members`]. They begin where the last instance's end.
    pub members_end: u32,
    /// Host time before its first operation.
    pub lead: Nanos,
    pub host_time: Nanos,
    pub query_time: Nanos,
}

#[derive(Debug)]
pub(crate) struct CallData {
    pub gpu: Option<Id<Gpu>>,
    /// Never empty, and in order of time.
    pub instances: Vec<Id<InstanceData>>,
}

/// One execution of a call. It has at least one operation.
#[derive(Clone, Copy)]
pub struct Instance<'t> {
    trace: &'t Trace,
    id: Id<InstanceData>,
}

impl<'t> Instance<'t> {
    pub(crate) fn new(trace: &'t Trace, id: Id<InstanceData>) -> Self {
        Instance { trace, id }
    }

    /// Its number among all the trace's instances, below [`Trace::instance_count`].
    pub fn index(self) -> usize {
        self.id.index()
    }

    fn data(self) -> &'t InstanceData {
        &self.trace.instances[self.id]
    }

    pub(crate) fn origin(self) -> &'t Origin {
        &self.trace.origins[self.data().origin]
    }

    fn members(self) -> &'t [Id<OpData>] {
        let earlier = &self.trace.instances.values()[..self.id.index()];
        let start = earlier.last().map_or(0, |last| last.members_end);
        &self.trace.members[start as usize..self.data().members_end as usize]
    }

    /// In submission order.
    pub fn ops(self) -> impl ExactSizeIterator<Item = Op<'t>> + Clone {
        self.members()
            .iter()
            .map(move |&id| Op::new(self.trace, id))
    }

    pub fn op(self, position: usize) -> Op<'t> {
        Op::new(self.trace, self.members()[position])
    }

    pub fn name(self) -> &'t str {
        &self.trace.texts[self.origin().name]
    }

    /// The ranges around it, outermost first. For a replay, those at the time of capture.
    pub fn path(self) -> Vec<&'t str> {
        self.trace.path_names(self.origin().path)
    }

    /// For a replay, the ranges around the graph's launch.
    pub fn launched_from(self) -> Option<Vec<&'t str>> {
        (self.mode() == Mode::Replay).then(|| self.trace.path_names(self.origin().launched_from))
    }

    pub fn mode(self) -> Mode {
        self.origin().mode
    }

    pub fn source(self) -> Option<&'t Source> {
        self.origin().source.as_deref()
    }

    pub fn process(self) -> Id<Process> {
        self.op(0).process()
    }

    /// Its range, if it has one; else from its first driver call to its last. For a replay, the
    /// graph's launch.
    pub fn host(self) -> Span {
        let data = self.data();
        data.host_time
            .after(self.op(0).host().start.saturating_sub(data.lead.get()))
    }

    /// Host time in occupancy and attribute queries.
    pub fn query_time(self) -> u64 {
        self.data().query_time.get()
    }

    /// From the first timed operation's start to the last one's end. Absent if a kernel is untimed.
    pub fn gpu_span(self) -> Option<Span> {
        self.kernels_are_timed()
            .then(|| self.ops().filter_map(Op::gpu).reduce(Span::join))?
    }

    /// The time during which any of its kernels ran. Absent if one is untimed, or there is none.
    pub fn busy_time(self) -> Option<u64> {
        let kernels = || {
            self.ops()
                .filter(|op| op.work().launch().is_some())
                .filter_map(Op::gpu)
        };
        (self.kernels_are_timed() && kernels().next().is_some()).then(|| {
            if kernels().is_sorted_by_key(|span| span.start) {
                return union(kernels());
            }
            let mut spans: Vec<Span> = kernels().collect();
            spans.sort_unstable_by_key(|span| span.start);
            union(spans.into_iter())
        })
    }

    pub fn wait_time(self) -> u64 {
        let waits = self.ops().filter(|op| op.work().is_sync());
        waits.fold(0, |sum, op| sum.saturating_add(op.host().duration()))
    }

    fn kernels_are_timed(self) -> bool {
        self.ops()
            .all(|op| op.gpu().is_some() || op.work().launch().is_none())
    }
}

/// The length that spans cover, given in order of their start.
fn union(spans: impl Iterator<Item = Span>) -> u64 {
    let (mut covered, mut until) = (0, 0);
    for span in spans {
        covered += span.end.saturating_sub(span.start.max(until));
        until = until.max(span.end);
    }
    covered
}

/// The instances that agree in program, GPU model, name, path, mode and the shape of each step.
#[derive(Clone, Copy)]
pub struct Call<'t> {
    pub trace: &'t Trace,
    id: Id<CallData>,
}

impl<'t> Call<'t> {
    pub(crate) fn new(trace: &'t Trace, id: Id<CallData>) -> Self {
        Call { trace, id }
    }

    /// Its position in [`Trace::calls`].
    pub fn index(self) -> usize {
        self.id.index()
    }

    /// In order of time.
    pub fn instances(self) -> impl ExactSizeIterator<Item = Instance<'t>> + Clone {
        self.trace.calls[self.id]
            .instances
            .iter()
            .map(move |&id| Instance::new(self.trace, id))
    }

    pub fn first(self) -> Instance<'t> {
        Instance::new(self.trace, self.trace.calls[self.id].instances[0])
    }

    pub fn count(self) -> u64 {
        self.instances().len() as u64
    }

    pub fn name(self) -> &'t str {
        self.first().name()
    }

    pub fn path(self) -> Vec<&'t str> {
        self.first().path()
    }

    /// `path › name`
    pub fn title(self) -> String {
        let mut parts = self.path();
        parts.push(self.name());
        parts.join(PATH_SEPARATOR)
    }

    pub fn mode(self) -> Mode {
        self.first().mode()
    }

    pub fn found_by(self) -> FoundBy {
        self.first().origin().found_by
    }

    /// Whether the evidence left open where some instance begins or ends.
    pub fn is_inferred(self) -> bool {
        self.instances().any(|instance| instance.origin().inferred)
    }

    /// The distinct places that it was called from, the first instance's first.
    pub fn sources(self) -> Vec<&'t Source> {
        distinct(self.instances().filter_map(Instance::source))
    }

    /// For a replay, the distinct paths that its graph was launched from.
    pub fn launched_from(self) -> Vec<Vec<&'t str>> {
        let replays = self
            .instances()
            .filter(|instance| instance.mode() == Mode::Replay);
        let paths = distinct(replays.map(|instance| instance.origin().launched_from));
        paths
            .into_iter()
            .map(|path| self.trace.path_names(path))
            .collect()
    }

    pub fn program(self) -> &'t str {
        &self.trace.processes[self.first().process()].program
    }

    pub fn gpu(self) -> Option<&'t Gpu> {
        self.trace.calls[self.id]
            .gpu
            .map(|gpu| &self.trace.gpus[gpu])
    }

    /// The operations of one instance, by kind.
    pub fn totals(self) -> Totals {
        self.first().ops().collect()
    }
}

impl Trace {
    pub fn instance_count(&self) -> usize {
        self.instances.len()
    }
}

fn distinct<T: Copy + Eq + std::hash::Hash>(values: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = rustc_hash::FxHashSet::default();
    values.filter(|&value| seen.insert(value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_kernels_count_once() {
        let spans = [(0, 10), (5, 8), (7, 12), (20, 21)].map(|(start, end)| Span { start, end });
        assert_eq!(union(spans.into_iter()), 13);
    }
}
