//! How to read a file whose definition has no `CSVDelimiter`. AWS takes commas for granted, and so
//! misreads much of what spreadsheets save. Here the first rows decide, and a doubt is an error.

use std::io::BufRead;

use super::HEADER_BYTES_MAX;
use super::rows::{Row, Rows};
use crate::reader::{Halt, ITEM_BYTES_MAX, Outcome};

const COMMA: u8 = b',';
const PIPE: u8 = b'|';
const OTHER_DELIMITERS: [u8; 3] = [b';', b'\t', PIPE];

const SAMPLE_LINE_ENDS_MIN: usize = 4;
const SAMPLE_ROWS_MAX: usize = 100;
const TITLE_LINES_MAX: usize = 10;

/// The beginning of a file.
pub(super) struct Sample {
    text: Vec<u8>,
    is_whole_file: bool,
    /// The delimiter that a first line such as `sep=;` names, and that line's length.
    declared: Option<(u8, usize)>,
}

pub(super) struct Layout {
    pub delimiter: u8,
    /// Only the sample's rows speak for the delimiter.
    is_inferred: bool,
}

impl Sample {
    pub fn take(source: &mut impl BufRead) -> Outcome<Self> {
        let (mut text, mut line_ends) = (Vec::new(), 0);
        while line_ends < SAMPLE_LINE_ENDS_MIN && text.len() <= ITEM_BYTES_MAX {
            let chunk = source.fill_buf()?;
            let bytes = chunk.len();
            if bytes == 0 {
                break;
            }
            line_ends += chunk.iter().filter(|byte| b"\r\n".contains(byte)).count();
            text.extend_from_slice(chunk);
            source.consume(bytes);
        }
        let is_whole_file = source.fill_buf()?.is_empty();
        Ok(Self { declared: declared_delimiter(&text), text, is_whole_file })
    }

    /// What follows the `sep=` line, if there is one.
    pub fn table(&self) -> &[u8] {
        &self.text[self.declared.map_or(0, |(_, bytes)| bytes)..]
    }

    pub fn first_line(&self) -> u64 {
        if self.declared.is_some() { 2 } else { 1 }
    }

    /// `columns` is the number of headers, if the definition gives them.
    pub fn layout(&self, columns: Option<usize>) -> Outcome<Layout> {
        let reading = match self.declared {
            Some((delimiter, _)) => self.read(delimiter, columns),
            None => self.choose(columns)?,
        };
        if let Some((header, wider)) = reading.title() {
            return Err(title(header, wider, reading.delimiter));
        }
        let delimiter = reading.delimiter;
        Ok(Layout { delimiter, is_inferred: delimiter != COMMA && self.declared.is_none() })
    }

    fn choose(&self, columns: Option<usize>) -> Outcome<Reading> {
        let commas = self.read(COMMA, columns);
        let present = OTHER_DELIMITERS.into_iter().filter(|delimiter| self.text.contains(delimiter));
        let (agreeing, others): (Vec<_>, Vec<_>) =
            present.map(|delimiter| self.read(delimiter, columns)).partition(Reading::agrees);
        let mut agreeing = agreeing.into_iter();
        let Some(best) = agreeing.next() else {
            return others.iter().find_map(|other| other.doubt_against(&commas)).map_or(Ok(commas), Err);
        };
        if commas.fills_its_columns() && !commas.splits_prose() {
            // With no header row to go by, commas inside a tab file's values look like delimiters.
            let may_be_text = columns.is_some()
                && (best.delimiter == b'\t' || most(&commas.rows, has_space_after_each_delimiter));
            let is_plain = commas.agrees()
                && commas.width() >= best.width()
                && !commas.splits_only_numbers()
                && !may_be_text;
            return if is_plain { Ok(commas) } else { Err(best.doubt(COMMA)) };
        }
        match agreeing.next() {
            Some(rival) if rival.delimiter != PIPE => Err(best.doubt(rival.delimiter)),
            // No spreadsheet saves them, and ids and patterns often hold them.
            _ if best.delimiter == PIPE => Err(best.doubt(COMMA)),
            _ => Ok(best),
        }
    }

    fn read(&self, delimiter: u8, columns: Option<usize>) -> Reading {
        let (mut source, mut rows) = (Rows::new(self.table(), delimiter, self.first_line()), Vec::new());
        while rows.len() < SAMPLE_ROWS_MAX && source.skip_blank_lines().is_ok() {
            let (line, row) = (source.line, source.next(HEADER_BYTES_MAX));
            match row {
                // The sample's end may have cut it short.
                _ if source.text.is_empty() && !self.is_whole_file => break,
                Ok(None) => break,
                Ok(Some(row)) if filled(&row) == 0 && (columns.is_some() || !rows.is_empty()) => {}
                Ok(Some(row)) => rows.push(row),
                Err(_) => {
                    rows.push(Row { line, ..Row::default() });
                    break;
                }
            }
        }
        Reading { delimiter, columns, rows }
    }
}

impl Layout {
    /// Refuses a row that would lose a value to the layout. The values of `hidden_columns` are not kept.
    pub fn check(&self, header: &Row, hidden_columns: &[usize], row: &Row) -> Outcome {
        let hidden = hidden_columns.iter().find(|column| has_value(row, **column));
        let (line, name) = (row.line, name_of(self.delimiter));
        let problem = match hidden {
            Some(column) => format!(
                "line {line} has a value in column {}, one of several that the header leaves unnamed. Make \
                 the first line name each column, or set CSVDelimiter to {name} to keep only the last of them",
                column + 1
            ),
            None if !row.has_surplus => return Ok(()),
            None if header.fields.len() == 1 => return Err(title(header, row, self.delimiter)),
            None if self.is_inferred => format!(
                "line {line} has more fields than there are headers, so the delimiter is in doubt. Set \
                 CSVDelimiter to {name} to drop the surplus"
            ),
            None if row.fields.iter().any(|field| field.starts_with(" \"")) => format!(
                "on line {line}, a space comes before an opening quote, so the quotes do not keep the field \
                 whole. Remove the space, or set CSVDelimiter to {name} to split it"
            ),
            None => return Ok(()),
        };
        Err(Halt::Problem(problem))
    }
}

/// A sample as one delimiter splits it.
struct Reading {
    delimiter: u8,
    /// If this is `None`, the first row is the header.
    columns: Option<usize>,
    /// Without blank rows. One that cannot be parsed has no fields, and is the last.
    rows: Vec<Row>,
}

impl Reading {
    fn header(&self) -> Option<&Row> {
        self.rows.first().filter(|_| self.columns.is_none())
    }

    fn body(&self) -> &[Row] {
        &self.rows[usize::from(self.header().is_some())..]
    }

    fn width(&self) -> usize {
        self.columns.or(self.header().map(|header| header.fields.len())).unwrap_or(0)
    }

    /// There are several columns, and most rows have a field for each that is named.
    fn fills_its_columns(&self) -> bool {
        let named = self.header().map_or(self.width(), filled).max(2);
        self.width() > 1 && most(self.body(), |row| row.fields.len() >= named)
    }

    fn agrees(&self) -> bool {
        self.fills_its_columns() && most(self.body(), |row| filled(row) <= self.width())
    }

    /// As commas do in `Item;Price, net`.
    fn splits_prose(&self) -> bool {
        self.header().is_some_and(has_space_after_each_delimiter)
    }

    /// As commas do in `tea;1,25`.
    fn splits_only_numbers(&self) -> bool {
        let is_digit = |letter: char| letter.is_ascii_digit();
        let mut pairs = self.rows.iter().flat_map(|row| row.fields.windows(2)).peekable();
        pairs.peek().is_some()
            && pairs.all(|pair| pair[0].ends_with(is_digit) && pair[1].starts_with(is_digit))
    }

    /// A header of one name, and the row that shows it to be too narrow.
    fn title(&self) -> Option<(&Row, &Row)> {
        let header = self.header()?;
        let width = header.fields.len();
        let named: Vec<_> = (0..width).filter(|column| has_value(header, *column)).collect();
        let wider = match (width, &named[..]) {
            (1, _) => self.body().iter().find(|row| filled(row) > 1)?,
            // pandas leaves its index, of numbers or dates, unnamed.
            (2, [1]) if self.body().first().is_none_or(|row| has_digit(row.fields.iter().take(1))) => {
                return None;
            }
            (_, [name]) => {
                let is_wider = |row: &&Row| (0..row.fields.len()).any(|at| at != *name && has_value(row, at));
                self.body().iter().find(is_wider).filter(|row| row.fields.len() == width)?
            }
            _ => return None,
        };
        Some((header, wider))
    }

    /// For a delimiter on which the rows do not agree: whether it splits a file that commas do not.
    fn doubt_against(&self, commas: &Self) -> Option<Halt> {
        let is_split = |row: &Row| row.fields.len() > 1;
        let first_split = self.rows.iter().take(TITLE_LINES_MAX).position(is_split)?;
        let (top, below) = self.rows[first_split..].split_first()?;
        if commas.rows.iter().any(|row| row.line == top.line && is_split(row)) {
            return None;
        }
        if first_split == 0 {
            return self.body().iter().any(is_split).then(|| self.doubt(COMMA));
        }
        // One column of ids such as `auth0|123` is likelier than a title above two.
        let is_id = self.delimiter == PIPE && top.fields.len() == 2 && has_digit(top.fields.iter());
        let is_table = !is_id && !below.is_empty() && most(below, is_split);
        self.header().filter(|_| is_table).map(|header| title(header, top, COMMA))
    }

    fn doubt(&self, rival: u8) -> Halt {
        let line = self.rows.first().map_or(1, |row| row.line);
        Halt::Problem(format!(
            "line {line} may be split by {:?}, but the file does not settle it. Set CSVDelimiter to {} or {}",
            char::from(self.delimiter),
            name_of(self.delimiter),
            name_of(rival)
        ))
    }
}

/// Excel's `sep=;`, which some programs quote or pad as they would a row.
fn declared_delimiter(text: &[u8]) -> Option<(u8, usize)> {
    let end = text.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(text.len());
    let (word, rest) = text[..end].strip_prefix(b"\"").unwrap_or(&text[..end]).split_at_checked(4)?;
    let (delimiter, padding) = rest.split_first()?;
    let is_declared = word.eq_ignore_ascii_case(b"sep=")
        && (delimiter.is_ascii_punctuation() || b"\t ".contains(delimiter))
        && !b"\"\\".contains(delimiter)
        && padding.iter().all(|byte| [*delimiter, b'"', b' '].contains(byte));
    let line_end = if text[end..].starts_with(b"\r\n") { 2 } else { 1 };
    is_declared.then_some((*delimiter, text.len().min(end + line_end)))
}

/// `delimiter` is the one under which the title would be read as a header.
fn title(header: &Row, wider: &Row, delimiter: u8) -> Halt {
    Halt::Problem(format!(
        "line {} has one cell and line {} has more, so the first looks like a title. Remove what is above the \
         header, or set CSVDelimiter to {} if line {0} is the header",
        header.line,
        wider.line,
        name_of(delimiter)
    ))
}

fn name_of(delimiter: u8) -> &'static str {
    match delimiter {
        COMMA => "COMMA",
        PIPE => "PIPE",
        b';' => "SEMICOLON",
        b'\t' => "TAB",
        b' ' => "SPACE",
        _ => "the file's delimiter",
    }
}

fn has_value(row: &Row, column: usize) -> bool {
    row.fields.get(column).is_some_and(|field| !field.trim().is_empty())
}

fn has_space_after_each_delimiter(row: &Row) -> bool {
    row.fields.iter().skip(1).all(|field| field.starts_with(' '))
}

fn has_digit(mut fields: impl Iterator<Item = impl AsRef<str>>) -> bool {
    fields.any(|field| field.as_ref().contains(|letter: char| letter.is_ascii_digit()))
}

/// The number of fields, less the blank ones at the end.
fn filled(row: &Row) -> usize {
    (0..row.fields.len()).rfind(|column| has_value(row, *column)).map_or(0, |last| last + 1)
}

/// True of no rows at all.
fn most(rows: &[Row], holds: impl Fn(&Row) -> bool) -> bool {
    rows.is_empty() || 2 * rows.iter().filter(|row| holds(row)).count() > rows.len()
}
