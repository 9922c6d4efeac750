//! Bounds the time of the untimed memsets and copies that an instance's span may leave out.

use launchtrace_model::{Mode, Operation, Site, Work};

#[derive(Clone, Copy, Default)]
pub struct Uncovered {
    /// The time of those that no later operation can bring into the span.
    outside: u64,
    /// The time of those since the last timed operation.
    pending: u64,
    /// Where the last timed operation ran.
    last_timed: Option<Site>,
}

impl Uncovered {
    #[inline]
    pub fn add(&mut self, work: &Work, op: &Operation) {
        if op.gpu.is_some() {
            (self.pending, self.last_timed) = (0, Some(op.site));
        } else if let Some(time) = work.longest_transfer_time() {
            // A large transfer on another stream, or another branch, can outlast all that follows it.
            let is_beside = |timed: Site| {
                work.is_large_transfer()
                    && (op.site.mode == Mode::Replay || op.site.stream != timed.stream)
            };
            let sum = match self.last_timed.is_none_or(is_beside) {
                true => &mut self.outside,
                false => &mut self.pending,
            };
            *sum = sum.saturating_add(time);
        }
    }

    pub fn total(self) -> Option<u64> {
        Some(self.outside.saturating_add(self.pending)).filter(|&time| time > 0)
    }
}
