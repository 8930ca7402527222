//! Reading one execution, and checking that its history is well formed.

use std::collections::BTreeMap;

use serde_json::Value;
use stepwell_engine::Engine;
use stepwell_proto::proto::{self, ExecutionStatus};

use super::{Findings, Promise, millis};
use crate::journal::{Label, TaskResult, label_in, member};
use crate::machines::Machine;

pub struct History {
    pub machine: Machine,
    pub input: String,
    pub status: ExecutionStatus,
    pub started_at: i64,
    pub closes: Vec<(ExecutionStatus, i64)>,
    pub redriven_at: Vec<i64>,
    pub attempts: BTreeMap<Label, Attempt>,
    pub event_count: usize,
}

#[derive(Debug, Default)]
pub struct Attempt {
    pub starts_child: bool,
    pub is_started: bool,
    pub is_submitted: bool,
    /// With its time. `None` if a close cut the attempt short.
    pub ending: Option<(TaskResult, i64)>,
}

impl History {
    pub(super) async fn read(
        engine: &Engine,
        machine: Machine,
        listed: proto::ExecutionListItem,
        findings: &mut Findings,
    ) -> Self {
        let execution_arn = listed.execution_arn.clone();
        let request = proto::DescribeExecutionRequest { execution_arn, ..Default::default() };
        let described = engine.describe_execution(request).await.unwrap();
        let events = events(engine, &listed.execution_arn).await;
        let mut history = Self {
            machine,
            input: described.input().to_owned(),
            status: ExecutionStatus::Unspecified,
            started_at: millis(described.start_date),
            closes: Vec::new(),
            redriven_at: Vec::new(),
            attempts: BTreeMap::new(),
            event_count: events.len(),
        };
        let mut labels = BTreeMap::new();
        for (id, event) in (1..).zip(&events) {
            let fits = event.id == id && event.previous_event_id < id && history.follow(event, &mut labels);
            findings
                .require(fits, Promise::WholeHistory, || format!("{}, place {id}: {event:?}", listed.name));
        }
        let agree = [listed.status(), described.status()] == [history.status; 2]
            && described.redrive_count as usize == history.redriven_at.len();
        findings.require(agree, Promise::WholeHistory, || {
            format!("{listed:?} belies its history or {described:?}")
        });
        findings.require(history.status != ExecutionStatus::Running, Promise::NothingStuck, || {
            format!("{} ends with {:?}", listed.name, events.last())
        });
        history
    }

    /// Takes in an event, and says whether it can come next. `labels` are those of task events, by id.
    fn follow(&mut self, event: &proto::HistoryEvent, labels: &mut BTreeMap<i64, Label>) -> bool {
        use ExecutionStatus::{Aborted, Failed, Running, Succeeded, TimedOut, Unspecified};
        let (json, at) = (serde_json::to_value(event).unwrap(), millis(event.timestamp));
        let (kind, before) = (json["type"].as_str().unwrap(), self.status);
        self.status = match kind {
            "ExecutionStarted" | "ExecutionRedriven" => Running,
            "ExecutionSucceeded" => Succeeded,
            "ExecutionFailed" => Failed,
            "ExecutionAborted" => Aborted,
            "ExecutionTimedOut" => TimedOut,
            _ => return before == Running && self.follow_task(event, kind, &json, labels),
        };
        match kind {
            "ExecutionStarted" => before == Unspecified,
            "ExecutionRedriven" => {
                self.redriven_at.push(at);
                matches!(before, Failed | Aborted | TimedOut)
            }
            _ => {
                self.closes.push((self.status, at));
                before == Running
            }
        }
    }

    fn follow_task(
        &mut self,
        event: &proto::HistoryEvent,
        kind: &str,
        json: &Value,
        labels: &mut BTreeMap<i64, Label>,
    ) -> bool {
        let stage =
            ["Task", "LambdaFunction", "Activity"].iter().find_map(|prefix| kind.strip_prefix(prefix));
        let Some(stage) = stage.filter(|stage| !stage.starts_with("State")) else { return true };
        let detail = |name| member(json, name);
        if stage == "Scheduled" {
            let label = label_in(&detail("parameters").or_else(|| detail("input")).unwrap());
            labels.insert(event.id, label.clone());
            let starts_child = detail("resourceType").is_some_and(|service| service == "states");
            return self.attempts.insert(label, Attempt { starts_child, ..Attempt::default() }).is_none();
        }
        let Some(label) = labels.remove(&event.previous_event_id) else { return false };
        let attempt = self.attempts.get_mut(&label).unwrap();
        if matches!(stage, "Started" | "Submitted") {
            labels.insert(event.id, label);
        }
        let result = match stage {
            "Started" => return !std::mem::replace(&mut attempt.is_started, true),
            "Submitted" => return attempt.is_started && !std::mem::replace(&mut attempt.is_submitted, true),
            "Succeeded" => TaskResult::Output(detail("output").unwrap()),
            _ => TaskResult::Error(detail("error").unwrap()),
        };
        attempt.ending = Some((result, millis(event.timestamp)));
        attempt.is_started
    }
}

async fn events(engine: &Engine, arn: &str) -> Vec<proto::HistoryEvent> {
    let mut request = proto::GetExecutionHistoryRequest { execution_arn: arn.into(), ..Default::default() };
    let mut events = Vec::new();
    loop {
        let page = engine.get_execution_history(request.clone()).await.unwrap();
        events.extend(page.events);
        request.next_token = page.next_token;
        if request.next_token.is_none() {
            return events;
        }
    }
}
