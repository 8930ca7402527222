//! Deleting a machine. Each running execution fails at its next transition, the name is free as soon as
//! none is left, and the rest follows.

use stepwell_interpreter::{Kind, Start, Status};
use stepwell_store::{ExecutionQuery, ExecutionRecord};
use uuid::Uuid;

use super::{MachineDocument, Revision, Stored, Tombstone};
use crate::runtime::{STATUSES, status_code};
use crate::{ApiError, Engine};

/// Outlasts any start that raced the deletion, and any Express execution that needs a revision. An
/// execution that closes later can be read for as long after its close.
const TOMBSTONE_LIFE_MS: i64 = 15 * 60 * 1000;
const PAGE: u32 = 200;

impl Engine {
    pub(crate) async fn delete_machine(&self, machine: &Stored<MachineDocument>) -> Result<(), ApiError> {
        let tombstone = Tombstone {
            machine: machine.id,
            machine_name: machine.name.clone(),
            deleted_at: self.clock.now(),
        };
        // First, so that upkeep finishes the job if this node dies.
        self.put_document(&machine.id.to_string(), None, &tombstone, None).await?;
        self.release_name(&tombstone).await
    }

    /// Reads the store. `id` tells the machine from a later one of the same name.
    pub(crate) async fn is_machine_deleted(&self, name: &str, id: Uuid) -> Result<bool, ApiError> {
        Ok(self.document::<MachineDocument>(name).await?.is_none_or(|machine| !machine.lives_as(id)))
    }

    /// Asked before each turn, so the cache answers while the machine lives. A failed read leaves it
    /// to the next turn. An Express execution of its own needs no store, and runs to its end.
    pub(crate) async fn has_lost_its_machine(&self, start: &Start, revision: &Revision) -> bool {
        let Some(id) = revision.owner.filter(|_| start.kind == Kind::Standard || start.membership.is_some())
        else {
            return false;
        };
        let name = start.unlabelled_machine_name();
        let machine = match self.catalog.lend::<MachineDocument>(name) {
            Some(machine) => Ok(Some(machine)),
            // A burst of turns on a cold cache waits for one read, where each would make its own.
            None => match revision.machine_read.try_write() {
                Ok(_reading) => self.document(name).await,
                Err(_) => {
                    drop(revision.machine_read.read().await);
                    self.cached_document(name).await
                }
            },
        };
        match machine {
            Ok(Some(machine)) if !machine.lives_as(id) => {
                matches!(self.is_machine_deleted(name, id).await, Ok(true))
            }
            cached => matches!(cached, Ok(None)),
        }
    }

    /// Carries every deletion a step further.
    pub(crate) async fn bury_deleted_machines(&self) -> Result<(), ApiError> {
        let mut after = String::new();
        loop {
            let tombstones = self.documents::<Tombstone>(&after, PAGE).await?;
            let Some(last) = tombstones.last() else { return Ok(()) };
            after.clone_from(&last.name);
            for tombstone in &tombstones {
                if let Err(error) = self.bury(tombstone).await {
                    tracing::warn!(machine = tombstone.machine_name, %error, "cannot finish deleting a machine");
                }
            }
        }
    }

    async fn bury(&self, tombstone: &Stored<Tombstone>) -> Result<(), ApiError> {
        self.release_name(tombstone).await?;
        let is_recent = |at: i64| self.clock.now() < at + TOMBSTONE_LIFE_MS;
        if is_recent(tombstone.deleted_at) || self.has_running_executions(tombstone.machine).await? {
            return Ok(());
        }
        loop {
            let left = self.some_executions(tombstone.machine, &STATUSES, PAGE).await?;
            if left.is_empty() {
                self.store.delete_revisions(tombstone.machine).await?;
                return self.delete_document(tombstone).await.map(drop);
            }
            let is_wanted = left.iter().any(|record| record.summary.stopped_at.is_none_or(is_recent));
            if is_wanted || self.purge(&left).await? == 0 {
                return Ok(());
            }
        }
    }

    /// Marks the machine as being deleted, which refuses starts, and removes it once nothing runs.
    async fn release_name(&self, tombstone: &Tombstone) -> Result<(), ApiError> {
        loop {
            let machine = self.document::<MachineDocument>(&tombstone.machine_name).await?;
            let Some(machine) = machine.filter(|machine| machine.id == tombstone.machine) else {
                return Ok(());
            };
            if !machine.is_deleting {
                let marked = MachineDocument { is_deleting: true, ..machine.document.clone() };
                self.put_document(&machine.name, Some(machine.generation), &marked, None).await?;
            } else if self.has_running_executions(machine.id).await? || self.delete_document(&machine).await?
            {
                return Ok(());
            }
        }
    }

    async fn has_running_executions(&self, machine: Uuid) -> Result<bool, ApiError> {
        Ok(!self.some_executions(machine, &[Status::Running], 1).await?.is_empty())
    }

    pub(crate) async fn some_executions(
        &self,
        machine: Uuid,
        statuses: &[Status],
        limit: u32,
    ) -> Result<Vec<ExecutionRecord>, ApiError> {
        let statuses = statuses.iter().copied().map(status_code).collect();
        let query = ExecutionQuery { machine, statuses, version: None, alias: None, before: None, limit };
        Ok(self.store.executions(&query).await?)
    }
}
