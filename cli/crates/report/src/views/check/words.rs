//! The report of `check` in words, which text, Markdown, JSON and JUnit all read.

use itertools::Itertools;
use launchtrace_analysis::check::failure::{Case, Failure, Report, Site, StepDiff, Suite};
use launchtrace_analysis::diff::Edit;
use launchtrace_analysis::gate::{Remedy, Verdict};
use launchtrace_model::Mode;
use launchtrace_text::units::{count, few, number, times};
use serde::Serialize;

use super::{reasons, remarks};
use crate::render::document::Mark;
use crate::views::findings;

/// The most failures, obstacles and notes that are spelled out, unless all are asked for.
pub const SHOWN: usize = 10;

pub struct WordedReport<'a> {
    pub(super) report: &'a Report,
    pub(super) errors: Vec<String>,
    pub(super) notes: Vec<String>,
    /// The command that mends the snapshot, if one would, after the words that lead to it.
    pub(super) remedy: Option<(&'static str, &'a str)>,
    /// The command that frees what varies, if that may be the trouble.
    pub(super) widen_command: Option<&'a str>,
}

impl<'a> WordedReport<'a> {
    /// The commands are this run's own with `--update`, and with `--update --widen`.
    pub fn new(report: &'a Report, [update_command, widen_command]: [&'a str; 2]) -> Self {
        WordedReport {
            widen_command: matches!(report.remedy, Some(Remedy::AcceptOrWiden))
                .then_some(widen_command),
            report,
            errors: remarks::obstacles(&report.obstacles),
            notes: report.notes.iter().map(remarks::note).collect(),
            remedy: (report.remedy).map(|remedy| (remarks::remedy(remedy), update_command)),
        }
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = WordedFailure<'a>> {
        self.report.checked.iter().flat_map(failures_of)
    }

    pub(super) fn cases(&self, suite: Suite) -> impl Iterator<Item = &Case> {
        (self.report.checked.iter()).filter(move |case| case.suite == suite)
    }

    /// What follows the verdict, such as ` · 1 of 4 calls failed · 2 rules checked`.
    pub(super) fn tally(&self) -> String {
        let mut parts = Vec::from_iter(self.report.update.iter().map(|update| {
            let file = update.file.display();
            match update.is_written {
                true => format!("wrote {} to {file}", count(update.entries, "call")),
                false => format!("{file} is up to date"),
            }
        }));
        for (suite, noun) in [
            (Suite::Snapshot, "call"),
            (Suite::Rule, "rule"),
            (Suite::Budget, "budget"),
        ] {
            let failed = self.cases(suite).filter(|case| !case.failures.is_empty());
            match (failed.count() as u64, self.cases(suite).count() as u64) {
                (_, 0) => {}
                (0, all) => parts.push(format!("{} checked", count(all, noun))),
                (failed, all) => {
                    parts.push(format!("{} of {} failed", number(failed), count(all, noun)))
                }
            }
        }
        let found = self.cases(Suite::Finding).count() as u64;
        if found > 0 {
            parts.push(count(found, "finding"));
        } else if parts.is_empty() && self.report.verdict() == Verdict::Pass {
            parts.push("no error found".to_owned());
        }
        parts.extend(self.report.is_advisory.then(|| "advisory".to_owned()));
        parts.iter().map(|part| format!(" · {part}")).collect()
    }
}

/// A failure in words, with the keys that JSON gives it.
#[derive(Serialize)]
pub struct WordedFailure<'a> {
    #[serde(skip)]
    pub case: &'a Case,
    #[serde(skip)]
    pub failure: &'a Failure,
    kind: Suite,
    #[serde(flatten)]
    site: &'a Site,
    /// The `FILE:LINE` of the rule or budget.
    rule: Option<String>,
    pub reasons: Vec<String>,
    diff: Option<&'a StepDiff>,
}

pub fn case_name(case: &Case) -> String {
    match case.line {
        Some(line) => format!("{} (line {line})", case.name),
        None => case.name.clone(),
    }
}

pub fn failures_of(case: &Case) -> impl Iterator<Item = WordedFailure<'_>> {
    case.failures.iter().map(move |failure| {
        let found = failure.finding.iter();
        let found = found.map(|found| format!("{}: {}", found.id, findings::message(found)));
        let reasons = failure.reasons.iter().map(reasons::reason);
        WordedFailure {
            case,
            failure,
            kind: case.suite,
            site: &failure.site,
            rule: case.line.map(|line| format!("{}:{line}", case.group)),
            reasons: found.chain(reasons).collect(),
            diff: failure.diff.as_ref(),
        }
    })
}

impl WordedFailure<'_> {
    /// The call with its path, or else the rule.
    pub fn heading(&self) -> String {
        let name = (self.site.call.clone()).unwrap_or_else(|| case_name(self.case));
        match self.site.mode {
            Some(Mode::Replay) => format!("{name} (replay)"),
            _ => name,
        }
    }

    /// Where the failure is, such as `in sorts, at sorts.cu:42, against rules.toml:7`.
    pub fn place(&self) -> String {
        let sources = Vec::from_iter(self.site.sources.iter().map(ToString::to_string));
        let rule = self.rule.as_deref().unwrap_or("the snapshot");
        let parts = [
            (self.site.program.as_ref()).map(|program| format!("in {program}")),
            (!sources.is_empty()).then(|| format!("at {}", few(&sources))),
            Some(match &self.failure.finding {
                Some(finding) => times(finding.count),
                None => format!("against {rule}"),
            }),
        ];
        parts.into_iter().flatten().join(", ")
    }

    /// Each line of the diff with its mark, and its step's number on each side.
    pub fn diff(&self) -> Vec<(Mark, String)> {
        let Some(diff) = self.diff else {
            return Vec::new();
        };
        let numbers = diff.lines.iter().map(|line| line.expected.max(line.found));
        let width = numbers.flatten().max().unwrap_or(0).to_string().len();
        let number = |step: Option<usize>| step.map_or(String::new(), |step| step.to_string());
        let mut lines = Vec::new();
        let mut last = 0;
        for line in &diff.lines {
            if line.expected.is_some_and(|step| step > last + 1) {
                lines.push((Mark::Kept, "…".to_owned()));
            }
            last = line.expected.unwrap_or(last);
            let mark = match line.change {
                Edit::Same => Mark::Kept,
                Edit::Removed => Mark::Removed,
                Edit::Added => Mark::Added,
            };
            let [expected, found] = [line.expected, line.found].map(number);
            lines.push((
                mark,
                format!("{expected:>width$} {found:>width$}  {}", line.step),
            ));
        }
        if diff.truncated {
            lines.push((Mark::Kept, "… and more differences".to_owned()));
        }
        lines
    }
}
