//! The report of `check` as JSON, with every failure.

use std::borrow::Cow;

use launchtrace_analysis::check::failure::Suite;
use launchtrace_analysis::gate::{Changes, Verdict};
use serde::Serialize;

use super::words::WordedReport;
use crate::views::findings::{self, FindingJson};
use crate::views::json::{SCHEMA, Streamed};

#[derive(Serialize)]
struct ReportJson<'a, Failures> {
    schema: u32,
    verdict: Verdict,
    status: u8,
    errors: &'a [String],
    notes: &'a [String],
    checked: CheckedJson,
    update: Option<UpdateJson<'a>>,
    update_command: Option<&'a str>,
    widen_command: Option<&'a str>,
    findings: Vec<FindingJson<'a>>,
    failures: Failures,
}

#[derive(Serialize)]
struct CheckedJson {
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

pub fn report(worded: &WordedReport<'_>) -> impl Serialize {
    let report = worded.report;
    ReportJson {
        schema: SCHEMA,
        verdict: report.verdict(),
        status: report.status(),
        errors: &worded.errors,
        notes: &worded.notes,
        checked: CheckedJson {
            calls: worded.cases(Suite::Snapshot).count(),
            rules: worded.cases(Suite::Rule).count(),
            budgets: worded.cases(Suite::Budget).count(),
        },
        update: report.update.as_ref().map(|update| UpdateJson {
            file: update.file.to_string_lossy(),
            calls: update.entries,
            changed: update.is_written,
            sections: &update.changes,
        }),
        update_command: worded.remedy.map(|(_, command)| command),
        widen_command: worded.widen_command,
        findings: findings::json(&report.findings),
        failures: Streamed::new(worded.failures()),
    }
}
