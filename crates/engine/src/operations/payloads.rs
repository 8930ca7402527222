//! The JSON that requests carry as text.

use stepwell_asl::Format;
use stepwell_json::Payload;

use crate::runtime::without_large_tree;
use crate::{ApiError, ErrorKind};

/// An execution's input, which is an empty object if the request has none.
pub(super) fn input(text: Option<&str>) -> Result<Payload, ApiError> {
    match text {
        None => Ok(Payload::empty_object()),
        Some("") => Err(ApiError::about(ErrorKind::InvalidExecutionInput, "Invalid execution input.")),
        Some(text) => parse(text, ErrorKind::InvalidExecutionInput),
    }
}

pub(super) fn parse(text: &str, refusal: ErrorKind) -> Result<Payload, ApiError> {
    Payload::parse(text).map(without_large_tree).map_err(|error| {
        if text.starts_with('\u{feff}') {
            return ApiError::about(refusal, "Invalid JSON: a byte-order mark. Save the file without one");
        }
        // The reader of definitions knows AWS's words for a syntax error.
        let as_aws = stepwell_asl::to_json_within(text, Format::Json, usize::MAX).err();
        ApiError::about(refusal, as_aws.map_or_else(|| error.to_string(), |diagnostic| diagnostic.message))
    })
}
