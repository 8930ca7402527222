//! Printing, of text that others wrote, to a reader that may have left.

use std::io::{ErrorKind, Write};

use chrono::{DateTime, Utc};
use comfy_table::Table;
use comfy_table::presets::NOTHING;
use miette::{IntoDiagnostic, Result, miette};
use serde::Serialize;
use stepwell_proto::Timestamp;

#[derive(Debug, thiserror::Error)]
#[error("the reader has closed the pipe")]
pub struct ClosedPipe;

impl miette::Diagnostic for ClosedPipe {}

/// Lines for stdout. Users' text in them must have been made [`plain`].
pub fn print(lines: &str) -> Result<()> {
    writeln!(std::io::stdout(), "{lines}").map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => miette!("cannot write the output: {error}"),
    })
}

/// Lines for stderr, which are not worth failing for.
pub fn remark(lines: &str) {
    _ = writeln!(std::io::stderr(), "{lines}");
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&plain_json(&serde_json::to_string_pretty(value).into_diagnostic()?))
}

/// One line, in which whatever a terminal would act on is spelled out.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_active(letter) { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// The same JSON value, with what a terminal would act on escaped. Line breaks and tabs can only be spacing.
pub fn plain_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\r' => {}
            '\n' | '\t' => shown.push(letter),
            _ if is_active(letter) => shown += &format!("\\u{:04x}", u32::from(letter)),
            _ => shown.push(letter),
        }
    }
    shown
}

/// Control characters, and those that reorder or break a line.
fn is_active(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn shortened(text: &str, chars_max: usize) -> String {
    text.char_indices()
        .nth(chars_max)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Aligned columns, whose cells are made plain.
pub fn table<const WIDTH: usize>(
    header: [&str; WIDTH],
    rows: impl IntoIterator<Item = [String; WIDTH]>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(NOTHING)
        .add_row(header)
        .add_rows(rows.into_iter().map(|row| row.map(|cell| plain(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// A value on each line, after its label. A value is not padded, since it can be very long.
pub fn fields(fields: &[(impl AsRef<str>, String)]) -> String {
    let width = fields.iter().map(|(label, _)| label.as_ref().len()).max().unwrap_or_default();
    let lines = fields.iter().map(|(label, value)| plain(&format!("{:width$}  {value}", label.as_ref())));
    lines.collect::<Vec<_>>().join("\n")
}

pub fn instant(at: Option<Timestamp>) -> Option<DateTime<Utc>> {
    at.and_then(|at| DateTime::from_timestamp(at.seconds, at.nanos.try_into().ok()?))
}

pub fn now() -> DateTime<Utc> {
    std::time::SystemTime::now().into()
}

pub fn date(at: Option<Timestamp>) -> String {
    instant(at).map(|at| at.format("%Y-%m-%dT%H:%M:%SZ").to_string()).unwrap_or_default()
}

/// Until now, if there is no end.
pub fn duration(start: Option<Timestamp>, end: Option<Timestamp>) -> String {
    let Some(start) = instant(start) else { return String::new() };
    length_of_time((instant(end).unwrap_or_else(now) - start).num_milliseconds().max(0))
}

pub fn length_of_time(millis: i64) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        1..60 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}
