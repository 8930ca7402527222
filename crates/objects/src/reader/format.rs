//! What a `ReaderConfig` says about the files that hold the items.

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use stepwell_asl::{InputType, ItemReader};

use super::input::Input;
use super::text::Text;
use super::{Outcome, Sink, csv, json, parquet};

pub enum Format {
    /// With no headers, the first row holds them. With no delimiter, the file shows it.
    Csv {
        delimiter: Option<u8>,
        headers: Option<Vec<Arc<str>>>,
    },
    Json {
        pointer: String,
    },
    JsonLines,
    Parquet,
}

impl Format {
    /// `None` if the reader opens no file, or if a manifest says what its files hold.
    pub fn of(reader: &ItemReader) -> Result<Option<Self>, String> {
        Ok(match reader.input_type {
            _ if lists(reader) && !reader.load_and_flatten => None,
            None | Some(InputType::Manifest) => None,
            Some(InputType::Csv) => {
                let given = reader.csv_headers.as_deref();
                if given.is_some_and(|names| names.iter().collect::<HashSet<_>>().len() < names.len()) {
                    return Err("CSV headers cannot contain duplicates.".to_owned());
                }
                let headers = given.map(|names| names.iter().map(|name| name.as_str().into()).collect());
                Some(Self::Csv { delimiter: reader.csv_delimiter, headers })
            }
            Some(InputType::Json) => {
                Some(Self::Json { pointer: reader.items_pointer.clone().unwrap_or_default() })
            }
            Some(InputType::JsonLines) => Some(Self::JsonLines),
            Some(InputType::Parquet) => Some(Self::Parquet),
        })
    }

    pub fn is_text(&self) -> bool {
        !matches!(self, Self::Parquet)
    }

    pub(super) fn read(&self, input: Input, sink: &mut Sink<'_>) -> Outcome {
        if self.is_text() { self.read_text(input.decompressed()?, sink) } else { parquet::read(input, sink) }
    }

    pub(super) fn read_text(&self, bytes: impl Read, sink: &mut Sink<'_>) -> Outcome {
        let text = Text::new(bytes);
        match self {
            Self::Csv { delimiter, headers } => csv::read(text, *delimiter, headers.clone(), sink),
            Self::Json { pointer } => json::read_document(text, pointer, sink),
            Self::JsonLines | Self::Parquet => json::read_lines(text, sink),
        }
    }
}

pub fn lists(reader: &ItemReader) -> bool {
    reader.call.resource.arn.ends_with(":listObjectsV2")
}
