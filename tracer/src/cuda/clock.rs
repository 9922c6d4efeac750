//! Takes the steps out of CUPTI's clock, which is the wall clock and can be set at any time.

/// A smaller change of the distance between the two clocks is taken for noise.
const LEAST_STEP: i64 = 1_000_000;

/// CUPTI's clock and the monotonic one, read together.
#[derive(Clone, Copy)]
pub struct Reading {
    pub cupti: u64,
    pub before: u64,
    pub after: u64,
}

#[derive(Clone, Copy)]
struct Step {
    /// How far CUPTI's clock had been moved before it.
    earlier: i64,
    /// When it was noticed, on the steady clock.
    noticed: u64,
}

/// A steady clock, which runs on from CUPTI's first reading.
pub struct Clock {
    first_distance: i64,
    /// How far CUPTI's clock has been moved in all.
    moved: i64,
    last_step: Option<Step>,
}

impl Clock {
    pub fn new(first: Reading) -> Self {
        Clock {
            first_distance: first.cupti.wrapping_sub(first.after) as i64,
            moved: 0,
            last_step: None,
        }
    }

    pub fn observe(&mut self, reading: Reading) {
        let noticed = reading.after.wrapping_add_signed(self.first_distance);
        let moved = reading.cupti.wrapping_sub(noticed) as i64;
        if moved.abs_diff(self.moved) > LEAST_STEP as u64 + (reading.after - reading.before) {
            self.last_step = Some(Step {
                earlier: self.moved,
                noticed,
            });
            self.moved = moved;
        }
    }

    /// A time from around a step may be from either side of it. Of the readings that are
    /// possible, the later is taken.
    pub fn steady(&self, time: u64) -> u64 {
        let after_step = time.wrapping_add_signed(-self.moved);
        let Some(step) = self.last_step else {
            return after_step;
        };
        let before_step = time.wrapping_add_signed(-step.earlier);
        let now = crate::now().wrapping_add_signed(self.first_distance) + LEAST_STEP as u64;
        if before_step <= step.noticed && (after_step > now || before_step > after_step) {
            before_step
        } else {
            after_step
        }
    }
}
