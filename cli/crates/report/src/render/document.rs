//! The one model of a report for people. A view says what each block is, and the document writes
//! it at once as text, Markdown or HTML, so that a long report is never held whole.

use std::io::{self, Write};

use anstyle::Style;
use launchtrace_text::units;
use unicode_width::UnicodeWidthStr;

use super::markup::{self, Block, Markup};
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
        Layout {
            format,
            width,
            all: true,
        }
    }

    /// The width at which paragraphs wrap.
    fn prose_width(self) -> usize {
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
    /// Writes the blocks, unless the document is text for a terminal.
    markup: Option<Markup<'a>>,
}

impl<'a> Document<'a> {
    pub fn new(out: &'a mut dyn Write, layout: Layout) -> Self {
        Self {
            out: ci_log::Lines::new(out),
            layout,
            markup: (layout.format == Format::Markdown)
                .then(|| Box::new(markup::markdown) as Markup),
        }
    }

    /// A part of a web page, which leaves nothing out. `markup` takes its blocks.
    pub fn of_page(out: &'a mut dyn Write, markup: Markup<'a>) -> Self {
        Self {
            markup: Some(markup),
            ..Self::new(out, Layout::whole(Format::Text, super::ENDLESS))
        }
    }

    /// Draws a plot if the document is a web page.
    pub fn plot(&mut self, plot: impl Fn() -> Plot) -> io::Result<()> {
        let markup = self.markup.as_mut();
        markup.map_or(Ok(()), |markup| markup(&mut self.out, Block::Plot(&plot)))
    }

    pub fn is_markdown(&self) -> bool {
        self.layout.format == Format::Markdown
    }

    /// The report's first line: its parts, with dots between them.
    pub fn title(&mut self, parts: &[String]) -> io::Result<()> {
        let title = parts.join(" · ");
        if let Some(markup) = &mut self.markup {
            return markup(&mut self.out, Block::Title(&title));
        }
        self.paragraph("", &title, style::HEADING)
    }

    pub fn heading(&mut self, text: &str) -> io::Result<()> {
        if let Some(markup) = &mut self.markup {
            return markup(&mut self.out, Block::Heading(text));
        }
        self.gap()?;
        self.paragraph("", text, style::HEADING)
    }

    /// The heading of a failure.
    pub fn failure(&mut self, subject: &str) -> io::Result<()> {
        if let Some(markup) = &mut self.markup {
            return markup(&mut self.out, Block::CodeHeading(subject));
        }
        let [bad, bold] = [style::BAD.bold(), style::HEADING];
        let subject = escape::terminal(subject);
        writeln!(self.out, "{bad}FAIL{bad:#} {bold}{subject}{bold:#}")
    }

    /// A verdict and what it rests on, in one line. In Markdown it is the report's title.
    pub fn verdict(&mut self, verdict: &str, style: Style, rest: &str) -> io::Result<()> {
        if self.markup.is_some() {
            return self.title(&[format!("{verdict}{rest}")]);
        }
        let (style, rest) = (style.bold(), escape::terminal(rest));
        writeln!(self.out, "{style}{verdict}{style:#}{rest}")
    }

    /// `error: text`, which is never wrapped. `label` is not escaped.
    pub fn labelled(&mut self, label: &str, style: Style, text: &str) -> io::Result<()> {
        if let Some(markup) = &mut self.markup {
            return markup(&mut self.out, Block::Labelled(label, text));
        }
        let text = escape::terminal(text);
        writeln!(self.out, "{style}{label}:{style:#} {text}")
    }

    /// A heading, how often its subject occurred and what that holds, on one line if there is room.
    pub fn counted_heading(&mut self, text: &str, count: u64, contents: &str) -> io::Result<()> {
        let count = units::times(count);
        if self.markup.is_some() {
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
        if self.markup.is_some() {
            return Ok(());
        }
        writeln!(self.out)
    }

    /// Writes `lead` and then `text`, which in a terminal wraps under its own start.
    pub fn paragraph(&mut self, lead: &str, text: &str, style: Style) -> io::Result<()> {
        if let Some(markup) = &mut self.markup {
            let text = format!("{}{text}", lead.trim_start());
            return markup(&mut self.out, Block::Paragraph(&text));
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
        if self.markup.is_some() {
            return self.paragraph("", text, style);
        }
        let text = escape::terminal(text);
        writeln!(self.out, "{INDENT}{style}{text}{style:#}")
    }

    /// A line for each item. In a terminal each starts with `indent`.
    pub fn list(&mut self, indent: &str, items: &[String]) -> io::Result<()> {
        if let Some(markup) = self.markup.as_mut().filter(|_| !items.is_empty()) {
            return markup(&mut self.out, Block::List(items));
        }
        (items.iter()).try_for_each(|item| writeln!(self.out, "{indent}{}", escape::terminal(item)))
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

    /// Lines of code or output, which are never wrapped.
    pub fn code(
        &mut self,
        language: &str,
        indent: &str,
        lines: &[(String, Style)],
    ) -> io::Result<()> {
        if let Some(markup) = self.markup.as_mut().filter(|_| !lines.is_empty()) {
            let lines = lines.iter().map(|(text, _)| &**text).collect();
            return markup(&mut self.out, Block::Code(language, lines));
        }
        lines.iter().try_for_each(|(text, style)| {
            let text = escape::terminal(text);
            writeln!(self.out, "{indent}{style}{text}{style:#}")
        })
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
        if let Some(markup) = &mut self.markup {
            return markup(&mut self.out, Block::Table(table));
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
