//! AWS's dialect of CSV, in which a backslash escapes both inside and outside quotes.

use std::io::BufRead;
use std::sync::Arc;

use crate::reader::{Halt, ITEM_BYTES_MAX, Outcome, too_large};

#[derive(Default)]
pub struct Row {
    /// Where it starts.
    pub line: u64,
    pub fields: Vec<Arc<str>>,
    /// A field that was not kept holds something.
    pub has_surplus: bool,
    pub bytes: usize,
}

pub(in crate::reader) struct Rows<Text> {
    pub text: Text,
    pub line: u64,
    delimiter: u8,
    row_bytes: usize,
    field: Vec<u8>,
}

impl<Text: BufRead> Rows<Text> {
    /// `text` begins on `line` of its file.
    pub fn new(text: Text, delimiter: u8, line: u64) -> Self {
        Self { text, line, delimiter, row_bytes: 0, field: Vec::new() }
    }

    pub fn skip_blank_lines(&mut self) -> Outcome<u64> {
        let first = self.line;
        while self.line_end()? {}
        Ok(self.line - first)
    }

    /// Keeps the first `columns` fields.
    pub fn next(&mut self, columns: usize) -> Outcome<Option<Row>> {
        if self.peek()?.is_none() {
            return Ok(None);
        }
        let (line, mut fields, mut has_surplus) = (self.line, Vec::new(), false);
        self.row_bytes = 0;
        loop {
            self.field.clear();
            if self.skip(b'"')? {
                self.quoted_field(line)?
            } else {
                self.plain_field(line)?
            }
            if fields.len() < columns {
                fields.push(String::from_utf8_lossy(&self.field).into());
            } else {
                has_surplus |= !self.field.trim_ascii().is_empty();
            }
            if self.line_end()? || self.peek()?.is_none() {
                return Ok(Some(Row { line, fields, has_surplus, bytes: self.row_bytes }));
            }
            if !self.skip(self.delimiter)? {
                return Err(Halt::Problem(format!(
                    "on line {}, a closing quote is not followed by {:?} or the end of the line. Check \
                     CSVDelimiter, and that each quote inside a field is doubled",
                    self.line,
                    char::from(self.delimiter)
                )));
            }
            self.count_byte(line)?;
        }
    }

    fn plain_field(&mut self, row_line: u64) -> Outcome {
        while let Some(byte) = self.peek()?.filter(|byte| ![self.delimiter, b'\r', b'\n'].contains(byte)) {
            self.text.consume(1);
            if byte == b'"' {
                self.skip(b'"')?;
            }
            self.keep(byte, row_line)?;
        }
        Ok(())
    }

    fn quoted_field(&mut self, row_line: u64) -> Outcome {
        let opened_on = self.line;
        while let Some(byte) = self.peek()? {
            self.text.consume(1);
            if byte == b'"' && !self.skip(b'"')? {
                return Ok(());
            }
            self.line += u64::from(byte == b'\n');
            self.keep(byte, row_line)?;
        }
        Err(Halt::Problem(format!("the quote that opens on line {opened_on} is never closed")))
    }

    /// A backslash that escapes nothing is dropped.
    fn keep(&mut self, byte: u8, row_line: u64) -> Outcome {
        match byte {
            b'\\' => {
                if let Some(escaped) =
                    self.peek()?.filter(|next| [self.delimiter, b'"', b'\\'].contains(next))
                {
                    self.text.consume(1);
                    self.field.push(escaped);
                }
            }
            // What UTF-16 has beside each Latin letter, and what fills a file that was not written to its end.
            0 => {
                let line = self.line;
                return Err(Halt::Problem(format!(
                    "line {line} has a zero byte: it is damaged, or not UTF-8 text"
                )));
            }
            _ => self.field.push(byte),
        }
        self.count_byte(row_line)
    }

    fn count_byte(&mut self, row_line: u64) -> Outcome {
        self.row_bytes += 1;
        if self.row_bytes > ITEM_BYTES_MAX {
            return Err(too_large(format_args!("the row that starts on line {row_line}")));
        }
        Ok(())
    }

    /// Skips an LF, a CRLF or a CR.
    fn line_end(&mut self) -> Outcome<bool> {
        let is_found = self.skip(b'\r')? | self.skip(b'\n')?;
        self.line += u64::from(is_found);
        Ok(is_found)
    }

    fn skip(&mut self, byte: u8) -> Outcome<bool> {
        let is_next = self.peek()? == Some(byte);
        self.text.consume(is_next.into());
        Ok(is_next)
    }

    fn peek(&mut self) -> Outcome<Option<u8>> {
        Ok(self.text.fill_buf()?.first().copied())
    }
}
