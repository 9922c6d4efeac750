//! The doctor's findings.

use std::io::{self, Write};

use crate::doctor::{self, Finding, Status};
use crate::render::{Cell, Column, Format, Table, style};

pub fn write(out: &mut dyn Write, findings: &[Finding], format: Format) -> io::Result<()> {
    if format == Format::Json {
        let report = serde_json::json!({"schema": super::json::SCHEMA, "healthy": doctor::is_healthy(findings), "findings": findings});
        return super::json::write(out, &report);
    }
    let mut table = Table::new(["status", "subject", "detail"].map(Column::left));
    for finding in findings {
        let status = match finding.status {
            Status::Ok => Cell::styled("ok", style::GOOD),
            Status::Note => Cell::styled("note", style::DIM),
            Status::Failed => Cell::styled("FAILED", style::BAD),
        };
        table.row([
            status,
            finding.subject.into(),
            finding.detail.as_str().into(),
        ]);
    }
    super::write_table(out, &table, format, usize::MAX)
}
