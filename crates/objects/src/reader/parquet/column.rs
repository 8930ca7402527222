//! One column of a row group, an entry at a time.

use std::sync::{Arc, mpsc};

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use stepwell_json::Value;

use super::encodings::Levels;
use super::pages::RowGroup;
use super::{damaged, values};

/// Where an entry stands among the lists and optional fields above its column.
#[derive(Clone, Copy)]
pub struct Place {
    /// The depth of the list that it continues; 0 begins a row.
    pub repetition: i16,
    /// How many of those lists and fields are present.
    pub definition: i16,
}

pub struct Column {
    descriptor: ColumnDescPtr,
    entries: Box<dyn Entries>,
    repetitions: Levels,
    /// Those of each page that `entries` goes on to.
    next_repetitions: mpsc::Receiver<Levels>,
    /// Of the entry that has been decoded and not yet taken.
    ahead: Option<Place>,
}

impl Column {
    /// The library reads lists only whole, so it is told that nothing repeats.
    pub fn open(group: &RowGroup, chunk: &ColumnChunkMetaData) -> Result<Self> {
        let (descriptor, (sender, next_repetitions)) = (chunk.column_descr_ptr(), mpsc::channel());
        let (leaf, path) = (descriptor.self_type_ptr(), descriptor.path().clone());
        let flat = Arc::new(ColumnDescriptor::new(leaf, descriptor.max_def_level(), 0, path));
        let entries = match get_column_reader(flat, Box::new(group.pages(chunk, sender)?)) {
            ColumnReader::BoolColumnReader(reader) => entries(reader, |_, flag| Ok(flag.into())),
            ColumnReader::Int32ColumnReader(reader) => entries(reader, values::of_int32),
            ColumnReader::Int64ColumnReader(reader) => entries(reader, values::of_int64),
            ColumnReader::Int96ColumnReader(reader) => entries(reader, |_, at| values::of_int96(at)),
            ColumnReader::FloatColumnReader(reader) => entries(reader, |_, float| values::of_float(float)),
            ColumnReader::DoubleColumnReader(reader) => {
                entries(reader, |_, float| Ok(values::of_double(float)))
            }
            ColumnReader::ByteArrayColumnReader(reader) => entries(reader, values::of_bytes),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                entries(reader, |column, bytes| values::of_bytes(column, bytes.into()))
            }
        };
        Ok(Self { descriptor, entries, repetitions: Levels::default(), next_repetitions, ahead: None })
    }

    /// `None` after the last entry.
    pub fn peek(&mut self) -> Result<Option<Place>> {
        if self.ahead.is_none()
            && let Some(definition) = self.entries.advance()?
        {
            self.ahead = Some(Place { repetition: self.next_repetition()?, definition });
        }
        Ok(self.ahead)
    }

    pub fn place(&mut self) -> Result<Place> {
        self.peek()?.ok_or_else(|| damaged("a column that ends early"))
    }

    /// Passes over an entry that has no value.
    pub fn skip(&mut self) -> Result<()> {
        self.place()?;
        self.ahead = None;
        Ok(())
    }

    pub fn take(&mut self) -> Result<Value> {
        self.skip()?;
        self.entries.value(&self.descriptor)
    }

    fn next_repetition(&mut self) -> Result<i16> {
        if self.descriptor.max_rep_level() == 0 {
            return Ok(0);
        }
        if let Ok(levels) = self.next_repetitions.try_recv() {
            self.repetitions = levels;
        }
        self.repetitions.next().ok_or_else(|| damaged("a list"))
    }
}

trait Entries {
    /// Decodes the next entry, and returns its definition level.
    fn advance(&mut self) -> Result<Option<i16>>;

    fn value(&mut self, column: &ColumnDescPtr) -> Result<Value>;
}

type Convert<Stored> = fn(&ColumnDescPtr, Stored) -> Result<Value>;

struct TypedEntries<Kind: DataType> {
    reader: ColumnReaderImpl<Kind>,
    convert: Convert<Kind::T>,
    /// These two hold one at most.
    definitions: Vec<i16>,
    values: Vec<Kind::T>,
}

fn entries<Kind: DataType>(reader: ColumnReaderImpl<Kind>, convert: Convert<Kind::T>) -> Box<dyn Entries> {
    Box::new(TypedEntries { reader, convert, definitions: Vec::new(), values: Vec::new() })
}

impl<Kind: DataType> Entries for TypedEntries<Kind> {
    fn advance(&mut self) -> Result<Option<i16>> {
        self.values.clear();
        let (count, ..) = self.reader.read_records(1, Some(&mut self.definitions), None, &mut self.values)?;
        Ok((count > 0).then(|| self.definitions.pop().unwrap_or(0)))
    }

    fn value(&mut self, column: &ColumnDescPtr) -> Result<Value> {
        (self.convert)(column, self.values.pop().ok_or_else(|| damaged("a column that lacks a value"))?)
    }
}
