//! One child of a Map Run, as the run's roster keeps it.

use serde::{Deserialize, Serialize};
use stepwell_interpreter::map_run::{Membership, Plan, Share};
use stepwell_interpreter::{Failure, Kind, Standing, Start, Status};
use stepwell_json::Payload;
use uuid::Uuid;

use crate::Count;

/// The memory that a running child takes besides its input.
const CHILD_BYTES: usize = 4096;

/// A status is stored as its index here, so the order must not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChildStatus {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    TimedOut,
    Aborted,
    PendingRedrive,
}

impl ChildStatus {
    pub const ALL: [Self; 7] = [
        Self::Pending,
        Self::Running,
        Self::Succeeded,
        Self::Failed,
        Self::TimedOut,
        Self::Aborted,
        Self::PendingRedrive,
    ];
    pub const UNSUCCESSFUL: [Self; 3] = [Self::Failed, Self::TimedOut, Self::Aborted];

    /// What the roster stores.
    pub fn code(self) -> i16 {
        self as i16
    }
}

impl From<Status> for ChildStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Running => Self::Running,
            Status::Succeeded => Self::Succeeded,
            Status::Failed => Self::Failed,
            Status::TimedOut => Self::TimedOut,
            Status::Aborted => Self::Aborted,
        }
    }
}

/// A run may have a hundred million of these, so their stored names are short.
#[derive(Clone, Serialize, Deserialize)]
pub struct Child {
    #[serde(skip)]
    pub position: u32,
    #[serde(skip)]
    pub status: ChildStatus,
    #[serde(rename = "n")]
    pub items: u32,
    #[serde(rename = "i")]
    pub input: Payload,
    /// The run's attempt that last started or redrove it.
    #[serde(rename = "a")]
    pub attempt: u32,
    #[serde(rename = "r")]
    pub redrive_count: u32,
    #[serde(rename = "s", default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<i64>,
    #[serde(rename = "d", default, skip_serializing_if = "Option::is_none")]
    pub redriven_at: Option<i64>,
    /// Its latest end. It is kept while the child waits for a redrive, in case the run ends first.
    #[serde(rename = "e", default, skip_serializing_if = "Option::is_none")]
    pub(crate) end: Option<End>,
}

/// Its status, time, output and failure.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct End(Status, Option<i64>, Option<Payload>, Failure);

impl Child {
    pub(crate) fn pending(position: u32, Share { input, items }: Share) -> Self {
        let (status, attempt, redrive_count, started_at, redriven_at, end) = Default::default();
        Self { position, status, items, input, attempt, redrive_count, started_at, redriven_at, end }
    }

    /// The row of an execution that has closed. `None` if it is no Map Run's child.
    pub fn ended(start: &Start, standing: &Standing) -> Option<Self> {
        let membership = start.membership.as_ref()?;
        let Standing { status, stopped_at, redrive_count, redriven_at, .. } = *standing;
        Some(Self {
            position: membership.position,
            status: status.into(),
            items: membership.items,
            input: start.input.clone(),
            attempt: standing.map_run_attempt.unwrap_or(membership.attempt),
            redrive_count,
            started_at: Some(start.started_at),
            redriven_at,
            end: Some(End(status, stopped_at, standing.output.clone(), standing.failure.clone())),
        })
    }

    /// Ends a running child that has no execution to say how it ended.
    pub(crate) fn closed(&self, status: Status, failure: Failure, now: i64) -> Self {
        Self { status: status.into(), end: Some(End(status, Some(now), None, failure)), ..self.clone() }
    }

    /// Adds what a roster keeps beside the serialized child: its position, and its [status](ChildStatus::code).
    pub fn at(self, position: i64, code: i16) -> Self {
        let status = ChildStatus::ALL.into_iter().find(|status| status.code() == code).unwrap_or_default();
        Self { position: u32::try_from(position).unwrap_or_default(), status, ..self }
    }

    pub fn count(&self) -> Count {
        Count { executions: 1, items: self.items }
    }

    pub fn payload_bytes(&self) -> usize {
        let end = |End(_, _, output, failure): &End| {
            output.as_ref().map_or(0, |output| output.text().len())
                + failure.cause.as_ref().map_or(0, String::len)
        };
        self.input.text().len() + self.end.as_ref().map_or(0, end)
    }

    /// The memory to set aside for running it.
    pub fn memory_bytes(&self) -> usize {
        CHILD_BYTES + self.input.text().len() + self.input.tree_bytes()
    }

    /// How it stood at its latest end, or as an open execution if it has none.
    pub fn standing(&self) -> Standing {
        let (redrive_count, redriven_at) = (self.redrive_count, self.redriven_at);
        let open = Standing { redrive_count, redriven_at, ..Standing::default() };
        let Some(End(status, stopped_at, output, failure)) = &self.end else { return open };
        Standing {
            status: *status,
            stopped_at: *stopped_at,
            output: output.clone(),
            failure: failure.clone(),
            ..open
        }
    }

    /// Its id, which is also its name, follows from its position, so a repeated start finds the name taken.
    pub fn id(&self, run: Uuid) -> Uuid {
        Uuid::from_u128(run.as_u128() ^ (u128::from(self.position) + 1))
    }

    pub fn start(&self, plan: &Plan) -> Start {
        self.start_from(plan.id, &plan.state, &plan.child)
    }

    /// `template` is the start that all children of the Map state called `state` share.
    pub(crate) fn start_from(&self, run: Uuid, state: &str, template: &Start) -> Start {
        let Self { position, items, attempt, .. } = *self;
        let id = self.id(run);
        let name = id.to_string();
        let machine_as = |resource| template.machine_arn.replacen(":stateMachine:", resource, 1);
        Start {
            id,
            execution_arn: match template.kind {
                Kind::Standard => format!("{}:{name}", machine_as(":execution:")),
                Kind::Express | Kind::SyncExpress => format!("{}:{name}:{run}", machine_as(":express:")),
            },
            name,
            input: self.input.clone(),
            started_at: self.started_at.unwrap_or(template.started_at),
            membership: Some(Box::new(Membership { run, state: state.to_owned(), position, items, attempt })),
            ..template.clone()
        }
    }
}

/// The reverse of [`Child::id`].
pub fn position_of(child: Uuid, run: Uuid) -> Option<u32> {
    u32::try_from((child.as_u128() ^ run.as_u128()).checked_sub(1)?).ok()
}
