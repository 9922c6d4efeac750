//! Which ranks of a job differ from the rest.

use std::io;

use launchtrace_analysis::compare::ranks::{Difference, Ranks};
use launchtrace_model::Trace;
use launchtrace_text::units;
use launchtrace_text::units::few;
use serde::Serialize;

use super::show;
use crate::render::{Document, style};

/// Groups of ranks that are spelled out before the rest is left to `--all`.
const GROUPS_SHOWN: usize = 4;

#[derive(Serialize)]
pub struct RanksJson {
    usual: Vec<u32>,
    others: Vec<GroupJson>,
}

#[derive(Serialize)]
struct GroupJson {
    ranks: Vec<u32>,
    differences: Vec<DifferenceJson>,
}

#[derive(Serialize)]
struct DifferenceJson {
    call: String,
    count: u64,
    usual_count: u64,
}

pub fn json(trace: &Trace) -> Option<RanksJson> {
    let (Ranks { usual, others }, with_program) = (Ranks::of(trace)?, trace.programs().len() > 1);
    let difference = |it: &Difference| DifferenceJson {
        call: show::title(it.call, with_program),
        count: it.count,
        usual_count: it.usual_count,
    };
    let others = others.into_iter().map(|group| GroupJson {
        differences: group.differences.iter().map(difference).collect(),
        ranks: group.ranks,
    });
    let others = others.collect();
    Some(RanksJson { usual, others })
}

pub fn write(document: &mut Document, trace: &Trace) -> io::Result<()> {
    let Some(RanksJson { usual, others }) = json(trace) else {
        return Ok(());
    };
    if others.is_empty() {
        let all = units::count(usual.len() as u64, "traced rank");
        return document.note(&format!("The {all} made the same calls, equally often."));
    }
    let differing: usize = others.iter().map(|group| group.ranks.len()).sum();
    let verb = if differing == 1 { "differs" } else { "differ" };
    let (differing, usual) = (units::count(differing as u64, "rank"), listed(&usual));
    document.paragraph(
        "",
        &format!("{differing} {verb} from {usual}:"),
        style::WARNING,
    )?;
    let describe = |it: &DifferenceJson| match [it.count, it.usual_count].map(units::times) {
        [count, usual] if count == usual => format!("other steps in {}", it.call),
        [count, usual] => format!("{} {count}, not {usual}", it.call),
    };
    let shown = document.layout.top(&others, GROUPS_SHOWN);
    for group in shown {
        let differences = Vec::from_iter(group.differences.iter().map(describe)).join("; ");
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
