//! The cluster's version: the newest format that every node reads. It rises once no older node is left.

use stepwell_store::{FORMAT, NodeRecord, StoreError};

use crate::runtime::NodeDescription;
use crate::{ApiError, Engine, ErrorKind};

impl Engine {
    /// Whether a stored form that came with `format` may be written: no node would drop or quarantine it.
    pub fn may_write_format(&self, format: i32) -> bool {
        self.cluster.version() >= format
    }

    /// Refuses an operation that has to write such a form, and names the nodes that are in its way.
    pub async fn require_format(&self, format: i32, what: &str) -> Result<(), ApiError> {
        if !self.may_write_format(format) {
            self.raise_version().await?;
        }
        if self.may_write_format(format) {
            return Ok(());
        }
        let message = format!("{what} needs every node upgraded. {}", self.name_older_nodes().await?);
        Err(ApiError::new(ErrorKind::ValidationException, message))
    }

    pub(crate) async fn version_problem(&self) -> Result<Option<String>, StoreError> {
        if self.may_write_format(FORMAT) {
            return Ok(None);
        }
        let (version, nodes) = (self.cluster.version(), self.name_older_nodes().await?);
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

    pub(crate) async fn raise_version(&self) -> Result<(), StoreError> {
        let (upgraded, older): (Vec<_>, Vec<_>) =
            self.nodes().await?.into_iter().partition(|(_, description)| description.format >= FORMAT);
        let expired_before = self.leases_expired_before();
        // The store checks again, but under a lock that holds up the older nodes' writes.
        if older.iter().all(|(node, _)| node.expires_at < expired_before) {
            let upgraded: Vec<_> = upgraded.iter().map(|(node, _)| node.id).collect();
            self.store.raise_cluster_version(&upgraded, expired_before).await?;
        }
        self.cluster.learn(&self.store.cluster().await?);
        Ok(())
    }

    pub(crate) async fn await_upgrade(self) {
        while !self.may_write_format(FORMAT) {
            tokio::time::sleep(self.config.lease / 5).await;
            if let Err(error) = self.raise_version().await {
                tracing::debug!(%error, "cannot raise the cluster's version");
            }
        }
    }
}
