//! The time during which any of an instance's kernels ran.

use crate::Span;

/// Busy stretches that are held before the oldest are looked at for settling.
const HELD: usize = 4096;
/// The oldest are looked at whenever there are so many more.
const SETTLED_AT_ONCE: usize = 4 * HELD;
/// This limit is far more than a GPU queues, and is reached only if the two clocks drift apart.
const MOST_HELD: usize = 1 << 18;

/// The union of spans, which come in the order of submission and so not always in order of time.
#[derive(Clone, Debug, Default)]
pub struct Busy {
    /// The busy stretches, which are in order and at most touch.
    stretches: Vec<Span>,
    /// The length of all stretches so far.
    total: u64,
    /// The end of the last stretch that is no longer held, since no later kernel can overlap it.
    settled_until: u64,
    /// The stretches that were left when the oldest were last looked at.
    kept: usize,
}

impl Busy {
    #[inline(always)]
    pub fn add(&mut self, span: Span, submitted: u64) {
        match self.stretches.last_mut() {
            Some(last) if span.start < last.start => self.insert(span),
            Some(last) if span.start <= last.end => {
                self.total += span.end.saturating_sub(last.end);
                last.end = last.end.max(span.end);
            }
            _ => {
                self.total += span.end - span.start;
                self.stretches.push(span);
            }
        }
        self.settle_if_due(submitted);
    }

    /// Adds spans that each begin after all before have ended, and last for `total` together.
    #[inline]
    pub fn add_in_order(&mut self, spans: impl Iterator<Item = Span>, total: u64, submitted: u64) {
        self.stretches.extend(spans);
        self.total += total;
        self.settle_if_due(submitted);
    }

    /// When the last stretch ends.
    #[inline]
    pub fn end(&self) -> Option<u64> {
        self.stretches.last().map(|last| last.end)
    }

    #[inline(always)]
    fn settle_if_due(&mut self, submitted: u64) {
        if self.stretches.len() > self.kept + SETTLED_AT_ONCE {
            self.settle(submitted);
        }
    }

    /// No kernel starts before it is submitted, so what ended before the latest one was is final.
    #[cold]
    fn settle(&mut self, submitted: u64) {
        let older = &self.stretches[..self.stretches.len() - HELD];
        let count = (older.partition_point(|held| held.end <= submitted))
            .max(self.stretches.len().saturating_sub(MOST_HELD));
        let settled = self.stretches.drain(..count).next_back();
        self.settled_until = settled.map_or(self.settled_until, |last| last.end);
        self.kept = self.stretches.len();
    }

    fn insert(&mut self, mut span: Span) {
        span.start = span.start.max(self.settled_until);
        span.end = span.end.max(span.start);
        let first = self.stretches.partition_point(|held| held.end < span.start);
        let touching = self.stretches[first..]
            .iter()
            .take_while(|held| held.start <= span.end);
        let end = first + touching.count();
        for touched in &self.stretches[first..end] {
            self.total -= touched.duration();
            span = span.join(*touched);
        }
        self.total += span.duration();
        self.stretches.splice(first..end, [span]);
    }

    /// The busy time, if any span was added.
    pub fn total(&self) -> Option<u64> {
        (!self.stretches.is_empty()).then_some(self.total)
    }

    pub fn clear(&mut self) {
        self.stretches.clear();
        (self.total, self.settled_until, self.kept) = (0, 0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_kernels_count_once_in_any_order() {
        let mut spans = [(0, 10), (5, 8), (7, 12), (20, 21), (14, 15)];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            rng.shuffle(&mut spans);
            let mut busy = Busy::default();
            for (start, end) in spans {
                busy.add(Span { start, end }, 0);
            }
            assert_eq!(busy.total(), Some(14));
        }
    }

    #[test]
    fn an_endless_call_holds_little() {
        let mut busy = Busy::default();
        for start in (0..1_000_000).step_by(10) {
            let end = start + 3;
            busy.add(Span { start, end }, start);
        }
        assert_eq!(busy.total(), Some(300_000));
        assert!(busy.stretches.len() <= HELD + SETTLED_AT_ONCE);
    }
}
