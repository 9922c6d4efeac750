//! Counts measurements by their rounded value, in one word for each value that occurs.
//!
//! Every step of a call has up to three histograms, and every launch adds to them. A general hash map
//! takes two words for each.

/// The binary digits of a value that are kept after its leading one. The middle of what they leave
/// open is off by at most 0.4 %.
const KEPT_DIGITS: u32 = 7;
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - KEPT_DIGITS;

/// A *bin* is the leading bits of a value as a float. A slot has its bin in the low bits and its count
/// above them, and is 0 while it is free.
const BIN_BITS: u32 = u64::BITS - DROPPED_BITS;
const BIN: u64 = (1 << BIN_BITS) - 1;
const FEWEST_SLOTS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// The slots are a power of two in number. A bin has the first from its hash on that was free.
    slots: Box<[u64]>,
    used: usize,
}

impl Histogram {
    #[inline(always)]
    pub fn add(&mut self, value: u64) {
        let float = (value as i64 as f64).to_bits();
        self.add_to_bin(float >> DROPPED_BITS, 1 << BIN_BITS);
    }

    pub fn merge(&mut self, other: &Histogram) {
        for slot in other.used_slots() {
            self.add_to_bin(slot & BIN, slot & !BIN);
        }
    }

    fn used_slots(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().copied().filter(|&slot| slot != 0)
    }

    /// `count` is in its place in a slot.
    #[inline(always)]
    fn add_to_bin(&mut self, bin: u64, count: u64) {
        let last = self.slots.len().wrapping_sub(1);
        let mut at = (bin.wrapping_mul(0x9e37_79b9) >> 16) as usize;
        while let Some(slot @ 1..) = self.slots.get_mut(at & last) {
            if *slot & BIN == bin {
                *slot += count;
                return;
            }
            at += 1;
        }
        self.open_bin(at & last, bin, count);
    }

    #[cold]
    fn open_bin(&mut self, free: usize, bin: u64, count: u64) {
        if 4 * self.used < 3 * self.slots.len() {
            (self.slots[free], self.used) = (count | bin, self.used + 1);
            return;
        }
        let slots = vec![0; FEWEST_SLOTS.max(2 * self.slots.len())].into();
        let full = std::mem::replace(self, Histogram { slots, used: 0 });
        self.merge(&full);
        self.add_to_bin(bin, count);
    }

    pub fn at_rank(&self, rank: u64) -> u64 {
        let mut slots = Vec::from_iter(self.used_slots());
        slots.sort_unstable_by_key(|slot| slot & BIN);
        let mut seen = 0;
        let found = slots.into_iter().find(|slot| {
            seen += slot >> BIN_BITS;
            seen > rank
        });
        let middle = |bin: u64| f64::from_bits((2 * bin + 1) << (DROPPED_BITS - 1));
        // A value of 64 bits has turned negative, and is left to the greatest measurement.
        let value = found.map_or(0.0, |slot| middle(slot & BIN));
        if value < 0.0 { u64::MAX } else { value as u64 }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_rank_is_within_a_bin_of_the_sorted_values(
            values in vec((0..1u64 << 62, 0..64u32).prop_map(|(value, less)| value >> less), 1..600),
        ) {
            let mut halves = [Histogram::default(), Histogram::default()];
            for (position, &value) in values.iter().enumerate() {
                halves[position % 2].add(value);
            }
            let ([mut all, other], mut values) = (halves, values);
            all.merge(&other);
            values.sort_unstable();
            for (rank, value) in (0..).zip(values).step_by(13) {
                prop_assert!(all.at_rank(rank).abs_diff(value) <= value / 250);
            }
        }
    }
}
