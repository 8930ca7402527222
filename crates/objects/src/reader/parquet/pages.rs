//! A row group's pages. The library would inflate each to whatever size the file asks for, so it is
//! told that they are not compressed, and they are inflated here within the group's allowance.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::damaged;
use super::encodings::{Levels, skip_deltas, split, split_levels};
use crate::reader::input::Input;

/// AWS's limit.
const GROUP_BYTES_MAX: u64 = 256 << 20;

/// Writers aim for 1 MB, and some write a whole column of a group as one page.
const PAGE_BYTES_MAX: u64 = 64 << 20;

fn too_large() -> ParquetError {
    ParquetError::General("a row group is larger than 256 MB, or a page than 64 MB".to_owned())
}

pub struct RowGroup {
    input: Arc<Input>,
    rows: usize,
    /// The memory of each column's dictionary and largest page, added up.
    held: Arc<AtomicU64>,
}

impl RowGroup {
    pub fn new(input: &Input, metadata: &RowGroupMetaData) -> Result<Self> {
        if metadata.compressed_size().cast_unsigned() > GROUP_BYTES_MAX {
            return Err(too_large());
        }
        Ok(Self {
            input: Arc::new(input.clone()),
            rows: metadata.num_rows().try_into()?,
            held: Arc::default(),
        })
    }

    /// The pages come without their repetition levels, which go to `repetitions`.
    pub fn pages(&self, chunk: &ColumnChunkMetaData, repetitions: mpsc::Sender<Levels>) -> Result<Pages> {
        let plain = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
        Ok(Pages {
            stored: SerializedPageReader::new(Arc::clone(&self.input), &plain, self.rows, None)?,
            column: chunk.column_descr_ptr(),
            compression: chunk.compression(),
            repetitions,
            group_held: Arc::clone(&self.held),
            held: 0,
        })
    }
}

pub struct Pages {
    stored: SerializedPageReader<Input>,
    column: ColumnDescPtr,
    compression: Compression,
    repetitions: mpsc::Sender<Levels>,
    group_held: Arc<AtomicU64>,
    /// This column's largest data page so far.
    held: u64,
}

impl Pages {
    /// The first `plain` bytes are not compressed.
    fn inflate(&self, page: &mut Bytes, plain: usize) -> Result<()> {
        let (levels, packed) = page.split_at_checked(plain).ok_or_else(too_large)?;
        let mut inflated = levels.to_vec();
        let mut read_all =
            |decoder: &mut dyn Read| decoder.take(PAGE_BYTES_MAX + 1).read_to_end(&mut inflated);
        match self.compression {
            _ if packed.is_empty() => return Ok(()),
            Compression::UNCOMPRESSED => return Ok(()),
            Compression::GZIP(_) => _ = read_all(&mut MultiGzDecoder::new(packed))?,
            Compression::ZSTD(_) => _ = read_all(&mut zstd::Decoder::with_buffer(packed)?)?,
            Compression::SNAPPY => {
                if snap::raw::decompress_len(packed).is_ok_and(|bytes| bytes as u64 > PAGE_BYTES_MAX) {
                    return Err(too_large());
                }
                let values = snap::raw::Decoder::new().decompress_vec(packed);
                inflated.extend(values.map_err(|error| ParquetError::General(error.to_string()))?);
            }
            other => {
                return Err(ParquetError::General(format!("{other} is not one of GZIP, ZSTD and SNAPPY")));
            }
        }
        *page = inflated.into();
        Ok(())
    }

    /// What the library will allocate for the page at once, beside its bytes. `None` if it is damaged.
    fn decoded_bytes(&self, page: &Page) -> Option<u64> {
        let lists_of_lengths = match page.encoding() {
            _ if page.is_dictionary_page() => {
                let entry_bytes = match self.column.physical_type() {
                    Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => size_of::<ByteArray>(),
                    Type::INT96 => 12,
                    Type::INT64 | Type::DOUBLE => 8,
                    _ => 4,
                };
                return Some(u64::from(page.num_values()) * entry_bytes as u64);
            }
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => return Some(0),
        };
        let mut values = page.buffer().clone();
        match page {
            Page::DataPageV2 { def_levels_byte_len, .. } => {
                _ = split(&mut values, (*def_levels_byte_len).into())?
            }
            _ if self.column.max_def_level() == 0 => {}
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => _ = split_levels(&mut values)?,
            _ => return None,
        }
        let list_bytes = |_| skip_deltas(&mut values).filter(|count| *count <= page.num_values().into());
        (0..lists_of_lengths).map(list_bytes).sum::<Option<u64>>().map(|lengths| 4 * lengths)
    }

    /// `None` if the page is damaged.
    fn divert_repetitions(&self, page: &mut Page) -> Option<()> {
        let level_max = self.column.max_rep_level();
        let levels = match page {
            Page::DictionaryPage { .. } => return Some(()),
            Page::DataPageV2 { buf, rep_levels_byte_len, .. } => {
                split(buf, std::mem::take(rep_levels_byte_len).into())?
            }
            Page::DataPage { .. } if level_max == 0 => return Some(()),
            Page::DataPage { buf, rep_level_encoding: Encoding::RLE, .. } => split_levels(buf)?,
            Page::DataPage { .. } => return None,
        };
        if level_max > 0 {
            self.repetitions.send(Levels::new(levels, level_max)).ok()?;
        }
        Some(())
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        // The library would take an empty page for the column's end.
        let is_empty = |page: &Page| page.is_data_page() && page.num_values() == 0;
        let next = self.stored.find(|page| !page.as_ref().is_ok_and(is_empty));
        let Some(mut page) = next.transpose()? else { return Ok(None) };
        match &mut page {
            Page::DataPageV2 { is_compressed: false, .. } => {}
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                self.inflate(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?;
            }
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => self.inflate(buf, 0)?,
        }
        let page_bytes = page.buffer().len() as u64;
        if page_bytes > PAGE_BYTES_MAX {
            return Err(too_large());
        }
        let decoded_bytes = self.divert_repetitions(&mut page).and_then(|()| self.decoded_bytes(&page));
        let bytes = page_bytes + decoded_bytes.ok_or_else(|| damaged("a page"))?;
        // A dictionary stays until the group ends, and so do the buffers of the largest data page.
        let mut added = bytes;
        if page.is_data_page() {
            added = bytes.saturating_sub(self.held);
            self.held += added;
        }
        if self.group_held.fetch_add(added, Ordering::Relaxed) + added > GROUP_BYTES_MAX {
            return Err(too_large());
        }
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.stored.skip_next_page()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}

impl Length for Input {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for Input {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self> {
        Ok(self.starting_at(start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > PAGE_BYTES_MAX {
            return Err(too_large());
        }
        Ok(self.bytes_at(start, length as u64)?)
    }
}
