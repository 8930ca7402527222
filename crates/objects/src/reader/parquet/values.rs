//! Parquet's values as JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, SecondsFormat, Utc};
use parquet::basic::ConvertedType;
use parquet::data_type::{ByteArray, Int96};
use parquet::errors::{ParquetError, Result};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;
use stepwell_json::{Number, Value};

use super::damaged;

/// The widest in use has 76 digits in 32 bytes. Writing one out takes time by the square of its size.
const DECIMAL_SIZE_MAX: usize = 256;

/// A double keeps any number of this many digits.
const DOUBLE_DIGITS: usize = 15;

const DAY_SECONDS: i64 = 86_400;
const JULIAN_DAY_OF_1970: i64 = 2_440_588;

pub fn of_int32(column: &ColumnDescPtr, number: i32) -> Result<Value> {
    of_field(Field::convert_int32(column, number))
}

pub fn of_int64(column: &ColumnDescPtr, number: i64) -> Result<Value> {
    of_field(Field::convert_int64(column, number))
}

/// Spark's and Hive's timestamp, which the library would cut to milliseconds.
pub fn of_int96(at: Int96) -> Result<Value> {
    let words = at.data();
    let nanoseconds = (u64::from(words[1]) << 32 | u64::from(words[0])).cast_signed();
    let midnight = (i64::from(words[2].cast_signed()) - JULIAN_DAY_OF_1970) * DAY_SECONDS;
    let (seconds, fraction) = (nanoseconds.div_euclid(1_000_000_000), nanoseconds.rem_euclid(1_000_000_000));
    DateTime::from_timestamp(midnight + seconds, fraction as u32)
        .map(instant)
        .ok_or_else(|| damaged("a time"))
}

pub fn of_float(float: f32) -> Result<Value> {
    of_field(Field::Float(float))
}

/// JSON has neither infinity nor NaN, which data frames write for a missing value.
pub fn of_double(double: f64) -> Value {
    match double {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => double.into(),
    }
}

pub fn of_bytes(column: &ColumnDescPtr, bytes: ByteArray) -> Result<Value> {
    if !matches!(column.converted_type(), ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) {
        return of_field(Field::convert_byte_array(column, bytes)?);
    }
    // The library's own error would list every byte.
    let not_text = |_| ParquetError::General(format!("a value of the column {} is not UTF-8", column.path()));
    str::from_utf8(bytes.data()).map(Value::from).map_err(not_text)
}

fn of_field(field: Field) -> Result<Value> {
    // A time beyond the calendar, such as a database's `infinity`, stays the number that it was.
    let instant_or = |number: i64, at: Option<DateTime<Utc>>| at.map_or(number.into(), instant);
    Ok(match &field {
        Field::Int(number) => i64::from(*number).into(),
        Field::Long(number) => (*number).into(),
        Field::Float(float) if !float.is_finite() => of_double((*float).into()),
        Field::Float16(float) if !float.is_finite() => of_double((*float).into()),
        Field::Bytes(data) => BASE64_STANDARD.encode(data.data()).into(),
        Field::Date(day) if DateTime::from_timestamp(i64::from(*day) * DAY_SECONDS, 0).is_none() => {
            i64::from(*day).into()
        }
        Field::Date(_) | Field::TimeMillis(_) | Field::TimeMicros(_) => field.to_string().into(),
        Field::TimestampMillis(at) => instant_or(*at, DateTime::from_timestamp_millis(*at)),
        Field::TimestampMicros(at) => instant_or(*at, DateTime::from_timestamp_micros(*at)),
        Field::Decimal(number) if number.data().len().max(number.scale() as usize) > DECIMAL_SIZE_MAX => {
            return Err(damaged("a decimal"));
        }
        Field::Decimal(_) => of_decimal(field.to_string().trim_end_matches('.'))?,
        // Every other kind of number, by way of its digits.
        _ => of_digits(&field.to_string())?,
    })
}

fn of_decimal(text: &str) -> Result<Value> {
    let digits = text.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    if digits > DOUBLE_DIGITS && text.contains('.') {
        return Ok(Value::Number(Number::Huge(text.into())));
    }
    of_digits(text)
}

fn of_digits(text: &str) -> Result<Value> {
    stepwell_json::parse(text).map_err(|_| damaged("a number"))
}

fn instant(at: DateTime<Utc>) -> Value {
    at.to_rfc3339_opts(SecondsFormat::AutoSi, true).into()
}
