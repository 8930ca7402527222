//! What a frozen store holds: something of every stored form.

use serde_json::{Value, json};
use stepwell_harness::{Api, Deployment, eventually, text};

use crate::definitions::{callback, chain, child, machine, pass, task, with};

/// Timers of this length are pending in the frozen store, and due once it is thawed.
pub const TIMER_SECONDS: u64 = 60;

fn ask() -> Value {
    with(callback(), json!({"Output": "{% {'asked': $states.input, 'answer': $states.result} %}"}))
}

/// Fails until it is redriven, unless its input is 1 or 3.
fn fragile() -> Value {
    let fail = "{% $not($states.input in [1, 3]) and $states.context.Execution.RedriveCount = 0 ? 'NotYet' : null %}";
    with(task("work"), json!({"Arguments": {"fail": fail}, "Output": "{% $states.input %}"}))
}

fn map(processor: &[(&str, Value)], distributed: Option<&str>) -> Value {
    let config = distributed
        .map_or(json!({}), |kind| json!({"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": kind}}));
    json!({"Type": "Map", "Items": [1, 2, 3], "MaxConcurrency": 2, "ItemProcessor": with(chain(processor), config)})
}

struct Filling<'a> {
    api: &'a Api,
    /// By name.
    executions: Value,
}

impl Filling<'_> {
    /// Starts a machine of its own, and waits until its history has `count` events of this type.
    async fn add(
        &mut self,
        name: &str,
        definition: Value,
        input: Value,
        (count, kind): (usize, &str),
    ) -> String {
        let arn = self.api.start(&self.api.create(name, &definition).await, "one", &input).await;
        self.until(&arn, count, kind).await;
        self.executions[name] = arn.as_str().into();
        arn
    }

    async fn until(&self, arn: &str, count: usize, kind: &str) {
        eventually(&format!("{kind} in {arn}"), || async {
            (stepwell_harness::history::count(&self.api.history(arn).await, kind) >= count).then_some(())
        })
        .await;
    }

    async fn redrive(&self, arn: &str, awaited: &str) {
        self.api.call("RedriveExecution", json!({"executionArn": arn})).await;
        self.until(arn, 1, awaited).await;
    }
}

/// Gives the executions by name: `still` ones do not change until they are acted on, and `moving` ones do.
pub async fn fill(api: &Api, deployment: &Deployment) -> Value {
    let mut filling = Filling { api, executions: json!({}) };
    let (succeeded, failed, asked) =
        ((1, "ExecutionSucceeded"), (1, "ExecutionFailed"), (1, "TaskSubmitted"));
    let (none, sleep) = (json!({}), json!({"Type": "Wait", "Seconds": 86_400}));
    let keep = with(task("work"), json!({"Assign": {"kept": "{% $states.input %}"}}));
    let recall = pass("{% {'kept': $kept, 'then': $states.input} %}");

    let order = json!({"customer": "Zoë", "total": 12.5, "lines": [1, null]});
    filling
        .add(
            "succeeded",
            machine(&[("Keep", keep.clone()), ("Recall", recall.clone())]),
            order.clone(),
            succeeded,
        )
        .await;
    let declined = json!({"StartAt": "No", "States": {"No": {"Type": "Fail", "Error": "Declined", "Cause": "No funds"}}});
    filling.add("declined", declined, none.clone(), failed).await;
    let late = with(machine(&[("Sleep", sleep.clone())]), json!({"TimeoutSeconds": 1}));
    filling.add("timed-out", late, none.clone(), (1, "ExecutionTimedOut")).await;
    let stopped = filling.add("stopped", machine(&[("Ask", ask())]), none.clone(), asked).await;
    api.call("StopExecution", json!({"executionArn": stopped, "error": "Enough", "cause": "By hand"})).await;
    deployment.functions.take_calls().await;

    filling
        .add(
            "failed",
            machine(&[("Keep", keep.clone()), ("Try", fragile()), ("Recall", recall.clone())]),
            order.clone(),
            failed,
        )
        .await;
    let redriven = filling.add("redriven", machine(&[("Try", fragile())]), none.clone(), failed).await;
    filling.redrive(&redriven, "ExecutionSucceeded").await;
    let redriven = filling
        .add("redriven-asks", machine(&[("Try", fragile()), ("Ask", ask())]), none.clone(), failed)
        .await;
    filling.redrive(&redriven, "TaskSubmitted").await;
    let fixed = filling.add("fixed", machine(&[("Try", fragile())]), none.clone(), failed).await;
    let machine_arn = api.describe(&fixed).await["stateMachineArn"].take();
    let fix = machine(&[("Try", fragile()), ("Ask", ask())]).to_string();
    let update = json!({"stateMachineArn": machine_arn, "definition": fix, "publish": true});
    let version = api.call("UpdateStateMachine", update).await["stateMachineVersionArn"].take();
    api.call("Stepwell.RedriveOntoFix", json!({"executionArn": fixed, "fix": {"stateMachineArn": version}}))
        .await;
    filling.until(&fixed, 1, "TaskSubmitted").await;

    let routes = json!([{"stateMachineVersionArn": version, "weight": 100}]);
    let alias =
        api.call("CreateStateMachineAlias", json!({"name": "live", "routingConfiguration": routes})).await;
    let tags = json!([{"key": "team", "value": "payments"}, {"key": "stepwell:search", "value": "customer"}]);
    api.call("TagResource", json!({"resourceArn": machine_arn, "tags": tags})).await;
    let by_alias = api.start(&text(&alias["stateMachineAliasArn"]), "by-alias", &order).await;
    filling.until(&by_alias, 1, "ExecutionFailed").await;
    filling.executions["by-alias"] = by_alias.into();

    filling.add("asks", machine(&[("Keep", keep), ("Ask", ask()), ("Recall", recall)]), order, asked).await;
    let branches =
        json!({"Type": "Parallel", "Branches": [chain(&[("Done", pass(1))]), chain(&[("Ask", ask())])]});
    filling.add("parallel", machine(&[("Both", branches)]), none.clone(), asked).await;
    filling
        .add("map", machine(&[("Each", map(&[("Ask", ask())], None))]), none.clone(), (2, "TaskSubmitted"))
        .await;
    filling
        .add("map-failed", machine(&[("Each", map(&[("Try", fragile())], None))]), none.clone(), failed)
        .await;
    for (name, bytes) in [("large", 200_000), ("past-aws-s-limit", 400_000)] {
        let states = [("Ask", ask()), ("Work", task("work"))];
        filling.add(name, machine(&states), json!({"text": "0123456789".repeat(bytes / 10)}), asked).await;
    }
    let inner = api.create("child", &machine(&[("Ask", ask())])).await;
    let nested = with(child(&inner, ".sync:2"), json!({"Output": "{% $states.result.Output %}"}));
    filling.add("parent", machine(&[("Call", nested)]), none.clone(), asked).await;

    for kind in ["STANDARD", "EXPRESS"] {
        let run = |state| machine(&[("Each", map(&[("Item", state)], Some(kind)))]);
        filling.add(&format!("run-{kind}"), run(task("work")), none.clone(), succeeded).await;
        filling.add(&format!("run-{kind}-failed"), run(fragile()), none.clone(), failed).await;
    }
    let run = machine(&[("Each", map(&[("Ask", ask())], Some("STANDARD")))]);
    filling.add("run-asks", run, none.clone(), (1, "MapRunStarted")).await;

    let activity = api.call("CreateActivity", json!({"name": "pack"})).await["activityArn"].take();
    let pack = machine(&[("Pack", json!({"Type": "Task", "Resource": activity}))]);
    filling.add("activity-taken", pack.clone(), none.clone(), (1, "ActivityScheduled")).await;
    let taken = api.call("GetActivityTask", json!({"activityArn": activity})).await["taskToken"].take();
    filling.add("activity-offered", pack, none.clone(), (1, "ActivityScheduled")).await;
    let still = filling.executions.take();

    filling
        .add(
            "sleeps",
            machine(&[("Sleep", json!({"Type": "Wait", "Seconds": TIMER_SECONDS}))]),
            json!(1),
            (1, "WaitStateEntered"),
        )
        .await;
    let retry = json!([{"ErrorEquals": ["States.ALL"], "IntervalSeconds": TIMER_SECONDS}]);
    let flaky = json!({"Arguments": {"fail": "{% $states.context.State.RetryCount = 0 ? 'Flaky' : null %}"}, "Retry": retry});
    filling
        .add(
            "retries",
            machine(&[("Work", with(task("work"), flaky))]),
            none.clone(),
            (1, "LambdaFunctionFailed"),
        )
        .await;
    let gated = json!({"gate": "thawed"});
    for function in ["work", "idempotent-work"] {
        let name = format!("{function}-in-doubt");
        filling
            .add(&name, machine(&[("Work", task(function))]), gated.clone(), (1, "LambdaFunctionStarted"))
            .await;
    }
    let sleepers = api.create("sleepers", &machine(&[("Sleep", sleep)])).await;
    for name in ["a", "b"] {
        filling.executions[format!("sleeper-{name}")] = api.start(&sleepers, name, &none).await.into();
    }
    let stop = json!({"action": "STOP", "filter": {"stateMachineArn": sleepers}, "rate": 1.0 / TIMER_SECONDS as f64});
    let job = json!({"jobId": api.call("Stepwell.StartBulkJob", stop).await["job"]["jobId"]});
    eventually("the bulk job's first stop", || async {
        (api.call("Stepwell.DescribeBulkJob", job.clone()).await["job"]["doneCount"] == 1).then_some(())
    })
    .await;
    let express = api.create_of_type("EXPRESS", "express", &machine(&[("Work", task("work"))])).await;
    api.start(&express, "one", &json!({"gate": "thawed", "kind": "express"})).await;

    let tokens = |calls: &[stepwell_harness::Call]| -> Vec<Value> {
        calls.iter().filter_map(|call| call.payload.get("token").cloned()).collect()
    };
    let has_all =
        |calls: &[_]| tokens(calls).len() == 11 && calls.iter().any(|call| call.payload["kind"] == "express");
    deployment.functions.until("every token, and the Express call", has_all).await;
    let tokens = [tokens(&deployment.functions.calls()), vec![taken]].concat();
    json!({"still": still, "moving": filling.executions, "tokens": tokens, "activityArn": activity, "bulkJob": job})
}
