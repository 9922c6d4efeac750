//! The JSON forms. Long lists are serialised an item at a time, never built whole.

mod comparison;
mod contents;

use std::io::{self, Write};

pub use comparison::{write_diff, write_snapshot};
pub use contents::{write_each, write_report};
use launchtrace_cubin::{CodeKind, Target};
use serde::Serialize;

use crate::render::ci_log;
use crate::views::json::SCHEMA;

#[derive(Serialize)]
struct TargetJson {
    target: String,
    kind: CodeKind,
}

impl From<Target> for TargetJson {
    fn from(target: Target) -> Self {
        Self {
            target: target.architecture(),
            kind: target.kind,
        }
    }
}

fn write(out: &mut dyn Write, json: &impl Serialize) -> io::Result<()> {
    // The serialiser writes a few bytes at a time, too often for a call through `dyn`.
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer_pretty(ci_log::Json(&mut out), json)?;
    writeln!(out)?;
    out.flush()
}
