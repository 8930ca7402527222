//! Functions that read or make strings.

use std::collections::HashSet;

use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use base64::{Engine, alphabet};
use sha2::Digest;
use stepwell_json::Value;

use super::ESCAPABLE;
use super::functions::{Call, Outcome, invalid};
use super::printing::Style;
use crate::query::cursor::split_escaped;

/// AWS's limit on what is encoded, decoded or hashed.
const DATA_CHARACTERS_MAX: usize = 10_000;

/// Java's decoder needs no padding, and ignores spare bits.
const LENIENT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

pub(super) fn format(call: &mut Call<'_>) -> Outcome {
    let pieces = split_escaped(call.string(0)?, Some("{}"), &ESCAPABLE);
    if pieces.len() != call.arguments.len() {
        return Err(invalid("the number of arguments does not match the occurrences of {}"));
    }
    let mut text = String::new();
    for (position, piece) in pieces.iter().enumerate() {
        if position > 0 {
            Style::Collections.write(
                call.value(position),
                &mut text,
                call.environment.payload_bytes_max(),
            )?;
        }
        text.push_str(piece);
    }
    Ok(text.into())
}

pub(super) fn json_to_string(call: &mut Call<'_>) -> Outcome {
    Ok(Style::Json.text_of(call.value(0), call.environment.payload_bytes_max())?.into())
}

pub(super) fn string_to_json(call: &mut Call<'_>) -> Outcome {
    let text = call.string(0)?;
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    let value =
        stepwell_json::parse(text).map_err(|error| invalid(format!("the text is not JSON: {error}")))?;
    call.work.weigh(&value)?;
    Ok(value)
}

pub(super) fn split(call: &mut Call<'_>) -> Outcome {
    let separators: HashSet<char> = call.string(1)?.chars().collect();
    let pieces = call.string(0)?.split(|character| separators.contains(&character));
    let pieces: Vec<Value> = pieces.filter(|piece| !piece.is_empty()).map(Value::from).collect();
    call.work.spend(2 * pieces.len())?;
    Ok(pieces.into())
}

pub(super) fn base64_encode(call: &mut Call<'_>) -> Outcome {
    Ok(STANDARD.encode(within_limit(call.string(0)?)?).into())
}

/// As MIME says, characters outside the alphabet are skipped.
pub(super) fn base64_decode(call: &mut Call<'_>) -> Outcome {
    let is_foreign = |character: char| !character.is_ascii_alphanumeric() && !"+/=".contains(character);
    let encoded = within_limit(call.string(0)?)?.replace(is_foreign, "");
    let bytes = LENIENT_BASE64
        .decode(encoded.trim_end_matches('='))
        .map_err(|error| invalid(format!("the text is not Base64: {error}")))?;
    Ok(String::from_utf8_lossy(&bytes).as_ref().into())
}

/// Data other than a string is hashed as its JSON text.
pub(super) fn hash(call: &mut Call<'_>) -> Outcome {
    let data = match call.value(0) {
        Value::String(text) => text.to_string(),
        other => Style::Json.text_of(other, call.environment.payload_bytes_max())?,
    };
    let data = within_limit(&data)?;
    call.work.spend_on_text(data)?;
    let digest = match call.string(1)? {
        "MD5" => hex::encode(md5::Md5::digest(data)),
        "SHA-1" => hex::encode(sha1::Sha1::digest(data)),
        "SHA-256" => hex::encode(sha2::Sha256::digest(data)),
        "SHA-384" => hex::encode(sha2::Sha384::digest(data)),
        "SHA-512" => hex::encode(sha2::Sha512::digest(data)),
        _ => return Err(invalid("the algorithm must be MD5, SHA-1, SHA-256, SHA-384 or SHA-512")),
    };
    Ok(digest.into())
}

fn within_limit(data: &str) -> Outcome<&str> {
    match data.chars().nth(DATA_CHARACTERS_MAX) {
        Some(_) => Err(invalid(format!("the data is longer than {DATA_CHARACTERS_MAX} characters"))),
        None => Ok(data),
    }
}
