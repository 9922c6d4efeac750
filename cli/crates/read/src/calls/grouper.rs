//! The state of grouping in one process: its threads, and the tests that they are in.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use launchtrace_model::{Id, Origin, Request, Shape, Table};
use launchtrace_names as names;
use rustc_hash::{FxHashMap, FxHashSet};

use super::naming::{Naming, Trail};
use super::open::Templates;
use super::stacks::Stacks;
use super::steady::Steady;
use super::succession::Succession;
use super::thread::{Test, TestKind, Thread, ThreadId};
use crate::builder::Builder;
use crate::definitions::Definitions;

pub struct Grouper<'a> {
    pub templates: Templates,
    pub(super) definitions: Rc<Definitions>,
    pub(super) request: &'a Request,
    pub(super) naming: Naming<'a>,
    pub(super) stacks: Stacks<'a>,
    pub(super) threads: Table<Thread>,
    pub(super) by_tid: BTreeMap<u32, ThreadId>,
    /// The last thread that submitted work, apart from autograd's.
    pub(super) last_launcher: Option<ThreadId>,

    /// The thread of each started range, since another may end it.
    pub(super) started: BTreeMap<u64, ThreadId>,
    /// The threads that have a range open.
    pub(super) in_ranges: BTreeSet<ThreadId>,
    /// The thread of each compilation that is open.
    pub(super) compilers: Vec<ThreadId>,
    pub(super) ranges_opened: u64,
    /// The origins of the marked calls that have had no step.
    pub(super) empty_calls: FxHashSet<Id<Origin>>,
    /// What happens now is in no call: only the profiler's window is wanted, and that is closed.
    pub is_paused: bool,
    /// When each stream last waited for an event. `None` stands for a whole context.
    pub(super) awaited_at: FxHashMap<Option<u64>, u64>,
    /// The stream that each event was last recorded on.
    pub(super) recorded_on: FxHashMap<u64, u64>,
    /// A count of the operations that ran while their thread was capturing.
    pub(super) escapes: u64,
    pub(super) steady: Steady,
    /// Room for the shapes of a streak, with how many steps in a row have each.
    pub(super) shapes: Vec<(Shape, u64)>,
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
            by_tid: BTreeMap::default(),
            last_launcher: None,
            started: BTreeMap::new(),
            in_ranges: BTreeSet::new(),
            compilers: Vec::new(),
            ranges_opened: 0,
            empty_calls: FxHashSet::default(),
            awaited_at: FxHashMap::default(),
            recorded_on: FxHashMap::default(),
            escapes: 0,
            steady: Steady::default(),
            shapes: Vec::new(),
            is_paused: request.grouping.profiler_window,
        }
    }

    pub fn begin_thread(&mut self, tid: u32) -> ThreadId {
        let thread = self.threads.push(Thread {
            tid,
            ..Thread::default()
        });
        self.by_tid.insert(tid, thread);
        thread
    }

    pub fn end_thread(&mut self, builder: &mut Builder<'_>, thread: ThreadId, time: u64) {
        self.end_group(builder, thread);
        self.threads[thread].end_stack_calls(builder, &mut self.templates);
        self.threads[thread].loose.release(builder, true);
        self.abandon_ranges(builder, thread, time, |range| range.opening.id == 0);
        Succession::hand_on(self.threads[thread].test_succession.take(), builder.sink);
        if let Some(pending) = self.threads[thread].usage.take() {
            builder.sink.usage_at_end(&pending.outside);
            builder.sink.usage_at_end(&pending.at_site);
        }
    }

    pub fn finish(&mut self, builder: &mut Builder<'_>, time: u64) {
        for thread in self.threads.ids() {
            self.abandon_ranges(builder, thread, time, |_| true);
            self.end_thread(builder, thread, time);
            self.threads[thread].events.weave.finish(builder.sink);
        }
        let steady = std::mem::take(&mut self.steady);
        steady.holdings.finish(builder.sink);
        steady.handovers.finish(builder.sink);
        let main = self.by_tid.get(&self.definitions.process.pid);
        steady.sharing.finish(builder.sink, main.copied());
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
    pub(super) fn enter_test(
        &mut self,
        builder: &mut Builder<'_>,
        id: ThreadId,
        test: Option<Test>,
    ) {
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
        thread.switches.forget();
        thread.switches.part_uses();
        thread.legacy.forget();
        thread.events.part();
        thread.events.weave.finish(builder.sink);
        self.steady.handovers.part();
        Succession::hand_on(thread.test_succession.take(), builder.sink);
        thread.test = test;
        thread.test_trail = test.map_or(Trail::default(), |test| {
            let raw = builder.tables.names.table[test.name].clone();
            let named = self.naming.name(builder.tables, &raw);
            Trail::default().enter(builder.tables, &self.naming, named.name, named.raw)
        });
        thread.ranges.set_root(thread.test_trail);
    }
}
