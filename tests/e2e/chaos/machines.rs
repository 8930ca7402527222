//! The workflows. Every task is retried until it succeeds, so an execution that nobody stops ends well.

use serde_json::{Value, json};

use crate::definitions::{chain, machine, service, task, with};

pub const ACTIVITY_ARN: &str = "arn:aws:states:us-east-1:123456789012:activity:pack";

/// The state whose call shows that an Express execution ran to its end, or that an event arrived.
pub const LAST_STATE: &str = "Last";

/// Tells each attempt in the run from every other.
const LABEL: &str = "{% ($c := $states.context; $c.Execution.Name & '/' & $c.State.Name & '/' & $states.input.item \
                     & '/' & $c.Execution.RedriveCount & '/' & $c.State.RetryCount) %}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    Chain,
    Fan,
    Callbacks,
    Activity,
    Parent,
    Child,
    /// Fails until it is redriven.
    Fragile,
    Express,
    /// Closes as soon as its event is accepted.
    Event,
}

use Machine::*;

impl Machine {
    pub const ALL: [Self; 9] = [Chain, Fan, Callbacks, Activity, Parent, Child, Fragile, Express, Event];

    /// What clients start.
    pub const MIX: [Self; 11] =
        [Chain, Chain, Chain, Fan, Callbacks, Activity, Parent, Fragile, Express, Express, Event];

    pub fn arn(self) -> String {
        format!("arn:aws:states:us-east-1:123456789012:stateMachine:{self:?}")
    }

    pub fn definition(self) -> Value {
        let work = || call("work", Value::Null);
        let wait = json!({"Type": "Wait", "Seconds": 1});
        let parallel = |left: &[_], right: &[_]| json!({"Type": "Parallel", "Branches": [chain(left), chain(right)], "Output": {}});
        let map = |state| json!({"Type": "Map", "Items": [{"item": 1}, {"item": 2}, {"item": 3}], "ItemProcessor": chain(&[("Item", state)]), "Output": {}});
        let failing = |condition: &str, error: &str| {
            call("work", format!("{{% $states.context.{condition} ? '{error}' : null %}}").into())
        };
        machine(&match self {
            Chain => vec![("A", work()), ("B", call("idempotent-work", Value::Null)), ("C", work())],
            Fan => {
                let flaky = failing("State.RetryCount = 0", "Flaky");
                vec![("Both", parallel(&[("Flaky", flaky), ("Pause", wait)], &[("Each", map(work()))]))]
            }
            Callbacks => {
                let payload = json!({"attempt": LABEL, "token": "{% $states.context.Task.Token %}"});
                let arguments = json!({"FunctionName": "work", "Payload": payload});
                vec![("Each", map(retried(service("lambda:invoke.waitForTaskToken", arguments))))]
            }
            Activity => {
                let pack = json!({"Type": "Task", "Resource": ACTIVITY_ARN, "Arguments": {"attempt": LABEL}});
                vec![("Pack", retried(pack)), ("A", work())]
            }
            Parent => {
                let arguments = json!({"StateMachineArn": Child.arn(), "Input": {"attempt": LABEL}});
                let child = with(service("states:startExecution.sync:2", arguments), json!({"Output": {}}));
                vec![("Both", parallel(&[("Child", child)], &[("A", work())]))]
            }
            Child => vec![("A", work())],
            Fragile => {
                vec![("A", work()), ("B", failing("Execution.RedriveCount = 0", "NotYet")), ("C", work())]
            }
            Express => vec![("A", work()), (LAST_STATE, work())],
            Event => {
                let payload = json!({"attempt": LABEL, "isEvent": true, "sleepMs": 200});
                let arguments =
                    json!({"FunctionName": "work", "InvocationType": "Event", "Payload": payload});
                vec![(LAST_STATE, retried(service("lambda:invoke", arguments)))]
            }
        })
    }
}

fn call(function: &str, error: Value) -> Value {
    retried(with(task(function), json!({"Arguments": {"attempt": LABEL, "fail": error, "sleepMs": 20}})))
}

/// The timeout is for a token that was lost with its call, or with a poll's reply.
fn retried(state: Value) -> Value {
    let retry = json!([
        {"ErrorEquals": ["NotYet"], "MaxAttempts": 0},
        {"ErrorEquals": ["States.ALL"], "MaxAttempts": 100, "BackoffRate": 1, "JitterStrategy": "FULL"},
    ]);
    with(state, json!({"Retry": retry, "TimeoutSeconds": 6, "Output": "{% $states.input %}"}))
}
