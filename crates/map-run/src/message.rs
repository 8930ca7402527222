//! The messages that a run receives and sends.

use serde::{Deserialize, Serialize};
use stepwell_interpreter::Stimulus;
use stepwell_interpreter::map_run::Amendment;
use uuid::Uuid;

use crate::{Child, Counts};

/// A message in a run's inbox. Each must be received once, in any order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    /// Children that were running have ended with these statuses.
    Ended {
        counts: Counts,
        /// They could not be redriven, and have their earlier statuses back.
        were_refused: bool,
    },
    Abort {
        attempt: u32,
    },
    Redrive {
        attempt: u32,
        amendment: Option<Box<Amendment>>,
    },
    /// Its verdict says whether the run was still open.
    Update(Update),
    /// The parent is being purged.
    Discard,
}

/// What UpdateMapRun changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    pub max_concurrency: Option<u64>,
    pub tolerated_failure_count: Option<u64>,
    pub tolerated_failure_percentage: Option<f64>,
}

impl Message {
    /// Must be committed together with the rows of these children. `None` if there are none.
    pub fn ended(children: &[Child], were_refused: bool) -> Option<Self> {
        let mut counts = Counts::default();
        children.iter().for_each(|child| counts[child.status] += child.count());
        (!children.is_empty()).then_some(Self::Ended { counts, were_refused })
    }
}

/// A message from a run to an execution: its parent, or a Standard child.
pub struct Outgoing {
    pub to: Uuid,
    pub stimulus: Stimulus,
    /// If set, the message is void once the execution has been redriven more often than this.
    pub redrive_count: Option<u32>,
}
