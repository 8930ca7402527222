//! A database that answers but takes no commit, as when its disk is full. Heartbeats may still fit.

use std::collections::BTreeSet;
use std::time::Duration;

use stepwell_runtime::{Rows, to_bytes};

use super::Cluster;
use crate::Result;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

impl Cluster {
    /// Tells the log, and through this node's description the other nodes. Each flag says that a fault was told.
    pub async fn report_write_fault(&self, (logged, described): &mut (bool, bool)) -> Result<()> {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let fault = self.store.write_fault();
        match (fault.as_deref().map(Rows::describe_write_fault), std::mem::replace(logged, fault.is_some())) {
            (Some(fault), false) => {
                tracing::error!("{fault}. Accepted work waits, and this node is not ready")
            }
            (None, true) => tracing::info!("the database takes writes again"),
            _ => {}
        }
        if described != logged {
            self.store.describe_node(self.lease.node(), &to_bytes(&self.description())).await?;
            *described = *logged;
        }
        Ok(())
    }

    pub async fn write_problems(&self) -> Result<Vec<String>> {
        let others = self.nodes().await?.into_iter().filter(|(node, _)| node.expires_at >= self.clock.now());
        let faults = others.filter_map(|(_, description)| description.write_fault);
        let faults: BTreeSet<_> = faults.chain(self.store.write_fault()).collect();
        Ok(faults.iter().map(|fault| Rows::describe_write_fault(fault)).collect())
    }
}
