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

/// The readings before and after the thread's last timed driver call.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub before: Moment,
    pub after: Moment,
}

impl Clock {
    #[inline]
    pub fn at(&self, time: u64) -> Moment {
        Moment { time, ..self.after }
    }

    /// The readings around its last driver call, which took `host`.
    #[inline]
    pub fn around(&self, host: Span) -> [Moment; 2] {
        [
            Moment {
                time: host.start,
                ..self.before
            },
            self.at(host.end),
        ]
    }

    /// A later record of the same driver call replaces what an earlier one said.
    #[inline]
    fn spend(&mut self, span: Span, part: HostPart, waited: u64) {
        if span.end != self.after.time {
            self.before = self.at(span.start.max(self.after.time));
        }
        self.after = Moment {
            time: span.end.max(self.before.time),
            ..self.before
        };
        let took = self.after.time - self.before.time;
        self.after.spent[part] += took.saturating_sub(waited);
        self.after.spent[HostPart::Waiting] += waited.min(took);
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
