//! Where the instructions of changed kernels part, as text or Markdown.

use std::io;

use launchtrace_analysis::code::builds::BuildDiff;
use launchtrace_analysis::code::instructions::{Explanation, Side};
use launchtrace_text::units::{count, number};

use crate::render::document::{INDENT, Mark};
use crate::render::{Document, style};

const TOP_OPCODES: usize = 6;

const NO_DISASSEMBLER: &str = "Without nvdisasm or cuobjdump on PATH, the report cannot say which \
    instructions differ, or how many of each opcode. The verdict does not depend on them.";
const READS_THE_SAME: &str = "The listings read the same. What differs is how the instructions are \
    scheduled, what their addresses lead to, or a function in another unit.";

pub fn write(document: &mut Document, diff: &BuildDiff) -> io::Result<()> {
    let mut lacks_tool = false;
    for explained in &diff.explained {
        let Some(outcome) = &explained.outcome else {
            lacks_tool = true;
            continue;
        };
        let change = diff.all_changes().nth(explained.change);
        let name = change.map_or("", |change| diff.name(change.new));
        document.heading(&format!("{name} · {}", explained.target))?;
        match outcome {
            Ok(explanation) => write_one(document, explanation)?,
            Err(error) => {
                let note = format!("The instructions cannot be shown: {error:#}");
                document.paragraph(INDENT, &note, style::WARNING)?;
            }
        }
    }
    if lacks_tool {
        document.heading("Instructions")?;
        return document.aside(NO_DISASSEMBLER);
    }
    let all = diff.all_changes().filter_map(|change| change.example());
    if let more @ 1.. = all.count() - diff.explained.len() {
        let more = count(more as u64, "more kernel");
        document.heading("Instructions")?;
        let note = format!("They differ in {more}; choose one with --kernel to see how.");
        document.aside(&note)?;
    }
    Ok(())
}

fn write_one(document: &mut Document, explanation: &Explanation) -> io::Result<()> {
    let (old, new) = (explanation.old_instructions, explanation.new_instructions);
    let mut summary = count(new as u64, "instruction");
    if old != new {
        summary = format!("{} → {summary}", number(old as u64));
    }
    let opcodes = explanation.opcodes.iter();
    let opcodes = opcodes.map(|change| {
        let growth = change.new as i64 - change.old as i64;
        format!("{} {growth:+}", change.opcode)
    });
    let opcodes = Vec::from_iter(opcodes);
    let shown = document.layout.top(&opcodes, TOP_OPCODES);
    summary += &match (shown.len(), opcodes.len() - shown.len()) {
        (0, _) => ", with as many of each opcode as before".to_owned(),
        (_, 0) => format!(": {}", shown.join(", ")),
        (_, more) => format!(": {} and {more} more", shown.join(", ")),
    };
    document.paragraph(INDENT, &summary, anstyle::Style::new())?;
    if explanation.excerpt.is_empty() {
        return document.aside(READS_THE_SAME);
    }
    let lines = explanation.excerpt.iter().map(|line| {
        let mark = match line.side {
            Side::Both => Mark::Kept,
            Side::Old => Mark::Removed,
            Side::New => Mark::Added,
        };
        let address = (line.instruction.address.as_ref()).map(|at| format!("{at}  "));
        (mark, address.unwrap_or_default() + &line.instruction.text)
    });
    document.difference(INDENT, &Vec::from_iter(lines))
}
