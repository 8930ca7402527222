//! ListQueues.

use stepwell_proto::proto::{self, *};
use stepwell_proto::timestamp;

use super::cluster::Overview;
use crate::Result;
use crate::caller::viewer_may;
use crate::catalog::{ActivityDocument, MachineDocument, Tags};
use crate::nodes::QueueFigures;
use crate::queues::{QueueId, QueueKind, Use};

impl Overview {
    pub async fn list_queues(&self, request: ListQueuesRequest) -> Result<ListQueuesResponse> {
        let survey = self.nodes.survey().await?;
        let shows_all = !request.only_visible() || viewer_may("states:DescribeCluster", "*", &Tags::new());
        let mut queues = Vec::new();
        for (queue, figures) in &survey.queues {
            if shows_all || self.viewer_may_describe(queue).await? {
                queues.push(wire_queue((queue, figures)));
            }
        }
        Ok(ListQueuesResponse { queues, is_partial: survey.is_partial })
    }

    async fn viewer_may_describe(&self, QueueId(kind, name): &QueueId) -> Result<bool> {
        let identity = &self.identity;
        Ok(match kind {
            QueueKind::Activity => {
                self.catalog.cached::<ActivityDocument>(name).await?.is_some_and(|activity| {
                    viewer_may("states:DescribeActivity", &identity.activity_arn(name), &activity.tags)
                })
            }
            QueueKind::Machine => {
                self.catalog.cached::<MachineDocument>(name).await?.is_some_and(|machine| {
                    viewer_may("states:DescribeStateMachine", &identity.machine_arn(name), &machine.tags)
                })
            }
            QueueKind::Function | QueueKind::Service => false,
        })
    }
}

pub(super) fn wire_queue(
    (QueueId(kind, name), QueueFigures { load, last_use }): (&QueueId, &QueueFigures),
) -> Queue {
    let kind = match kind {
        QueueKind::Activity => proto::QueueKind::Activity,
        QueueKind::Function => proto::QueueKind::Function,
        QueueKind::Service => proto::QueueKind::Service,
        QueueKind::Machine => proto::QueueKind::Machine,
    };
    Queue {
        kind: kind.into(),
        name: name.clone(),
        waiting: load.waiting.try_into().unwrap_or(i32::MAX),
        running: load.running.try_into().unwrap_or(i32::MAX),
        waiting_since: load.since.map(timestamp),
        last_use: last_use.clone().map(|(node_name, Use { at, worker_name, principal })| QueueUse {
            date: Some(timestamp(at)),
            node_name,
            worker_name,
            principal: principal.map(|name| name.to_string()),
        }),
    }
}
