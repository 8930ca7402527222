//! JSON as `name=value` pairs, for queries and URL-encoded bodies.

use std::borrow::Cow;
use std::fmt::Write;

use http::HeaderValue;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use stepwell_json::{Object, Value};

pub const CONTENT_TYPE: HeaderValue = HeaderValue::from_static("application/x-www-form-urlencoded");

/// A name is repeated for each value under it, so a form can be far larger than its JSON.
const SIZE_FACTOR: usize = 4;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Copy, PartialEq)]
pub enum ArrayFormat {
    Indices,
    Repeat,
    Commas,
    Brackets,
}

pub fn encode(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

pub fn pair(name: &str, value: &str) -> String {
    format!("{}={}", encode(name), encode(value))
}

/// `None` if the form would be over four times the largest payload.
pub fn pairs(members: &Object, format: ArrayFormat, payload_bytes_max: usize) -> Option<Vec<String>> {
    let mut form =
        Form { format, name: String::new(), pairs: Vec::new(), bytes_left: SIZE_FACTOR * payload_bytes_max };
    members.iter().try_for_each(|(name, value)| form.add_under(encode(name), value))?;
    Some(form.pairs)
}

/// A string as it is, and any other value as JSON.
pub fn text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

struct Form {
    format: ArrayFormat,
    /// Encoded already.
    name: String,
    pairs: Vec<String>,
    bytes_left: usize,
}

impl Form {
    fn add_under(&mut self, suffix: impl std::fmt::Display, value: &Value) -> Option<()> {
        let outer = self.name.len();
        _ = write!(self.name, "{suffix}");
        self.add(value)?;
        self.name.truncate(outer);
        Some(())
    }

    fn add(&mut self, value: &Value) -> Option<()> {
        match value {
            Value::Object(members) => members.iter().try_for_each(|(name, member)| {
                self.add_under(format_args!("%5B{}%5D", encode(name)), member)
            }),
            Value::Array(items) if self.format == ArrayFormat::Commas && !items.is_empty() => {
                let items: Vec<_> = items.iter().map(|item| encode(&text(item)).to_string()).collect();
                self.push(items.join(","))
            }
            Value::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| match self.format {
                ArrayFormat::Indices => self.add_under(format_args!("%5B{index}%5D"), item),
                ArrayFormat::Brackets => self.add_under("%5B%5D", item),
                ArrayFormat::Repeat | ArrayFormat::Commas => self.add(item),
            }),
            Value::Null => self.push(""),
            scalar => self.push(encode(&text(scalar))),
        }
    }

    fn push(&mut self, encoded: impl std::fmt::Display) -> Option<()> {
        let pair = format!("{}={encoded}", self.name);
        self.bytes_left = self.bytes_left.checked_sub(pair.len() + 1)?;
        self.pairs.push(pair);
        Some(())
    }
}
