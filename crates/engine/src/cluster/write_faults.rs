//! A database that answers but takes no commit, as when its disk is full. Heartbeats may still fit.

use std::time::Duration;

use crate::{ApiError, Engine, ErrorKind};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

fn refusal(fault: &str) -> String {
    format!("The database takes no writes: {fault}")
}

impl Engine {
    /// To be called when a commit has failed, and will be submitted again.
    pub(crate) fn note_failed_commit(&self) {
        if self.store.write_fault().is_some() {
            self.cluster.write_fault_met.notify_waiters();
        }
    }

    /// Answers with the cause at once, where `request` would wait until the database is mended.
    pub(crate) async fn unless_writes_fail<T>(
        &self,
        request: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let unavailable = |message| Err(ApiError::new(ErrorKind::ServiceUnavailable, message));
        if let Some(fault) = self.store.write_fault() {
            return unavailable(refusal(&fault));
        }
        tokio::select! {
            biased;
            answer = request => answer,
            () = self.cluster.write_fault_met.notified() => {
                let cause = refusal(&self.store.write_fault().unwrap_or_default());
                unavailable(format!("{cause}. The request may still take effect"))
            }
        }
    }

    /// Tells the log, and through this node's description the other nodes.
    pub(crate) async fn report_write_faults(self) {
        let (mut logged, mut described) = (false, false);
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let fault = self.store.write_fault();
            match (&fault, std::mem::replace(&mut logged, fault.is_some())) {
                (Some(fault), false) => {
                    tracing::error!("{}. Accepted work waits, and this node is not ready", refusal(fault));
                }
                (None, true) => tracing::info!("the database takes writes again"),
                _ => {}
            }
            if described != logged
                && self.store.describe_node(self.lease.node(), &self.describe_self()).await.is_ok()
            {
                described = logged;
            }
        }
    }

    pub(crate) async fn write_problems(&self) -> Result<Vec<String>, ApiError> {
        let others = self.nodes().await?.into_iter().filter(|(node, _)| node.expires_at >= self.clock.now());
        let mut faults: Vec<_> = others
            .filter_map(|(_, description)| description.write_fault)
            .chain(self.store.write_fault())
            .collect();
        faults.sort();
        faults.dedup();
        Ok(faults.iter().map(|fault| refusal(fault)).collect())
    }
}
