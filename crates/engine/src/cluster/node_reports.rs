//! What each node says of itself. A report outlives its node's lease by a day, which is how a lost node stays listed.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepwell_store::{NodeId, NodeRecord};
use tokio::time::Instant;

use crate::catalog::{ActivityDocument, Document, Stored};
use crate::queues::{Survey, TrafficReport};
use crate::runtime::NodeDescription;
use crate::{ApiError, Engine};

pub const REPORT_LIFE_MS: i64 = 24 * 60 * 60 * 1000;

/// While something changes. A report that does not is written once in each lease.
const REPORT_INTERVAL: Duration = Duration::from_secs(2);

/// More than the nodes' clocks differ by.
const CLOCK_MARGIN_MS: i64 = 500;

/// Named by its process, which keeps it when it takes a new lease.
#[derive(Serialize, Deserialize)]
pub struct NodeReport {
    pub node: NodeId,
    pub description: NodeDescription,
    pub started_at: i64,
    pub written_at: i64,
    /// It gave up its lease, and so was not lost.
    has_stopped: bool,
    pub bound_functions: Vec<String>,
    pub traffic: TrafficReport,
}

impl Document for NodeReport {
    const KIND: &'static str = "node";
}

/// The nodes that have a lease, and the reports of those and of earlier ones.
pub struct Roll {
    pub registered: Vec<(NodeRecord, NodeDescription)>,
    reports: Vec<Stored<NodeReport>>,
    /// Before either was read.
    taken_at: i64,
}

impl Roll {
    fn lease_of(&self, report: &NodeReport) -> Option<&NodeRecord> {
        self.registered.iter().map(|(node, _)| node).find(|node| node.id == report.node)
    }

    pub fn lost(&self) -> impl Iterator<Item = &NodeReport> {
        // A later report is of a node that registered after the leases were read.
        let recent = self.taken_at - REPORT_LIFE_MS..self.taken_at - CLOCK_MARGIN_MS;
        self.reports.iter().map(|stored| &stored.document).filter(move |report| {
            !report.has_stopped && recent.contains(&report.written_at) && self.lease_of(report).is_none()
        })
    }
}

impl Engine {
    pub(crate) async fn take_roll(&self) -> Result<Roll, ApiError> {
        let (taken_at, registered) = (self.clock.now(), self.nodes().await?);
        let mut reports = self.all_documents::<NodeReport>().await?;
        let own = Stored { name: self.process.to_string(), generation: 0, document: self.own_report(false) };
        reports.retain(|report| report.name != own.name);
        reports.push(own);
        Ok(Roll { registered, reports, taken_at })
    }

    pub(crate) async fn survey_queues(&self) -> Result<Arc<Survey>, ApiError> {
        let take = async {
            let roll = self.take_roll().await?;
            let activities =
                self.all_documents::<ActivityDocument>().await?.into_iter().map(|activity| activity.name);
            let is_alive =
                |report| roll.lease_of(report).is_some_and(|lease| lease.expires_at >= roll.taken_at);
            let reports: Vec<_> =
                roll.reports.iter().map(|report| (&report.document, is_alive(report))).collect();
            let mut survey =
                Survey::take(&*self.store, activities, reports.into_iter(), self.clock.now()).await?;
            // Older nodes report nothing, and no commit says what it waits for while they live.
            survey.is_partial |= !self.may_write_format(2);
            Ok(survey)
        };
        self.surveyor.latest(take).await
    }

    pub(crate) async fn remove_old_reports(&self) -> Result<(), ApiError> {
        let roll = self.take_roll().await?;
        for report in roll.reports.iter().filter(|report| report.written_at < roll.taken_at - REPORT_LIFE_MS)
        {
            self.store.delete_resource(NodeReport::KIND, &report.name, report.generation).await?;
        }
        Ok(())
    }

    pub(crate) async fn keep_reporting(self) {
        let mut written: Option<(NodeId, TrafficReport, Instant)> = None;
        loop {
            let report = self.own_report(false);
            let is_current = written.as_ref().is_some_and(|(node, traffic, at)| {
                (*node, traffic) == (report.node, &report.traffic)
                    && at.elapsed() + REPORT_INTERVAL < self.config.lease
            });
            if !is_current {
                match self.write_report(&report).await {
                    Ok(()) => written = Some((report.node, report.traffic, Instant::now())),
                    Err(error) => tracing::debug!(%error, "the node's report will be written later"),
                }
            }
            tokio::time::sleep(REPORT_INTERVAL.min(self.config.lease)).await;
        }
    }

    pub(crate) async fn report_stop(&self) -> Result<(), ApiError> {
        self.write_report(&self.own_report(true)).await
    }

    async fn write_report(&self, report: &NodeReport) -> Result<(), ApiError> {
        let name = self.process.to_string();
        loop {
            let replaces =
                self.store.resource(NodeReport::KIND, &name).await?.map(|stored| stored.generation);
            if self.put_uncached(&name, replaces, report).await? {
                return Ok(());
            }
        }
    }

    fn own_report(&self, has_stopped: bool) -> NodeReport {
        NodeReport {
            node: self.lease.node(),
            description: self.description(),
            started_at: self.clock.started_at(),
            written_at: self.clock.now(),
            has_stopped,
            bound_functions: self.targets.bound_functions(),
            traffic: self.traffic.report(),
        }
    }
}
