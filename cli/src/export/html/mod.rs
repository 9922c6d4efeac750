//! One page that needs nothing else: the folded calls as JSON, and a script that draws them.

mod charts;
mod data;
mod embed;

use std::cmp::Reverse;
use std::io::{self, Write};

use serde_json::json;

use super::{Exporter, Subject};
use crate::compare::{Comparison, Row, Side};
use crate::model::Call;
use data::Describer;

/// The most rows in the table of calls.
const MAX_ROWS: usize = 2000;
/// The most steps of all calls together. With the limits for one call, this bounds the page's size.
const MAX_PAGE_STEPS: usize = 100_000;

const TEMPLATE: &str = include_str!("page/page.html");
const STYLES: &str = include_str!("page/page.css");
/// Each after those that it imports. They become one module, so their top-level names must differ.
const SCRIPTS: [&str; 9] = [
    include_str!("page/dom.js"),
    include_str!("page/words.js"),
    include_str!("page/table.js"),
    include_str!("page/charts.js"),
    include_str!("page/steps.js"),
    include_str!("page/diff.js"),
    include_str!("page/detail.js"),
    include_str!("page/overview.js"),
    include_str!("page/main.js"),
];

pub struct Html;

impl Exporter for Html {
    fn write(&self, out: &mut dyn Write, subjects: &[Subject<'_>]) -> io::Result<()> {
        // Marks and contents alternate.
        for (at, piece) in TEMPLATE.split("%%").enumerate() {
            match piece {
                _ if at % 2 == 0 => out.write_all(piece.as_bytes())?,
                "styles" => out.write_all(STYLES.as_bytes())?,
                "script" => SCRIPTS
                    .iter()
                    .try_for_each(|script| out.write_all(without_imports(script).as_bytes()))?,
                "report" => write_report(out, subjects)?,
                _ => unreachable!("the template has no other mark"),
            }
        }
        Ok(())
    }
}

fn without_imports(mut script: &str) -> &str {
    while script.starts_with("import ") {
        script = script.split_once(";\n").map_or("", |(_, rest)| rest);
    }
    script
}

/// Writes the `Report` of `page/report.d.ts`, a row at a time.
fn write_report<'t>(out: &mut dyn Write, subjects: &[Subject<'t>]) -> io::Result<()> {
    let side = |subject: &Subject<'t>| Side {
        label: subject.label.clone(),
        trace: subject.trace,
        calls: subject.calls.clone(),
    };
    let comparison = Comparison::new(subjects.iter().map(side).collect());
    let rows = rows_that_fit(&comparison.rows);
    let mut describer = Describer::new(&comparison, &rows)?;

    out.write_all(br#"{"rows":["#)?;
    for (at, row) in rows.iter().enumerate() {
        out.write_all(if at == 0 { b"\n" } else { b",\n" })?;
        embed::write(out, &describer.row(row))?;
    }
    out.write_all(b"\n],\"about\":")?;
    let about = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "sides": comparison.sides.iter().enumerate().map(data::side).collect::<Vec<_>>(),
        "warnings": comparison.warnings.iter().map(|warning| &warning.message).collect::<Vec<_>>(),
        "rowsLeftOut": comparison.rows.len() - rows.len(),
        "names": describer.names(),
    });
    embed::write(out, &about)?;
    out.write_all(b"}")
}

/// The rows with the most GPU time, then the most operations, in their own order.
fn rows_that_fit<'c, 't>(rows: &'c [Row<'t>]) -> Vec<&'c Row<'t>> {
    let size = |(_, call): (usize, Call<'_>)| {
        let span = call.span().map_or(0, |span| span.median);
        (
            span.saturating_mul(call.count()),
            call.length() as u64 * call.count(),
        )
    };
    let mut ranked: Vec<usize> = (0..rows.len()).collect();
    ranked.sort_by_cached_key(|&at| Reverse(rows[at].present().map(size).max()));
    let mut total = 0;
    let fits = |&at: &usize| {
        let has_room = total < MAX_PAGE_STEPS;
        total += rows[at]
            .present()
            .map(|(_, call)| call.length().min(charts::MAX_MARKS))
            .sum::<usize>();
        has_room
    };
    let mut kept: Vec<usize> = ranked.into_iter().take(MAX_ROWS).take_while(fits).collect();
    kept.sort_unstable();
    kept.into_iter().map(|at| &rows[at]).collect()
}
