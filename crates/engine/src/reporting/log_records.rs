//! Which events a `loggingConfiguration` asks for, and the record that each becomes.

use std::sync::Arc;

use serde_json::{Value, json};
use stepwell_integrations::LogRecord;
use stepwell_interpreter::{Event, Execution, Kind, with_redrive_counts};

use super::log_queue::Logs;
use crate::ExecutionLogs;
use crate::catalog::{LogLevel, Revision};

/// AWS's limit on an input or output in a record, once it is escaped.
const DATA_BYTES_MAX: usize = 248 << 10;

impl Logs {
    /// `execution` is as the turn of `events` left it.
    pub fn log_events(self: &Arc<Self>, revision: &Revision, execution: &Execution, events: &[Event]) {
        let (logging, start, after) = (&revision.document.logging, execution.start(), execution.standing());
        let Some(group) = logging.group().filter(|_| self.destination != ExecutionLogs::Off) else {
            return;
        };
        if self.destination == ExecutionLogs::CloudWatch && self.access.rules().lacks_table(&start.role_arn) {
            return;
        }
        let wanted = with_redrive_counts(events, after).filter(|(event, _)| is_logged(event, logging.level));
        for (event, redrive_count) in wanted {
            let record = json!({
                "details": details(event, logging.include_execution_data),
                "redrive_count": redrive_count.to_string(),
                "id": event.id.to_string(),
                "type": event.type_name(),
                "previous_event_id": event.previous_id.to_string(),
                "event_timestamp": event.at.to_string(),
                "execution_arn": start.execution_arn,
            });
            let record = LogRecord { at: event.at, message: record.to_string() };
            self.queue(group, start.unlabelled_machine_name(), start.kind == Kind::Standard, record);
        }
    }
}

fn is_logged(event: &Event, level: LogLevel) -> bool {
    let name = event.type_name();
    let is_bad_end = || ["Failed", "TimedOut", "Aborted"].iter().any(|ending| name.ends_with(ending));
    match level {
        LogLevel::All => true,
        LogLevel::Error => is_bad_end() || name == "FailStateEntered",
        LogLevel::Fatal => is_bad_end() && name.starts_with("Execution"),
        LogLevel::Off => false,
    }
}

fn details(event: &Event, include_execution_data: bool) -> Value {
    let Value::Object(members) = event.to_aws_json(include_execution_data) else { return json!({}) };
    let details = members.into_iter().find(|(name, _)| name.ends_with("EventDetails"));
    let mut details = details.map_or_else(|| json!({}), |(_, details)| details);
    for name in ["input", "output", "parameters"] {
        let is_cut = details.get_mut(name).is_some_and(cut);
        if let Some(marks) = details.get_mut(format!("{name}Details")).filter(|_| is_cut) {
            marks["truncated"] = true.into();
        }
    }
    details
}

/// Whether the text was too long. It is JSON already, so escaping at most doubles a character.
fn cut(value: &mut Value) -> bool {
    let Value::String(text) = value else { return false };
    let mut bytes = 0;
    let end = text.char_indices().find(|(_, c)| {
        bytes += c.len_utf8() + usize::from(matches!(c, '"' | '\\' | '\n' | '\r' | '\t'));
        bytes > DATA_BYTES_MAX
    });
    end.map(|(end, _)| text.truncate(end)).is_some()
}
