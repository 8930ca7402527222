//! The cluster's version: the newest format that every node reads. It rises once no older node is left.

use stepwell_store::{FORMAT, NodeRecord, Queued, StoreError};

use super::{Cluster, NodeDescription};
use crate::{ApiError, ErrorKind, Result};

impl Cluster {
    /// Whether a stored form that came with `format` may be written: no node would drop or quarantine it.
    pub fn may_write_format(&self, format: i32) -> bool {
        self.version() >= format
    }

    /// Refuses an operation that has to write such a form, and names the nodes that are in its way.
    pub async fn require_format(&self, format: i32, what: &str) -> Result<()> {
        if !self.may_write_format(format) {
            self.raise_version().await?;
        }
        if self.may_write_format(format) {
            return Ok(());
        }
        let message = format!("{what} needs every node upgraded. {}", self.name_older_nodes().await?);
        Err(ApiError::new(ErrorKind::ValidationException, message))
    }

    pub async fn version_problem(&self) -> Result<Option<String>, StoreError> {
        if self.may_write_format(FORMAT) {
            return Ok(None);
        }
        let (version, nodes) = (self.version(), self.name_older_nodes().await?);
        Ok(Some(format!("The cluster stays at version {version} until every node is upgraded. {nodes}")))
    }

    async fn name_older_nodes(&self) -> Result<String, StoreError> {
        let name = |(node, description): (NodeRecord, NodeDescription)| {
            (description.format < FORMAT).then(|| format!("{} ({:016x})", description.host_name, node.id))
        };
        let names: Vec<_> = self.nodes().await?.into_iter().filter_map(name).collect();
        Ok(if names.is_empty() {
            "The last older one has just left".into()
        } else {
            format!("These run an older release: {}", names.join(", "))
        })
    }

    pub async fn raise_version(&self) -> Result<(), StoreError> {
        let (upgraded, older): (Vec<_>, Vec<_>) =
            self.nodes().await?.into_iter().partition(|(_, description)| description.format >= FORMAT);
        let expired_before = self.lease.expired_before();
        // The store checks again, but under a lock that holds up the older nodes' writes.
        if older.iter().all(|(node, _)| node.expires_at < expired_before) {
            let upgraded: Vec<_> = upgraded.iter().map(|(node, _)| node.id).collect();
            self.store.raise_cluster_version(&upgraded, expired_before).await?;
        }
        self.learn(&self.store.cluster().await?);
        Ok(())
    }

    pub async fn await_upgrade(&self) -> Result<()> {
        if self.may_write_format(FORMAT) {
            std::future::pending().await
        }
        tokio::time::sleep(self.lease.period / 5).await;
        Ok(self.raise_version().await?)
    }

    /// `None` at version 1, since an older node would not clear a row's queues.
    pub fn if_countable(&self, queued: Option<Queued>) -> Option<Queued> {
        queued.filter(|_| self.may_write_format(2))
    }

    /// Whether work may be stored as an entity of format 2. If not, it must be done here. For a stored execution an
    /// API node first makes sure, since on a restored copy the nodes that were backed up seem alive.
    pub async fn may_leave_to_worker(&self, is_for_stored_execution: bool) -> bool {
        while !self.may_write_format(2) && is_for_stored_execution && !self.lifecycle.is_worker {
            if self.lease.may_revoke() && self.raise_version().await.is_ok() {
                break;
            }
            tokio::time::sleep(self.lease.period / 5).await;
        }
        self.may_write_format(2)
    }
}
