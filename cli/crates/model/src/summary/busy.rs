//! The time during which any of an instance's kernels ran.

use std::collections::VecDeque;

use crate::Span;

/// Busy stretches that are held before the oldest are looked at for settling.
const HELD: usize = 4096;
/// This limit is far more than a GPU queues, and is reached only if the two clocks drift apart.
const MOST_HELD: usize = 1 << 18;

/// The union of spans, which come in the order of submission and so not always in order of time.
#[derive(Clone, Debug, Default)]
pub struct Busy {
    /// The busy stretches, which are disjoint and in order.
    stretches: VecDeque<Span>,
    /// The length of those that no later kernel can overlap, and where the last of them ends.
    settled: u64,
    settled_until: u64,
}

impl Busy {
    #[inline]
    pub fn add(&mut self, mut span: Span, submitted: u64) {
        span.start = span.start.max(self.settled_until);
        span.end = span.end.max(span.start);
        match self.stretches.back() {
            Some(last) if last.end >= span.start => self.insert(span),
            _ => self.stretches.push_back(span),
        }
        // No kernel starts before it is submitted, so what ended before this one was is final.
        if self.stretches.len() > HELD
            && let Some(&oldest) = self.stretches.front()
            && (oldest.end <= submitted || self.stretches.len() > MOST_HELD)
        {
            self.stretches.pop_front();
            self.settled = self.settled.saturating_add(oldest.duration());
            self.settled_until = oldest.end;
        }
    }

    fn insert(&mut self, mut span: Span) {
        let first = self.stretches.partition_point(|held| held.end < span.start);
        let end = self
            .stretches
            .partition_point(|held| held.start <= span.end);
        for touched in self.stretches.drain(first..end.max(first)) {
            span = span.join(touched);
        }
        self.stretches.insert(first, span);
    }

    /// The busy time, if any span was added.
    pub fn total(&self) -> Option<u64> {
        let held = self.stretches.iter().map(|span| span.duration());
        (!self.stretches.is_empty()).then(|| held.fold(self.settled, u64::saturating_add))
    }

    pub fn clear(&mut self) {
        self.stretches.clear();
        (self.settled, self.settled_until) = (0, 0);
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
        assert_eq!((busy.total(), busy.stretches.len()), (Some(300_000), HELD));
    }
}
