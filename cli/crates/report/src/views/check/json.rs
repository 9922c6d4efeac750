//! The report of `check` as JSON, with every failure.

use std::borrow::Cow;
use std::io::{self, Write};

use launchtrace_analysis::check::{Failure, Suite, Verdict};
use launchtrace_files::stored::Changes;
use serde::Serialize;

use super::View;
use crate::views::json::{self, SCHEMA, Streamed};

#[derive(Serialize)]
struct ReportJson<'a, F> {
    schema: u32,
    verdict: Verdict,
    status: u8,
    errors: &'a [String],
    notes: &'a [String],
    checked: Checked,
    update: Option<UpdateJson<'a>>,
    update_command: Option<&'a str>,
    failures: F,
}

#[derive(Serialize)]
struct Checked {
    calls: usize,
    rules: usize,
    budgets: usize,
}

#[derive(Serialize)]
struct UpdateJson<'a> {
    file: Cow<'a, str>,
    calls: u64,
    changed: bool,
    sections: &'a Changes,
}

#[derive(Serialize)]
struct Entry<'a> {
    kind: Suite,
    #[serde(flatten)]
    failure: &'a Failure,
}

pub fn write(out: &mut dyn Write, view: View<'_>) -> io::Result<()> {
    json::write(out, &report(view, &Changes::default()))
}

/// `changes` are what an update did.
pub(super) fn report<'a>(view: View<'a>, changes: &'a Changes) -> impl Serialize {
    let report = view.report;
    let checked = |suite| report.cases.iter().filter(|it| it.suite == suite).count();
    let update = report.update.as_ref();
    ReportJson {
        schema: SCHEMA,
        verdict: report.verdict(),
        status: report.status(),
        errors: &report.obstacles,
        notes: &report.notes,
        checked: Checked {
            calls: checked(Suite::Snapshot),
            rules: checked(Suite::Rule),
            budgets: checked(Suite::Budget),
        },
        update: update.map(|it| UpdateJson {
            file: it.file.to_string_lossy(),
            calls: it.calls,
            changed: it.changed,
            sections: changes,
        }),
        update_command: view.remedy().map(|(_, command)| command),
        failures: Streamed::new(report.failures().map(|(case, failure)| Entry {
            kind: case.suite,
            failure,
        })),
    }
}
