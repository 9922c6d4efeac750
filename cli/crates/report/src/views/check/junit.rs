//! The report of `check` as JUnit XML: a test case for each call, rule and budget.

use std::collections::BTreeMap;
use std::io::{self, Write};

use launchtrace_analysis::check::{Case, Suite};
use launchtrace_text::units;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{SHOWN, View, words};
use crate::render::escape;

const NAME: &str = "launchtrace";

pub fn write(out: &mut dyn Write, view: View<'_>) -> io::Result<()> {
    let mut groups: BTreeMap<&str, Vec<TestCase>> = BTreeMap::new();
    groups.insert(NAME, vec![can_be_judged(view)]);
    for case in &view.report.cases {
        groups
            .entry(&case.group)
            .or_default()
            .push(test_case(case, view));
    }
    let mut report = quick_junit::Report::new(NAME);
    for (name, cases) in groups {
        let mut suite = TestSuite::new(xml(name));
        suite.add_test_cases(cases);
        report.add_test_suite(suite);
    }
    report.serialize(out).map_err(io::Error::other)
}

/// Always there, so that a run which cannot be judged never reads as one without failures.
fn can_be_judged(view: View<'_>) -> TestCase {
    let mut lines = view.report.obstacles.clone();
    let status = match lines.first().cloned() {
        None => TestCaseStatus::success(),
        Some(first) => {
            lines.extend(remedy(view));
            failed(NonSuccessKind::Error, &first, &lines)
        }
    };
    let mut test = TestCase::new("the run can be judged", status);
    test.set_classname(NAME);
    test
}

fn test_case(case: &Case, view: View<'_>) -> TestCase {
    let mut lines = Vec::new();
    for failure in case.failures.iter().take(SHOWN) {
        lines.extend([words::heading(case, failure), words::place(failure)]);
        lines.extend(failure.reasons.iter().cloned());
        lines.extend(
            words::diff(failure)
                .into_iter()
                .map(|(mark, line)| mark.before(&line)),
        );
        lines.push(String::new());
    }
    if case.failures.len() > SHOWN {
        lines.push(units::count(
            (case.failures.len() - SHOWN) as u64,
            "more failure",
        ));
    }
    let status = case
        .failures
        .first()
        .map_or_else(TestCaseStatus::success, |first| {
            lines.extend(remedy(view).filter(|_| case.suite == Suite::Snapshot));
            failed(NonSuccessKind::Failure, &first.reasons.join("; "), &lines)
        });
    let mut test = TestCase::new(xml(&case.name), status);
    test.set_classname(xml(&case.group));
    test
}

fn remedy(view: View<'_>) -> Option<String> {
    view.remedy()
        .map(|(lead, command)| format!("{lead} {command}"))
}

fn failed(kind: NonSuccessKind, message: &str, lines: &[String]) -> TestCaseStatus {
    let lines: Vec<String> = lines.iter().map(|line| xml(line)).collect();
    let mut status = TestCaseStatus::non_success(kind);
    status
        .set_message(xml(message))
        .set_description(lines.join("\n"));
    status
}

/// XML has no way to hold control characters, nor these two.
fn xml(text: &str) -> String {
    escape::terminal(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
