//! What can be read from any type of event.

use serde_json::Value;
use stepwell_proto::proto::HistoryEvent;

use super::tree::Outcome;
use crate::commands::remote::values::failure;

/// The types of events end in what happened.
pub fn outcome_in(event_type: &str) -> Option<Outcome> {
    let endings = [
        ("Succeeded", Outcome::Succeeded),
        ("Failed", Outcome::Failed),
        ("TimedOut", Outcome::TimedOut),
        ("Aborted", Outcome::Aborted),
    ];
    endings.into_iter().find(|(ending, _)| event_type.ends_with(ending)).map(|(_, outcome)| outcome)
}

/// Some twenty kinds of details have the same few members.
pub fn details_in(event: &HistoryEvent) -> Value {
    let named = serde_json::to_value(&event.details).unwrap_or_default();
    named.as_object().and_then(|named| named.values().next()).cloned().unwrap_or_default()
}

pub fn failure_in(event: &HistoryEvent) -> Option<String> {
    let details = details_in(event);
    Some(failure(details["error"].as_str(), details["cause"].as_str())).filter(|failure| !failure.is_empty())
}
