//! Decides which call each operation belongs to, and hands it on as a step of that call.
//! [`rules`] has the rules and their order.

mod functions;
mod loose;
mod naming;
mod nvtx;
mod open;
mod patrons;
mod ranges;
mod replays;
mod rules;
mod script;
mod stacks;
mod thread;
mod unmarked;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use launchtrace_model::{
    Id, Lines, Operation, Origin, PathNode, Request, Shape, Source, Span, Table, Work,
};
use launchtrace_names as names;
use naming::{Naming, Trail};
use open::OpenCall;
pub use open::{Template, Templates};
use patrons::Patron;
pub use ranges::Opening;
use ranges::{OpenRange, RangeKind};
pub use replays::GraphRun;
use rules::{Marker, Rule, Situation};
use rustc_hash::FxHashMap;
pub use script::{Script, ScriptWriter};
use stacks::{Clues, Stacks};
pub use thread::ThreadId;
use thread::{Test, TestKind, Thread};

use super::builder::Builder;
use super::definitions::Definitions;
use super::sink::OpenInstance;

pub struct Grouper<'a> {
    pub templates: Templates,
    definitions: Rc<Definitions>,
    request: &'a Request,
    naming: Naming<'a>,
    stacks: Stacks<'a>,
    threads: Table<Thread>,
    by_tid: FxHashMap<u32, ThreadId>,
    /// The last thread that submitted work, apart from autograd's.
    last_launcher: Option<ThreadId>,

    /// The thread of each started range, since another may end it.
    started: BTreeMap<u64, ThreadId>,
    /// The threads that have a range open.
    in_ranges: BTreeSet<ThreadId>,
    /// The thread of each compilation that is open.
    compilers: Vec<ThreadId>,
    ranges_opened: u64,
    /// Only the profiler's window is wanted, and that is closed.
    is_paused: bool,
}

/// The thread that made a driver call, and the id of its stack or 0.
#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: ThreadId,
    pub stack: u32,
}

/// A [`Situation`] that owns its clues.
struct Whereabouts {
    thread: ThreadId,
    patron: Option<Patron>,
    clues: Option<Rc<Clues>>,
}

/// Where an operation went, so that a wait which is part of it can follow.
#[derive(Clone, Copy)]
pub struct Placed {
    instance: Option<OpenInstance>,
    thread: ThreadId,
    patron: Option<Patron>,
    lines: Option<Lines>,
}

/// What is known of a graph's node from its capture.
#[derive(Clone, Copy, Default)]
pub struct Captured {
    /// The call that it will be replayed as.
    pub template: Option<Id<Template>>,
    pub source: Option<Id<Source>>,
}

impl Whereabouts {
    #[inline]
    fn situation(&self) -> Situation<'_> {
        Situation {
            thread: self.thread,
            patron: self.patron,
            clues: self.clues.as_deref(),
        }
    }

    #[inline]
    fn placed(&self, instance: Option<OpenInstance>) -> Placed {
        Placed {
            instance,
            thread: self.thread,
            patron: self.patron,
            lines: self.clues.as_ref().map(|clues| clues.lines),
        }
    }
}

impl<'a> Grouper<'a> {
    pub fn new(definitions: &Rc<Definitions>, request: &'a Request) -> Self {
        Grouper {
            templates: Templates::default(),
            definitions: Rc::clone(definitions),
            request,
            naming: Naming::new(request),
            stacks: Stacks::new(Rc::clone(definitions), request),
            threads: Table::default(),
            by_tid: FxHashMap::default(),
            last_launcher: None,
            started: BTreeMap::new(),
            in_ranges: BTreeSet::new(),
            compilers: Vec::new(),
            ranges_opened: 0,
            is_paused: request.grouping.profiler_window,
        }
    }

    pub fn begin_thread(&mut self, tid: u32) -> ThreadId {
        let thread = self.threads.push(Thread::new(tid));
        self.by_tid.insert(tid, thread);
        thread
    }

    pub fn end_thread(&mut self, builder: &mut Builder<'_>, thread: ThreadId, time: u64) {
        self.end_group(builder, thread);
        self.threads[thread].end_stack_calls(builder, &mut self.templates);
        self.threads[thread].loose.release(builder, true);
        while let Some(range) = self.remove_range(thread, |it| it.opening.id == 0) {
            self.abandon_range(builder, range, time);
        }
    }

    pub fn finish(&mut self, builder: &mut Builder<'_>, time: u64) {
        for thread in self.threads.ids() {
            self.end_thread(builder, thread, time);
            while let Some(range) = self.remove_range(thread, |_| true) {
                self.abandon_range(builder, range, time);
            }
        }
    }

    /// The program has called `cudaProfilerStart` or `cudaProfilerStop`.
    pub fn switch_profiler(&mut self, builder: &mut Builder<'_>, on: bool) {
        builder.log.switch_profiler(on);
        if self.request.grouping.profiler_window {
            self.is_paused = !on;
            for thread in self.threads.ids().filter(|_| !on) {
                self.end_group(builder, thread);
            }
        }
    }

    /// Whether what happens now is left out of all calls.
    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// The thread's next records are made while `PYTEST_CURRENT_TEST` has this value.
    pub fn follow_pytest(&mut self, builder: &mut Builder<'_>, thread: ThreadId, current: &str) {
        builder.log.runs_pytest = true;
        let test = names::calls::of_pytest(current).map(|name| Test {
            name: builder.tables.names.id_of(name),
            kind: match name {
                names::calls::FIXTURES => TestKind::Fixtures,
                _ => TestKind::Pytest,
            },
        });
        self.enter_test(builder, thread, test);
    }

    /// No call lasts from one test into the next.
    fn enter_test(&mut self, builder: &mut Builder<'_>, id: ThreadId, test: Option<Test>) {
        if self.threads[id].test == test {
            return;
        }
        self.end_group(builder, id);
        let thread = &mut self.threads[id];
        thread.end_stack_calls(builder, &mut self.templates);
        for position in 0..thread.ranges.depth() {
            if let Some(call) = thread.ranges.at(position).call.take() {
                call.close(builder, &mut self.templates, None);
            }
        }
        thread.loose.forget_call(builder);
        thread.test = test;
        thread.test_trail = test.map_or(Trail::default(), |test| {
            let raw = builder.tables.names.table[test.name].clone();
            let named = self.naming.name(builder.tables, &raw);
            Trail::default().enter(builder.tables, &self.naming, named.name, named.raw)
        });
        thread.ranges.set_root(thread.test_trail);
    }

    /// Finds what lies around a driver call, and puts its thread there.
    #[inline]
    fn locate(
        &mut self,
        builder: &mut Builder<'_>,
        Caller { thread, stack }: Caller,
        stream: Option<u32>,
        work: Option<Id<Work>>,
    ) -> Whereabouts {
        let patron = self.patron(thread, stream);
        let outer = patron.map_or(0, |patron| patron.stack);
        let clues = self.stacks.clues(builder.tables, [outer, stack], work);
        let own = &self.threads[thread];
        if let Some(clues) = &clues
            && own.test.is_none_or(|test| test.kind == TestKind::Function)
        {
            let is_marked = own.ranges.outermost(RangeKind::TestCase).is_some();
            let kind = TestKind::Function;
            let test = clues.test.filter(|_| !is_marked);
            self.enter_test(builder, thread, test.map(|name| Test { name, kind }));
        }
        let root = match patron {
            Some(Patron { thread, depth, .. }) => {
                (self.threads[thread].ranges).trail(builder.tables, &self.naming, depth)
            }
            None => self.threads[thread].test_trail,
        };
        self.threads[thread].ranges.set_root(root);
        Whereabouts {
            thread,
            patron,
            clues,
        }
    }

    /// Every range that lies around a thread's work, with the path that ends with it.
    fn each_range_around(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        patron: Option<Patron>,
        mut visit: impl FnMut(&mut OpenRange, Id<PathNode>),
    ) {
        let own = (thread, self.threads[thread].ranges.depth());
        for (thread, depth) in patron
            .map(|it| (it.thread, it.depth))
            .into_iter()
            .chain([own])
        {
            let ranges = &mut self.threads[thread].ranges;
            (ranges.with_nodes(builder.tables, &self.naming, depth))
                .for_each(|(range, node)| visit(range, node));
        }
    }

    fn count_inside(
        &mut self,
        builder: &mut Builder<'_>,
        placed: Placed,
        shape: Shape,
        count: u64,
    ) {
        self.each_range_around(builder, placed.thread, placed.patron, |range, node| {
            range.count(node, shape, count)
        });
    }

    /// The instance of an operation that belongs to a marked call.
    #[inline]
    fn marked(
        &mut self,
        builder: &mut Builder<'_>,
        at: Situation,
        host: Span,
    ) -> Option<OpenInstance> {
        let mark = self.mark(at)?;
        self.end_group(builder, at.owner());
        let call = self.call(builder, at, mark);
        let (instance, origin) = (call.add(builder, host), call.label.direct());
        self.threads[at.owner()].loose.note_call(builder, origin);
        Some(instance)
    }

    /// Hands on an operation.
    #[inline]
    pub fn step(&mut self, builder: &mut Builder<'_>, placed: Placed, op: &Operation) {
        if self.request.contents {
            let shape = builder.tables.work(op.work).shape();
            self.count_inside(builder, placed, shape, 1);
        }
        builder.step(placed.instance, op);
        if let Some(lines) = placed.lines.or(self.request.waits.then(Lines::default)) {
            (builder.sink).lines(builder.tables, placed.instance, op, lines);
        }
    }

    /// Places a launch, a memset or a copy, unless it is outside the window.
    #[inline]
    pub fn submit(
        &mut self,
        builder: &mut Builder<'_>,
        caller: Caller,
        stream: u32,
        op: &Operation,
    ) -> Option<Placed> {
        if self.is_paused {
            builder.count(op);
            return None;
        }
        let found = self.locate(builder, caller, Some(stream), Some(op.work));
        let at = found.situation();
        self.note_submission(at, stream);
        let marked = self.marked(builder, at, op.host);
        let placed = found.placed(Some(marked.unwrap_or_else(|| self.group(builder, at, op))));
        if !self.in_ranges.is_empty()
            && self.threads[at.thread].ranges.is_empty()
            && at.patron.is_none()
            && builder.tables.work(op.work).launch().is_some()
        {
            self.note_bystander(builder);
        }
        self.step(builder, placed, op);
        Some(placed)
    }

    #[inline]
    fn note_submission(&mut self, at: Situation<'_>, stream: u32) {
        if at.owner() == at.thread {
            let thread = &mut self.threads[at.thread];
            (thread.stream, thread.awaited_pass) = (stream, None);
            self.last_launcher = Some(at.thread);
        }
    }

    /// Places a host wait. It ends its thread's unmarked work.
    pub fn wait(&mut self, builder: &mut Builder<'_>, caller: Caller, op: &Operation) {
        if self.is_paused {
            return builder.count(op);
        }
        let found = self.locate(builder, caller, None, Some(op.work));
        let (at, host) = (found.situation(), op.host);
        let owner = at.owner();
        // A function that only waits launched nothing, so that is no call.
        let is_idle = self.mark(at).is_some_and(|mark| match mark.what {
            Marker::Function(found) if mark.rule == Rule::Launcher => {
                !self.threads[mark.holder].function.is_from(found.site)
            }
            _ => false,
        });
        let marked = (!is_idle).then(|| self.marked(builder, at, host)).flatten();
        let instance = marked.or_else(|| self.group_wait(builder, at, op));
        self.step(builder, found.placed(instance), op);
        if instance.is_none() {
            (self.threads[owner].loose).add(builder, op.work, at.source());
        }
        self.end_group(builder, owner);
    }

    /// Places the wait that is part of a copy. It ends its thread's unmarked work.
    pub fn wait_in_copy(&mut self, builder: &mut Builder<'_>, copy: Placed, op: &Operation) {
        self.step(builder, copy, op);
        let owner = Situation {
            thread: copy.thread,
            patron: copy.patron,
            clues: None,
        }
        .owner();
        self.end_group(builder, owner);
        self.threads[copy.thread].extend_last(op.host.end);
    }

    pub fn query(&mut self, thread: ThreadId, duration: u64) {
        let queries = &mut self.threads[thread].queries;
        *queries = queries.saturating_add(duration);
    }

    /// Places a graph's node. One that was added by hand has no `work` and no stream yet.
    pub fn capture(
        &mut self,
        builder: &mut Builder<'_>,
        caller: Caller,
        stream: Option<u32>,
        work: Option<Id<Work>>,
    ) -> Captured {
        let found = self.locate(builder, caller, stream, work);
        let at = found.situation();
        stream
            .into_iter()
            .for_each(|it| self.note_submission(at, it));
        let Some(mark) = self.mark(at) else {
            return Captured::default();
        };
        self.end_group(builder, at.owner());
        let OpenCall {
            label, template, ..
        } = *self.call(builder, at, mark);
        let template = template.unwrap_or_else(|| {
            let mut around = Vec::new();
            if self.request.contents {
                self.each_range_around(builder, at.thread, at.patron, |range, node| {
                    around.push(range.captured(node))
                });
            }
            let template = self.templates.table.push(Template { label, around });
            *self.open_call(mark).template.insert(template)
        });
        Captured {
            template: Some(template),
            source: at.source(),
        }
    }

    /// The call that the thread is in, marked or not.
    pub fn delayed_call(&mut self, builder: &mut Builder<'_>, caller: Caller) -> Option<Origin> {
        let found = self.locate(builder, caller, None, None);
        let (at, tables) = (found.situation(), &mut *builder.tables);
        let label = match self.mark(at) {
            Some(mark) => self.label(tables, at, mark),
            None => self.threads[at.owner()].group.as_ref()?.call.label,
        };
        Some(label.direct())
    }

    /// The marked call that the thread is in, for a message.
    pub fn current_call(&mut self, builder: &mut Builder<'_>, caller: Caller) -> Option<Origin> {
        let found = self.locate(builder, caller, None, None);
        let mark = self.mark(found.situation())?;
        Some(self.label(builder.tables, found.situation(), mark).direct())
    }
}
