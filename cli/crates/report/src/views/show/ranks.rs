//! Which ranks of a job differ from the rest.

use std::io;

use itertools::Itertools;
use launchtrace_analysis::show::ranks::{Ranks, UnequalCalls};
use launchtrace_model::Trace;
use launchtrace_text::units::{self, few};

use crate::render::{Document, style};
use crate::views::words;

/// Groups of ranks that are spelled out before the rest is left to `--all`.
const GROUPS_SHOWN: usize = 4;

pub fn write(document: &mut Document, trace: &Trace) -> io::Result<()> {
    let Some(Ranks { usual, others }) = Ranks::of(trace) else {
        return Ok(());
    };
    if others.is_empty() {
        let all = units::count(usual.len() as u64, "traced rank");
        return document.note(&format!("The {all} made the same calls, equally often."));
    }
    let differing: usize = others.iter().map(|group| group.ranks.len()).sum();
    let verb = if differing == 1 { "differs" } else { "differ" };
    let differing = units::count(differing as u64, "rank");
    let heading = format!("{differing} {verb} from {}:", listed(&usual));
    document.paragraph("", &heading, style::WARNING)?;
    let describe = |calls: &UnequalCalls| {
        let title = words::title(calls.call);
        match [calls.count, calls.usual_count].map(units::times) {
            [count, usual] if count == usual => format!("other steps in {title}"),
            [count, usual] => format!("{title} {count}, not {usual}"),
        }
    };
    let shown = document.layout.top(&others, GROUPS_SHOWN);
    for group in shown {
        let differences = group.differences.iter().map(describe).join("; ");
        document.aside(&format!("{}: {differences}", listed(&group.ranks)))?;
    }
    document.rest(others.len(), shown.len())
}

/// `ranks 0–2, 4`, of ranks in order.
fn listed(ranks: &[u32]) -> String {
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}–{last}"),
        _ => run[0].to_string(),
    });
    let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
    format!("{noun} {}", few(&Vec::from_iter(runs)))
}
