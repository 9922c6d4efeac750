//! Headings, lines and tables, written as text or as Markdown.

use std::io::{self, Write};

use anstyle::Style;

use super::Layout;
use crate::render::units::number;
use crate::render::{Column, Format, Table, escape, style};
use crate::views::write_table;

const INDENT: usize = 2;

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

    /// The first `limit` of `items`, unless everything was asked for.
    pub fn top<'i, T>(&self, items: &'i [T], limit: usize) -> &'i [T] {
        if self.layout.all {
            items
        } else {
            &items[..items.len().min(limit)]
        }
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
