//! One page that needs nothing else: a report as JSON, and a script that draws it.

mod assets;
mod charts;
mod embed;
mod namesakes;
pub mod plain;
mod report;
mod sides;
mod steps;
mod texts;
mod timeline;

use std::io::{self, Write};

use launchtrace_analysis::compare::{Comparison, Recording, Side};

use super::selected::Selected;

pub fn write(out: &mut dyn Write, traces: &[Selected<'_>]) -> io::Result<()> {
    let sides = traces.iter().map(|selected| {
        let run = Recording {
            label: selected.label.clone(),
            trace: selected.trace,
            calls: selected.calls.clone(),
        };
        Side::new(run.label.clone(), vec![run])
    });
    let comparison = Comparison::new(sides.collect());
    // Marks and contents alternate.
    for (at, piece) in assets::TEMPLATE.split("%%").enumerate() {
        match piece {
            _ if at % 2 == 0 => out.write_all(piece.as_bytes())?,
            "styles" => out.write_all(assets::STYLES.as_bytes())?,
            "modules" => embed::write(out, &assets::import_map())?,
            "report" => embed::write(out, &report::page(&comparison, traces)?)?,
            _ => unreachable!("the template has no other mark"),
        }
    }
    Ok(())
}
