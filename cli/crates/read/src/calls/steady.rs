//! Finds what a stable snapshot holds of the resources that ranges use.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_model::select::CallPath;
use launchtrace_model::summary::Resource;
use launchtrace_model::{Id, MemoryKind, Origin, Path, PathNode, UsageEvent, UsageKind};
use rustc_hash::FxHashMap;

use super::context::CallContext;
use super::events::Made;
use super::handovers::Handovers;
use super::holdings::{Holding, Holdings};
use super::rules::{Marker, Rule};
use super::script::Script;
use super::sharing::Sharing;
use super::switches::UseOnStream;
use super::thread::TestKind;
use super::weave::{self, Title};
use super::{Caller, Grouper};
use crate::builder::Builder;
use crate::sink::Replay;
use crate::tables::Tables;
use crate::usage::Queued;

#[derive(Default)]
pub struct Steady {
    pub holdings: Holdings,
    pub sharing: Sharing,
    pub handovers: Handovers,
    /// Whether each path is selected, with the path that its graph was launched from.
    selected: BTreeMap<[Path; 2], bool>,
    /// The selected calls so far, each with the size of its first step.
    pub(super) made: BTreeSet<(Id<PathNode>, u64)>,
    /// The streams that each of them has begun on.
    pub(super) streams: BTreeMap<Id<PathNode>, BTreeSet<u64>>,
    titles: BTreeMap<Id<PathNode>, Title>,
    /// The calls that each event was last recorded after.
    pub(super) recorded: FxHashMap<u64, Vec<Made>>,
}

impl Grouper<'_> {
    /// Which of pytest's fixtures run, and where, depends on the order of the tests.
    pub(super) fn is_steady(&self, at: &CallContext) -> bool {
        self.request.steady.is_some() && !self.threads[at.owner()].is_in(TestKind::Fixtures)
    }

    pub(super) fn is_selected(&mut self, tables: &Tables, paths: [Path; 2]) -> bool {
        let Some(selection) =
            (self.request.steady.as_ref()).filter(|selection| !selection.is_everything())
        else {
            return true;
        };
        *self.steady.selected.entry(paths).or_insert_with(|| {
            let [names, launched_from] =
                paths.map(|path| PathNode::names(path, &tables.paths.table, &tables.names.table));
            selection.keeps_path(&CallPath {
                names,
                launched_from,
            })
        })
    }

    /// The range or the chosen function that a use belongs to. Other functions play no part, so that
    /// `--stacks` changes nothing.
    fn owner_of_use(&mut self, tables: &mut Tables, at: &CallContext) -> Path {
        match self.mark(at) {
            Some(mark)
                if matches!(mark.what, Marker::Range(_)) || mark.rule == Rule::ChosenFunction =>
            {
                let origin = self.label(tables, at, mark).direct();
                Some(tables.paths.id(origin.node()))
            }
            _ => {
                self.threads[at.thread]
                    .ranges
                    .whole_trail(tables, &self.naming)
                    .path
            }
        }
    }

    pub(super) fn hold_usage(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        event: UsageEvent,
        address: u64,
    ) {
        let bytes = event.amount.bytes;
        match (event.kind, event.amount.memory.iter().next()) {
            (UsageKind::Free, _) => {
                let test_of = |thread| self.threads[thread].test_number();
                self.steady.holdings.free(builder.sink, address, test_of);
            }
            _ if !self.is_steady(at) => {}
            (UsageKind::Allocation, Some(memory)) => {
                let range = self.owner_of_use(builder.tables, at);
                let is_at_start = range.is_none() && builder.log.totals.kernels == 0;
                let holding = Holding {
                    range,
                    memory,
                    bytes,
                    thread: at.owner(),
                    test: self.threads[at.owner()].test_number(),
                    is_own: is_at_start || memory == MemoryKind::Pool,
                    is_wanted: self.is_selected(builder.tables, [range, None]),
                };
                self.steady
                    .holdings
                    .allocate(builder.sink, address, holding);
            }
            (UsageKind::Prefetch, _) => self.hold(builder, at, Resource::Prefetch { bytes }),
            (UsageKind::Instantiation, _) => self.hold(builder, at, Resource::Instantiation),
            (UsageKind::Update, _) => self.hold(builder, at, Resource::GraphUpdate),
            _ => {}
        }
    }

    /// A thread that has launched nothing, such as a watchdog, polls as its own clock says.
    pub fn hold_delay(&mut self, builder: &mut Builder<'_>, caller: Caller, resource: Resource) {
        let thread = &self.threads[caller.thread];
        let is_watchdog = thread.ranges.is_empty() && thread.loose.last_call.is_none();
        if self.request.steady.is_some()
            && !self.is_paused
            && !(is_watchdog && resource == Resource::Poll)
        {
            let at = &self.locate(builder, caller, None, None);
            self.hold(builder, at, resource);
        }
    }

    fn hold(&mut self, builder: &mut Builder<'_>, at: &CallContext, resource: Resource) {
        let range = self.owner_of_use(builder.tables, at);
        if self.is_steady(at) && self.is_selected(builder.tables, [range, None]) {
            builder.sink.range_use(range, resource);
        }
    }

    pub fn hold_queued(&mut self, builder: &mut Builder<'_>, caller: Caller, queued: Queued) {
        if self.request.steady.is_some()
            && !self.is_paused
            && let Some(stream) = self.stream(queued.stream)
        {
            let at = &self.locate(builder, caller, None, None);
            let range = self.owner_of_use(builder.tables, at);
            if self.is_steady(at) && self.is_selected(builder.tables, [range, None]) {
                let thread = &mut self.threads[at.thread];
                let queued = UseOnStream {
                    used: queued.used,
                    address: queued.address,
                    stream,
                    scope: thread.scope(),
                };
                thread.switches.queue(builder.sink, queued);
                thread.events.queue(at.thread, queued);
            }
        }
    }

    /// A graph of several calls has been launched.
    pub(super) fn hold_edges(
        &mut self,
        builder: &mut Builder<'_>,
        script: &Script,
        replay: &Replay,
    ) {
        let tables = &mut *builder.tables;
        let &(call, edges) = replay.edges.get_or_init(|| {
            let calls = Vec::from_iter(replay.origins.iter().map(|&origin| {
                let call = tables.paths.id(tables.origins.table[origin].node());
                let title =
                    (self.steady.titles.entry(call)).or_insert_with(|| Title::of(tables, call));
                (call, *title)
            }));
            weave::of_graph(script, &calls)
        });
        builder.sink.range_use(call, edges);
    }

    /// A replay of this call has used a resource through a node of its graph.
    pub(super) fn hold_node(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        call: Origin,
        resource: Resource,
    ) {
        let range = Some(builder.tables.paths.id(call.node()));
        if self.is_steady(at) && self.is_selected(builder.tables, [range, call.launched_from]) {
            builder.sink.range_use(range, resource);
        }
    }
}
