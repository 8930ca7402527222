//! `stepwell status`.

use std::cmp::Reverse;
use std::process::ExitCode;

use clap::Args;
use miette::Result;
use stepwell_proto::proto::{DescribeClusterRequest, DescribeClusterResponse, Queue, QueueKind, QueueUse};

use super::cluster::settings;
use super::terminal::{duration, fields, plain, table};
use super::{Action, Session};

#[derive(Args)]
pub struct Status {}

impl Action for Status {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let cluster = session.server.call(&DescribeClusterRequest {}).await?;
        session.show(&cluster, || {
            let mut sections = vec![summary(&cluster), nodes(&cluster)];
            sections.extend((!cluster.queues.is_empty()).then(|| queues(&cluster.queues)));
            sections.extend(cluster.problems.iter().map(|problem| {
                format!("Problem: {}", problem.lines().map(plain).collect::<Vec<_>>().join("\n"))
            }));
            sections.join("\n\n")
        })
    }
}

fn summary(cluster: &DescribeClusterResponse) -> String {
    let mut backlog = format!("{}{}", if cluster.is_partial { "at least " } else { "" }, cluster.backlog);
    if let Some(since) = cluster.backlog_since {
        backlog +=
            &format!(", the oldest for {} ({} unclaimed)", duration(Some(since), None), cluster.unclaimed);
    }
    let mut summary = vec![
        ("Region", cluster.region.clone()),
        ("Account", cluster.account.clone()),
        ("Version", cluster.cluster_version.to_string()),
    ];
    summary.extend(cluster.settings.iter().flat_map(settings));
    summary.extend([("Backlog", backlog), ("Quarantined", cluster.quarantined.to_string())]);
    fields(&summary)
}

fn nodes(cluster: &DescribeClusterResponse) -> String {
    let registered = cluster.nodes.iter().map(|node| {
        [
            node.name.clone(),
            node.role.clone(),
            if node.is_alive { "alive" } else { "silent" }.to_owned(),
            node.version.clone(),
            node.format.to_string(),
            duration(node.start_date, None),
            node.leased_executions.to_string(),
            node.id.clone(),
        ]
    });
    let lost = cluster.lost_nodes.iter().map(|node| {
        [
            node.name.clone(),
            node.role.clone(),
            format!("lost {} ago", duration(node.last_seen_date, None)),
            node.version.clone(),
            String::new(),
            duration(node.start_date, node.last_seen_date),
            String::new(),
            node.id.clone(),
        ]
    });
    table(["NODE", "ROLE", "STATE", "VERSION", "FORMAT", "AGE", "LEASED", "ID"], registered.chain(lost))
}

/// The longest first.
fn queues(queues: &[Queue]) -> String {
    let mut queues = Vec::from_iter(queues);
    queues.sort_by_key(|queue| Reverse(queue.waiting));
    let rows = queues.into_iter().map(|queue| {
        let (kind, verb) = match queue.kind() {
            QueueKind::Activity => ("activity", "polled"),
            QueueKind::Function => ("function", "called"),
            QueueKind::Service | QueueKind::Unspecified => ("service", "called"),
            QueueKind::Machine => ("machine", ""),
        };
        [
            queue.name.clone(),
            kind.to_owned(),
            queue.waiting.to_string(),
            queue.running.to_string(),
            duration(queue.waiting_since, None),
            queue.last_use.as_ref().map(|last| last_use(verb, last)).unwrap_or_default(),
        ]
    });
    table(["QUEUE", "KIND", "WAITING", "RUNNING", "OLDEST", "LAST"], rows)
}

fn last_use(verb: &str, QueueUse { date, node_name, worker_name, principal }: &QueueUse) -> String {
    let worker = worker_name.as_ref().map(|name| format!(" by {name}")).unwrap_or_default();
    let principal = principal.as_ref().map(|name| format!(" as {name}")).unwrap_or_default();
    format!("{verb} {} ago{worker}{principal}, on {node_name}", duration(*date, None))
}
