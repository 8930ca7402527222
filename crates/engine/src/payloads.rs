//! The JSON that requests carry as text, and the form in which it waits for its turn.

use stepwell_asl::Format;
use stepwell_json::Payload;
use stepwell_runtime::{Footprints, LARGE_BYTES};

use crate::{ApiError, ErrorKind, Result};

/// An execution's input, which is an empty object if the request has none.
pub fn input(text: Option<&str>) -> Result<Payload> {
    match text {
        None => Ok(Payload::empty_object()),
        Some("") => Err(ApiError::about(ErrorKind::InvalidExecutionInput, "Invalid execution input.")),
        Some(text) => parse(text, ErrorKind::InvalidExecutionInput),
    }
}

pub fn parse(text: &str, refusal: ErrorKind) -> Result<Payload> {
    Payload::parse(text).map(without_large_tree).map_err(|error| {
        if text.starts_with('\u{feff}') {
            return ApiError::about(refusal, "Invalid JSON: a byte-order mark. Save the file without one");
        }
        // The reader of definitions knows AWS's words for a syntax error.
        let as_aws = stepwell_asl::to_json_within(text, Format::Json, usize::MAX).err();
        ApiError::about(refusal, as_aws.map_or_else(|| error.to_string(), |diagnostic| diagnostic.message))
    })
}

/// Data arrives whether or not there is room. When there is little, it waits for its turn as text.
pub fn lighten(footprints: &Footprints, payload: Payload) -> Payload {
    if payload.tree_bytes() >= LARGE_BYTES && footprints.is_crowded() {
        Payload::restore(payload.text())
    } else {
        payload
    }
}

/// A burst of requests is parsed before any of them has taken room, so the largest trees never wait.
fn without_large_tree(payload: Payload) -> Payload {
    if payload.tree_bytes() >= 16 * LARGE_BYTES { Payload::restore(payload.text()) } else { payload }
}
