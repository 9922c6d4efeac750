//! Aligns the steps that were expected with those that were found, and says how they differ.

use std::collections::BTreeSet;

use launchtrace_model::align::align;
use launchtrace_model::{Id, Table, Text};
use launchtrace_names as names;
use launchtrace_names::{Difference, KernelName, Place};
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::units;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::step::{Kind, Step, Steps};

const CONTEXT: usize = 3;
const MAX_LINES: usize = 40;
const MAX_CHANGED_LAUNCHES: usize = 3;
/// The differences in one kernel's name that are spelled out, and the room for each side of one.
const MAX_DIFFERENCES: usize = 2;
const MAX_ARGUMENT_WIDTH: usize = 120;
/// Steps that are aligned, from the first that differs.
const WINDOW: u64 = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Same,
    Removed,
    Added,
}

#[derive(Debug, Serialize)]
pub struct DiffLine {
    pub change: Change,
    /// The step's number from 1, on each side that has it.
    pub expected: Option<usize>,
    pub found: Option<usize>,
    pub step: String,
}

/// The steps that differ, with a few around them.
#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub lines: Vec<DiffLine>,
    /// More differences follow.
    pub truncated: bool,
}

/// Two sequences, and the steps that they are made of.
#[derive(Clone, Copy)]
pub(super) struct Sides<'a> {
    pub expected: &'a Steps,
    pub found: &'a Steps,
    pub steps: &'a Table<Step>,
}

pub(super) struct Explanation {
    pub reasons: Vec<String>,
    pub diff: Diff,
}

/// One line of an alignment, with the step's position on each side that has it.
#[derive(Clone, Copy)]
struct Aligned {
    step: Id<Step>,
    expected: Option<usize>,
    found: Option<usize>,
}

/// The names of the kernels in an alignment.
struct Names(FxHashMap<Text, Name>);

struct Name {
    base: String,
    /// With just enough to tell it from the others.
    shown: String,
}

impl Aligned {
    fn change(self) -> Change {
        match (self.expected, self.found) {
            (None, _) => Change::Added,
            (_, None) => Change::Removed,
            _ => Change::Same,
        }
    }

    fn is_same(&self) -> bool {
        self.change() == Change::Same
    }
}

/// The position of the candidate most like `steps`. It looks at a few only, to stay linear.
pub(super) fn closest<'a>(
    steps: &Steps,
    candidates: impl Iterator<Item = &'a Steps>,
) -> Option<usize> {
    const CANDIDATES: usize = 32;
    let distance = |other: &Steps| {
        let (prefix, suffix) = steps.common_ends(other);
        let unshared = steps.len() + other.len() - 2 * (prefix + suffix);
        (unshared, steps.len().abs_diff(other.len()))
    };
    let numbered = candidates.take(CANDIDATES).enumerate();
    numbered
        .min_by_key(|(_, other)| distance(other))
        .map(|(at, _)| at)
}

impl Sides<'_> {
    pub fn explain(self) -> Explanation {
        let (aligned, windowed) = self.align();
        let names = self.names(&aligned);
        let mut reasons = self.changed_totals();
        reasons.extend(self.changed_launches(&aligned, &names));
        if reasons.is_empty() {
            reasons.push("other steps, or another order".to_owned());
        }
        let is_near_a_change = |&at: &usize| {
            let around = at.saturating_sub(CONTEXT)..aligned.len().min(at + CONTEXT + 1);
            !aligned[around].iter().all(Aligned::is_same)
        };
        let mut near = (0..aligned.len()).filter(is_near_a_change);
        let line = |at: usize| {
            let (line, step) = (aligned[at], &self.steps[aligned[at].step]);
            let name = names.of(step).map_or(&*step.name, |name| &name.shown);
            DiffLine {
                change: line.change(),
                expected: line.expected.map(|position| position + 1),
                found: line.found.map(|position| position + 1),
                step: step.line(name),
            }
        };
        let lines = near.by_ref().take(MAX_LINES).map(line).collect();
        let truncated = windowed || near.any(|at| !aligned[at].is_same());
        let diff = Diff { lines, truncated };
        Explanation { reasons, diff }
    }

    /// Aligns a window that starts just before the first difference, and says whether more
    /// differences lie beyond it.
    fn align(self) -> (Vec<Aligned>, bool) {
        let (prefix, suffix) = self.expected.common_ends(self.found);
        let start = prefix.saturating_sub(CONTEXT as u64);
        let wanted = |side: &Steps| side.len() - suffix.saturating_sub(CONTEXT as u64);
        let sides = [self.expected, self.found];
        let windowed = sides.iter().any(|side| wanted(side) > prefix + WINDOW);
        let windows = sides.map(|side| side.slice(start..wanted(side).min(prefix + WINDOW)));
        let place = |[old, new]: [Option<usize>; 2]| {
            let step = old
                .map(|at| windows[0][at])
                .or(new.map(|at| windows[1][at]));
            let [expected, found] = [old, new].map(|at| Some(start as usize + at?));
            Some(Aligned {
                step: step?,
                expected,
                found,
            })
        };
        let alignment = align(&windows[0], &windows[1]);
        let mut aligned = Vec::from_iter(alignment.positions().filter_map(place));
        // What is left over at the window's edge may have its match just beyond.
        let last_kept = aligned.iter().rposition(Aligned::is_same);
        if let Some(last) = last_kept.filter(|&last| windowed && last >= CONTEXT) {
            aligned.truncate(last + 1);
        }
        (aligned, windowed)
    }

    fn names(self, aligned: &[Aligned]) -> Names {
        let steps = aligned.iter().map(|line| &self.steps[line.step]);
        let kernels = steps.filter(|step| step.kind == Kind::Kernel);
        let texts: BTreeSet<&Text> = kernels.map(|step| &step.name).collect();
        let parse = |text: &&Text| KernelName::from_identity(text);
        let parsed: Vec<KernelName> = texts.iter().map(parse).collect();
        let short = names::report_names(&Vec::from_iter(&parsed));
        let entry = |(text, (parsed, short)): (&Text, (KernelName, String))| {
            // Only a C++ signature can be shortened.
            let shown = if text.ends_with(')') {
                short
            } else {
                text.to_string()
            };
            (
                text.clone(),
                Name {
                    base: parsed.base_name,
                    shown,
                },
            )
        };
        let names = parsed.into_iter().zip(short);
        Names(texts.into_iter().zip(names).map(entry).collect())
    }

    fn changed_totals(self) -> Vec<String> {
        let changed = |kind: Kind| {
            let [expected, found] = [self.expected, self.found].map(|side| {
                let of_kind = side
                    .weighted()
                    .filter(|&(id, _)| self.steps[id].kind == kind);
                of_kind.map(|(_, times)| times).sum()
            });
            (expected != found).then(|| {
                let found = units::count(found, kind.noun());
                format!("{found}, expected {}", units::number(expected))
            })
        };
        Kind::ALL.into_iter().filter_map(changed).collect()
    }

    /// Kernels that kept their place and base name, and are another specialisation or launched in
    /// another way.
    fn changed_launches(self, aligned: &[Aligned], names: &Names) -> Vec<String> {
        let (mut reasons, mut told) = (Vec::new(), FxHashSet::default());
        for gap in aligned.split(Aligned::is_same) {
            let sides = [Change::Removed, Change::Added].map(|change| {
                let named =
                    |line: &Aligned| Some((*line, &*names.of(&self.steps[line.step])?.base));
                let lines = gap.iter().filter(|line| line.change() == change);
                lines.filter_map(named).unzip::<_, _, Vec<_>, Vec<_>>()
            });
            let [(removed, old_bases), (added, new_bases)] = sides;
            for pair in align(&old_bases, &new_bases).positions() {
                let [Some(old), Some(new)] = pair else {
                    continue;
                };
                let (base, old, new) = (new_bases[new], removed[old], added[new]);
                if reasons.len() < MAX_CHANGED_LAUNCHES && told.insert([old.step, new.step]) {
                    let number = new.found.unwrap_or_default() + 1;
                    let what = what_changed(&self.steps[old.step], &self.steps[new.step]);
                    reasons.push(format!("step {number}, kernel {base}: {what}"));
                }
            }
        }
        reasons
    }
}

impl Names {
    fn of(&self, step: &Step) -> Option<&Name> {
        self.0.get(&step.name).filter(|_| step.kind == Kind::Kernel)
    }
}

fn what_changed(old: &Step, new: &Step) -> String {
    let in_name = |difference: Difference| {
        let lead = match difference.place {
            Place::Name => String::new(),
            Place::Argument(number) => format!("template argument {number} is "),
            Place::InArgument(number) => format!("template argument {number} has "),
            Place::Parameter(number) => format!("parameter {number} is "),
        };
        let [old, new] = [&difference.old, &difference.new];
        let [old, new] = [old, new].map(|text| truncate_middle(text, MAX_ARGUMENT_WIDTH));
        format!("{lead}{new}, expected {old}")
    };
    let differences = names::differences(&old.name, &new.name).into_iter();
    let mut parts: Vec<String> = differences.take(MAX_DIFFERENCES).map(in_name).collect();

    fn word(detail: &str) -> &str {
        detail.split(' ').next().unwrap_or_default()
    }
    let counterpart = |step: &Step, detail: &Text| {
        let mut details = step.details.iter();
        details.find(|other| word(other) == word(detail)).cloned()
    };
    for detail in &new.details {
        match counterpart(old, detail) {
            Some(was) if was == *detail => {}
            Some(was) => parts.push(format!("{detail}, expected {was}")),
            None => parts.push(format!("{detail}, which is new")),
        }
    }
    let lost = (old.details.iter()).filter(|detail| counterpart(new, detail).is_none());
    parts.extend(lost.map(|detail| format!("no longer {detail}")));
    parts.join("; ")
}
