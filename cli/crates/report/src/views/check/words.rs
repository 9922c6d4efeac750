//! The phrases that all forms of the report share.

use launchtrace_analysis::check::{Case, Change, Failure, Report, Suite, Verdict};
use launchtrace_model::Mode;
use launchtrace_text::units;
use launchtrace_text::units::few;

use crate::render::document::Mark;

pub fn verdict(report: &Report) -> &'static str {
    match report.verdict() {
        Verdict::Pass => "pass",
        Verdict::Differs => "differs",
        Verdict::CannotJudge => "cannot judge",
        Verdict::ProgramFailed => "program failed",
    }
}

/// ` · 1 of 4 calls failed · 2 rules passed`
pub fn tally(report: &Report) -> String {
    let mut parts = Vec::new();
    if let Some(update) = &report.update {
        let (file, calls) = (update.file.display(), units::count(update.calls, "call"));
        parts.push(if update.changed {
            format!("wrote {calls} to {file}")
        } else {
            format!("{file} is up to date")
        });
    }
    for (suite, noun) in [
        (Suite::Snapshot, "call"),
        (Suite::Rule, "rule"),
        (Suite::Budget, "budget"),
    ] {
        let cases = report.cases.iter().filter(|case| case.suite == suite);
        let failed = cases
            .clone()
            .filter(|case| !case.failures.is_empty())
            .count() as u64;
        match (failed, cases.count() as u64) {
            (_, 0) => {}
            (0, all) => parts.push(format!("{} checked", units::count(all, noun))),
            (_, all) => parts.push(format!(
                "{} of {} failed",
                units::number(failed),
                units::count(all, noun)
            )),
        }
    }
    parts.iter().map(|part| format!(" · {part}")).collect()
}

/// The call with its path, or else the rule.
pub fn heading(case: &Case, failure: &Failure) -> String {
    let replay = if failure.mode == Some(Mode::Replay) {
        " (replay)"
    } else {
        ""
    };
    format!("{}{replay}", failure.call.as_ref().unwrap_or(&case.name))
}

/// `in sorts, at sorts.cu:42, against rules.toml:7`
pub fn place(failure: &Failure) -> String {
    let sources: Vec<String> = failure.sources.iter().map(ToString::to_string).collect();
    let parts = [
        failure
            .program
            .as_ref()
            .map(|program| format!("in {program}")),
        (!sources.is_empty()).then(|| format!("at {}", few(&sources))),
        Some(format!(
            "against {}",
            failure.rule.as_deref().unwrap_or("the snapshot")
        )),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Each line with its mark, and its step's number on each side.
pub fn diff(failure: &Failure) -> Vec<(Mark, String)> {
    let Some(diff) = &failure.diff else {
        return Vec::new();
    };
    let highest = diff
        .lines
        .iter()
        .filter_map(|line| line.expected.max(line.found))
        .max();
    let width = highest.unwrap_or(0).to_string().len();
    let gap = || (Mark::Kept, "…".to_owned());
    let number = |step: Option<usize>| step.map_or(String::new(), |step| step.to_string());
    let (mut lines, mut last) = (Vec::new(), 0);
    for line in &diff.lines {
        if line.expected.is_some_and(|step| step > last + 1) {
            lines.push(gap());
        }
        last = line.expected.unwrap_or(last);
        let mark = match line.change {
            Change::Same => Mark::Kept,
            Change::Removed => Mark::Removed,
            Change::Added => Mark::Added,
        };
        let (expected, found, step) = (number(line.expected), number(line.found), &line.step);
        lines.push((mark, format!("{expected:>width$} {found:>width$}  {step}")));
    }
    if diff.truncated {
        lines.push((Mark::Kept, "… and more differences".to_owned()));
    }
    lines
}
