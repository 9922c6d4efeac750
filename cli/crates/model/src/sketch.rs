//! Quantiles of any number of durations, to within 1 %.

use sketches_ddsketch::{Config, DDSketch};

/// The binary digits of a value that are kept after its leading one. Taking the middle of what they
/// leave open is off by at most 0.4 %.
const DIGITS: u32 = 7;
/// With that, and with rounding to a whole nanosecond, this keeps the error within 1 %.
const ACCURACY: f64 = 0.004;
/// They reach from 1 ns to the largest time that there is, so none is ever collapsed.
const BINS: u32 = 8192;

/// The sketch takes a logarithm of each value that it is given. Most durations of one thing are
/// close to each other, so they are first counted by their leading digits.
#[derive(Clone)]
pub struct Sketch {
    sketch: DDSketch,
    /// By the digits after the leading one.
    pending: [Pending; 1 << DIGITS],
}

/// Values that agree in their leading digits.
#[derive(Clone, Copy, Default)]
struct Pending {
    digits: u8,
    shift: u8,
    count: u16,
}

impl Pending {
    fn add_to(self, sketch: &mut DDSketch) {
        let middle = (u64::from(self.digits) << self.shift) + ((1 << self.shift) >> 1);
        sketch.add_with_count(middle as f64, self.count.into());
    }
}

impl Default for Sketch {
    fn default() -> Self {
        Sketch {
            sketch: DDSketch::new(Config::new(ACCURACY, BINS, 0.5)),
            pending: [Pending::default(); _],
        }
    }
}

impl Sketch {
    #[inline]
    pub fn add(&mut self, value: u64) {
        let shift = (value | 1).ilog2().saturating_sub(DIGITS) as u8;
        let digits = (value >> shift) as u8;
        let pending = &mut self.pending[usize::from(digits) % (1 << DIGITS)];
        if (pending.digits, pending.shift) != (digits, shift) || pending.count == u16::MAX {
            pending.add_to(&mut self.sketch);
            *pending = Pending {
                digits,
                shift,
                count: 0,
            };
        }
        pending.count += 1;
    }

    pub fn merge(&mut self, other: &Sketch) {
        let merged = self.sketch.merge(&other.sketch);
        merged.expect("all sketches have one configuration");
        for pending in other.pending {
            pending.add_to(&mut self.sketch);
        }
    }

    /// The values at these shares of the way from the least to the greatest.
    pub fn quantiles<const N: usize>(&self, shares: [f64; N]) -> [u64; N] {
        let mut whole = Sketch::default();
        whole.merge(self);
        let quantile = |share| whole.sketch.quantile(share).ok().flatten();
        shares.map(|share| quantile(share).unwrap_or_default().round() as u64)
    }
}
