//! The calls of the sides that stand for each other, and how they differ.

use std::rc::Rc;

use itertools::Itertools;
use launchtrace_model::Call;
use serde::Serialize;

use super::diff::{Diff, DiffSummary};
use super::pooled::PooledCall;
use crate::rank::Rank;

/// The evidence that calls stand for each other, from the strongest to the weakest.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
pub enum PairedBy {
    #[strum(to_string = "name and enclosing ranges")]
    NameAndRanges,
    #[strum(to_string = "name")]
    Name,
    #[strum(to_string = "enclosing ranges and order")]
    RangesAndOrder,
    /// The sides had nothing in common.
    #[strum(to_string = "order alone")]
    Order,
}

pub struct PairedCalls<'t> {
    /// The call of each side. At least one is present.
    pub sides: Vec<Option<Rc<PooledCall<'t>>>>,
    /// The weakest evidence that joined a call to the others, if there are several.
    pub paired_by: Option<PairedBy>,
}

impl<'t> PairedCalls<'t> {
    /// The calls that there are, each with the index of its side.
    pub fn present(&self) -> impl Iterator<Item = (usize, &Rc<PooledCall<'t>>)> {
        let sides = self.sides.iter().enumerate();
        sides.filter_map(|(side, pooled)| Some((side, pooled.as_ref()?)))
    }

    pub fn calls(&self) -> impl Iterator<Item = Call<'t>> {
        self.present().map(|(_, pooled)| pooled.call)
    }

    /// The call that the others are measured against, with the index of its side.
    pub fn baseline(&self) -> (usize, &Rc<PooledCall<'t>>) {
        self.present().next().expect("some side has the call")
    }

    /// Calls without any kernel, or with only a harness's, are mostly set-up.
    pub fn has_kernels(&self) -> bool {
        self.calls()
            .any(|call| call.totals().kernels > 0 && !call.is_harness())
    }

    /// Whether the calls were found by different rules, and so may not cover the same work.
    pub fn found_differently(&self) -> bool {
        !self.calls().map(Call::found_by).all_equal()
    }

    /// Whether key types tell the calls from each other, or from others of their name.
    pub fn needs_key_types(&self) -> bool {
        let types = || self.present().filter_map(|(_, pooled)| pooled.key_type());
        self.present().any(|(_, pooled)| pooled.has_namesake) || !types().all_equal()
    }

    /// The rank of the largest of the calls.
    pub fn rank(&self) -> Option<Rank> {
        self.calls().map(|call| Rank::of([call])).min()
    }

    /// The diff from the baseline to the call on `side`, unless that is missing or is the baseline.
    pub fn diff(&self, side: usize) -> Option<Diff<'t>> {
        let (first, baseline) = self.baseline();
        let other = self.sides[side].as_ref().filter(|_| side != first)?;
        Some(Diff::new([baseline, other]))
    }

    pub fn compare(&self) -> Compared<'_, 't> {
        let summary = |side| Some(Box::new(self.diff(side)?.summary()));
        Compared {
            paired: self,
            summaries: (0..self.sides.len()).map(summary).collect(),
        }
    }
}

/// Paired calls with the outcome of their diffs.
pub struct Compared<'c, 't> {
    pub paired: &'c PairedCalls<'t>,
    /// The summary of [`PairedCalls::diff`] for each side. Boxes keep the absent ones small.
    pub summaries: Vec<Option<Box<DiffSummary>>>,
}

/// The weightiest way in which paired calls differ.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    Steps,
    Missing,
    Usage,
    Count,
    Time,
    Same,
}

impl Compared<'_, '_> {
    pub fn any_diff(&self, holds: fn(&DiffSummary) -> bool) -> bool {
        self.summaries
            .iter()
            .flatten()
            .any(|summary| holds(summary))
    }

    pub fn difference(&self) -> Difference {
        if self.any_diff(DiffSummary::launches_differ) {
            Difference::Steps
        } else if self.paired.sides.iter().any(Option::is_none) {
            Difference::Missing
        } else if self.any_diff(|summary| !summary.usage.is_empty()) {
            Difference::Usage
        } else if self.any_diff(|summary| summary.count_differs) {
            Difference::Count
        } else if self.any_diff(DiffSummary::differs) {
            Difference::Time
        } else {
            Difference::Same
        }
    }
}
