//! Users of the cluster: they start, stop and redrive executions, work on activities and answer tokens.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use stepwell_engine::ErrorKind;
use stepwell_proto::proto::{self, ExecutionStatus};
use stepwell_simulation::STORM_MS;
use tokio_util::task::TaskTracker;

use crate::cluster::Cluster;
use crate::journal::{Answer, Call, Job, Label, Reply, TaskResult, label_in};
use crate::machines::{ACTIVITY, INPUT, Machine};

const PATIENCE: Duration = Duration::from_secs(5);
const POLL_PATIENCE: Duration = Duration::from_secs(70);

/// Sends `$request` until it is answered.
macro_rules! request {
    ($clients:expr, $patience:expr, $operation:ident, $request:expr) => {{
        let request = &$request;
        $clients
            .cluster
            .request($patience, |engine| async move { engine.$operation(request.clone()).await })
            .await
    }};
}

#[derive(Clone)]
pub struct Clients {
    pub cluster: Arc<Cluster>,
    /// Jobs, and tasks being worked on.
    pub busy: TaskTracker,
}

impl Clients {
    pub async fn run_job(self, machine: Machine, name: String) {
        let dice = &self.cluster.world.dice;
        dice.pause(0..STORM_MS / 2).await;
        let request = proto::StartExecutionRequest {
            state_machine_arn: machine.arn(),
            name: Some(name.clone()),
            input: Some(INPUT.into()),
            ..Default::default()
        };
        let start = request!(self, PATIENCE, start_execution, request);
        let start = self.log(&name, "start", start, |started| started.start_date);

        let execution_arn = machine.execution_arn(&name);
        let (mut stop, mut redrive) = (None, None);
        if machine == Machine::Fragile {
            self.until_closed(&execution_arn).await;
        } else if machine != Machine::Express && dice.chance(0.3) {
            dice.pause(0..2_000).await;
            let request =
                proto::StopExecutionRequest { execution_arn: execution_arn.clone(), ..Default::default() };
            let reply = request!(self, PATIENCE, stop_execution, request);
            stop = Some(self.log(&name, "stop", reply, |stopped| stopped.stop_date));
        }
        if machine == Machine::Fragile || (stop.is_some() && dice.chance(0.7)) {
            dice.pause(0..dice.pick(&[5, 1_000])).await;
            let request =
                proto::RedriveExecutionRequest { execution_arn, client_token: Some("again".into()) };
            let reply = request!(self, PATIENCE, redrive_execution, request);
            redrive = Some(self.log(&name, "redrive", reply, |redriven| redriven.redrive_date));
        }
        self.cluster.world.journal.lock().jobs.push(Job { machine, name, start, stop, redrive });
    }

    async fn until_closed(&self, arn: &str) {
        let request = proto::DescribeExecutionRequest { execution_arn: arn.into(), ..Default::default() };
        let is_running =
            |described: proto::DescribeExecutionResponse| described.status() == ExecutionStatus::Running;
        while request!(self, PATIENCE, describe_execution, request).outcome.is_ok_and(is_running) {
            self.cluster.world.dice.pause(200..1_000).await;
        }
    }

    pub async fn poll_for_activities(self) {
        let request = proto::GetActivityTaskRequest { activity_arn: ACTIVITY.into(), worker_name: None };
        loop {
            let reply = request!(self, POLL_PATIENCE, get_activity_task, request);
            match self.log("a worker", "poll", reply, |task| task.input.zip(task.task_token)).outcome {
                Ok(Some((input, token))) => {
                    let (label, call) =
                        (label_in(&input), Call { key: None, is_express: false, result: None });
                    self.cluster.world.journal.lock().calls.entry(label.clone()).or_default().push(call);
                    self.busy.spawn(self.clone().work_on(label, token));
                }
                _ => self.cluster.world.dice.pause(1..50).await,
            }
        }
    }

    /// Sends bursts of heartbeats, and then one answer or two rival ones.
    pub async fn work_on(self, label: Label, token: String) {
        let world = &self.cluster.world;
        for _ in 0..world.dice.roll(0..5) {
            let heartbeat = self.answer(&label, &token, None);
            tokio::join!(biased; heartbeat, world.dice.pause(0..world.dice.pick(&[1, 1, 800])));
        }
        if world.is_stormy() && !world.plan.is_gentle && world.dice.chance(0.05) {
            return;
        }
        let answers = (0..world.dice.roll(1..3)).map(|_| {
            let number = world.dice.roll(0..1_000_000);
            let result = match world.dice.chance(0.1) {
                true => TaskResult::Error(format!("Flaky.{number}")),
                false => TaskResult::Output(number.to_string()),
            };
            self.answer(&label, &token, Some(result))
        });
        join_all(answers).await;
    }

    async fn answer(&self, label: &Label, token: &str, result: Option<TaskResult>) {
        let task_token = token.to_owned();
        let reply = match result.clone() {
            None => {
                let request = proto::SendTaskHeartbeatRequest { task_token };
                self.log(label, "heartbeat", request!(self, PATIENCE, send_task_heartbeat, request), drop)
            }
            Some(TaskResult::Output(output)) => {
                let request = proto::SendTaskSuccessRequest { task_token, output };
                self.log(label, "success", request!(self, PATIENCE, send_task_success, request), drop)
            }
            Some(TaskResult::Error(error)) => {
                let request = proto::SendTaskFailureRequest { task_token, error: Some(error), cause: None };
                self.log(label, "failure", request!(self, PATIENCE, send_task_failure, request), drop)
            }
        };
        self.cluster
            .world
            .journal
            .lock()
            .answers
            .entry(label.clone())
            .or_default()
            .push(Answer { result, reply });
    }

    fn log<T, U: Debug>(
        &self,
        subject: &str,
        verb: &str,
        reply: Reply<T>,
        keep: impl FnOnce(T) -> U,
    ) -> Reply<U> {
        use ErrorKind::{ExecutionAlreadyExists, ExecutionNotRedrivable, TaskTimedOut};
        let Reply { outcome, was_in_doubt, sent_at, received_at } = reply;
        let reply = Reply { outcome: outcome.map(keep), was_in_doubt, sent_at, received_at };
        let line = || format!("{subject} {verb}: {reply:?}");
        self.cluster.world.note(line);
        if !matches!(
            reply.outcome,
            Ok(_) | Err(ExecutionAlreadyExists | ExecutionNotRedrivable | TaskTimedOut)
        ) {
            self.cluster.world.journal.lock().surprises.push(line());
        }
        reply
    }
}
