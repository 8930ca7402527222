use std::sync::Arc;

use jiter::{Jiter, JiterError, Peek};

use crate::{DEPTH_MAX, Number, Object, Value};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason} at line {line} column {column}")]
pub struct ParseError {
    pub reason: String,
    /// In bytes from the start of the text.
    pub offset: usize,
    pub line: usize,
    pub column: usize,
    /// The text was JSON as far as it was read.
    pub is_too_deep: bool,
}

/// Reads one JSON value. Of two members with the same key, the later one wins.
pub fn parse(text: &str) -> Result<Value, ParseError> {
    let mut reader = Jiter::new(text.as_bytes());
    let (reason, offset, is_too_deep) = match read_document(&mut reader) {
        Ok(value) => return Ok(value),
        Err(Fault::Syntax(error)) => (error.error_type.to_string(), error.index, false),
        Err(Fault::TooDeep) => {
            (format!("nested more than {DEPTH_MAX} levels deep"), reader.current_index(), true)
        }
    };
    let position = reader.error_position(offset);
    Err(ParseError { reason, offset, line: position.line, column: position.column, is_too_deep })
}

enum Fault {
    Syntax(JiterError),
    TooDeep,
}

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

/// Reads text that Stepwell wrote itself.
pub(crate) fn parse_own(text: &str, depth_max: usize) -> Option<Value> {
    let mut reader = Jiter::new(text.as_bytes());
    let first = reader.peek().ok()?;
    read_value(&mut reader, first, depth_max).ok()
}

fn read_document(reader: &mut Jiter<'_>) -> Result<Value, Fault> {
    let first = reader.peek()?;
    let value = read_value(reader, first, DEPTH_MAX)?;
    reader.finish()?;
    Ok(value)
}

fn read_value(reader: &mut Jiter<'_>, kind: Peek, levels_left: usize) -> Result<Value, Fault> {
    Ok(match kind {
        Peek::Null => reader.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => reader.known_bool(kind)?.into(),
        Peek::String => reader.known_str()?.into(),
        Peek::Array | Peek::Object if levels_left == 0 => return Err(Fault::TooDeep),
        Peek::Array => {
            let mut items = Vec::new();
            let mut next = reader.known_array()?;
            while let Some(kind) = next {
                items.push(read_value(reader, kind, levels_left - 1)?);
                next = reader.array_step()?;
            }
            items.into()
        }
        Peek::Object => {
            let mut members = Object::new();
            let mut next = reader.known_object()?.map(Arc::from);
            while let Some(key) = next {
                let kind = reader.peek()?;
                members.insert(key, read_value(reader, kind, levels_left - 1)?);
                next = reader.next_key()?.map(Arc::from);
            }
            members.into()
        }
        _ => Value::Number(number(&String::from_utf8_lossy(reader.known_number_bytes(kind)?))),
    })
}

fn number(text: &str) -> Number {
    let exact = if text.contains(['.', 'e', 'E']) {
        text.parse().ok().filter(|float: &f64| float.is_finite()).map(Number::Float)
    } else {
        text.parse().ok().map(Number::Integer)
    };
    exact.unwrap_or_else(|| Number::Huge(text.into()))
}
