//! What the page says of each trace as a whole, in the terminal's words.

use std::io;
use std::path::Path;

use launchtrace_analysis::compare::Side;
use launchtrace_analysis::show::waits;
use serde::Serialize;

use crate::render::markup::Block;
use crate::render::{Document, Table};
use crate::views::compare::json::SideJson;
use crate::views::compare::words::{letter, side_facts};
use crate::views::show::{self, Hints};
use crate::views::{problems, words};

/// The most streams whose last launches are listed.
const MAX_STREAMS: usize = 64;
/// The most lines whose host waits are listed.
const MAX_WAITING_LINES: usize = 500;

#[derive(Serialize)]
pub struct PageSide<'t> {
    #[serde(flatten)]
    json: SideJson<'t>,
    letter: String,
    facts: Vec<String>,
    remarks: Vec<String>,
    /// How the run failed, if it did.
    ending: Option<String>,
    /// The text of each of the trace's problems.
    problem_texts: Vec<String>,
    /// A heading and a table, which has rows after a crash.
    last_launches: (String, Table),
    /// The lines of Python that the terminal leads with.
    leading_waits: Table,
    waits: Table,
}

impl<'t> PageSide<'t> {
    /// `is_repeated` says that an earlier side is of the same trace.
    pub fn new(index: usize, side: &'t Side<'t>, is_repeated: bool) -> io::Result<Self> {
        let trace = side.trace;
        let mut json = SideJson::new(side);
        // A page is passed around, so it holds no command line, host name or path that it does not show.
        json.trace.command = None;
        json.trace.processes.clear();
        let calls = Vec::from_iter(side.calls.iter().map(|pooled| pooled.call));
        let mut leading = waits::of_python(trace, &calls);
        leading.truncate(show::waits::LINES_IN_SHORT);
        let mut all = waits::by_line(trace, &calls, !is_repeated);
        all.truncate(MAX_WAITING_LINES);
        let describe = |problem| problems::describe(trace, problem);
        Ok(PageSide {
            json,
            letter: letter(index),
            facts: side_facts(side, true),
            remarks: if is_repeated {
                Vec::new()
            } else {
                remarks(side)?
            },
            ending: words::run_failure(trace),
            problem_texts: trace.problems.iter().map(describe).collect(),
            last_launches: show::ending::table(trace, MAX_STREAMS),
            leading_waits: show::waits::table(&leading, false),
            waits: show::waits::table(&all, true),
        })
    }
}

fn remarks(side: &Side<'_>) -> io::Result<Vec<String>> {
    let mut remarks = Vec::new();
    let keep = |_: &mut dyn io::Write, block: Block<'_>| {
        if let Block::Paragraph(text) = block {
            remarks.push(text.to_owned());
        }
        Ok(())
    };
    show::write_notes(
        &mut Document::of_page(&mut io::sink(), Box::new(keep)),
        side.trace,
        &side.findings,
        Hints(Path::new("TRACE")),
    )?;
    Ok(remarks)
}
