//! The [table of operations](super::table) as Parquet.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{self, Compression, Encoding, LogicalType, Repetition, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::selected::Selected;
use super::table::{self, TableWriter};
use crate::views::columns::{Kind, Plain};

/// Rows that are held and written together.
const ROW_GROUP: usize = 1 << 14;

pub fn write(out: &mut dyn Write, traces: &[Selected<'_>]) -> io::Result<()> {
    let mut writer = Writer {
        out,
        file: SerializedFileWriter::new(Vec::new(), schema()?.into(), properties().into())?,
        columns: table::columns().map(|_| Column::default()).collect(),
        next: 0,
    };
    for selected in traces {
        table::write(&mut writer, selected)?;
    }
    writer.write_group()?;
    writer.out.write_all(&writer.file.into_inner()?)
}

fn schema() -> Result<Type> {
    let field = |(name, kind)| {
        let (physical, logical) = match kind {
            Kind::Text => (basic::Type::BYTE_ARRAY, Some(LogicalType::String)),
            Kind::Integer | Kind::Series => (basic::Type::INT64, None),
            Kind::Real => (basic::Type::DOUBLE, None),
        };
        let field = Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical);
        field.build().map(Arc::new)
    };
    let fields = table::columns().map(field).collect::<Result<_>>()?;
    Type::group_type_builder("operation")
        .with_fields(fields)
        .build()
}

fn properties() -> WriterProperties {
    // An index of pages would be held until the end, and a row group has about one for each column.
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for (name, _) in table::columns().filter(|(_, kind)| *kind == Kind::Series) {
        builder = builder
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
    }
    builder.build()
}

struct Writer<'o> {
    out: &'o mut dyn Write,
    /// The writer needs a sink that can cross threads, so it fills a buffer that is emptied into `out`.
    file: SerializedFileWriter<Vec<u8>>,
    columns: Vec<Column>,
    next: usize,
}

/// One column of a row group. It uses the list of values that suits its kind.
#[derive(Default)]
struct Column {
    /// A 1 for each row that has a value, and a 0 for each other.
    present: Vec<i16>,
    texts: Vec<ByteArray>,
    integers: Vec<i64>,
    reals: Vec<f64>,
}

enum Cell {
    Text(ByteArray),
    Integer(Option<u64>),
    Real(f64),
}

impl Writer<'_> {
    fn column(&mut self, is_present: bool) -> &mut Column {
        self.next += 1;
        let column = &mut self.columns[self.next - 1];
        column.present.push(is_present.into());
        column
    }

    fn write_group(&mut self) -> io::Result<()> {
        let mut group = self.file.next_row_group()?;
        for (column, (_, kind)) in self.columns.iter_mut().zip(table::columns()) {
            let mut out = group.next_column()?.expect("the schema has every column");
            let present = Some(&column.present[..]);
            match kind {
                Kind::Text => {
                    out.typed::<ByteArrayType>()
                        .write_batch(&column.texts, present, None)
                }
                Kind::Real => out
                    .typed::<DoubleType>()
                    .write_batch(&column.reals, present, None),
                _ => out
                    .typed::<Int64Type>()
                    .write_batch(&column.integers, present, None),
            }?;
            out.close()?;
            *column = Column::default();
        }
        group.close()?;
        self.out.write_all(&std::mem::take(self.file.inner_mut()))
    }
}

impl TableWriter for Writer<'_> {
    type Cell = Cell;

    fn prepare(value: Option<Plain<'_>>) -> Cell {
        match value {
            None => Cell::Integer(None),
            Some(Plain::Text(text)) => Cell::Text(text.into_owned().into_bytes().into()),
            Some(Plain::Integer(value)) => Cell::Integer(Some(value)),
            Some(Plain::Real(value)) => Cell::Real(value),
        }
    }

    fn push(&mut self, cell: &Cell) {
        match cell {
            Cell::Text(text) => self.column(true).texts.push(text.clone()),
            Cell::Integer(value) => self.push_integer(*value),
            Cell::Real(value) => self.column(true).reals.push(*value),
        }
    }

    fn push_integer(&mut self, value: Option<u64>) {
        let value = value.map(|value| value.try_into().unwrap_or(i64::MAX));
        self.column(value.is_some()).integers.extend(value);
    }

    fn end_row(&mut self) -> io::Result<()> {
        self.next = 0;
        match self.columns[0].present.len() {
            ROW_GROUP => self.write_group(),
            _ => Ok(()),
        }
    }
}
