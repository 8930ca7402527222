//! What a turn's events say about the execution as a whole.

use super::{Details, Event};
use crate::{Failure, Standing, Status};

impl Event {
    pub fn is_closing(&self) -> bool {
        matches!(
            self.details,
            Details::ExecutionSucceeded(_)
                | Details::ExecutionFailed(_)
                | Details::ExecutionAborted(_)
                | Details::ExecutionTimedOut
        )
    }
}

/// Each of a turn's events, with the number of redrives up to it. `after` is where the turn ended.
pub fn with_redrive_counts<'a>(
    events: &'a [Event],
    after: &Standing,
) -> impl Iterator<Item = (&'a Event, u32)> {
    let redrive = |event: &Event| match event.details {
        Details::ExecutionRedriven { count, .. } => Some(count),
        _ => None,
    };
    let mut count =
        events.iter().find_map(redrive).map_or(after.redrive_count, |count| count.saturating_sub(1));
    events.iter().map(move |event| {
        count = redrive(event).unwrap_or(count);
        (event, count)
    })
}

/// The time and standing of each change of status. One turn can hold several: a start and an end, say.
pub fn status_changes(events: &[Event], after: &Standing) -> Vec<(i64, Standing)> {
    let mut redriven_at = None;
    let change = |(event, redrive_count): (&Event, u32)| {
        let (status, output, failure) = match &event.details {
            Details::ExecutionStarted(_) => (Status::Running, None, Failure::default()),
            Details::ExecutionRedriven { .. } => {
                redriven_at = Some(event.at);
                (Status::Running, None, Failure::default())
            }
            Details::ExecutionSucceeded(output) => {
                (Status::Succeeded, Some(output.clone()), Failure::default())
            }
            Details::ExecutionFailed(failure) => (Status::Failed, None, failure.clone()),
            Details::ExecutionAborted(failure) => (Status::Aborted, None, failure.clone()),
            Details::ExecutionTimedOut => (Status::TimedOut, None, Failure::default()),
            _ => return None,
        };
        let stopped_at = (status != Status::Running).then_some(event.at);
        let standing = Standing {
            status,
            stopped_at,
            output,
            failure,
            redrive_count,
            redriven_at,
            ..Standing::default()
        };
        Some((event.at, standing))
    };
    let mut changes: Vec<_> = with_redrive_counts(events, after).filter_map(change).collect();
    if let Some((_, last)) = changes.last_mut() {
        last.clone_from(after);
    }
    changes
}
