//! Parquet, a row at a time. A few bytes of a file can stand for any amount of data, and the library
//! allocates whatever they ask for. So it only decodes single values, from pages that have been checked.

mod column;
mod encodings;
mod footer;
mod pages;
mod rows;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::errors::ParquetError;

use self::column::Column;
use self::pages::RowGroup;
use self::rows::Shape;
use super::input::Input;
use super::{Halt, Outcome, Sink};

pub(super) fn read(input: Input, sink: &mut Sink<'_>) -> Outcome {
    // The library asserts much about what it reads.
    let damaged = || Halt::Problem("it is damaged, or has a type of column that cannot be read".to_owned());
    catch_unwind(AssertUnwindSafe(|| read_rows(&input, sink))).unwrap_or_else(|_| Err(damaged()))
}

fn read_rows(input: &Input, sink: &mut Sink<'_>) -> Outcome {
    let footer = footer::read(input)?;
    let shape = Shape::of_rows(footer.file_metadata().schema())?;
    let mut number = 0_u64;
    for metadata in footer.row_groups().iter().filter(|group| group.num_rows() != 0) {
        let group = RowGroup::new(input, metadata)?;
        let open = |chunk| Column::open(&group, chunk);
        let mut columns = metadata.columns().iter().map(open).collect::<Result<Vec<_>, _>>()?;
        for _ in 0..u64::try_from(metadata.num_rows()).map_err(|_| damaged("a row group"))? {
            number += 1;
            let (value, bytes) = shape.read_row(&mut columns, number)?;
            sink.push(None, value, bytes)?;
        }
    }
    Ok(())
}

fn damaged(what: &str) -> ParquetError {
    ParquetError::General(format!("{what} is damaged"))
}

impl From<ParquetError> for Halt {
    fn from(error: ParquetError) -> Self {
        Self::Problem(error.to_string())
    }
}
