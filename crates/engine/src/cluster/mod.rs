//! What belongs to the cluster and not to a node: its version and its settings. The database has them,
//! and each heartbeat brings this node a fresh copy.

mod identity;
mod node_reports;
mod settings;
mod version;
mod write_faults;

use std::sync::atomic::{AtomicI32, Ordering};

use parking_lot::Mutex;
use stepwell_interpreter::SizeLimits;
use stepwell_store::{ClusterRecord, StoreError};
use tokio::sync::Notify;

pub use self::identity::cluster_identity;
pub use self::node_reports::{NodeReport, REPORT_LIFE_MS};
pub use self::settings::{ClusterSettings, StatedSettings};
use crate::ApiError;

#[derive(Default)]
pub struct Cluster {
    version: AtomicI32,
    settings: Mutex<ClusterSettings>,
    /// Wakes those who wait for a commit when the database turns out to take none.
    write_fault_met: Notify,
}

impl Cluster {
    pub fn version(&self) -> i32 {
        self.version.load(Ordering::Relaxed)
    }

    pub fn settings(&self) -> ClusterSettings {
        self.settings.lock().clone()
    }

    pub fn limits(&self) -> SizeLimits {
        self.settings.lock().limits()
    }

    pub fn learn(&self, record: &ClusterRecord) {
        let before = self.version.fetch_max(record.version, Ordering::Relaxed);
        if (1..record.version).contains(&before) {
            tracing::info!("the cluster's version has risen to {}: no older node can join", record.version);
        }
        match ClusterSettings::read(record) {
            Ok(Some(settings)) => {
                let mut known = self.settings.lock();
                if settings.revision >= known.revision {
                    *known = settings;
                }
            }
            Ok(None) => {}
            Err(error) => tracing::error!(%error, "cannot read the cluster's settings"),
        }
    }
}

/// Why a node cannot join its cluster.
#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    #[error(
        "this cluster's {setting} is {recorded}, and this node was given {given}. It is part of every ARN, so it \
         cannot change. Remove the setting, or make it {recorded}"
    )]
    Contrary { setting: &'static str, recorded: String, given: String },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{}", .0.message)]
    Other(#[from] ApiError),
}
