//! What one instance of a call or a range holds, and the counts that a rule sets on that.

use std::hash::BuildHasher;

use launchtrace_model::align::Runs;
use launchtrace_model::{Call, Shape, Trace, Work};
use launchtrace_text::units;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::count::Written;

/// How often each shape occurs.
pub type Contents = FxHashMap<Shape, u64>;

pub fn of_call(call: Call<'_>) -> Contents {
    let mut contents = Contents::default();
    for (work, times) in Runs::of(call).weighted() {
        *contents.entry(call.trace.works[work].shape()).or_default() += times;
    }
    contents
}

/// In an order that follows from the shapes alone, so that equal contents give equal lists.
pub fn sorted(contents: &Contents) -> Vec<(Shape, u64)> {
    let mut list = Vec::from_iter(contents.iter().map(|(&shape, &count)| (shape, count)));
    list.sort_by_cached_key(|(shape, _)| FxBuildHasher.hash_one(shape));
    list
}

/// A count of some of the steps.
pub struct Limit<'a> {
    pub expected: Written,
    pub counts: Box<dyn Fn(Shape) -> bool + 'a>,
    /// What is counted, such as `launch`.
    pub noun: String,
    /// Any words that follow the noun, such as ` of scan*`.
    pub of: String,
}

impl<'a> Limit<'a> {
    /// Absent if the rule does not have the key.
    pub fn on(
        expected: Option<Written>,
        noun: &str,
        counts: impl Fn(Shape) -> bool + 'a,
    ) -> Option<Self> {
        Some(Limit {
            expected: expected?,
            counts: Box::new(counts),
            noun: noun.to_owned(),
            of: String::new(),
        })
    }

    pub fn found(&self, contents: &Contents) -> u64 {
        let counted = contents.iter().filter(|(shape, _)| (self.counts)(**shape));
        counted.map(|(_, count)| count).sum()
    }

    /// `3 kernels`
    pub fn amount(&self, found: u64) -> String {
        format!("{}{}", units::count(found, &self.noun), self.of)
    }

    /// `place` follows the amount.
    pub fn breach(&self, found: u64, place: &str) -> Option<String> {
        let expected = self.expected.count;
        (!expected.contains(found))
            .then(|| format!("{}{place}, expected {expected}", self.amount(found)))
    }
}

/// `kernel scan`, `memset`, `copy device→host` or `sync stream`.
pub fn describe(shape: Shape, trace: &Trace) -> String {
    let work = match shape {
        Shape::Kernel { kernel, .. } => return format!("kernel {}", trace.kernels[kernel].name),
        Shape::Memset => Work::Memset { bytes: 0 },
        Shape::Copy(direction) => Work::Copy {
            direction,
            bytes: 0,
        },
        Shape::Sync(cause) => Work::Sync { cause },
    };
    work.name(trace)
}
