//! What a redrive finds and what it may change: the open states, and a fix.

mod fit;
mod open_states;

use std::sync::Arc;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use stepwell_asl::Machine;
use stepwell_json::Payload;
use uuid::Uuid;

pub(crate) use self::fit::Refit;
pub use self::open_states::{Action, OpenState};
use crate::stored::plain;
use crate::{Execution, SizeLimits, Standing, Start, Status};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fix {
    pub onto: Option<Onto>,
    pub correction: Option<Correction>,
    /// A JSON object, which the `ExecutionRedriven` event shows.
    pub note: String,
}

/// The revision that an execution moves to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Onto {
    #[cbor(n(0), with = "plain")]
    pub revision: Uuid,
    #[n(1)]
    pub role_arn: String,
    #[n(2)]
    pub version: Option<u32>,
}

/// A new input for an open state, which is then entered again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Correction {
    pub input: Payload,
    /// `None` for the one state that failed.
    pub visit: Option<u32>,
}

#[derive(Debug)]
pub struct Plan {
    pub refusal: Option<String>,
    /// Each comes before those inside it.
    pub open_states: Vec<OpenState>,
    pub corrected_state: Option<Arc<str>>,
}

impl Execution {
    /// What a redrive would do. `onto` is the machine of the revision that it would move to.
    pub fn plan_redrive(
        &self,
        onto: Option<&Machine>,
        correction: Option<&Correction>,
        now: i64,
        limits: SizeLimits,
    ) -> Plan {
        let (refusal, refit) = match self.check_redrive(onto, correction, now, limits) {
            Ok(refit) => (None, refit),
            Err(refusal) => (Some(refusal), Refit::default()),
        };
        let is_closed = self.standing.status != Status::Running;
        Plan {
            refusal,
            open_states: if is_closed { self.open_states(&refit) } else { Vec::new() },
            corrected_state: refit.corrected.map(|(_, name)| name),
        }
    }
}

impl Start {
    pub fn moved(&self, onto: &Onto) -> Self {
        Self {
            revision: onto.revision,
            role_arn: onto.role_arn.clone(),
            version_arn: onto.version.map(|number| format!("{}:{number}", self.machine_arn)),
            alias_arn: None,
            ..self.clone()
        }
    }

    /// With the revision that the execution is on now, if a redrive has moved it.
    pub fn as_of(&self, standing: &Standing) -> Option<Self> {
        standing.onto.as_ref().map(|onto| self.moved(onto))
    }
}
