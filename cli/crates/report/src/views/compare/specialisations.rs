//! Says how a kernel's name changed: in its row if that has the room, else under the table.

use launchtrace_analysis::compare::{Change, Diff, Line};
use launchtrace_names as names;
use launchtrace_names::Place;

/// What fits after `becomes` in the narrowest column of names.
const ROOM: usize = 25;

/// The distinct changes that are too long for a row.
pub struct Specialisations(Vec<String>);

impl Specialisations {
    pub fn new<'l, 't: 'l>(diff: &Diff<'t>, lines: impl Iterator<Item = &'l Line<'t>>) -> Self {
        let mut long = Vec::new();
        for change in lines.filter_map(|line| change(diff, line)) {
            if change.len() > ROOM && !long.contains(&change) {
                long.push(change);
            }
        }
        Specialisations(long)
    }

    /// What follows `becomes`.
    pub fn remark(&self, diff: &Diff<'_>, line: &Line<'_>) -> Option<String> {
        let change = change(diff, line)?;
        let note = self.0.iter().position(|long| *long == change);
        Some(note.map_or(change, |at| format!("another kernel ({})", at + 1)))
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        (1..)
            .zip(&self.0)
            .map(|(number, change)| format!("({number}) {change}"))
    }
}

/// `<long>, from <int>`
fn change(diff: &Diff<'_>, line: &Line<'_>) -> Option<String> {
    if !line.changes.contains(&Change::Arguments) {
        return None;
    }
    let [old, new] = [(diff.old, &line.old), (diff.new, &line.new)].map(|(call, step)| {
        let kernel = step.as_ref()?.work.launch()?.kernel;
        Some(call.trace.kernels[kernel].names.identity())
    });
    let first = names::differences(&old?, &new?).into_iter().next()?;
    let brackets = match first.place {
        Place::Name => ["", ""],
        Place::Argument(_) | Place::InArgument(_) => ["<", ">"],
        Place::Parameter(_) => ["(", ")"],
    };
    let [old, new] = [first.old, first.new].map(|text| brackets.join(&text));
    Some(format!("{new}, from {old}"))
}
