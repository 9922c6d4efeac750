//! Tells the open instances what orders their streams, and notes the work that escapes a capture.

use launchtrace_model::Work;
use launchtrace_model::summary::HazardKind;

use super::Grouper;
use super::context::CallContext;
use super::thread::{Capturing, ThreadId};
use crate::builder::Builder;
use crate::order::{Awaited, Excuse, Ordering, Point, Stream, Suspect};
use crate::sink::OpenInstance;

impl Grouper<'_> {
    #[inline]
    pub fn stream(&self, id: u32) -> Option<Stream> {
        let mut stream = self.definitions.stream(id)?;
        if !self.awaited_at.is_empty() {
            let known = [Some(stream.id), None].map(|key| self.awaited_at.get(&key).copied());
            stream.awaited_at = known.into_iter().flatten().max().unwrap_or(0);
        }
        Some(stream)
    }

    /// The thread has recorded or awaited an event at this time.
    pub fn order(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        ordering: Ordering,
        time: u64,
    ) {
        let at = CallContext {
            thread,
            parent: self.parent(thread, None),
            stack_facts: None,
        };
        for thread in (at.parent.iter().map(|parent| parent.thread)).chain([thread]) {
            for instance in self.threads[thread].instances() {
                builder.state(instance).order.apply(ordering);
            }
        }
        let (point, waiter) = match ordering {
            Ordering::Record(_, point) | Ordering::RecordContext(_, point) => (point, None),
            Ordering::Await(stream, point) => (point, Some(Some(stream.id))),
            Ordering::AwaitContext(_, point) => (point, Some(None)),
        };
        self.awaited_at
            .extend(waiter.map(|waiter| (waiter, time.max(1))));
        let Point::Event(event) = point else {
            return;
        };
        if self.request.steady.is_some() {
            self.hand_over(at.owner(), event, ordering);
            self.hold_ordering(builder, thread, event, ordering);
        }
        match ordering {
            // A later record on the same stream covers all that the earlier one did.
            Ordering::Record(stream, _)
                if self.recorded_on.insert(event, stream.id) == Some(stream.id) =>
            {
                return;
            }
            Ordering::Await(stream, _) => {
                if let Some(capturing) = &mut self.threads[thread].capturing {
                    let from = self.recorded_on.get(&event);
                    let followed = capturing
                        .escaped
                        .iter()
                        .filter(|(own, _)| Some(own) == from);
                    let mut followed =
                        Vec::from_iter(followed.map(|&(_, excuse)| (stream.id, excuse)));
                    followed.retain(|entry| !capturing.escaped.contains(entry));
                    capturing.escaped.extend(followed);
                }
            }
            _ => {}
        }
        builder.sink.settle(Excuse::Event(event), waiter.is_some());
    }

    /// The thread has seen some work end. `own` is the instance that this was a step of. A call that
    /// was found on the stack has no end, so it is told only of its own waits and of queries.
    #[inline]
    pub(super) fn host_waited(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        own: Option<OpenInstance>,
        awaited: Awaited,
    ) {
        let ranges = self.threads[thread].ranges.iter_mut();
        let around = ranges.filter_map(|range| range.call.as_ref()?.instance());
        for instance in around.chain(own) {
            builder.state(instance).order.host_waited(awaited);
        }
        if let Awaited::Event(event) = awaited {
            builder.excuse(Excuse::Event(event));
        }
        if let Some(capturing) = &mut self.threads[thread].capturing {
            let is_done = |&mut (stream, _): &mut (u64, Excuse)| match awaited {
                Awaited::Stream(done) => done.id == stream,
                Awaited::Event(event) => self.recorded_on.get(&event) == Some(&stream),
                Awaited::Everything => true,
            };
            (capturing.escaped.extract_if(.., is_done))
                .for_each(|(_, excuse)| builder.excuse(excuse));
        }
    }

    /// A query has found a stream or an event to be done.
    pub fn found_done(&mut self, builder: &mut Builder<'_>, thread: ThreadId, awaited: Awaited) {
        for instance in self.threads[thread].instances() {
            let state = builder.state(instance);
            state.order.host_waited(awaited);
            let is_known = |suspect: &Suspect| suspect.hazard.kind == HazardKind::Query;
            if matches!(awaited, Awaited::Stream(_)) && !state.suspects.iter().any(is_known) {
                state
                    .suspects
                    .push(Suspect::new(HazardKind::Query, state.order.steps));
            }
        }
        if matches!(awaited, Awaited::Stream(_)) {
            self.hold_wait(builder, thread, None, Awaited::Everything, None);
        }
        self.host_waited(builder, thread, None, awaited);
    }

    pub fn begin_capture(&mut self, thread: ThreadId) {
        self.threads[thread].capturing.get_or_insert_default().open += 1;
        self.threads[thread].has_new_memory = false;
    }

    /// A capture that is relaxed may be ended by another thread than its own.
    pub fn end_capture(&mut self, builder: &mut Builder<'_>, thread: ThreadId, has_failed: bool) {
        let mut threads = [thread].into_iter().chain(self.threads.ids());
        let Some(owner) = threads.find(|&id| self.threads[id].capturing.is_some()) else {
            return;
        };
        let capturing = &mut self.threads[owner].capturing;
        let Capturing { open, escaped, .. } = capturing.get_or_insert_default();
        *open -= 1;
        for (_, excuse) in escaped.drain(..) {
            match has_failed {
                true => builder.excuse(excuse),
                false => builder.sink.settle(excuse, false),
            }
        }
        capturing.take_if(|capturing| capturing.open == 0);
    }

    /// In a trace without allocations, any memory may be new.
    #[inline]
    pub(super) fn has_new_memory(&self, thread: ThreadId) -> bool {
        self.threads[thread].has_new_memory || !self.definitions.process.records_usage
    }

    /// A capturing thread has run the instance's last step. Filling new memory is set-up.
    #[cold]
    pub(super) fn note_escape(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        instance: OpenInstance,
        work: Work,
        stream: u32,
    ) {
        if self.has_new_memory(thread) && work.launch().is_none() {
            return;
        }
        let capturing = self.threads[thread].capturing.get_or_insert_default();
        self.escapes += 1;
        let (stream, escaped) = (u64::from(stream), &mut capturing.escaped);
        let known = escaped.iter().find(|&&(own, _)| own == stream).copied();
        let excuse = known.map_or(Excuse::SetUp(self.escapes), |(_, excuse)| excuse);
        escaped.extend(known.is_none().then_some((stream, excuse)));
        let (state, excuse) = (builder.state(instance), Some(excuse));
        if state.suspects.iter().all(|known| known.excuse != excuse) {
            let suspect = Suspect::new(HazardKind::Escaped, state.order.steps - 1);
            state.suspects.push(Suspect { excuse, ..suspect });
        }
    }
}
