//! Decides which call each operation belongs to. `docs/calls.md` gives the rules and their order.

mod open;
mod order;
mod ranges;
pub mod stacks;
mod thread;

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use open::{Label, Templates};
pub use order::Covered;

use super::Options;
use super::builder::Builder;
use super::definitions::Definitions;
use crate::model::{
    Ending, FoundBy, Id, InstanceData, Path, ProblemKind, Range, Source, Span, Table, Text, Work,
};
use open::OpenCall;
use order::Order;
use ranges::OpenRange;
use stacks::{Clues, Stacks};
use thread::{Mark, Thread};

pub type ThreadId = Id<Thread>;

/// Unmarked operations that no host wait has covered yet.
struct Group {
    call: OpenCall,
    /// For each stream, when the last of them was submitted.
    pending: FxHashMap<u32, u64>,
    has_kernel: bool,
}

/// Where a graph is launched from.
#[derive(Clone)]
pub struct LaunchContext {
    pub path: Path,
    /// The call that `--call` chose around the launch.
    pub chosen: Option<Label>,
    pub source: Option<Rc<Source>>,
}

pub struct Grouper<'a> {
    pub order: Order<'a>,
    definitions: &'a Definitions,
    options: &'a Options,
    stacks: Stacks<'a>,
    threads: Table<Thread>,
    groups: BTreeMap<ThreadId, Group>,
    /// The thread of each started range, since another may end it.
    started: FxHashMap<u64, ThreadId>,
    templates: Templates,
}

impl<'a> Grouper<'a> {
    pub fn new(definitions: &'a Definitions, options: &'a Options) -> Self {
        Grouper {
            order: Order::new(&definitions.streams),
            definitions,
            options,
            stacks: Stacks::new(&definitions.frames, &options.calls),
            threads: Table::default(),
            groups: BTreeMap::new(),
            started: FxHashMap::default(),
            templates: Templates::default(),
        }
    }

    pub fn templates(&self) -> &Templates {
        &self.templates
    }

    pub fn begin_thread(&mut self, tid: u32) -> ThreadId {
        self.threads.push(Thread::new(tid))
    }

    /// Its group stays open, since another thread may wait for it.
    pub fn end_thread(&mut self, builder: &mut Builder, thread: ThreadId, time: u64) {
        self.threads[thread].end_stack_call(builder, &mut self.templates);
        while let Some(range) = self.threads[thread].ranges.remove(|range| range.id == 0) {
            self.abandon_range(builder, thread, range, time);
        }
    }

    pub fn finish(mut self, builder: &mut Builder, time: u64) -> Templates {
        for thread in self.threads.ids() {
            self.end_thread(builder, thread, time);
            self.end_group(builder, thread);
            while let Some(range) = self.threads[thread].ranges.remove(|_| true) {
                self.abandon_range(builder, thread, range, time);
            }
        }
        self.templates
    }

    pub fn open_range(
        &mut self,
        builder: &mut Builder,
        thread: ThreadId,
        id: u64,
        domain: u32,
        name: Text,
        time: u64,
    ) {
        let is_library = self
            .definitions
            .names
            .get(&domain)
            .is_some_and(|domain| &**domain == ranges::LIBRARY_DOMAIN);
        let is_chosen = self.options.calls.iter().any(|glob| glob.matches(&name));
        self.threads[thread].settle_queries();
        if id != 0 {
            self.started.insert(id, thread);
        }
        if let Some(dropped) = self.threads[thread].ranges.push(OpenRange::new(
            id, domain, name, time, is_library, is_chosen,
        )) {
            self.abandon_range(builder, thread, dropped, time);
        }
    }

    pub fn close_range(
        &mut self,
        builder: &mut Builder,
        thread: ThreadId,
        id: u64,
        domain: u32,
        time: u64,
    ) {
        let owner = if id == 0 {
            thread
        } else {
            self.started.remove(&id).unwrap_or(thread)
        };
        self.threads[owner].settle_queries();
        match self.threads[owner]
            .ranges
            .remove(|range| range.id == id && (id != 0 || range.domain == domain))
        {
            Some(range) => self.end_range(builder, owner, range, time, true),
            None => builder.problem(
                ProblemKind::UnbalancedRanges,
                false,
                "a range was closed that was not open".to_owned(),
            ),
        }
    }

    fn abandon_range(
        &mut self,
        builder: &mut Builder,
        thread: ThreadId,
        range: OpenRange,
        time: u64,
    ) {
        // A program that is cut short has had no chance to close it.
        if self.definitions.process.ending == Ending::Exited(0) {
            builder.problem(
                ProblemKind::UnbalancedRanges,
                false,
                format!("the range {} was never closed", range.name),
            );
        }
        self.end_range(builder, thread, range, time, false);
    }

    fn end_range(
        &mut self,
        builder: &mut Builder,
        thread: ThreadId,
        range: OpenRange,
        end: u64,
        closed: bool,
    ) {
        let span = Span {
            start: range.start,
            end,
        };
        if let Some(mut call) = range.call {
            call.queries = call.queries.saturating_add(range.queries);
            call.close(builder, &mut self.templates, closed.then_some(span));
        }
        if self.options.keep_ranges {
            let (process, thread) = (self.definitions.id(), self.threads[thread].tid);
            builder.trace.ranges.push(Range {
                process,
                thread,
                name: range.name,
                span,
                pushed: range.id == 0,
            });
        }
    }

    pub fn query(&mut self, thread: ThreadId, duration: u64) {
        let queries = &mut self.threads[thread].queries;
        *queries = queries.saturating_add(duration);
    }

    /// Runs `join` on the marked call that an operation belongs to, if there is one.
    fn marked<T>(
        &mut self,
        builder: &mut Builder,
        id: ThreadId,
        clues: Option<Rc<Clues>>,
        join: impl FnOnce(&mut OpenCall, &mut Builder, &mut Templates) -> T,
    ) -> Option<T> {
        let mark = self.threads[id].mark(clues.as_deref())?;
        self.end_group(builder, id);
        let call = self.threads[id].call(builder, &mut self.templates, &mark, clues.as_deref());
        Some(join(call, builder, &mut self.templates))
    }

    /// The instance of a launch, a memset or a copy.
    pub fn place_work(
        &mut self,
        builder: &mut Builder,
        thread: ThreadId,
        stack: u32,
        work: Id<Work>,
        stream: u32,
        host: Span,
    ) -> Id<InstanceData> {
        let clues = self.stacks.clues(builder, stack, Some(work));
        if let Some(instance) = self.marked(builder, thread, clues, |call, builder, _| {
            call.add(builder, host)
        }) {
            return instance;
        }
        let queries = std::mem::take(&mut self.threads[thread].queries);
        let is_new = !self.groups.contains_key(&thread);
        let group = self.groups.entry(thread).or_insert_with(|| {
            let name = builder.texts.id(builder.works.table[work].kind().into());
            let label = Label {
                name,
                path: None,
                found_by: FoundBy::Sync,
                inferred: true,
                chosen: false,
                source: None,
            };
            Group {
                call: OpenCall::new(label),
                pending: FxHashMap::default(),
                has_kernel: false,
            }
        });
        if let Some(kernel) = builder.kernel_of(work).filter(|_| !group.has_kernel) {
            group.has_kernel = true;
            group.call.label.name = builder.texts.id(kernel.names.base_name.as_str().into());
        }
        if !is_new {
            group.call.queries = group.call.queries.saturating_add(queries);
        }
        group.pending.insert(stream, host.end);
        group.call.add(builder, host)
    }

    /// The instance of a host wait. One that is unmarked and waits for no group has none.
    pub fn place_wait(
        &mut self,
        builder: &mut Builder,
        thread: ThreadId,
        stack: u32,
        work: Id<Work>,
        covered: Covered,
        host: Span,
    ) -> Option<Id<InstanceData>> {
        let clues = self.stacks.clues(builder, stack, Some(work));
        // A function that only waits launched nothing, so that is no call.
        let is_idle = match self.threads[thread].mark(clues.as_deref()) {
            Some(Mark::Stack(found)) if found.is_launcher => {
                !self.threads[thread].is_in_call_from(found.site)
            }
            _ => false,
        };
        let own = if is_idle {
            None
        } else {
            self.marked(builder, thread, clues, |call, builder, _| {
                call.add(builder, host)
            })
        };
        let mut instance =
            own.or_else(|| Some(self.groups.get_mut(&thread)?.call.add(builder, host)));
        for mut group in self.take_covered(covered, host.start) {
            instance = instance.or_else(|| Some(group.call.add(builder, host)));
            group.call.close(builder, &mut self.templates, None);
        }
        instance
    }

    /// Ends the groups that a wait covers which has its instance already.
    pub fn cover(&mut self, builder: &mut Builder, covered: Covered, time: u64) {
        for group in self.take_covered(covered, time) {
            group.call.close(builder, &mut self.templates, None);
        }
    }

    fn take_covered(&mut self, covered: Covered, began: u64) -> Vec<Group> {
        let order = &self.order;
        let done = self.groups.extract_if(.., |_, group| {
            group
                .pending
                .retain(|&stream, &mut submitted| !order.covers(covered, began, stream, submitted));
            group.pending.is_empty()
        });
        done.map(|(_, group)| group).collect()
    }

    /// The thread's last operation turned out to last until `end`.
    pub fn extend_last(&mut self, thread: ThreadId, end: u64) {
        self.threads[thread].extend_last(end);
    }

    pub fn end_group(&mut self, builder: &mut Builder, thread: ThreadId) {
        if let Some(group) = self.groups.remove(&thread) {
            group.call.close(builder, &mut self.templates, None);
        }
    }

    /// The call that a captured operation will be replayed as.
    pub fn place_captured(
        &mut self,
        builder: &mut Builder,
        thread: ThreadId,
        stack: u32,
        work: Id<Work>,
    ) -> Option<Id<Label>> {
        let clues = self.stacks.clues(builder, stack, Some(work));
        self.marked(builder, thread, clues, |call, _, templates| {
            call.template(templates)
        })
    }

    /// The call of a node that was added by hand: the range that is open.
    pub fn place_node(&mut self, builder: &mut Builder, thread: ThreadId) -> Option<Id<Label>> {
        self.marked(builder, thread, None, |call, _, templates| {
            call.template(templates)
        })
    }

    pub fn launch_context(
        &mut self,
        builder: &mut Builder,
        id: ThreadId,
        stack: u32,
    ) -> LaunchContext {
        self.end_group(builder, id);
        let (clues, thread) = (
            self.stacks.clues(builder, stack, None),
            &mut self.threads[id],
        );
        let label = thread
            .mark(clues.as_deref())
            .filter(|_| !self.options.calls.is_empty())
            .map(|mark| thread.label(builder, &mark, clues.as_deref()));
        LaunchContext {
            path: thread.ranges.whole_path(builder),
            chosen: label.filter(|label| label.chosen),
            source: clues.and_then(|clues| clues.source.clone()),
        }
    }

    /// The call that the thread is in, with its path and source line, for a message.
    pub fn title(&mut self, builder: &mut Builder, id: ThreadId, stack: u32) -> Option<String> {
        let (clues, thread) = (
            self.stacks.clues(builder, stack, None),
            &mut self.threads[id],
        );
        let mark = thread.mark(clues.as_deref())?;
        let label = thread.label(builder, &mark, clues.as_deref());
        Some(builder.title(label.path, &builder.texts.table[label.name]))
    }
}
