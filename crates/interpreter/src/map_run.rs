//! What a Distributed Map hands to the engine, which runs its children.
//!
//! The parent only starts the Map Run and hears how it ended. In between, a [`Feed`] turns items
//! into the children's inputs on a copy of the parent.

use std::sync::Arc;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use stepwell_json::{Payload, Value};
use uuid::Uuid;

pub use crate::child_results::child_results;
use crate::fault::{Fault, Origin};
use crate::redrive::Fix;
pub use crate::state::Tolerance;
use crate::stored::plain;
pub use crate::turn::Feed;
use crate::{Failure, Start};

pub use crate::fault::{DATA_LIMIT_EXCEEDED, ITEM_READER_FAILED, RESULT_WRITER_FAILED, RUNTIME};

/// `Map.Item.Source` for items that no reader fetched.
pub const STATE_DATA: &str = "STATE_DATA";

/// A Map Run's attempts count from 0, and each redrive is the next.
#[derive(Clone, Debug)]
pub enum Order {
    Start(Box<Plan>, Limits),
    Redrive { run: Uuid, attempt: u32, amendment: Option<Box<Amendment>> },
    Abort { run: Uuid, attempt: u32 },
}

/// What changes in a [`Plan`] when the parent is redriven onto another revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Amendment {
    /// For the children that are redriven.
    pub fix: Fix,
    pub export: Option<Payload>,
    pub discards_result: bool,
}

impl Plan {
    pub fn amend(&mut self, amendment: &Amendment) {
        if let Some(onto) = &amendment.fix.onto {
            self.child = self.child.moved(onto);
        }
        (self.export, self.discards_result) = (amendment.export.clone(), amendment.discards_result);
    }
}

/// What only an [`Amendment`] changes about a Map Run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub id: Uuid,
    pub parent: Uuid,
    pub parent_arn: String,
    /// The parent's frame that waits for the run.
    pub frame: i64,
    /// Rises with each Map Run of the parent.
    pub number: i64,
    /// The name of the Map state.
    pub state: String,
    /// The children's start, but for what tells one from another. Its machine is the labelled one.
    pub child: Start,
    /// The `ResultWriter`'s parameters, if it exports.
    pub export: Option<Payload>,
    /// The state never looks at its result, so it may be of any size.
    pub discards_result: bool,
}

/// What UpdateMapRun can change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// 0 for as many as a Map Run may have.
    pub max_concurrency: u64,
    pub tolerance: Tolerance,
}

/// The place of an execution in the Map Run that started it.
#[derive(Clone, Debug, Serialize, Deserialize, Encode, Decode)]
pub struct Membership {
    #[cbor(n(0), with = "plain")]
    pub run: Uuid,
    /// The name of the Map state, whose processor the child runs.
    #[n(1)]
    pub state: String,
    #[n(2)]
    pub position: u32,
    /// How many items its input holds.
    #[n(3)]
    pub items: u32,
    /// The run's attempt that started it.
    #[n(4)]
    pub attempt: u32,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub value: Value,
    /// Set when an object is iterated.
    pub key: Option<Arc<str>>,
    pub source: Arc<str>,
}

/// Where a Map Run's items come from.
pub enum Source {
    State(Vec<Item>),
    /// The state's `ItemReader`, with its computed fields.
    Reader {
        parameters: Value,
        max_items: Option<u64>,
    },
}

/// One child's input: an item, or a batch of them.
#[derive(Clone, Debug)]
pub struct Share {
    pub input: Payload,
    pub items: u32,
}

impl Start {
    /// The machine's own name, which a Map Run's child follows with a slash and the label.
    pub fn unlabelled_machine_name(&self) -> &str {
        self.machine_name.split_once('/').map_or(&self.machine_name, |(name, _)| name)
    }

    pub fn label(&self) -> Option<&str> {
        Some(self.machine_name.split_once('/')?.1)
    }

    /// The ARN of the Map Run `run`, for one of its children.
    pub fn map_run_arn(&self, run: Uuid) -> String {
        format!("{}:{run}", self.machine_arn.replacen(":stateMachine:", ":mapRun:", 1))
    }
}

/// The elements of an array, or the members of an object.
pub(crate) fn items_of(value: &Value) -> Vec<Item> {
    let source: Arc<str> = STATE_DATA.into();
    let item = |key, value: &Value| Item { value: value.clone(), key, source: Arc::clone(&source) };
    match value {
        Value::Object(members) => {
            members.iter().map(|(key, value)| item(Some(Arc::clone(key)), value)).collect()
        }
        _ => value.as_array().unwrap_or_default().iter().map(|value| item(None, value)).collect(),
    }
}

pub fn threshold_exceeded() -> Failure {
    Fault::threshold_exceeded().failure
}

pub fn result_too_large(state: &str) -> Failure {
    Fault::result_too_large(Origin::DataLimit, state).failure
}
