//! The report of `check` as JUnit XML: a test case for each call, rule and budget.

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::Itertools;
use launchtrace_analysis::check::failure::{Case, Suite};
use launchtrace_text::{escape, units};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::words::{SHOWN, WordedReport, case_name, failures_of};

const NAME: &str = "launchtrace";

pub fn write(out: &mut dyn Write, worded: &WordedReport<'_>) -> io::Result<()> {
    let remedy = (worded.remedy).map(|(lead, command)| format!("{lead} {command}"));
    // This case is always there, so that a run which cannot be judged never reads as a pass.
    let lines = worded.errors.iter().cloned().chain(remedy.clone());
    let judged = status(NonSuccessKind::Error, worded.errors.first().cloned(), lines);
    let mut groups = BTreeMap::from([(NAME, vec![TestCase::new("the run can be judged", judged)])]);
    for case in &worded.report.checked {
        let remedy = remedy.clone().filter(|_| case.suite == Suite::Snapshot);
        groups
            .entry(&case.group)
            .or_default()
            .push(test_case(case, remedy));
    }
    let mut report = quick_junit::Report::new(NAME);
    for (name, mut cases) in groups {
        for case in &mut cases {
            case.set_classname(xml(name));
        }
        let mut suite = TestSuite::new(xml(name));
        suite.add_test_cases(cases);
        report.add_test_suite(suite);
    }
    report.serialize(out).map_err(io::Error::other)
}

fn test_case(case: &Case, remedy: Option<String>) -> TestCase {
    let mut lines = Vec::new();
    for failure in failures_of(case).take(SHOWN) {
        lines.extend([failure.heading(), failure.place()]);
        lines.extend_from_slice(&failure.reasons);
        lines.extend(failure.diff().iter().map(|(mark, line)| mark.before(line)));
        lines.push(String::new());
    }
    if let more @ 1.. = case.failures.len().saturating_sub(SHOWN) {
        lines.push(units::count(more as u64, "more failure"));
    }
    let message = (failures_of(case).next()).map(|first| first.reasons.join("; "));
    let lines = lines.into_iter().chain(remedy);
    TestCase::new(
        xml(&case_name(case)),
        status(NonSuccessKind::Failure, message, lines),
    )
}

/// A success, unless there is a message.
fn status(
    kind: NonSuccessKind,
    message: Option<String>,
    lines: impl Iterator<Item = String>,
) -> TestCaseStatus {
    let Some(message) = message else {
        return TestCaseStatus::success();
    };
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(xml(&message));
    status.set_description(lines.map(|line| xml(&line)).join("\n"));
    status
}

/// XML has no way to hold control characters, nor these two.
fn xml(text: &str) -> String {
    escape::terminal(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
