//! A trace's problems, for people.

use std::io;

use launchtrace_model::{Problem, Trace};
use launchtrace_text::units;

use crate::render::{Document, style};

/// Problems that are spelled out. JSON has them all.
const SHOWN: usize = 12;

/// The message, with how often it happened and, where there are several, in which process.
pub fn describe(trace: &Trace, problem: &Problem) -> String {
    let times = (problem.count > 1).then(|| format!(" ({})", units::times(problem.count)));
    format!("{}{}", problem.located(trace), times.unwrap_or_default())
}

/// What a problem's line starts with, and its style.
pub fn lead(affects_counts: bool) -> (&'static str, anstyle::Style) {
    if affects_counts {
        ("not complete: ", style::BAD)
    } else {
        ("note: ", style::WARNING)
    }
}

/// Lists the problems, each after `owner`. Those that affect the counts come first.
pub fn list(document: &mut Document, trace: &Trace, owner: &str) -> io::Result<()> {
    let mut problems: Vec<&Problem> = trace.problems.iter().collect();
    problems.sort_by_key(|problem| !problem.affects_counts);
    for problem in problems.iter().take(SHOWN) {
        let (lead, style) = lead(problem.affects_counts);
        document.paragraph(lead, &format!("{owner}{}", describe(trace, problem)), style)?;
    }
    if problems.len() > SHOWN {
        let more = units::count((problems.len() - SHOWN) as u64, "more problem");
        let more = format!("{owner}{more}; `launchtrace show --summary --json` lists all");
        document.paragraph("note: ", &more, style::WARNING)?;
    }
    Ok(())
}
