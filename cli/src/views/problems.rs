//! A trace's problems, for people.

use std::io::{self, Write};

use super::write_paragraph;
use crate::model::{Problem, Trace};
use crate::render::{Format, style, units};

/// Problems that are spelled out. JSON has them all.
const SHOWN: usize = 12;

/// The message, with how often it happened and, where there are several, in which process.
pub fn describe(trace: &Trace, problem: &Problem) -> String {
    let process = problem.process.filter(|_| trace.processes.len() > 1);
    let process = process.map_or(String::new(), |process| {
        format!("{}: ", trace.processes[process].label())
    });
    let times = if problem.count > 1 {
        format!(" (×{})", units::number(problem.count))
    } else {
        String::new()
    };
    format!("{process}{}{times}", problem.message)
}

/// Those that affect the counts come first.
pub fn write(out: &mut dyn Write, trace: &Trace, format: Format, width: usize) -> io::Result<()> {
    write_of(out, trace, "", format, width)
}

/// Like [`write`], for a report on several traces: each problem starts with `owner`.
pub fn write_of(
    out: &mut dyn Write,
    trace: &Trace,
    owner: &str,
    format: Format,
    width: usize,
) -> io::Result<()> {
    let mut problems: Vec<&Problem> = trace.problems.iter().collect();
    problems.sort_by_key(|problem| !problem.affects_counts);
    for problem in problems.iter().take(SHOWN) {
        let (lead, style) = if problem.affects_counts {
            ("not complete: ", style::BAD)
        } else {
            ("note: ", style::WARNING)
        };
        write_paragraph(
            out,
            lead,
            &format!("{owner}{}", describe(trace, problem)),
            style,
            format,
            width,
        )?;
    }
    if problems.len() > SHOWN {
        let more = format!(
            "{owner}{}; `launchtrace show --summary --json` lists all",
            units::count((problems.len() - SHOWN) as u64, "more problem")
        );
        write_paragraph(out, "note: ", &more, style::WARNING, format, width)?;
    }
    Ok(())
}
