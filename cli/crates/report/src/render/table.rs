//! Tables, and how they are fitted to a terminal.

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::Style;
use launchtrace_text::cut::{Cut, told_apart, truncate_arguments, truncate_middle};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use unicode_width::UnicodeWidthStr;

use super::{escape, style};

const GAP: usize = 2;
/// Optional columns go before the flexible one is cut below this width.
const COMFORTABLE_WIDTH: usize = 28;
/// The flexible column is never cut below this width, even if lines then wrap.
const LEAST_WIDTH: usize = 16;

/// A heading, and how the cells under it are laid out.
#[derive(Default)]
pub struct Column {
    pub(super) heading: String,
    pub(super) right: bool,
    flexible: bool,
    templates: bool,
    comfortable_width: Option<usize>,
    /// Names in other tables, from which the cells have to stay apart when they are cut.
    rivals: Vec<String>,
    optional: bool,
    pub(super) code: bool,
    text_only: bool,
    self_evident: bool,
}

impl Column {
    pub fn left(heading: impl Into<String>) -> Self {
        Self {
            heading: heading.into(),
            ..Self::default()
        }
    }

    pub fn right(heading: impl Into<String>) -> Self {
        Self {
            right: true,
            ..Self::left(heading)
        }
    }

    /// Cuts the middle of its cells when the table is too wide. A table has one such column.
    pub fn flexible(mut self) -> Self {
        self.flexible = true;
        self
    }

    /// Makes the column flexible, but drops optional columns before cutting it below `width`.
    pub fn flexible_from(mut self, width: usize) -> Self {
        self.comfortable_width = Some(width);
        self.flexible()
    }

    /// Marks the cells as names, which lose their template arguments before anything else.
    pub fn templates(mut self) -> Self {
        self.templates = true;
        self
    }

    pub fn among(mut self, rivals: Vec<String>) -> Self {
        self.rivals = rivals;
        self
    }

    /// Drops the heading unless `is_filled`. Text leaves out a column that is wholly blank.
    pub fn headed_if(mut self, is_filled: bool) -> Self {
        if !is_filled {
            self.heading.clear();
        }
        self
    }

    fn cut(&self) -> Cut {
        match self.templates {
            true => truncate_arguments,
            false => truncate_middle,
        }
    }

    /// Drops the column when the table is too wide, the rightmost such column first.
    pub fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    /// Sets the cells as code in Markdown and HTML.
    pub fn code(mut self) -> Self {
        self.code = true;
        self
    }

    /// Leaves the heading out of text, since the cells make plain what they are.
    pub fn self_evident(mut self) -> Self {
        self.self_evident = true;
        self
    }

    /// Leaves the column out of Markdown and HTML, as suits a bar drawn with spaces.
    pub fn text_only(mut self) -> Self {
        self.text_only = true;
        self
    }
}

/// A cell takes any text, and escapes it.
#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn styled(text: impl AsRef<str>, style: Style) -> Self {
        Self {
            text: escape::terminal(text.as_ref()).into_owned(),
            style,
        }
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(text, Style::new())
    }
}

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<Cell>>,
    indent: usize,
}

/// A table in JSON is a list of rows, the first of which has the headings.
impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let headings = Vec::from_iter(self.marked_up().map(|column| &*column.heading));
        let rows = self
            .marked_up_rows()
            .map(|row| row.map(|(_, text)| text).collect());
        serializer.collect_seq([headings].into_iter().chain(rows))
    }
}

/// A column that is shown, and the width it gets.
struct Slot {
    column: usize,
    width: usize,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            rows: Vec::new(),
            indent: 0,
        }
    }

    /// A table inside a section of a document.
    pub fn indented(columns: impl IntoIterator<Item = Column>) -> Self {
        Self {
            indent: GAP,
            ..Self::new(columns)
        }
    }

    /// Adds a row. Cells missing from its end are blank.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        let mut row: Vec<Cell> = cells.into_iter().map(Into::into).collect();
        debug_assert!(row.len() <= self.columns.len());
        row.resize_with(self.columns.len(), Cell::default);
        self.rows.push(row);
    }

    pub fn with_rows<R>(mut self, rows: impl IntoIterator<Item = R>) -> Self
    where
        R: IntoIterator<Item: Into<Cell>>,
    {
        rows.into_iter().for_each(|row| self.row(row));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The columns that Markdown and HTML have.
    pub(super) fn marked_up(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.text_only)
    }

    /// Each row's texts in those columns, with nothing cut.
    pub(super) fn marked_up_rows(
        &self,
    ) -> impl Iterator<Item = impl Iterator<Item = (&Column, &str)>> {
        self.rows.iter().map(|row| {
            let cells = self.columns.iter().zip(row.iter().map(|cell| &*cell.text));
            cells.filter(|(column, _)| !column.text_only)
        })
    }

    /// How much wider than `width` its text is with nothing cut or left out.
    pub fn excess(&self, width: usize) -> usize {
        self.excess_of(&self.natural_slots(&self.headings()), width)
    }

    /// Writes aligned text within `width` columns, as far as the required columns allow. A table
    /// without any heading has no heading line.
    pub(super) fn write_text(&self, out: &mut dyn Write, width: usize) -> io::Result<()> {
        let headings = self.headings();
        let mut slots = self.layout(&headings, width);
        let flexible = slots
            .iter_mut()
            .find(|slot| self.columns[slot.column].flexible);
        let forms = flexible.map_or_else(FxHashMap::default, |slot| {
            let column = &self.columns[slot.column];
            let cells = self.rows.iter().map(|row| &*row[slot.column].text);
            let rivals = column.rivals.iter().map(String::as_str);
            let forms = told_apart(cells.clone().chain(rivals), slot.width, column.cut());
            let widths = cells.filter_map(|text| Some(forms.get(text)?.width()));
            slot.width = widths.fold(slot.width, usize::max);
            forms
        });
        if headings.iter().any(|cell| !cell.text.is_empty()) {
            self.write_line(out, &slots, &headings, &forms)?;
        }
        self.rows
            .iter()
            .try_for_each(|row| self.write_line(out, &slots, row, &forms))
    }

    fn headings(&self) -> Vec<Cell> {
        let heading = |column: &Column| match column.self_evident {
            true => Cell::default(),
            false => Cell::styled(&column.heading, style::DIM),
        };
        self.columns.iter().map(heading).collect()
    }

    fn natural_slots(&self, headings: &[Cell]) -> Vec<Slot> {
        let natural = |column: usize| {
            let cells = self.rows.iter().map(|row| row[column].text.width());
            let width = cells.fold(headings[column].text.width(), usize::max);
            Slot { column, width }
        };
        let slots = (0..self.columns.len()).map(natural);
        slots.filter(|slot| slot.width > 0).collect()
    }

    fn excess_of(&self, slots: &[Slot], width: usize) -> usize {
        let cells: usize = slots.iter().map(|slot| slot.width + GAP).sum();
        (self.indent + cells).saturating_sub(width.saturating_add(GAP))
    }

    fn layout(&self, headings: &[Cell], width: usize) -> Vec<Slot> {
        let mut slots = self.natural_slots(headings);
        let excess = |slots: &[Slot]| self.excess_of(slots, width);
        let is_flexible = |slot: &Slot| self.columns[slot.column].flexible;
        let is_optional = |slot: &Slot| self.columns[slot.column].optional;

        let flexible = slots.iter().find(|slot| is_flexible(slot));
        let slack = flexible.map_or(0, |slot| {
            let comfortable = self.columns[slot.column].comfortable_width;
            slot.width
                .saturating_sub(comfortable.unwrap_or(COMFORTABLE_WIDTH))
        });
        while excess(&slots) > slack
            && let Some(last) = slots.iter().rposition(is_optional)
        {
            slots.remove(last);
        }
        let cut = excess(&slots);
        if let Some(slot) = slots.iter_mut().find(|slot| is_flexible(slot)) {
            slot.width -= cut.min(slot.width.saturating_sub(LEAST_WIDTH));
        }
        slots
    }

    /// `forms` has the flexible cells that are too wide, as they are cut.
    fn write_line(
        &self,
        out: &mut dyn Write,
        slots: &[Slot],
        row: &[Cell],
        forms: &FxHashMap<&str, String>,
    ) -> io::Result<()> {
        // Spaces are owed until text follows, so that no line ends in them.
        let mut owed = self.indent;
        for slot in slots {
            let Cell { text, style } = &row[slot.column];
            let text = match forms.get(&**text).filter(|_| text.width() > slot.width) {
                Some(form) => Cow::from(form),
                None => self.columns[slot.column].cut()(text, slot.width),
            };
            let padding = slot.width.saturating_sub(text.width());
            let right = self.columns[slot.column].right;
            let (before, after) = if right { (padding, 0) } else { (0, padding) };
            owed += before;
            if !text.is_empty() {
                write!(out, "{}{style}{text}{style:#}", " ".repeat(owed))?;
                owed = 0;
            }
            owed += after + GAP;
        }
        writeln!(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table {
        let mut table = Table::indented([
            Column::left("step").flexible(),
            Column::right("grid"),
            Column::right("regs").optional(),
        ]);
        table.row(["DeviceSegmentedSortKernelLarge<unsigned int>", "412", "181"]);
        table.row(["排序|\x1b", "1"]);
        table
    }

    fn text(width: usize) -> String {
        let mut out = anstream::StripStream::new(Vec::new());
        table().write_text(&mut out, width).unwrap();
        String::from_utf8(out.into_inner()).unwrap()
    }

    #[test]
    fn aligns_by_display_width_and_escapes_cells() {
        let expected = [
            "  step                                          grid  regs",
            "  DeviceSegmentedSortKernelLarge<unsigned int>   412   181",
            "  排序|\\u{1b}                                      1",
        ];
        assert_eq!(text(100).lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn cuts_names_a_little_then_drops_optional_columns() {
        assert!(text(50).contains("  DeviceSegmentedSor…rge<unsigned int>   412   181\n"));
        assert!(text(30).contains("  DeviceSegme…igned int>   412\n"));
        for width in 24..70 {
            assert!(text(width).lines().all(|line| line.width() <= width));
        }
    }
}
