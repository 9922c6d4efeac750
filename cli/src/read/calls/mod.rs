//! Decides which call each operation belongs to, and hands it on as a step of that call.
//! `docs/calls.md` gives the rules and their order.

mod groups;
mod loose;
mod open;
mod order;
mod ranges;
mod replays;
mod script;
mod stacks;
mod thread;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use open::{Template, Templates};
pub use order::Covered;
pub use ranges::Opening;
pub use replays::GraphRun;
pub use script::{Script, ScriptWriter};
pub use thread::ThreadId;

use super::builder::Builder;
use super::definitions::Definitions;
use super::sink::{OpenInstance, RangeOpening};
use crate::model::summary::RangeInstance;
use crate::model::{Ending, Id, Mode, Operation, Origin, ProblemKind, Request, Span, Table, Work};
use groups::{Group, Groups, Submission};
use open::OpenCall;
use order::Order;
use ranges::OpenRange;
use stacks::{Clues, Stacks};
use thread::{Mark, Thread};

pub struct Grouper<'a> {
    pub order: Order,
    pub templates: Templates,
    definitions: Rc<Definitions>,
    request: &'a Request,
    /// Whether unmarked work is grouped as [`Request::schedule_free`] says.
    by_thread: bool,
    stacks: Stacks<'a>,
    threads: Table<Thread>,
    groups: Groups,
    /// The thread of each started range, since another may end it.
    started: FxHashMap<u64, ThreadId>,
    ranges_opened: u64,
}

/// The thread that made a driver call, and the id of its stack or 0.
#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: ThreadId,
    pub stack: u32,
}

impl<'a> Grouper<'a> {
    pub fn new(definitions: &Rc<Definitions>, request: &'a Request, by_thread: bool) -> Self {
        Grouper {
            order: Order::new(Rc::clone(definitions)),
            templates: Templates::default(),
            definitions: Rc::clone(definitions),
            request,
            by_thread,
            stacks: Stacks::new(Rc::clone(definitions), &request.calls),
            threads: Table::default(),
            groups: Groups::default(),
            started: FxHashMap::default(),
            ranges_opened: 0,
        }
    }

    pub fn begin_thread(&mut self, tid: u32) -> ThreadId {
        self.threads.push(Thread::new(tid))
    }

    /// Its group stays open, since another thread may wait for it.
    pub fn end_thread(&mut self, builder: &mut Builder<'_>, thread: ThreadId, time: u64) {
        self.threads[thread].end_stack_call(builder, &mut self.templates);
        self.threads[thread].loose.release(builder, true);
        while let Some(range) = self.threads[thread].ranges.remove(|it| it.opening.id == 0) {
            self.abandon_range(builder, range, time);
        }
    }

    pub fn finish(&mut self, builder: &mut Builder<'_>, time: u64) {
        for thread in self.threads.ids() {
            self.end_thread(builder, thread, time);
            if let Some(group) = self.groups.take(&self.order, thread) {
                group.call.finish(builder, None, self.by_thread);
            }
            while let Some(range) = self.threads[thread].ranges.remove(|_| true) {
                self.abandon_range(builder, range, time);
            }
        }
    }

    #[inline]
    pub fn open_range(&mut self, builder: &mut Builder<'_>, thread: ThreadId, opening: Opening) {
        let domain = self.definitions.names.get(&opening.domain);
        let (number, time) = (self.ranges_opened, opening.start);
        self.ranges_opened += 1;
        self.threads[thread].settle_queries();
        if opening.id != 0 {
            self.started.insert(opening.id, thread);
        }
        builder.sink.open_range(RangeOpening {
            number,
            thread: self.threads[thread].tid,
            name: &opening.name,
            start: time,
            pushed: opening.id == 0,
        });
        let range = OpenRange {
            is_library: domain.is_some_and(|domain| &**domain == ranges::LIBRARY_DOMAIN),
            is_chosen: (self.request.calls.iter()).any(|glob| glob.matches(&opening.name)),
            opening,
            number,
            queries: 0,
            call: None,
            inside: None,
            node: None,
        };
        if let Some(dropped) = self.threads[thread].ranges.push(range) {
            self.abandon_range(builder, dropped, time);
        }
    }

    #[inline]
    pub fn close_range(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        id: u64,
        domain: u32,
        time: u64,
    ) {
        let owner = match id {
            0 => thread,
            _ => self.started.remove(&id).unwrap_or(thread),
        };
        self.threads[owner].settle_queries();
        let is_it =
            |it: &OpenRange| it.opening.id == id && (id != 0 || it.opening.domain == domain);
        match self.threads[owner].ranges.remove(is_it) {
            Some(range) => self.end_range(builder, range, time, true),
            None => builder.log.problem(
                ProblemKind::UnbalancedRanges,
                false,
                "a range was closed that was not open".to_owned(),
            ),
        }
    }

    fn abandon_range(&mut self, builder: &mut Builder<'_>, range: OpenRange, time: u64) {
        // A program that is cut short has had no chance to close it.
        if self.definitions.process.ending == Ending::Exited(0) {
            let message = format!("the range {} was never closed", range.opening.name);
            builder
                .log
                .problem(ProblemKind::UnbalancedRanges, false, message);
        }
        self.end_range(builder, range, time, false);
    }

    #[inline]
    fn end_range(&mut self, builder: &mut Builder<'_>, range: OpenRange, end: u64, closed: bool) {
        let start = range.opening.start;
        if let Some(mut call) = range.call {
            call.queries = call.queries.saturating_add(range.queries);
            let span = closed.then_some(Span { start, end });
            call.close(builder, &mut self.templates, span);
        }
        if let Some(inside) = range.inside {
            let instance = RangeInstance {
                node: inside.node,
                mode: Mode::Direct,
                launched_from: None,
                contents: inside.contents.into_iter().collect(),
            };
            builder.sink.range_contents(instance, start);
        }
        builder.sink.close_range(range.number, end);
    }

    pub fn query(&mut self, thread: ThreadId, duration: u64) {
        let queries = &mut self.threads[thread].queries;
        *queries = queries.saturating_add(duration);
    }

    /// The instance of an operation that belongs to a marked call.
    #[inline]
    fn marked(
        &mut self,
        builder: &mut Builder<'_>,
        id: ThreadId,
        clues: Option<&Clues>,
        host: Span,
    ) -> Option<OpenInstance> {
        let mark = self.threads[id].mark(clues)?;
        self.end_group(builder, id);
        let thread = &mut self.threads[id];
        let call = thread.call(builder, &mut self.templates, &mark, clues);
        let (instance, origin) = (call.add(builder, host), call.label.direct());
        thread.loose.note_call(builder, origin);
        Some(instance)
    }

    /// Hands on an operation that this thread made.
    #[inline]
    pub fn step(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        instance: Option<OpenInstance>,
        op: &Operation,
    ) {
        if self.request.contents {
            let shape = builder.tables.work(op.work).shape();
            self.threads[thread].ranges.count(builder.tables, shape, 1);
        }
        builder.step(instance, op);
    }

    /// Places a launch, a memset or a copy.
    #[inline]
    pub fn submit(
        &mut self,
        builder: &mut Builder<'_>,
        Caller { thread, stack }: Caller,
        stream: u32,
        op: &Operation,
    ) -> OpenInstance {
        let clues = self.stacks.clues(builder.tables, stack, Some(op.work));
        let marked = self.marked(builder, thread, clues.as_deref(), op.host);
        let instance = marked.unwrap_or_else(|| {
            let queries = std::mem::take(&mut self.threads[thread].queries);
            let submission = Submission {
                thread,
                work: op.work,
                stream,
                host: op.host,
            };
            let (instance, label) = self.groups.add(builder, &self.order, submission, queries);
            self.threads[thread]
                .loose
                .note_call(builder, label.direct());
            instance
        });
        self.step(builder, thread, Some(instance), op);
        instance
    }

    /// Places a host wait. One that is unmarked and waits for no group is part of no call.
    pub fn wait(
        &mut self,
        builder: &mut Builder<'_>,
        Caller { thread, stack }: Caller,
        covered: Covered,
        op: &Operation,
    ) {
        let clues = self.stacks.clues(builder.tables, stack, Some(op.work));
        let clues = clues.as_deref();
        // A function that only waits launched nothing, so that is no call.
        let is_idle = matches!(
            self.threads[thread].mark(clues),
            Some(Mark::Stack(found))
                if found.is_launcher && !self.threads[thread].is_in_call_from(found.site)
        );
        let marked = match is_idle {
            true => None,
            false => self.marked(builder, thread, clues, op.host),
        };
        let own = marked.or_else(|| Some(self.groups.of(thread)?.call.add(builder, op.host)));
        let mut ended = self.take_ended(thread, covered, op.host.start);
        let instance = own.or_else(|| Some(ended.first_mut()?.call.add(builder, op.host)));
        self.step(builder, thread, instance, op);
        if instance.is_none() {
            let source = clues.and_then(|clues| clues.source);
            self.threads[thread].loose.add(builder, op.work, source);
        }
        for group in ended {
            group.call.finish(builder, None, false);
        }
    }

    /// A wait that already belongs to a call still ends the unmarked groups whose work it waited for.
    pub fn cover(&mut self, builder: &mut Builder<'_>, thread: ThreadId, what: Covered, time: u64) {
        for group in self.take_ended(thread, what, time) {
            group.call.finish(builder, None, false);
        }
    }

    /// The groups that this thread's wait ends.
    fn take_ended(&mut self, thread: ThreadId, covered: Covered, began: u64) -> Vec<Group> {
        if self.by_thread {
            Vec::from_iter(self.groups.take(&self.order, thread))
        } else {
            self.groups.take_covered(&self.order, covered, began)
        }
    }

    /// The thread's last operation turned out to last until `end`.
    pub fn extend_last(&mut self, thread: ThreadId, end: u64) {
        self.threads[thread].extend_last(end);
    }

    #[inline]
    fn end_group(&mut self, builder: &mut Builder<'_>, thread: ThreadId) {
        if let Some(group) = self.groups.take(&self.order, thread) {
            group.call.finish(builder, None, false);
        }
    }

    /// The thread has begun to capture, or to add to a graph inside a marked call.
    pub fn note_capture(&mut self, builder: &mut Builder<'_>, thread: ThreadId) {
        if !self.by_thread {
            self.end_group(builder, thread);
        }
    }

    /// The call that a node will be replayed as. A node that was added by hand has no `work` yet.
    pub fn capture(
        &mut self,
        builder: &mut Builder<'_>,
        Caller { thread: id, stack }: Caller,
        work: Option<Id<Work>>,
    ) -> Option<Id<Template>> {
        let clues = self.stacks.clues(builder.tables, stack, work);
        let mark = self.threads[id].mark(clues.as_deref())?;
        self.note_capture(builder, id);
        let thread = &mut self.threads[id];
        let around = match self.request.contents {
            true => thread.ranges.captured(builder.tables),
            false => Vec::new(),
        };
        let OpenCall {
            label, template, ..
        } = thread.call(builder, &mut self.templates, &mark, clues.as_deref());
        let label = *label;
        Some(*template.get_or_insert_with(|| self.templates.table.push(Template { label, around })))
    }

    /// The call that the thread is in, marked or not. Asking changes no call.
    pub fn delayed_call(&mut self, builder: &mut Builder<'_>, caller: Caller) -> Option<Origin> {
        let marked = self.current_call(builder, caller);
        marked.or_else(|| Some(self.groups.of(caller.thread)?.call.label.direct()))
    }

    /// The marked call that the thread is in, for a message.
    pub fn current_call(&mut self, builder: &mut Builder<'_>, caller: Caller) -> Option<Origin> {
        let clues = self.stacks.clues(builder.tables, caller.stack, None);
        let thread = &mut self.threads[caller.thread];
        let mark = thread.mark(clues.as_deref())?;
        Some(
            thread
                .label(builder.tables, &mark, clues.as_deref())
                .direct(),
        )
    }
}
