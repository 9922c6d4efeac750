//! The one model of a report for people. A view says what each block is, and the document writes
//! it at once as text or as Markdown, so that a long report is never held whole.

use std::io::{self, Write};

use anstyle::Style;
use launchtrace_text::units;
use unicode_width::UnicodeWidthStr;

use super::plot::Plot;
use super::{Format, Table, ci_log, escape, style};

/// What sets the contents of a section off from its heading in a terminal.
pub const INDENT: &str = "  ";

/// How a report is written.
#[derive(Clone, Copy)]
pub struct Layout {
    pub format: Format,
    pub width: usize,
    /// Text and Markdown list everything, not just the top of each list. JSON always does.
    pub all: bool,
}

impl Layout {
    pub fn whole(format: Format, width: usize) -> Self {
        let all = true;
        Layout { format, width, all }
    }

    /// The width at which paragraphs wrap.
    pub fn prose_width(self) -> usize {
        match self.width {
            super::ENDLESS => super::PROSE_WIDTH,
            width => width,
        }
    }

    /// `usual`, unless everything was asked for.
    pub fn limit(self, usual: usize) -> usize {
        if self.all { usize::MAX } else { usual }
    }

    /// The first `limit` of `items`, unless everything was asked for.
    pub fn top<T>(self, items: &[T], limit: usize) -> &[T] {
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

impl Mark {
    /// `text` after this mark's sign.
    pub fn before(self, text: &str) -> String {
        format!("{} {text}", [' ', '-', '+'][self as usize])
    }
}

/// Every method takes any text, and escapes it.
pub struct Document<'a> {
    out: ci_log::Lines<'a>,
    pub layout: Layout,
    has_plots: bool,
}

impl<'a> Document<'a> {
    pub fn new(out: &'a mut dyn Write, layout: Layout) -> Self {
        Self {
            out: ci_log::Lines::new(out),
            layout,
            has_plots: false,
        }
    }

    /// For Markdown that is to become a page.
    pub fn with_plots(self) -> Self {
        Self {
            has_plots: true,
            ..self
        }
    }

    /// Only a page has plots.
    pub fn plot(&mut self, plot: impl FnOnce() -> Plot) -> io::Result<()> {
        match self.has_plots.then(plot) {
            Some(plot) if !plot.bars.is_empty() => writeln!(self.out, "\n{}", plot.to_html()),
            _ => Ok(()),
        }
    }

    pub fn is_markdown(&self) -> bool {
        self.layout.format == Format::Markdown
    }

    /// The report's first line: its parts, with dots between them.
    pub fn title(&mut self, parts: &[String]) -> io::Result<()> {
        let title = parts.join(" · ");
        if self.is_markdown() {
            return writeln!(self.out, "## {}", escape::markdown(&title));
        }
        self.paragraph("", &title, style::HEADING)
    }

    pub fn heading(&mut self, text: &str) -> io::Result<()> {
        self.gap()?;
        let lead = if self.is_markdown() { "### " } else { "" };
        self.paragraph(lead, text, style::HEADING)
    }

    /// The heading of a failure.
    pub fn failure(&mut self, subject: &str) -> io::Result<()> {
        if self.is_markdown() {
            return writeln!(self.out, "\n### {}", escape::markdown_code(subject));
        }
        let (bad, bold, subject) = (style::BAD.bold(), style::HEADING, escape::terminal(subject));
        writeln!(self.out, "{bad}FAIL{bad:#} {bold}{subject}{bold:#}")
    }

    /// A verdict and what it rests on, in one line. In Markdown it is the report's title.
    pub fn verdict(&mut self, verdict: &str, style: Style, rest: &str) -> io::Result<()> {
        if self.is_markdown() {
            return self.title(&[format!("{verdict}{rest}")]);
        }
        let (style, rest) = (style.bold(), escape::terminal(rest));
        writeln!(self.out, "{style}{verdict}{style:#}{rest}")
    }

    /// `error: text`, which is never wrapped. `label` is not escaped.
    pub fn labelled(&mut self, label: &str, style: Style, text: &str) -> io::Result<()> {
        if self.is_markdown() {
            return writeln!(self.out, "\n**{label}:** {}", escape::markdown(text));
        }
        writeln!(
            self.out,
            "{style}{label}:{style:#} {}",
            escape::terminal(text)
        )
    }

    /// A heading, how often its subject occurred and what that holds, on one line if there is room.
    pub fn counted_heading(&mut self, text: &str, count: u64, contents: &str) -> io::Result<()> {
        let count = units::times(count);
        if self.is_markdown() {
            self.heading(text)?;
            return self.line(&format!("{count}: {contents}"), Style::new());
        }
        let (text, bold) = (escape::terminal(text), style::HEADING);
        let rest = format!("{INDENT}{count}   {}", escape::terminal(contents));
        let fits = text.width() + rest.width() <= self.layout.prose_width();
        let between = if fits { "" } else { "\n" };
        writeln!(self.out, "\n{bold}{text}{bold:#}{between}{rest}")
    }

    /// Starts a part that has no heading. Markdown's blocks bring their own blank line.
    pub fn gap(&mut self) -> io::Result<()> {
        if self.is_markdown() {
            return Ok(());
        }
        writeln!(self.out)
    }

    /// In a terminal it starts with `lead`, and wraps under itself. `lead` is not escaped.
    pub fn paragraph(&mut self, lead: &str, text: &str, style: Style) -> io::Result<()> {
        if self.is_markdown() {
            let (lead, text) = (lead.trim_start(), escape::markdown(text));
            return writeln!(self.out, "\n{lead}{text}");
        }
        let indent = " ".repeat(lead.chars().count());
        let options = textwrap::Options::new(self.layout.prose_width())
            .initial_indent(lead)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(&escape::terminal(text), options)
            .iter()
            .try_for_each(|line| writeln!(self.out, "{style}{line}{style:#}"))
    }

    /// A quiet paragraph on the report as a whole.
    pub fn note(&mut self, text: &str) -> io::Result<()> {
        self.paragraph("", text, style::DIM)
    }

    /// A quiet paragraph inside a section.
    pub fn aside(&mut self, text: &str) -> io::Result<()> {
        self.paragraph(INDENT, text, style::DIM)
    }

    /// A line inside a section, which is never wrapped.
    pub fn line(&mut self, text: &str, style: Style) -> io::Result<()> {
        if self.is_markdown() {
            return self.paragraph("", text, style);
        }
        let text = escape::terminal(text);
        writeln!(self.out, "{INDENT}{style}{text}{style:#}")
    }

    /// A line for each item. In a terminal each starts with `indent`.
    pub fn list(&mut self, indent: &str, items: &[String]) -> io::Result<()> {
        for (at, item) in items.iter().enumerate() {
            match self.is_markdown() {
                true if at == 0 => writeln!(self.out, "\n- {}", escape::markdown(item)),
                true => writeln!(self.out, "- {}", escape::markdown(item)),
                false => writeln!(self.out, "{indent}{}", escape::terminal(item)),
            }?;
        }
        Ok(())
    }

    /// Lines of two versions of a text, marked as `diff` marks them.
    pub fn difference(&mut self, indent: &str, lines: &[(Mark, String)]) -> io::Result<()> {
        let lines = lines.iter().map(|(mark, text)| {
            let style = match mark {
                Mark::Kept => style::DIM,
                Mark::Removed => style::BAD,
                Mark::Added => style::GOOD,
            };
            (mark.before(text), style)
        });
        self.code("diff", indent, &Vec::from_iter(lines))
    }

    /// A command for the reader to run, after the words that lead to it.
    pub fn command(&mut self, lead: &str, command: &str) -> io::Result<()> {
        self.paragraph("", lead, Style::new())?;
        self.code("sh", INDENT, &[(command.to_owned(), Style::new())])
    }

    /// Lines that are never wrapped. In Markdown they are a block that nothing inside can close.
    pub fn code(
        &mut self,
        language: &str,
        indent: &str,
        lines: &[(String, Style)],
    ) -> io::Result<()> {
        if !self.is_markdown() || lines.is_empty() {
            return lines.iter().try_for_each(|(text, style)| {
                let text = escape::terminal(text);
                writeln!(self.out, "{indent}{style}{text}{style:#}")
            });
        }
        let text = Vec::from_iter(lines.iter().map(|(text, _)| escape::terminal(text))).join("\n");
        let fence = "`".repeat(escape::most_backticks(&text).max(2) + 1);
        writeln!(self.out, "\n{fence}{language}\n{text}\n{fence}")
    }

    /// Says how many items a list leaves out, if any.
    pub fn rest(&mut self, total: usize, shown: usize) -> io::Result<()> {
        if shown == total {
            return Ok(());
        }
        let more = units::number((total - shown) as u64);
        self.line(&format!("… and {more} more; --all lists them"), style::DIM)
    }

    /// A table under a heading, or nothing if it has no rows.
    pub fn section(&mut self, heading: &str, table: &Table) -> io::Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        self.heading(heading)?;
        self.table(table)
    }

    pub fn table(&mut self, table: &Table) -> io::Result<()> {
        if self.is_markdown() {
            writeln!(self.out)?;
            return table.write_markdown(&mut self.out);
        }
        table.write_text(&mut self.out, self.layout.width)
    }

    /// A table that stands apart from what is before it, or nothing if it has no rows.
    pub fn table_apart(&mut self, table: &Table) -> io::Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        self.gap()?;
        self.table(table)
    }
}
