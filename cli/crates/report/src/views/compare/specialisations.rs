//! Says how a kernel's name changed: in its row if that has the room, else under the table.

use indexmap::IndexSet;
use launchtrace_analysis::compare::{Diff, StepPair};
use launchtrace_names::{self as names, Place};

/// What fits after `becomes` in the narrowest column of names.
const ROOM: usize = 25;

/// The distinct changes that are too long for a row.
#[derive(Default)]
pub struct Footnotes(IndexSet<String>);

impl Footnotes {
    /// What follows `becomes` for a kernel that has other arguments: `<long>, from <int>`.
    pub fn remark(&mut self, diff: &Diff<'_>, pair: &StepPair<'_>) -> Option<String> {
        let [old, new] = [(0, &pair.old), (1, &pair.new)].map(|(side, step)| {
            let kernel = step.as_ref()?.work.launch()?.kernel;
            Some(diff.calls()[side].trace.kernels[kernel].names.identity())
        });
        let first = names::differences(&old?, &new?).into_iter().next()?;
        let brackets = match first.place {
            Place::Name => ["", ""],
            Place::Argument(_) | Place::InArgument(_) => ["<", ">"],
            Place::Parameter(_) => ["(", ")"],
        };
        let [old, new] = [first.old, first.new].map(|text| brackets.join(&text));
        Some(match format!("{new}, from {old}") {
            short if short.len() <= ROOM => short,
            long => format!("another kernel ({})", self.0.insert_full(long).0 + 1),
        })
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let numbered = (1..).zip(&self.0);
        numbered.map(|(number, change)| format!("({number}) {change}"))
    }
}
