//! The doctor's findings.

use std::io::{self, Write};

use serde::Serialize;

use super::json::SCHEMA;
use crate::render::document::Layout;
use crate::render::{Cell, Column, ENDLESS, Format, Table, style};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Note,
    Failed,
}

#[derive(Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub status: Status,
    pub detail: String,
}

pub fn is_healthy(findings: &[Finding]) -> bool {
    findings
        .iter()
        .all(|finding| finding.status != Status::Failed)
}

#[derive(Serialize)]
struct DoctorJson<'a> {
    schema: u32,
    healthy: bool,
    findings: &'a [Finding],
}

pub fn write(out: &mut dyn Write, findings: &[Finding], format: Format) -> io::Result<()> {
    let json = || DoctorJson {
        schema: SCHEMA,
        healthy: is_healthy(findings),
        findings,
    };
    let rows = findings.iter().map(|finding| {
        let status = match finding.status {
            Status::Ok => Cell::styled("ok", style::GOOD),
            Status::Note => Cell::styled("note", style::DIM),
            Status::Failed => Cell::styled("FAILED", style::BAD),
        };
        [status, finding.subject.into(), (&finding.detail).into()]
    });
    let table = Table::new(["status", "subject", "detail"].map(Column::left)).with_rows(rows);
    let layout = Layout::whole(format, ENDLESS);
    super::report(out, layout, json, |document| document.table(&table))
}
