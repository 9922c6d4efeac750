//! The report of `check` as JSON, with every failure.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

use super::View;
use crate::check::{Failure, Suite, Verdict};
use crate::files::stored::Changes;
use crate::views::json::{self, SCHEMA, Streamed};

#[derive(Serialize)]
struct Document<'a, F> {
    schema: u32,
    verdict: Verdict,
    status: u8,
    errors: &'a [String],
    notes: &'a [String],
    checked: Value,
    update: Option<UpdateJson<'a>>,
    update_command: Option<&'a str>,
    failures: F,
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
    write_with(out, view, &Changes::default())
}

/// With what an update did.
pub(crate) fn write_with(out: &mut dyn Write, view: View<'_>, changes: &Changes) -> io::Result<()> {
    let report = view.report;
    let checked = |suite| {
        report
            .cases
            .iter()
            .filter(|case| case.suite == suite)
            .count()
    };
    let update = report.update.as_ref();
    let document = Document {
        schema: SCHEMA,
        verdict: report.verdict(),
        status: report.status(),
        errors: &report.obstacles,
        notes: &report.notes,
        checked: json!({"calls": checked(Suite::Snapshot), "rules": checked(Suite::Rule), "budgets": checked(Suite::Budget)}),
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
    };
    json::write(out, &document)
}
