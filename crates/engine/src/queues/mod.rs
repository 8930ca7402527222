//! What waits and what runs, for each activity, function and service.
//!
//! It is counted from three places: the offers of activity tasks; the [`Places`] that each commit leaves on its
//! execution's live row; and the [`Traffic`] that each node has in memory alone, and reports.

mod places;
mod traffic;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stepwell_asl::Target;
use stepwell_integrations::function_called;
use stepwell_interpreter::Call;
use stepwell_runtime::{Hints, Topics};
use tokio::sync::Notify;

pub use self::places::{Load, Places};
pub use self::traffic::{Traffic, TrafficReport, Use};

/// Longer than any name that Lambda takes. A function's name can come from an execution's input.
const NAME_BYTES_MAX: usize = 140;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum QueueKind {
    Activity,
    Function,
    Service,
    /// Its asynchronous Express executions wait for room on a node.
    Machine,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct QueueId(pub QueueKind, pub String);

impl QueueKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Activity => "activity",
            Self::Function => "function",
            Self::Service => "service",
            Self::Machine => "machine",
        }
    }
}

pub fn queue_of(call: &Call) -> (QueueKind, &str) {
    match (function_called(&call.resource, &call.parameters), &call.resource.target) {
        (Some(name), _) => (QueueKind::Function, &name[..name.floor_char_boundary(NAME_BYTES_MAX)]),
        (None, Target::Service { service, .. }) => (QueueKind::Service, service),
        (None, Target::Activity { name }) => (QueueKind::Activity, name),
        (None, Target::Function) => (QueueKind::Function, &call.resource.arn),
    }
}

/// The topic of the hint that an activity has a new task.
pub const ACTIVITY_TOPIC: &str = "activity";

/// Wakes the polls that wait for an activity's tasks.
pub struct Arrivals {
    pub hints: Arc<Hints>,
    pub polls: Topics<String, Notify>,
}

impl Arrivals {
    pub fn announce(&self, activity: &str) {
        self.wake_one(activity);
        self.hints.tell_peers(|| format!("{ACTIVITY_TOPIC}:{activity}"));
    }

    pub fn wake_one(&self, activity: &str) {
        self.polls.publish(&activity.to_owned(), Notify::notify_one);
    }
}
