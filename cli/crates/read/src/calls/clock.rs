//! Adds up what a thread spends its time on. A call's account is the difference of two readings.

use launchtrace_model::{HostPart, HostSplit, Span, account};

use super::{Grouper, ThreadId};

/// A thread's totals at some time.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub time: u64,
    spent: HostSplit,
}

impl Moment {
    /// The span from here to `end`, and its parts.
    #[inline]
    pub fn until(&self, end: &Moment) -> (Span, HostSplit) {
        let span = Span {
            start: self.time,
            end: end.time,
        };
        let mut parts = HostSplit::from_fn(|part| end.spent[part].saturating_sub(self.spent[part]));
        match span.duration().checked_sub(account::total(&parts)) {
            Some(rest) => parts[HostPart::OwnCode] = rest,
            // Another thread's driver call was under way at one of the ends.
            None => parts = account::scaled([parts], span.duration()).unwrap_or(parts),
        }
        (span, parts)
    }
}

/// A thread's totals after its last timed driver call, and that call's share of them.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    after: Moment,
    /// When the last call began to count, its part, and how much of it went to waiting instead.
    began: u64,
    part: usize,
    waited: u64,
}

impl Clock {
    #[inline]
    pub fn at(&self, time: u64) -> Moment {
        Moment { time, ..self.after }
    }

    /// The readings around its last driver call, which took `host`.
    #[inline]
    pub fn around(&self, host: Span) -> [Moment; 2] {
        let mut before = *self;
        before.take_back();
        [before.at(host.start), self.at(host.end)]
    }

    #[inline]
    fn take_back(&mut self) {
        let Moment { time, spent } = &mut self.after;
        spent.as_mut_slice()[self.part] -= *time - self.began - self.waited;
        spent[HostPart::Waiting] -= self.waited;
    }

    /// Adds time that was spent just before the last call.
    #[inline]
    pub fn add_earlier(&mut self, part: HostPart, time: u64) {
        self.after.spent[part] += time;
    }

    /// Whether the clock has gone past this time.
    pub fn is_past(&self, time: u64) -> bool {
        self.after.time > time
    }

    /// A later record of the same driver call replaces what an earlier one said.
    #[inline(always)]
    pub fn spend(&mut self, span: Span, part: HostPart, waited: u64) {
        match span.end == self.after.time {
            true => self.take_back(),
            false => self.began = span.start.max(self.after.time),
        }
        self.after.time = span.end.max(self.began);
        let took = self.after.time - self.began;
        (self.part, self.waited) = (part as usize, waited.min(took));
        self.after.spent[part] += took - self.waited;
        self.after.spent[HostPart::Waiting] += self.waited;
    }
}

impl Grouper<'_> {
    /// The thread has made a driver call, in which it `waited` for the GPU for so long. What an
    /// autograd thread spends counts for the caller of `backward()` too.
    #[inline]
    pub fn spend(&mut self, thread: ThreadId, span: Span, part: HostPart, waited: u64) {
        let own = &mut self.threads[thread];
        own.clock.spend(span, part, waited);
        if let Some(caller) = own
            .pass
            .as_ref()
            .and_then(|pass| pass.callers.first().copied())
        {
            self.threads[caller.thread].clock.spend(span, part, waited);
        }
    }
}
