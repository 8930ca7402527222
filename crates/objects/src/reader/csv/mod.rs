//! A CSV file's rows as objects.

mod layout;
mod rows;

use std::collections::HashSet;
use std::io::{BufRead, Read};
use std::sync::Arc;

use stepwell_json::Value;

use self::layout::{Layout, Sample};
use self::rows::{Row, Rows};
use super::{Halt, Outcome, Sink, VALUE_BYTES};

/// AWS's limit.
const HEADER_BYTES_MAX: usize = 10 << 10;

/// A `delimiter`, or a single header, asks for AWS's reading whatever the file looks like.
pub(super) fn read(
    mut text: impl BufRead,
    delimiter: Option<u8>,
    headers: Option<Vec<Arc<str>>>,
    sink: &mut Sink<'_>,
) -> Outcome {
    let columns = headers.as_ref().map(Vec::len);
    if delimiter.is_some() || columns == Some(1) {
        return read_rows(Rows::new(text, delimiter.unwrap_or(b','), 1), headers, None, sink);
    }
    let sample = Sample::take(&mut text)?;
    let layout = sample.layout(columns)?;
    let rows = Rows::new(sample.table().chain(text), layout.delimiter, sample.first_line());
    read_rows(rows, headers, Some(&layout), sink)
}

fn read_rows(
    mut rows: Rows<impl BufRead>,
    headers: Option<Vec<Arc<str>>>,
    layout: Option<&Layout>,
    sink: &mut Sink<'_>,
) -> Outcome {
    let header = match headers {
        Some(fields) => Row { fields, ..Row::default() },
        None => read_header(&mut rows)?,
    };
    let names = &header.fields;
    // Unnamed columns share one key, which the last of them takes.
    let mut hidden_columns: Vec<_> = (0..names.len()).filter(|column| names[*column].is_empty()).collect();
    hidden_columns.pop();
    let mut push = |Row { fields, bytes, .. }| {
        let values = fields.into_iter().chain(std::iter::repeat_with(Arc::default)).map(Value::String);
        sink.push(None, Value::object(names.iter().cloned().zip(values)), bytes + names.len() * VALUE_BYTES)
    };
    loop {
        // A blank line is a row of empty fields, unless only blank lines follow.
        let blank_lines = rows.skip_blank_lines()?;
        let Some(row) = rows.next(names.len())? else { return Ok(()) };
        if let Some(layout) = layout {
            layout.check(&header, &hidden_columns, &row)?;
        }
        (0..blank_lines).try_for_each(|_| push(Row::default()))?;
        push(row)?;
    }
}

fn read_header(rows: &mut Rows<impl BufRead>) -> Outcome<Row> {
    rows.skip_blank_lines()?;
    let header = rows.next(HEADER_BYTES_MAX)?.unwrap_or_default();
    // A spreadsheet gives every unnamed column the same empty name.
    let mut seen = HashSet::new();
    let problem = match header.fields.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        _ if header.bytes > HEADER_BYTES_MAX => "is larger than 10 KiB".to_owned(),
        Some(name) => format!("has {name:?} twice. CSV headers cannot contain duplicates"),
        None => return Ok(header),
    };
    Err(Halt::Problem(format!("the header on line {} {problem}", header.line)))
}
