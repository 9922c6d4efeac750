//! Finds what a stable snapshot holds of ranges: what they use, and the order of their calls.

use launchtrace_format::StreamKind;
use launchtrace_model::select::CallPath;
use launchtrace_model::summary::{AwaitedEvent, Child, Resource, StreamUser};
use launchtrace_model::{
    Id, Launch, MemoryKind, Mode, Origin, Path, PathNode, UsageEvent, UsageKind, Work,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::context::CallContext;
use super::events::{Made, Waiter};
use super::holdings::{Holding, Holdings};
use super::rules::{Marker, Rule};
use super::sharing::Sharing;
use super::succession::Succession;
use super::switches::{CallOnStream, is_own};
use super::thread::{TestKind, ThreadId};
use super::{Caller, Grouper};
use crate::builder::Builder;
use crate::order::{Awaited, Ordering, Stream};
use crate::sink::OpenInstance;
use crate::tables::Tables;

#[derive(Default)]
pub struct Steady {
    pub holdings: Holdings,
    pub sharing: Sharing,
    /// Whether each path is selected, with the path that its graph was launched from.
    selected: FxHashMap<[Path; 2], bool>,
    /// The selected calls so far, each with the size of its first step.
    made: FxHashSet<(Id<PathNode>, u64)>,
    /// The streams that each of them has begun on.
    streams: FxHashMap<Id<PathNode>, FxHashSet<u64>>,
    /// The calls that each event was last recorded after.
    recorded: FxHashMap<u64, Vec<Made>>,
}

impl Grouper<'_> {
    /// Which of pytest's fixtures run, and where, depends on the order of the tests.
    fn is_steady(&self, at: &CallContext) -> bool {
        self.request.steady.is_some() && !self.threads[at.owner()].is_in(TestKind::Fixtures)
    }

    fn is_selected(&mut self, tables: &Tables, paths: [Path; 2]) -> bool {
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

    /// The thread has recorded this event, or made a stream or a whole context wait for it.
    pub(super) fn hold_ordering(
        &mut self,
        builder: &mut Builder<'_>,
        id: ThreadId,
        event: u64,
        ordering: Ordering,
    ) {
        let (thread, recorded) = (&mut self.threads[id], &mut self.steady.recorded);
        let waiter = match ordering {
            Ordering::Record(stream, _) => {
                recorded.insert(event, thread.events.record(stream.id).collect());
                if stream.kind == StreamKind::Legacy {
                    thread.legacy.mark_legacy(builder.sink);
                }
                return self.share_loosely(id, stream, StreamUser::Record);
            }
            Ordering::RecordContext(..) => return drop(recorded.insert(event, Vec::new())),
            Ordering::Await(stream, _) => Some(stream),
            Ordering::AwaitContext(..) => None,
        };
        let calls = recorded.get(&event);
        let awaited = match waiter {
            _ if calls.is_none() => AwaitedEvent::Unrecorded,
            Some(stream) if self.recorded_on.get(&event) == Some(&stream.id) => AwaitedEvent::Own,
            _ => AwaitedEvent::Other,
        };
        if let Some(stream) = waiter {
            (thread.events).follow(stream.id, calls.map_or(&[], Vec::as_slice));
            self.share_loosely(id, stream, StreamUser::Await);
        }
        let caller = Caller {
            thread: id,
            stack: 0,
        };
        self.hold_delay(builder, caller, Resource::WaitEvent(awaited));
    }

    /// The thread is about to wait.
    pub(super) fn hold_wait(&mut self, builder: &mut Builder<'_>, at: &CallContext, on: Awaited) {
        let thread = &mut self.threads[at.thread];
        let waiter = Waiter {
            thread: at.thread,
            scope: thread.scope(),
        };
        match on {
            Awaited::Stream(stream) => {
                (thread.events).wait_for_stream(builder.sink, waiter, stream.id)
            }
            Awaited::Event(event) => {
                let calls = self.steady.recorded.get(&event);
                let calls = calls.map_or(&[][..], Vec::as_slice);
                thread.events.wait_for_event(builder.sink, waiter, calls)
            }
            Awaited::Everything => {}
        }
    }

    fn hold(&mut self, builder: &mut Builder<'_>, at: &CallContext, resource: Resource) {
        let range = self.owner_of_use(builder.tables, at);
        if self.is_steady(at) && self.is_selected(builder.tables, [range, None]) {
            builder.sink.range_use(range, resource);
        }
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

    fn share(&mut self, id: ThreadId, stream: Stream, user: StreamUser) {
        let thread = &self.threads[id];
        let test = (thread.test_trail.path).filter(|_| thread.is_in(TestKind::Pytest));
        self.steady.sharing.add(test, id, stream, user);
    }

    /// The thread has used a stream with no step of a call, which may be for a call that is left out.
    fn share_loosely(&mut self, thread: ThreadId, stream: Stream, user: StreamUser) {
        if (self.request.steady.iter()).all(|selection| selection.is_everything())
            && !self.is_paused
            && !self.threads[thread].is_in(TestKind::Fixtures)
        {
            self.share(thread, stream, user);
        }
    }

    /// Follows a step, or a wait that is part of no call.
    pub(super) fn hold_step(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        instance: Option<OpenInstance>,
        work: Id<Work>,
        stream: Option<Stream>,
    ) {
        let thread = &mut self.threads[at.owner()];
        let number = instance.map(|instance| instance.number);
        let goes_on = number.is_some() && number == thread.last_instance;
        thread.last_instance = number.or(thread.last_instance);
        if builder.tables.work(work).is_sync() {
            (thread.switches).wait(builder.sink, stream.filter(|_| !goes_on));
            thread.legacy.wait(builder.sink, stream);
            thread.events.part();
        } else if let Some(stream) = stream.filter(|_| goes_on && at.parent.is_none()) {
            thread.legacy.step(builder.sink, stream);
            thread.events.step(builder.sink, stream.id);
        }
        match (number, thread.held_call, thread.loose.last_call, stream) {
            (Some(_), _, Some(call), _) if !goes_on => {
                self.enter_call(builder, at, call, work, stream)
            }
            (Some(_), Some(call), _, Some(stream)) => {
                self.share(at.owner(), stream, StreamUser::Call(call))
            }
            (None, _, _, Some(stream)) => self.share_loosely(at.owner(), stream, StreamUser::Wait),
            _ => {}
        }
    }

    /// The thread's work has passed to an instance of this call, which begins or goes on with `work`.
    pub(super) fn enter_call(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        call: Origin,
        work: Id<Work>,
        stream: Option<Stream>,
    ) {
        let tables = &mut *builder.tables;
        let own = tables.paths.id(call.node());
        let is_selected = self.is_selected(tables, [Some(own), call.launched_from]);
        self.steady.holdings.begin_call(at.owner(), is_selected);
        let is_held = is_selected && self.is_steady(at);
        self.threads[at.owner()].held_call = is_held.then_some(own);
        if let Some(stream) = stream.filter(|_| is_held) {
            self.share(at.owner(), stream, StreamUser::Call(own));
        }
        // The order in which several threads add to one range follows the schedule.
        if !is_held || at.parent.is_some() {
            self.threads[at.thread].switches.pass_over();
            self.threads[at.thread].legacy.pass_over();
            self.threads[at.thread].events.pass_over();
            return;
        }
        let first = *tables.work(work);
        let size = (first.launch().map(Launch::blocks).or(first.bytes())).unwrap_or(0);
        let earlier = self.steady.made.len() as u32;
        if self.steady.made.insert((own, size)) {
            (builder.sink).range_use(Some(own), Resource::FirstCall { earlier, size });
        }
        let thread = &mut self.threads[at.thread];
        let scope = thread.scope();
        thread.legacy.enter(own, scope);
        thread.events.enter(own, at.thread, scope);
        if let Some(stream) = stream.filter(|_| !first.is_sync()) {
            let next = CallOnStream {
                call: own,
                stream,
                scope,
            };
            thread.switches.enter(builder.sink, next);
            thread.legacy.step(builder.sink, stream);
            thread.events.step(builder.sink, stream.id);
            let streams = self.steady.streams.entry(own).or_default();
            if is_own(stream) && streams.insert(stream.id) && streams.len() > 1 {
                builder.sink.range_use(Some(own), Resource::FurtherStream);
            }
        }
        let mut inner = Child {
            name: Some(call.name),
            mode: call.mode,
            kernel: first.launch().map(|launch| launch.kernel),
        };
        let direct = |name| Child {
            name,
            mode: Mode::Direct,
            kernel: None,
        };
        let mut children = vec![(own, direct(None))];
        let mut around = call.path;
        if call.mode == Mode::Replay {
            (around, children) = (call.launched_from, Vec::new());
        }
        while let Some(node) = around {
            let PathNode { parent, name } = tables.paths.table[node];
            children.push((node, inner));
            (around, inner) = (parent, direct(Some(name)));
        }
        let test = (thread.test_trail.path).map(|node| (&mut thread.test_succession, node));
        let depth = thread.ranges.depth();
        let ranges = thread.ranges.with_nodes(tables, &self.naming, depth);
        for (succession, node) in ranges
            .map(|(range, node)| (&mut range.succession, node))
            .chain(test)
        {
            if let Some(&(_, child)) = children.iter().find(|(parent, _)| *parent == node) {
                Succession::add(succession, node, child);
            }
        }
    }
}
