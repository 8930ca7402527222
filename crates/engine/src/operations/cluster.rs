//! What an operator sees of the cluster, and may change.

use std::cmp::Reverse;

use stepwell_proto::limits::Limited;
use stepwell_proto::{proto, timestamp};

use super::queues::wire_queue;
use crate::cluster::{ClusterSettings, NodeReport};
use crate::{ApiError, Engine};

const LOST_NODES_MAX: usize = 100;

impl Engine {
    pub async fn describe_cluster(
        &self,
        _: proto::DescribeClusterRequest,
    ) -> Result<proto::DescribeClusterResponse, ApiError> {
        self.cluster.learn(&self.store.cluster().await?);
        let mut roll = self.take_roll().await?;
        let survey = self.survey_queues().await?;
        let mut lost: Vec<_> = roll.lost().collect();
        lost.sort_by_key(|report| Reverse(report.written_at));
        let lost_nodes = lost.into_iter().take(LOST_NODES_MAX).map(lost_node).collect();
        roll.registered.sort_by_key(|(node, _)| node.started_at);
        let (mut nodes, now) = (Vec::new(), self.clock.now());
        for (node, description) in roll.registered {
            nodes.push(proto::ClusterNode {
                id: format!("{:016x}", node.id),
                name: description.host_name,
                role: description.role.name().into(),
                version: description.version,
                format: description.format,
                start_date: Some(timestamp(node.started_at)),
                is_alive: node.expires_at >= now,
                leased_executions: self.store.held_by(node.id).await?.len().try_into().unwrap_or(i32::MAX),
            });
        }
        Ok(proto::DescribeClusterResponse {
            region: self.identity().region().into(),
            account: self.identity().account().into(),
            nodes,
            lost_nodes,
            backlog: survey.backlog.waiting.cast_signed(),
            backlog_since: survey.backlog.since.map(timestamp),
            unclaimed: survey.unclaimed.due.cast_signed(),
            quarantined: survey.unclaimed.quarantined.cast_signed(),
            is_partial: survey.is_partial,
            queues: survey.queues.iter().map(wire_queue).collect(),
            cluster_version: self.cluster.version(),
            settings: Some(describe(&self.cluster.settings())),
            problems: self.problems().await?,
        })
    }

    pub async fn update_cluster_settings(
        &self,
        request: proto::UpdateClusterSettingsRequest,
    ) -> Result<proto::UpdateClusterSettingsResponse, ApiError> {
        request.check_limits()?;
        if request.retention_days.is_some_and(|days| !days.is_finite()) {
            return Err(ApiError::validation("retentionDays must be a number"));
        }
        let settings = self.change_settings(|settings| {
            let payload_bytes = request.max_payload_bytes.map(|bytes| bytes.unsigned_abs() as usize);
            let history_events = request.max_history_events.map(i32::unsigned_abs);
            settings.retention_days = request.retention_days.or(settings.retention_days);
            settings.max_payload_bytes = payload_bytes.or(settings.max_payload_bytes);
            settings.max_history_events = history_events.or(settings.max_history_events);
            Ok::<_, ApiError>(())
        });
        Ok(proto::UpdateClusterSettingsResponse { settings: Some(describe(&settings.await?)) })
    }
}

fn describe(settings: &ClusterSettings) -> proto::ClusterSettings {
    proto::ClusterSettings {
        retention_days: settings.retention_days,
        max_payload_bytes: settings.limits().payload_bytes.try_into().unwrap_or(i32::MAX),
        max_history_events: settings.limits().history_events.cast_signed(),
    }
}

fn lost_node(NodeReport { node, description, started_at, written_at, .. }: &NodeReport) -> proto::LostNode {
    proto::LostNode {
        id: format!("{node:016x}"),
        name: description.host_name.clone(),
        role: description.role.name().into(),
        version: description.version.clone(),
        start_date: Some(timestamp(*started_at)),
        last_seen_date: Some(timestamp(*written_at)),
    }
}
