//! What operators are shown: insights, queues and Express histories.

use std::collections::BTreeSet;

use stepwell_engine::Engine;
use stepwell_proto::proto::{self, ExecutionStatus};

use super::{Findings, Promise, list};
use crate::machines::Machine;
use crate::world::World;

pub async fn check(world: &World, engine: &Engine, machines: &BTreeSet<Machine>, findings: &mut Findings) {
    for machine in machines {
        let request =
            proto::DescribeInsightsRequest { state_machine_arn: machine.arn(), ..Default::default() };
        let counted = engine.describe_insights(request).await.unwrap().total.unwrap();
        // A node that dies loses its last counts, but no repeated write may add any.
        for (status, count) in
            [(ExecutionStatus::Unspecified, counted.started), (ExecutionStatus::Succeeded, counted.succeeded)]
        {
            let listed = list(engine, *machine, status).await.len() as i64;
            findings.require(count <= listed, Promise::TrueFigures, || {
                format!("{machine:?} has {listed} of {status:?}, and counts {count}")
            });
        }
        world.count("starts in insights", counted.started as usize);
    }

    let queues = engine.list_queues(Default::default()).await.unwrap().queues;
    for queue in queues.iter().filter(|queue| queue.kind() == proto::QueueKind::Activity) {
        findings.require((queue.waiting, queue.running) == (0, 0), Promise::TrueFigures, || {
            format!("left in {queue:?}")
        });
    }

    let request = proto::SearchExecutionsRequest { max_results: 1000, ..Default::default() };
    let found = engine
        .search_executions(request)
        .await
        .unwrap()
        .executions
        .into_iter()
        .filter_map(|found| found.execution);
    let kept: BTreeSet<_> =
        found.filter(|kept| kept.state_machine_arn == Machine::Express.arn()).map(|kept| kept.name).collect();
    for job in world.journal.lock().jobs.iter().filter(|job| job.machine == Machine::Express) {
        findings.require(kept.contains(&job.name), Promise::ExpressRuns, || {
            format!("{} left no history", job.name)
        });
    }
}
