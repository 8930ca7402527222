//! Deleting a machine. Each running execution fails at its next transition, the name is free as soon as
//! none is left, and the rest follows.

use stepwell_interpreter::Status;
use uuid::Uuid;

use super::Removal;
use crate::Result;
use crate::catalog::{MachineDocument, Stored, Tombstone};
use crate::listing::{STATUSES, query_of};

/// Outlasts any start that raced the deletion, and any Express execution that needs a revision. An
/// execution that closes later can be read for as long after its close.
const TOMBSTONE_LIFE_MS: i64 = 15 * 60 * 1000;
const PAGE: u32 = 200;

impl Removal {
    pub async fn delete_machine(&self, machine: &Stored<MachineDocument>) -> Result<()> {
        let deleted_at = self.clock.now();
        let tombstone = Tombstone { machine: machine.id, machine_name: machine.name.clone(), deleted_at };
        // First, so that upkeep finishes the deletion if this node dies.
        self.catalog.put(&machine.id.to_string(), None, &tombstone, None).await?;
        self.release_name(&tombstone).await
    }

    /// Carries every deletion a step further.
    pub async fn finish_deletions(&self) -> Result<()> {
        for tombstone in &self.catalog.all::<Tombstone>().await? {
            if let Err(error) = self.finish_deletion(tombstone).await {
                tracing::warn!(machine = tombstone.machine_name, %error, "cannot finish deleting a machine");
            }
        }
        Ok(())
    }

    async fn finish_deletion(&self, tombstone: &Stored<Tombstone>) -> Result<()> {
        self.release_name(tombstone).await?;
        let is_recent = |at: i64| self.clock.now() < at + TOMBSTONE_LIFE_MS;
        if is_recent(tombstone.deleted_at) || self.has_running_executions(tombstone.machine).await? {
            return Ok(());
        }
        loop {
            let left = self.store.executions(&query_of(tombstone.machine, &STATUSES, PAGE)).await?;
            if left.is_empty() {
                self.store.delete_revisions(tombstone.machine).await?;
                return self.catalog.delete(tombstone).await.map(drop);
            }
            let is_wanted = left.iter().any(|record| record.summary.stopped_at.is_none_or(is_recent));
            if is_wanted || self.rosters.purge(&left).await? == 0 {
                return Ok(());
            }
        }
    }

    /// Marks the machine as being deleted, which refuses starts, and removes it once nothing runs.
    async fn release_name(&self, tombstone: &Tombstone) -> Result<()> {
        loop {
            let machine = self.catalog.document::<MachineDocument>(&tombstone.machine_name).await?;
            let Some(machine) = machine.filter(|machine| machine.id == tombstone.machine) else {
                return Ok(());
            };
            if !machine.is_deleting {
                let marked = MachineDocument { is_deleting: true, ..machine.document.clone() };
                self.catalog.put(&machine.name, Some(machine.generation), &marked, None).await?;
            } else if self.has_running_executions(machine.id).await? || self.catalog.delete(&machine).await? {
                return Ok(());
            }
        }
    }

    async fn has_running_executions(&self, machine: Uuid) -> Result<bool> {
        Ok(!self.store.executions(&query_of(machine, &[Status::Running], 1)).await?.is_empty())
    }
}
