//! Reports, as text, Markdown and JSON. They see the model and never raw records.

pub mod check;
pub mod compare;
pub mod doctor;
pub mod json;
pub mod kernels;
pub mod problems;
pub mod show;
pub mod words;

use std::io::{self, Write};

use anstyle::Style;

use crate::render::{Format, Table, escape};

/// Writes a table as Markdown if that is the format, else as text.
pub fn write_table(
    out: &mut dyn Write,
    table: &Table,
    format: Format,
    width: usize,
) -> io::Result<()> {
    if format == Format::Markdown {
        writeln!(out)?;
        table.write_markdown(out)
    } else {
        table.write_text(out, width)
    }
}

/// Writes any text as a paragraph. In a terminal it starts with `lead`, and wraps under itself.
pub fn write_paragraph(
    out: &mut dyn Write,
    lead: &str,
    text: &str,
    style: Style,
    format: Format,
    width: usize,
) -> io::Result<()> {
    if format == Format::Markdown {
        return writeln!(out, "\n{}{}", lead.trim_start(), escape::markdown(text));
    }
    let indent = " ".repeat(lead.chars().count());
    let options = textwrap::Options::new(width)
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&escape::terminal(text), options)
        .iter()
        .try_for_each(|line| writeln!(out, "{style}{line}{style:#}"))
}
