//! The [table of operations](super::table) as CSV.

use std::io::{self, Write};

use csv::{ByteRecord, QuoteStyle, WriterBuilder};

use super::selected::Selected;
use super::table::{self, TableWriter};
use crate::render::{ci_log, escape};
use crate::views::columns::Plain;

pub fn write(out: &mut dyn Write, traces: &[Selected<'_>]) -> io::Result<()> {
    // DuckDB guesses from the first rows whether a file uses quotes, so the heading has some.
    let mut quoted = WriterBuilder::new()
        .quote_style(QuoteStyle::Always)
        .from_writer(&mut *out);
    quoted
        .write_record(table::columns().map(|(name, _)| name))
        .map_err(io_error)?;
    quoted.flush()?;
    drop(quoted);

    let mut writer = Writer {
        // The writer quotes a field that holds the comment character, which it never writes
        // itself. Some spreadsheets would split such a field.
        out: WriterBuilder::new().comment(Some(b';')).from_writer(out),
        record: ByteRecord::new(),
    };
    for selected in traces {
        table::write(&mut writer, selected)?;
    }
    writer.out.flush()
}

struct Writer<'o> {
    out: csv::Writer<&'o mut dyn Write>,
    record: ByteRecord,
}

impl TableWriter for Writer<'_> {
    type Cell = String;

    fn prepare(value: Option<Plain<'_>>) -> String {
        match value {
            None => String::new(),
            Some(Plain::Text(name)) => text(&name),
            Some(Plain::Integer(value)) => value.to_string(),
            // It always has decimals, so that no reader takes the column for one of integers.
            Some(Plain::Real(value)) => format!("{value:.6}"),
        }
    }

    fn push(&mut self, cell: &String) {
        self.record.push_field(cell.as_bytes());
    }

    fn push_integer(&mut self, value: Option<u64>) {
        let mut digits = itoa::Buffer::new();
        let text = value.map_or("", |value| digits.format(value));
        self.record.push_field(text.as_bytes());
    }

    fn end_row(&mut self) -> io::Result<()> {
        self.out.write_byte_record(&self.record).map_err(io_error)?;
        self.record.clear();
        Ok(())
    }
}

/// Keeps the kind of the error, by which a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

/// A name on one line, in a form that no spreadsheet takes for a formula. One that splits lines at
/// semicolons starts a cell after each, whatever quotes are around the name.
fn text(name: &str) -> String {
    let guarded = |cell: &str| {
        let start = cell.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@']);
        format!("{}{cell}", if is_formula { "'" } else { "" })
    };
    let cells = Vec::from_iter(escape::terminal(name).split(';').map(guarded));
    ci_log::inert(&cells.join(";")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_a_formula() {
        let names = ["=1+1", " +1", "-1", "@a", "\t=1", "\r=1", "a=1"];
        assert_eq!(
            names.map(text),
            ["'=1+1", "' +1", "'-1", "'@a", r"\t=1", r"\r=1", "a=1"]
        );
        let names = ["a;=1+1", "a; -1;\"@b", "a\t=1", "a;b", "##[error]"];
        assert_eq!(
            names.map(text),
            ["a;'=1+1", "a;' -1;'\"@b", r"a\t=1", "a;b", r"##\[error]"]
        );
    }
}
