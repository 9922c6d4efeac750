//! One page that needs nothing else: the folded calls as JSON, and a script that draws them.

mod charts;
mod crash;
mod data;
pub mod document;
mod embed;
mod report;

use std::io::{self, Write};

use launchtrace_analysis::compare::{Comparison, Side};

use super::{Exporter, Subject};

const TEMPLATE: &str = include_str!("page/page.html");
const STYLES: &str = concat!(
    include_str!("page/page.css"),
    include_str!("page/tables.css"),
    include_str!("page/diff.css"),
    include_str!("page/charts.css")
);
/// Each after those that it imports. They become one module, so their top-level names must differ.
const SCRIPTS: &[&str] = &[
    include_str!("page/dom.js"),
    include_str!("page/words.js"),
    include_str!("page/keys.js"),
    include_str!("page/table.js"),
    include_str!("page/charts.js"),
    include_str!("page/steps.js"),
    include_str!("page/diff.js"),
    include_str!("page/phases.js"),
    include_str!("page/detail.js"),
    include_str!("page/calls.js"),
    include_str!("page/search.js"),
    include_str!("page/address.js"),
    include_str!("page/overview.js"),
    include_str!("page/ending.js"),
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

fn write_report<'t>(out: &mut dyn Write, subjects: &[Subject<'t>]) -> io::Result<()> {
    let side = |subject: &Subject<'t>| Side {
        label: subject.label.clone(),
        trace: subject.trace,
        calls: subject.calls.clone(),
    };
    let comparison = Comparison::new(subjects.iter().map(side).collect());
    embed::write(out, &data::report(&comparison, subjects)?)
}
