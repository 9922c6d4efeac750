//! Says how the steps that were found differ from those that were expected.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use itertools::Itertools;
use launchtrace_model::{Table, Text};
use launchtrace_names::{self as names, KernelName};
use rustc_hash::FxHashMap;

use super::detail::{Detail, DetailKind};
use super::failure::{Counted, Coverage, Failure, Mismatch, Reason, Site, StepDiff, StepLine};
use super::step::{Kind, Step, Steps, shared_stream};
use crate::count::Count;
use crate::diff::{Diff, Line};

const MAX_LINES: usize = 40;
const MAX_CHANGED_LAUNCHES: usize = 3;
/// The most differences in one kernel's name that a failure gives.
const MAX_NAME_DIFFERENCES: usize = 2;
/// The most sequences that are searched for the closest, so that the time stays linear.
const MAX_CANDIDATES: usize = 32;

/// The candidate that is most like `steps`.
pub fn closest<'a>(
    steps: &Steps,
    candidates: impl IntoIterator<Item = &'a Steps>,
) -> Option<&'a Steps> {
    let searched = candidates.into_iter().take(MAX_CANDIDATES);
    searched.min_by_key(|other| {
        let (prefix, suffix) = steps.common_ends(other);
        let unshared = steps.len() + other.len() - 2 * (prefix + suffix);
        (unshared, steps.len().abs_diff(other.len()))
    })
}

/// Two sequences that differ, and the steps that they are made of.
#[derive(Clone, Copy)]
pub struct Sequences<'a> {
    pub expected: &'a Steps,
    pub found: &'a Steps,
    pub steps: &'a Table<Step>,
}

/// The short names of a kernel in a diff.
struct ShortNames {
    base: String,
    /// The base name, with just enough to tell the kernel from the diff's others.
    shown: String,
}

impl<'a> Sequences<'a> {
    /// A failure with the diff. Its reasons are `lead` and then what the diff shows.
    pub fn failure(self, site: Site, lead: Option<Reason>) -> Failure {
        let diff = Diff::of_window(self.expected, self.found);
        let names = short_names(diff.lines.iter().map(|&line| self.step(line)));
        let mut reasons = Vec::new();
        if !self.expected.is_empty() && !self.found.is_empty() {
            match self.step_at(self.found, 0).kind {
                Kind::Then => reasons.push(Reason::OtherOrder),
                Kind::UsedBy => reasons.push(Reason::OtherUsers),
                _ => reasons.extend(
                    self.changed_totals()
                        .chain(self.changed_steps(&diff, &names)),
                ),
            }
            reasons.extend(reasons.is_empty().then_some(Reason::OtherSteps));
        }
        reasons.splice(..0, lead);
        // A stream that all steps are on says nothing about them.
        let shared = shared_stream(diff.lines.iter().map(|&line| self.step(line)));
        let step_line = |line: Line| {
            let step = self.step(line).keeping(|detail| Some(detail) != shared);
            let short = names.get(&step.name).filter(|_| step.kind == Kind::Kernel);
            StepLine {
                change: line.edit(),
                expected: line.old.map(|position| position + 1),
                found: line.new.map(|position| position + 1),
                step: step.named(short.map_or(&step.name, |short| &short.shown)),
            }
        };
        let (lines, truncated) = diff.excerpt(MAX_LINES);
        let lines = lines.into_iter().map(step_line).collect();
        let diff = Some(StepDiff { lines, truncated });
        Failure {
            diff,
            ..site.fails(reasons)
        }
    }

    fn step(self, line: Line) -> &'a Step {
        match line.old {
            Some(position) => self.step_at(self.expected, position),
            None => self.step_at(self.found, line.new.expect("a line is on some side")),
        }
    }

    fn step_at(self, side: &Steps, position: usize) -> &'a Step {
        &self.steps[side.get(position as u64)]
    }

    fn changed_totals(self) -> impl Iterator<Item = Reason> {
        let mut totals: BTreeMap<Kind, [u64; 2]> = BTreeMap::new();
        for (side, steps) in [self.expected, self.found].into_iter().enumerate() {
            for (step, times) in steps.weighted() {
                totals.entry(self.steps[step].kind).or_default()[side] += times;
            }
        }
        totals.into_iter().filter_map(|(kind, [expected, found])| {
            let expected = Count::exactly(expected);
            Reason::if_miscounted(Counted::Steps(kind), found, expected, Coverage::Whole)
        })
    }

    /// The steps that kept their place, kind and base name, and are another specialisation or have
    /// other details.
    fn changed_steps(self, diff: &Diff, names: &FxHashMap<&Text, ShortNames>) -> Vec<Reason> {
        let base_name = |step: &Step| {
            let short = names.get(&step.name).filter(|_| step.kind == Kind::Kernel);
            let name = short.map_or(&*step.name, |short| &short.base);
            Step::new(step.kind, name, Vec::new()).to_string()
        };
        let steps_in = |side, positions: Range<usize>| {
            let steps = positions.map(|position| (position, self.step_at(side, position)));
            Vec::from_iter(steps)
        };
        let pairs = diff.gaps().flat_map(|gap| {
            let removed = steps_in(self.expected, gap.removed);
            let added = steps_in(self.found, gap.added);
            let [old_names, new_names] = [&removed, &added]
                .map(|steps| Vec::from_iter(steps.iter().map(|(_, step)| base_name(step))));
            let by_name = Diff::new(&Vec::from_iter(&old_names), &Vec::from_iter(&new_names));
            Vec::from_iter(
                by_name
                    .kept()
                    .map(|[old, new]| (removed[old].1, added[new])),
            )
        });
        let distinct = pairs
            .filter(|&(old, (_, new))| old != new)
            .unique_by(|&(old, (_, new))| [old, new]);
        let reasons = distinct.map(|(old, (position, new))| Reason::Changed {
            step: (new.kind <= Kind::Sync).then_some(position as u64 + 1),
            name: base_name(new),
            mismatches: mismatches(old, new),
        });
        reasons.take(MAX_CHANGED_LAUNCHES).collect()
    }
}

fn short_names<'a>(steps: impl Iterator<Item = &'a Step>) -> FxHashMap<&'a Text, ShortNames> {
    let kernels = steps.filter(|step| step.kind == Kind::Kernel);
    let whole_names = BTreeSet::from_iter(kernels.map(|step| &step.name));
    let parsed = Vec::from_iter(
        whole_names
            .iter()
            .map(|name| KernelName::from_identity(name)),
    );
    let shortened = names::report_names(&Vec::from_iter(&parsed));
    let names = itertools::izip!(whole_names, parsed, shortened).map(|(whole, parsed, short)| {
        // Only a C++ signature can be shortened.
        let is_signature = whole.ends_with(')');
        let shown = if is_signature {
            short
        } else {
            whole.to_string()
        };
        let base = parsed.base_name;
        (whole, ShortNames { base, shown })
    });
    names.collect()
}

fn mismatches(old: &Step, new: &Step) -> Vec<Mismatch> {
    // The waves only restate the grid.
    let [old, new] =
        &[old, new].map(|step| step.keeping(|detail| detail.kind() != DetailKind::Waves));
    let counterpart =
        |step: &Step, detail: &Detail| step.detail(detail.kind()).cloned().or(detail.when_absent());
    let in_name = names::differences(&old.name, &new.name).into_iter();
    let mut mismatches = Vec::from_iter(in_name.take(MAX_NAME_DIFFERENCES).map(Mismatch::Name));
    let kinds = new
        .details
        .iter()
        .chain(&old.details)
        .unique_by(|detail| detail.kind() as u8);
    for found in kinds.filter_map(|detail| counterpart(new, detail)) {
        match counterpart(old, &found) {
            Some(expected) if expected == found => {}
            Some(expected) => mismatches.push(Mismatch::Detail { found, expected }),
            None => mismatches.push(Mismatch::NewDetail(found)),
        }
    }
    let lost = (old.details.iter()).filter(|detail| counterpart(new, detail).is_none());
    mismatches.extend(lost.cloned().map(Mismatch::LostDetail));
    mismatches
}
