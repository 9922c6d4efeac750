//! The usage of a call's instances, summarised.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Amount, Bounds, Id, MemoryKinds, Samples, Source, Usage, UsageKind};

/// The usage of those instances that have any of a kind.
#[derive(Debug, Default)]
pub struct UsageTally(BTreeMap<UsageKind, KindTally>);

#[derive(Debug, Default)]
struct KindTally {
    total: Amount,
    /// The counts, the bytes and the host times.
    samples: [Samples; 3],
}

/// What a call uses of one kind. Its count, bytes and time are the medians of the instances after
/// the first, or those of the only one.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Used {
    #[serde(flatten)]
    pub usual: Amount,
    pub first: Amount,
    pub total: Amount,
    /// How many instances have any.
    pub instances: u64,
    pub bytes_range: Bounds<u64>,
    pub memory: MemoryKinds,
}

impl UsageTally {
    pub fn add(&mut self, usage: &Usage) {
        for (kind, amount) in usage.iter() {
            let tally = self.0.entry(kind).or_default();
            tally.total += amount;
            let values = [amount.count, amount.bytes, amount.host_ns];
            (tally.samples.iter_mut().zip(values)).for_each(|(samples, value)| samples.add(value));
        }
    }

    pub fn merge(&mut self, other: &UsageTally) {
        for (&kind, more) in &other.0 {
            let tally = self.0.entry(kind).or_default();
            tally.total += more.total;
            (tally.samples.iter_mut().zip(&more.samples))
                .for_each(|(samples, more)| samples.merge(more));
        }
    }

    pub fn sources_mut(&mut self) -> impl Iterator<Item = &mut Option<Id<Source>>> {
        self.0.values_mut().map(|tally| &mut tally.total.source)
    }

    /// Joins the first instance's amount to this tally of so many `later` ones, if any has some.
    pub fn used(&self, kind: UsageKind, first: Amount, later: u64) -> Option<Used> {
        let none = KindTally::default();
        let tally = self.0.get(&kind).unwrap_or(&none);
        let percentiles = |samples: &Samples| samples.percentiles_among(later, [0, 50, 100]);
        let (usual, bytes_range) = match tally.samples.each_ref().map(percentiles) {
            [
                Some([_, count, _]),
                Some([min, bytes, max]),
                Some([_, host_ns, _]),
            ] => (
                Amount {
                    count,
                    bytes,
                    host_ns,
                    ..tally.total
                },
                Bounds { min, max },
            ),
            _ => (first, Bounds::only(first.bytes)),
        };
        let mut total = tally.total;
        total += first;
        (total.count > 0).then(|| Used {
            usual,
            first,
            total,
            instances: tally.samples[0].count() + u64::from(first.count > 0),
            bytes_range,
            memory: total.memory,
        })
    }
}
