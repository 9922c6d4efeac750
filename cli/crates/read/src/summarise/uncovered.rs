//! Bounds the time of the untimed memsets and copies that an instance's span may leave out.

use launchtrace_model::{Mode, Operation};

#[derive(Clone, Copy, Default)]
pub struct Uncovered {
    /// The time of those that no later operation can bring into the span.
    outside: u64,
    /// The time of those since the last timed operation.
    pending: u64,
    /// The stream of the last timed operation.
    last_timed: Option<Option<u32>>,
}

impl Uncovered {
    #[inline(always)]
    pub fn add_timed(&mut self, op: &Operation) {
        (self.pending, self.last_timed) = (0, Some(op.site.stream));
    }

    /// `time` is the longest that the transfer can take.
    #[inline(always)]
    pub fn add_untimed(&mut self, op: &Operation, time: u64, is_large: bool) {
        // A large transfer on another stream, or another branch, can outlast all that follows it.
        let is_beside =
            |timed| is_large && (op.site.mode == Mode::Replay || op.site.stream != timed);
        let sum = match self.last_timed.is_none_or(is_beside) {
            true => &mut self.outside,
            false => &mut self.pending,
        };
        *sum = sum.saturating_add(time);
    }

    pub fn total(self) -> Option<u64> {
        Some(self.outside.saturating_add(self.pending)).filter(|&time| time > 0)
    }
}
