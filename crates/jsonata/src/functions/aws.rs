//! The functions that Step Functions adds. Where they want an integer, they round down; `$range` rounds
//! towards zero.

use sha2::Digest;

use super::Arguments;
use crate::JavaRandom;
use crate::error::{Result, error, quoted};
use crate::evaluator::Evaluator;
use crate::item::{Item, List, Shape};

/// These functions have no codes of their own, so they fail with that of `$error()`.
const FAILED: &str = "D3137";

pub(super) fn partition<'e>(evaluator: &mut Evaluator<'e>, arguments: Arguments<'_, 'e>) -> Result<Item<'e>> {
    let meter = evaluator.meter;
    let mut items = arguments[0].scan(meter)?;
    let size = match arguments[1].as_number() {
        None => items.len(),
        Some(size @ 1.0..) => size as usize,
        Some(_) => return Err(error(FAILED, "The chunk size of $partition() must be at least 1")),
    };
    let mut chunks = List::new(meter);
    while items.len() > 0 {
        chunks.push(List::of(meter, items.by_ref().take(size), Shape::Plain)?)?;
    }
    chunks.finish(Shape::Plain)
}

pub(super) fn range<'e>(evaluator: &mut Evaluator<'e>, arguments: Arguments<'_, 'e>) -> Result<Item<'e>> {
    let (first, last) = (arguments.number(0).trunc(), arguments.number(1).trunc());
    let step = arguments[2].as_number().map_or(1.0, f64::trunc);
    if step == 0.0 {
        return Err(error(FAILED, "The step of $range() cannot be 0"));
    }
    let count = (((last - first) / step).floor() + 1.0) as usize;
    List::of(
        evaluator.meter,
        (0..count).map(|index| Item::Float(first + index as f64 * step)),
        Shape::Sequence,
    )
}

pub(super) fn hash<'e>(evaluator: &mut Evaluator<'e>, arguments: Arguments<'_, 'e>) -> Result<Item<'e>> {
    let text = arguments.text(0)?;
    evaluator.meter.spend(80 + text.len() / 4)?;
    let digest = match arguments.text(1)? {
        "MD5" => hex::encode(md5::Md5::digest(text)),
        "SHA-1" => hex::encode(sha1::Sha1::digest(text)),
        "SHA-256" => hex::encode(sha2::Sha256::digest(text)),
        "SHA-384" => hex::encode(sha2::Sha384::digest(text)),
        "SHA-512" => hex::encode(sha2::Sha512::digest(text)),
        other => {
            let message =
                format!("$hash() takes MD5, SHA-1, SHA-256, SHA-384 or SHA-512, not {}", quoted(other));
            return Err(error(FAILED, message));
        }
    };
    Item::text(&digest, evaluator.meter)
}

pub(super) fn random<'e>(evaluator: &mut Evaluator<'e>, arguments: Arguments<'_, 'e>) -> Result<Item<'e>> {
    let bits = match arguments[0] {
        Item::Undefined => evaluator.scope.random() >> (u64::BITS - f64::MANTISSA_DIGITS),
        Item::Integer(seed) => JavaRandom::new(seed).fraction_bits(),
        _ => JavaRandom::new(arguments.number(0).floor() as i64).fraction_bits(),
    };
    Ok(Item::Float(bits as f64 / (1_u64 << f64::MANTISSA_DIGITS) as f64))
}

pub(super) fn uuid<'e>(evaluator: &mut Evaluator<'e>, _: Arguments<'_, 'e>) -> Result<Item<'e>> {
    evaluator.meter.spend(10)?;
    let bits = u128::from(evaluator.scope.random()) << 64 | u128::from(evaluator.scope.random());
    Item::text(&uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid().to_string(), evaluator.meter)
}

pub(super) fn parse<'e>(evaluator: &mut Evaluator<'e>, arguments: Arguments<'_, 'e>) -> Result<Item<'e>> {
    let text = arguments.text(0)?;
    // The parts of the tree can outlive its root, so the most that it could take is never given back.
    let bytes_for = |byte| match byte {
        b'{' => 320,
        b'[' | b':' => 160,
        b',' => 64,
        _ => 1,
    };
    evaluator.meter.allocate(text.bytes().map(bytes_for).sum())?;
    match stepwell_json::parse(text) {
        Ok(value) => Ok(Item::from(&value)),
        Err(fault) => Err(error(FAILED, format!("The text given to $parse() is not JSON: {fault}"))),
    }
}
