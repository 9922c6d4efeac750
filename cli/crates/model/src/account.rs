//! Where a call's time went: its host time and its span, each divided into parts that add up.

use enum_map::{Enum, EnumArray, EnumMap};
use serde::Serialize;

/// What the call's thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HostPart {
    Launching,
    Waiting,
    Allocating,
    Loading,
    Graphs,
    Queries,
    /// All that lies between the driver calls that are timed.
    OwnCode,
}

/// Whether the call's work was running, and why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanPart {
    Work,
    /// The GPU had nothing to do, since the next step was not yet submitted.
    HostLate,
    /// The GPU had nothing to do while a host wait returned and the step after it was launched.
    HostWait,
    /// The next step was submitted, and waited for another stream.
    Dependency,
    Other,
}

/// Nanoseconds for each part.
pub type Split<P> = EnumMap<P, u64>;
pub type HostSplit = Split<HostPart>;
pub type SpanSplit = Split<SpanPart>;

pub fn total<P: EnumArray<u64>>(split: &Split<P>) -> u64 {
    split.values().copied().fold(0, u64::saturating_add)
}

/// The parts of several splits together, scaled so that they add up to `whole`.
pub fn scaled<P: EnumArray<u64>>(
    splits: impl IntoIterator<Item = Split<P>>,
    whole: u64,
) -> Option<Split<P>> {
    let mut parts = splits.into_iter().reduce(sum)?;
    let all = u128::from(total(&parts).max(1));
    for part in parts.values_mut() {
        *part = (u128::from(*part) * u128::from(whole) / all) as u64;
    }
    let rest = whole.saturating_sub(total(&parts));
    *parts.values_mut().max()? += rest;
    Some(parts)
}

#[inline]
fn sum<P: EnumArray<u64>>(mut parts: Split<P>, more: Split<P>) -> Split<P> {
    for (part, more) in parts.values_mut().zip(more.values()) {
        *part = part.saturating_add(*more);
    }
    parts
}

/// The splits of many instances. The medians of the parts would not add up, so instances are summed
/// by their totals, and the usual split is that of those near the median.
#[derive(Debug)]
pub struct Splits<P: EnumArray<u64>> {
    /// The sums, in order of the class of their totals.
    classes: Vec<(u32, Split<P>)>,
    pub slowest: Split<P>,
}

impl<P: EnumArray<u64>> Default for Splits<P> {
    fn default() -> Self {
        Splits {
            classes: Vec::new(),
            slowest: Split::default(),
        }
    }
}

/// One of 16 classes for each power of two.
#[inline]
fn class(total: u64) -> u32 {
    (total as f32).to_bits() >> 19
}

impl<P: EnumArray<u64, Array: Copy>> Splits<P> {
    #[inline]
    pub fn add(&mut self, split: Split<P>) {
        self.add_to_class(class(total(&split)), split);
        self.slowest = std::cmp::max_by_key(self.slowest, split, total);
    }

    #[inline]
    fn add_to_class(&mut self, class: u32, split: Split<P>) {
        match self
            .classes
            .binary_search_by_key(&class, |(class, _)| *class)
        {
            Ok(at) => self.classes[at].1 = sum(self.classes[at].1, split),
            Err(at) => self.classes.insert(at, (class, split)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        (other.classes.iter()).for_each(|&(class, split)| self.add_to_class(class, split));
        self.slowest = std::cmp::max_by_key(self.slowest, other.slowest, total);
    }

    /// The split of the instances that took about this long.
    pub fn near(&self, total: u64) -> Option<Split<P>> {
        let nearest = self
            .classes
            .iter()
            .min_by_key(|(own, _)| own.abs_diff(class(total)));
        nearest.map(|&(_, split)| split)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_split_adds_up_and_is_not_moved_by_a_rare_one() {
        let mut splits = Splits::<SpanPart>::default();
        for parts in [
            [700, 300, 0, 0, 1],
            [100, 900, 0, 0, 1],
            [400, 0, 90_000, 0, 0],
        ] {
            splits.add(Split::from_array(parts));
        }
        assert_eq!(
            scaled(splits.near(1001), 1001).unwrap().into_array(),
            [400, 600, 0, 0, 1]
        );
        assert_eq!(total(&scaled(splits.near(997), 997).unwrap()), 997);
        assert_eq!(splits.slowest[SpanPart::HostWait], 90_000);
    }
}
