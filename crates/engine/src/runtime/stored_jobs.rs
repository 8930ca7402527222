//! Durable work that is no execution. A job is a live row with no log: it has a fence, a lease, a timer
//! and an inbox as an execution does, and any worker may claim it.

use serde::{Deserialize, Serialize};
use stepwell_store::{After, Basis, Commit, Entry, Live, Snapshot, StoreError};
use uuid::Uuid;

use super::actor::TAKEOVERS_MAX;
use super::lanes::{Lane, Permit};
use super::map_runs::{Group, Run};
use super::owed::Owed;
use super::reporting::RelayedRecords;
use crate::catalog::{from_bytes, to_bytes};
use crate::queues::Waiter;
use crate::{ApiError, Engine, ErrorKind};

#[derive(Serialize, Deserialize)]
pub enum JobState {
    Run(Box<Run>),
    Group(Box<Group>),
    /// From format 2 on.
    Owed(Box<Owed>),
    /// From format 2 on.
    LogRecords(RelayedRecords),
}

/// Whether the node still has something to do for a job.
pub enum Next {
    Again,
    /// Again with a permit, for which it has this place in the lane's queue.
    Queue(Lane, Permit, Option<Waiter>),
    Leave,
}

impl Engine {
    /// Works on a job for as long as this node holds it.
    pub(super) async fn serve_job(&self, mut snapshot: Snapshot) -> Result<(), ApiError> {
        let (id, mut task, mut permit) = (snapshot.execution, None, None);
        loop {
            let node = self.lease.node();
            let is_available =
                |live: &Live| !live.quarantined && live.owner.is_none_or(|owner| owner == node);
            let Some(live) = snapshot.live.filter(is_available).filter(|_| self.is_worker()) else {
                return Ok(());
            };
            let next = match from_bytes(&snapshot.latest_entry)? {
                JobState::Run(run) => self.turn_run(run, &snapshot, live, &mut task).await?,
                _ if live.owner.is_none() => Next::Leave,
                JobState::Group(group) => self.run_group(id, &group, live).await?,
                JobState::Owed(owed) => self.send_owed(id, owed, live, permit.take()).await?,
                JobState::LogRecords(records) => self.take_relayed_records(id, records, live).await?,
            };
            // A payload is read again rather than kept through the wait.
            drop(snapshot);
            match next {
                Next::Again => {}
                Next::Queue(lane, _place, _waiter) => {
                    permit = self.draining.run_until_cancelled(lane.enter()).await.flatten()
                }
                Next::Leave => return Ok(()),
            }
            // The read that follows answers every wake-up so far, and each holds a place in the claims.
            self.actors.discard_mail(id);
            let Some(latest) = self.load(id).await? else { return Ok(()) };
            snapshot = latest;
        }
    }

    /// False while an older node lives, which could not read it: the work must then be done here. For a stored
    /// execution an API node first makes sure, since on a restored copy the nodes that were backed up seem alive.
    pub(super) async fn may_store_job(&self, is_for_stored_execution: bool) -> bool {
        while !self.may_write_format(2) && is_for_stored_execution && !self.is_worker() {
            if self.lease.may_revoke() && self.raise_version().await.is_ok() {
                break;
            }
            tokio::time::sleep(self.config.lease / 5).await;
        }
        self.may_write_format(2)
    }

    /// Commits a job that belongs to no turn, due at once. If there is one with this id already, that stands.
    pub(super) async fn store_job(&self, id: Uuid, state: &JobState) -> Result<(), StoreError> {
        let now = self.clock.now();
        let due = After::Open { owner: None, due_at: Some(now) };
        let mut commit = Commit::new(id, self.entropy.id(), Basis::StartUnlisted, due);
        commit.entry = Entry::Unlogged(to_bytes(state));
        let mut failures = 0;
        while let Err(error) = self.commit(commit.clone()).await {
            let StoreError::Unavailable(_) = error else { return Err(error) };
            self.entropy.back_off(failures).await;
            failures += 1;
        }
        self.announce_work(now, false);
        Ok(())
    }
}

/// An execution whose log is lost has no first entry either.
pub fn is_part_of_map_run(snapshot: &Snapshot) -> bool {
    snapshot.first_entry.is_empty()
        && matches!(from_bytes(&snapshot.latest_entry), Ok(JobState::Run(_) | JobState::Group(_)))
}

/// As with an execution, a job that takes down node after node is set aside. `what` names it for an operator.
pub fn check_takeovers(what: &str, takeovers: u32) -> Result<(), ApiError> {
    if takeovers >= TAKEOVERS_MAX {
        let reason = format!("{what} was taken over ten times in a row without progress");
        return Err(ApiError::new(ErrorKind::InternalFailure, reason));
    }
    Ok(())
}
