//! Puts each launch, transfer, wait and captured node into its call.

use launchtrace_model::{Id, Lines, Operation, Origin, PathNode, Shape, Source, Span, Work};

use super::Grouper;
use super::contents::Contents;
use super::context::{CallContext, ParentThread};
use super::open::{OpenCall, Template};
use super::ranges::{OpenRange, RangeKind};
use super::rules::{Marker, Rule};
use super::thread::{Test, TestKind, ThreadId};
use crate::builder::Builder;
use crate::order::Awaited;
use crate::sink::OpenInstance;

/// The thread that made a driver call, and the id of its stack or 0.
#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: ThreadId,
    pub stack: u32,
}

/// Where an operation went, so that a wait which is part of it can follow.
pub struct Placed {
    pub instance: OpenInstance,
    pub(super) at: CallContext,
    pub(super) stream: u32,
}

/// What is known of a graph's node from its capture.
#[derive(Clone, Copy, Default)]
pub struct Captured {
    /// The call that it will be replayed as.
    pub template: Option<Id<Template>>,
    pub source: Option<Id<Source>>,
}

impl Grouper<'_> {
    /// Finds what lies around a driver call, and puts its thread there.
    #[inline]
    pub(super) fn locate(
        &mut self,
        builder: &mut Builder<'_>,
        Caller { thread, stack }: Caller,
        stream: Option<u32>,
        work: Option<Id<Work>>,
    ) -> CallContext {
        let parent = self.parent(thread, stream);
        let outer = parent.map_or(0, |parent| parent.stack);
        let stack_facts = self
            .stacks
            .stack_facts(builder.tables, [outer, stack], work);
        let own = &self.threads[thread];
        if let Some(stack_facts) = &stack_facts
            && own.test.is_none_or(|test| test.kind == TestKind::Function)
        {
            let is_marked = own.ranges.outermost(RangeKind::TestCase).is_some();
            let kind = TestKind::Function;
            let test = stack_facts.test.filter(|_| !is_marked);
            self.enter_test(builder, thread, test.map(|name| Test { name, kind }));
        }
        let root = match parent {
            Some(ParentThread { thread, depth, .. }) => {
                (self.threads[thread].ranges).trail(builder.tables, &self.naming, depth)
            }
            None => self.threads[thread].test_trail,
        };
        self.threads[thread].ranges.set_root(root);
        CallContext {
            thread,
            parent,
            stack_facts,
        }
    }

    /// Every range that lies around a thread's work, with the path that ends with it.
    fn each_range_around(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        mut visit: impl FnMut(&mut OpenRange, Id<PathNode>),
    ) {
        let own = (at.thread, self.threads[at.thread].ranges.depth());
        for (thread, depth) in at
            .parent
            .map(|parent| (parent.thread, parent.depth))
            .into_iter()
            .chain([own])
        {
            let ranges = &mut self.threads[thread].ranges;
            (ranges.with_nodes(builder.tables, &self.naming, depth))
                .for_each(|(range, node)| visit(range, node));
        }
    }

    /// Visits the contents of every range around a thread's work, if those are wanted.
    #[inline]
    pub(super) fn each_contents(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        mut visit: impl FnMut(&mut Contents),
    ) {
        if self.request.contents {
            self.each_range_around(builder, at, |range, node| visit(range.contents(node)));
        }
    }

    /// Notes that the ranges around a thread's work are not empty.
    #[inline]
    pub(super) fn note_activity(&mut self, at: &CallContext) {
        self.threads[at.thread].activity += 1;
        if let Some(parent) = at.parent {
            self.threads[parent.thread].activity += 1;
        }
    }

    /// The instance of an operation that belongs to a marked call.
    #[inline]
    fn marked(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        host: Span,
    ) -> Option<OpenInstance> {
        let mark = self.mark(at)?;
        self.end_group(builder, at.owner());
        let holder = &self.threads[mark.holder];
        let mut host = holder.clock.around(host);
        if let (Marker::Function(found), Some(pending)) = (mark.what, &holder.usage)
            && pending.site == Some(found.site)
        {
            host[0] = pending.since;
        }
        let call = self.call(builder, at, mark);
        let (instance, origin) = (call.add(builder, host), call.label.direct());
        self.threads[at.owner()].loose.note_call(builder, origin);
        builder.add_usage(instance, self.claim_usage(at, Some(mark), false));
        Some(instance)
    }

    /// Hands on an operation.
    #[inline]
    fn step(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        instance: Option<OpenInstance>,
        stream: u32,
        op: &Operation,
    ) {
        let (stream, shape) = (self.stream(stream), builder.tables.work(op.work).shape());
        self.note_activity(at);
        self.each_contents(builder, at, |contents| contents.add_step(shape, stream));
        if self.request.steady.is_some() {
            self.hold_step(builder, at, instance, op.work, stream);
        }
        let has_new_memory = self.has_new_memory(at.thread);
        let op = &instance.map_or(*op, |instance| {
            builder.place(instance, stream, op, has_new_memory)
        });
        self.threads[at.thread].has_new_memory &= !matches!(shape, Shape::Kernel { .. });
        builder.step(instance, op);
        let lines = at.stack_facts.as_ref().map(|facts| facts.lines);
        if let Some(lines) = lines.or(self.request.waits.then(Lines::default)) {
            (builder.sink).lines(builder.tables, instance, op, lines);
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
        let at = &found;
        self.note_submission(at, stream);
        let marked = self.marked(builder, at, op.host);
        let instance = marked.unwrap_or_else(|| self.group(builder, at, op));
        if !self.in_ranges.is_empty()
            && self.threads[at.thread].ranges.is_empty()
            && at.parent.is_none()
            && builder.tables.work(op.work).launch().is_some()
        {
            self.note_bystander(builder);
        }
        self.step(builder, at, Some(instance), stream, op);
        if self.threads[at.thread].capturing.is_some() {
            let work = *builder.tables.work(op.work);
            self.note_escape(builder, at.thread, instance, work, stream);
        }
        Some(Placed {
            instance,
            at: found,
            stream,
        })
    }

    #[inline]
    pub(super) fn note_submission(&mut self, at: &CallContext, stream: u32) {
        if at.owner() == at.thread {
            let thread = &mut self.threads[at.thread];
            (thread.stream, thread.awaited_pass) = (stream, None);
            self.last_launcher = Some(at.thread);
        }
    }

    /// Places a host wait. It ends its thread's unmarked work.
    pub fn wait(
        &mut self,
        builder: &mut Builder<'_>,
        caller: Caller,
        awaited: Awaited,
        op: &Operation,
    ) {
        if self.is_paused {
            return builder.count(op);
        }
        let at = &self.locate(builder, caller, None, Some(op.work));
        let owner = at.owner();
        // A function that only waits launched nothing, so that is no call.
        let is_idle = self.mark(at).is_some_and(|mark| match mark.what {
            Marker::Function(found) if mark.rule == Rule::Launcher => {
                !self.threads[mark.holder].function.is_from(found.site)
            }
            _ => false,
        });
        let marked = (!is_idle)
            .then(|| self.marked(builder, at, op.host))
            .flatten();
        let instance = marked.or_else(|| self.group_wait(builder, at, op));
        self.hold_wait(builder, owner, instance, awaited, Some(op.work));
        self.step(builder, at, instance, awaited.stream_id(), op);
        self.host_waited(builder, at.thread, instance, awaited);
        if instance.is_none() {
            (self.threads[owner].loose).add(builder, op.work, at.source());
        }
        self.end_group(builder, owner);
    }

    /// Places the wait that is part of a copy. It ends its thread's unmarked work.
    pub fn wait_in_copy(&mut self, builder: &mut Builder<'_>, copy: &Placed, op: &Operation) {
        let awaited = self
            .stream(copy.stream)
            .map_or(Awaited::Everything, Awaited::Stream);
        self.hold_wait(
            builder,
            copy.at.owner(),
            Some(copy.instance),
            awaited,
            Some(op.work),
        );
        self.step(builder, &copy.at, Some(copy.instance), copy.stream, op);
        self.host_waited(builder, copy.at.thread, Some(copy.instance), awaited);
        self.end_group(builder, copy.at.owner());
        self.threads[copy.at.thread].extend_last(op.host.end);
    }

    /// Places a graph's node. One that was added by hand has no `work` and no stream yet.
    pub fn capture(
        &mut self,
        builder: &mut Builder<'_>,
        caller: Caller,
        stream: Option<u32>,
        work: Option<Id<Work>>,
    ) -> Captured {
        let at = &self.locate(builder, caller, stream, work);
        self.note_activity(at);
        self.threads[at.thread].has_new_memory = false;
        if let Some(stream) = stream {
            self.note_submission(at, stream);
        }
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
                self.each_range_around(builder, at, |range, node| {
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
        let at = &self.locate(builder, caller, None, None);
        let label = match self.mark(at) {
            Some(mark) => self.label(builder.tables, at, mark),
            None => self.threads[at.owner()].group.as_ref()?.call.label,
        };
        Some(label.direct())
    }

    /// The marked call that the thread is in and the user's line, for a message.
    pub fn current_call(
        &mut self,
        builder: &mut Builder<'_>,
        caller: Caller,
    ) -> (Option<Origin>, Option<Id<Source>>) {
        let at = &self.locate(builder, caller, None, None);
        let label = self
            .mark(at)
            .map(|mark| self.label(builder.tables, at, mark));
        (label.map(|label| label.direct()), at.source())
    }
}
