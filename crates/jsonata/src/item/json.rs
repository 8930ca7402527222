//! Items as JSON values and as text.

use std::sync::Arc;

use stepwell_json::{Number, Value};

use super::object::MEMBER_BYTES;
use super::{Item, Object, SHARING_BYTES, Text, TextBuffer};
use crate::budget::Meter;
use crate::error::{Result, error, out_of_range, quoted, unsupported_result};

/// JavaScript writes an exponent from here up.
const PLAIN_DIGITS_LIMIT: f64 = 1e21;
/// Every whole number below this is exact.
const EXACT_LIMIT: f64 = 1e15;
const FLOAT_WRITING_STEPS: usize = 50;

/// A number as JavaScript writes it.
fn number_text(number: f64) -> String {
    match number.abs() {
        0.0 => "0".into(),
        1e-6..PLAIN_DIGITS_LIMIT => number.to_string(),
        ..1.0 => format!("{number:e}"),
        _ => format!("{number:e}").replace('e', "e+"),
    }
}

impl Text<'_> {
    fn to_shared(&self, meter: &Meter) -> Result<Arc<str>> {
        match self {
            Self::Given(text) => Ok(text.clone()),
            Self::Built(_) => meter.allocate(SHARING_BYTES / 2 + self.len()).map(|()| Arc::from(&**self)),
        }
    }
}

impl<'e> Item<'e> {
    /// Copies what the expression built, and shares the rest.
    pub fn to_value(&self, meter: &Meter) -> Result<Value> {
        let _level = meter.descend()?;
        Ok(match self {
            Self::Undefined | Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Integer(integer) => (*integer).into(),
            Self::Huge(digits) => Value::Number(Number::Huge(digits.clone())),
            Self::Float(float) => float_value(*float, meter)?,
            Self::Text(text) => Value::String(text.to_shared(meter)?),
            Self::Array(array) => match array.given() {
                Some(values) => Value::Array(values.clone()),
                None => {
                    meter.allocate(SHARING_BYTES + array.items().len() * size_of::<Value>())?;
                    let mut values = Vec::with_capacity(array.items().len());
                    for item in array.items() {
                        values.push(item.to_value(meter)?);
                    }
                    values.into()
                }
            },
            Self::Object(Object::Given(members)) => Value::Object(members.clone()),
            Self::Object(object) => {
                meter.allocate((object.len() + 2) * MEMBER_BYTES)?;
                let mut members = stepwell_json::Object::with_capacity(object.len());
                for (key, member) in object.scan(meter)? {
                    meter.scan(&key)?;
                    members.insert(key.to_shared(meter)?, member.to_value(meter)?);
                }
                members.into()
            }
            Self::Function(_) => return Err(unsupported_result()),
        })
    }

    /// JSONata's cast to a string.
    pub fn write(&self, output: &mut TextBuffer<'e>, pretty: bool) -> Result<()> {
        match self {
            Self::Undefined | Self::Function(_) => Ok(()),
            Self::Text(text) => output.push(text),
            Self::Float(float) if !float.is_finite() => {
                Err(error("D3001", "Infinity and NaN cannot be cast to a string"))
            }
            _ => self.write_json(output, pretty.then_some(0)),
        }
    }

    fn write_json(&self, output: &mut TextBuffer<'e>, indent: Option<usize>) -> Result<()> {
        let meter = output.meter();
        let _level = meter.descend()?;
        match self {
            Self::Undefined | Self::Null => output.push("null"),
            Self::Bool(flag) => output.push(if *flag { "true" } else { "false" }),
            Self::Integer(integer) => meter.spend(6).and_then(|()| output.push(&integer.to_string())),
            Self::Huge(digits) => output.push(digits),
            Self::Float(float) if !float.is_finite() => Err(out_of_range()),
            Self::Float(float) if float.fract() == 0.0 && float.abs() < EXACT_LIMIT => {
                Self::Integer(*float as i64).write_json(output, None)
            }
            Self::Float(float) => {
                meter.spend(FLOAT_WRITING_STEPS)?;
                // AWS keeps all the digits of a whole number.
                let rounded = (float.fract() != 0.0).then(|| format!("{float:.14e}").parse().ok()).flatten();
                output.push(&number_text(rounded.unwrap_or(*float)))
            }
            Self::Text(text) => write_quoted(text, output),
            Self::Function(_) => output.push("\"\""),
            Self::Array(array) => {
                write_members(['[', ']'], array.items().map(|item| (None, item)), output, indent)
            }
            Self::Object(object) => write_members(
                ['{', '}'],
                object.scan(meter)?.map(|(key, item)| (Some(key), item)),
                output,
                indent,
            ),
        }
    }

    /// A short account of a value, for a message.
    pub fn describe(&self) -> String {
        match self {
            Self::Undefined => "undefined".into(),
            Self::Null => "null".into(),
            Self::Bool(flag) => flag.to_string(),
            Self::Float(_) | Self::Integer(_) | Self::Huge(_) => {
                number_text(self.as_number().unwrap_or_default())
            }
            Self::Text(text) => quoted(text),
            Self::Array(_) => "an array".into(),
            Self::Object(_) => "an object".into(),
            Self::Function(_) => "a function".into(),
        }
    }
}

fn float_value(float: f64, meter: &Meter) -> Result<Value> {
    if !float.is_finite() {
        // JSON has no such numbers, and AWS gives their names.
        meter.allocate(SHARING_BYTES)?;
        let infinity = if float > 0.0 { "Infinity" } else { "-Infinity" };
        return Ok(if float.is_nan() { "NaN" } else { infinity }.into());
    }
    Ok(match Number::Float(float).as_i64() {
        Some(integer) => integer.into(),
        None if float.fract() == 0.0 && float.abs() < PLAIN_DIGITS_LIMIT => {
            meter.spend(FLOAT_WRITING_STEPS)?;
            meter.allocate(SHARING_BYTES)?;
            Value::Number(Number::Huge(number_text(float).into()))
        }
        None => float.into(),
    })
}

fn write_members<'e>(
    [open, close]: [char; 2],
    members: impl Iterator<Item = (Option<Text<'e>>, Item<'e>)>,
    output: &mut TextBuffer<'e>,
    indent: Option<usize>,
) -> Result<()> {
    let inner_indent = indent.map(|spaces| spaces + 2);
    let mut is_empty = true;
    output.push_char(open)?;
    for (key, member) in members {
        if !std::mem::take(&mut is_empty) {
            output.push(",")?;
        }
        start_line(output, inner_indent)?;
        if let Some(key) = key {
            write_quoted(&key, output)?;
            output.push(if indent.is_some() { ": " } else { ":" })?;
        }
        member.write_json(output, inner_indent)?;
    }
    start_line(output, indent.filter(|_| !is_empty))?;
    output.push_char(close)
}

fn start_line(output: &mut TextBuffer<'_>, indent: Option<usize>) -> Result<()> {
    let Some(spaces) = indent else { return Ok(()) };
    output.push("\n")?;
    output.extend(std::iter::repeat_n(' ', spaces))
}

fn write_quoted(text: &str, output: &mut TextBuffer<'_>) -> Result<()> {
    let mut rest = output.meter().scan(text)?;
    output.push("\"")?;
    while let Some(index) = rest.bytes().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        output.push(&rest[..index])?;
        match rest.as_bytes()[index] {
            b'"' => output.push("\\\""),
            b'\\' => output.push("\\\\"),
            b'\n' => output.push("\\n"),
            b'\r' => output.push("\\r"),
            b'\t' => output.push("\\t"),
            0x08 => output.push("\\b"),
            0x0c => output.push("\\f"),
            control => output.meter().spend(6).and_then(|()| output.push(&format!("\\u{control:04x}"))),
        }?;
        rest = &rest[index + 1..];
    }
    output.push(rest)?;
    output.push("\"")
}
