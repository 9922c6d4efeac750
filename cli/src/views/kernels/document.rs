//! Headings, lines, tables and blocks of code, written as text or as Markdown.

use std::io::{self, Write};

use anstyle::Style;

use crate::render::units::number;
use crate::render::{Column, Format, Table, escape, style};
use crate::views::{write_paragraph, write_table};

const INDENT: usize = 2;

/// How a report is written.
#[derive(Clone, Copy)]
pub struct Layout {
    pub format: Format,
    pub width: usize,
    /// Text and Markdown list everything, not just the top of each list. JSON always does.
    pub all: bool,
}

impl Layout {
    /// `usual`, unless everything was asked for.
    pub(crate) fn limit(self, usual: usize) -> usize {
        if self.all { usize::MAX } else { usual }
    }

    /// The first `limit` of `items`, unless everything was asked for.
    pub(crate) fn top<T>(self, items: &[T], limit: usize) -> &[T] {
        &items[..items.len().min(self.limit(limit))]
    }
}

/// What became of a line between two versions of a text.
#[derive(Clone, Copy)]
pub enum Mark {
    Kept,
    Removed,
    Added,
}

pub struct Document<'a> {
    out: &'a mut dyn Write,
    layout: Layout,
}

pub fn table(columns: impl IntoIterator<Item = Column>) -> Table {
    Table::new(columns).indent(INDENT)
}

impl<'a> Document<'a> {
    pub fn new(out: &'a mut dyn Write, layout: Layout) -> Self {
        Self { out, layout }
    }

    fn is_markdown(&self) -> bool {
        self.layout.format == Format::Markdown
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn limit(&self, usual: usize) -> usize {
        self.layout.limit(usual)
    }

    pub fn top<'i, T>(&self, items: &'i [T], limit: usize) -> &'i [T] {
        self.layout.top(items, limit)
    }

    pub fn title(&mut self, parts: &[String]) -> io::Result<()> {
        let title = parts.join(" · ");
        if self.is_markdown() {
            return writeln!(self.out, "## {}", escape::markdown(&title));
        }
        let bold = style::HEADING;
        writeln!(self.out, "{bold}{}{bold:#}", escape::terminal(&title))
    }

    pub fn heading(&mut self, text: &str) -> io::Result<()> {
        if self.is_markdown() {
            return writeln!(self.out, "\n### {}", escape::markdown(text));
        }
        let bold = style::HEADING;
        writeln!(self.out, "\n{bold}{}{bold:#}", escape::terminal(text))
    }

    pub fn line(&mut self, text: &str, style: Style) -> io::Result<()> {
        if self.is_markdown() {
            return writeln!(self.out, "\n{}", escape::markdown(text));
        }
        let text = escape::terminal(text);
        writeln!(self.out, "{:INDENT$}{style}{text}{style:#}", "")
    }

    /// Like a line, but wrapped to the width.
    pub fn paragraph(&mut self, text: &str, style: Style) -> io::Result<()> {
        let Layout { format, width, .. } = self.layout;
        write_paragraph(self.out, &" ".repeat(INDENT), text, style, format, width)
    }

    /// Lines of two versions of a text, marked as `diff` marks them.
    pub fn difference(&mut self, lines: &[(Mark, String)]) -> io::Result<()> {
        let lines = lines.iter().map(|(mark, text)| match mark {
            Mark::Kept => (format!("  {text}"), style::DIM),
            Mark::Removed => (format!("- {text}"), style::BAD),
            Mark::Added => (format!("+ {text}"), style::GOOD),
        });
        self.code("diff", &Vec::from_iter(lines))
    }

    /// A command for the reader to run, after the words that lead to it.
    pub fn command(&mut self, lead: &str, command: &str) -> io::Result<()> {
        let lead = if self.is_markdown() {
            escape::markdown(lead)
        } else {
            escape::terminal(lead)
        };
        writeln!(self.out, "\n{lead}")?;
        self.code("sh", &[(command.to_owned(), Style::new())])
    }

    fn code(&mut self, language: &str, lines: &[(String, Style)]) -> io::Result<()> {
        if !self.is_markdown() {
            return lines
                .iter()
                .try_for_each(|(text, style)| self.line(text, *style));
        }
        let runs = lines.iter().flat_map(|(text, _)| text.split(|c| c != '`'));
        let fence = "`".repeat(runs.map(str::len).max().unwrap_or(0).max(2) + 1);
        writeln!(self.out, "\n{fence}{language}")?;
        for (text, _) in lines {
            writeln!(self.out, "{}", escape::terminal(text))?;
        }
        writeln!(self.out, "{fence}")
    }

    pub fn table(&mut self, table: &Table) -> io::Result<()> {
        write_table(self.out, table, self.layout.format, self.layout.width)
    }

    /// Says how many items a list leaves out, if any.
    pub fn rest(&mut self, total: usize, shown: usize) -> io::Result<()> {
        if shown == total {
            return Ok(());
        }
        let more = number((total - shown) as u64);
        self.line(&format!("… and {more} more; --all lists them"), style::DIM)
    }
}
