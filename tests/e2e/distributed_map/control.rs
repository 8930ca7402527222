//! Changing and ending a Map Run while it runs.

use serde_json::{Value, json};
use stepwell_harness::{Call, Store, eventually, history, output_of, text};

use super::{KINDS, children, counts, describe_run, each, map_run_arn, map_state, run_when, start, work};
use crate::serving;

on_both_stores!(
    limits_change_while_it_runs,
    a_stop_aborts_standard_children_and_waits_for_express_ones,
    a_failed_sibling_aborts_it_and_a_deletion_removes_it
);

async fn limits_change_while_it_runs(store: Store) {
    let (deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    for kind in KINDS {
        let mut items = vec![json!({"gate": kind}); 40];
        items[39]["fail"] = "Bad".into();
        let execution =
            start(api, kind, map_state(kind, work(), json!({"MaxConcurrency": 3})), items.into()).await;
        let run = map_run_arn(api, &execution).await;
        for limit in [3, 25] {
            api.call(
                "UpdateMapRun",
                json!({"mapRunArn": run, "maxConcurrency": limit, "toleratedFailureCount": 1}),
            )
            .await;
            let calls = |calls: &[Call]| calls.iter().filter(|call| call.payload["gate"] == kind).count();
            deployment.functions.until("the children's calls", |all| calls(all) >= limit).await;
            let described = describe_run(api, &run).await;
            assert_eq!(
                counts(&described, "itemCounts"),
                json!({"running": limit, "pending": 40 - limit, "total": 40})
            );
            assert_eq!(
                (&described["maxConcurrency"], calls(&deployment.functions.calls())),
                (&json!(limit), limit)
            );
        }
        for bad in [
            json!({"maxConcurrency": -1}),
            json!({"toleratedFailureCount": -1}),
            json!({"toleratedFailurePercentage": 100.5}),
        ] {
            let mut request = bad;
            request["mapRunArn"] = run.clone().into();
            assert_eq!(api.refusal("UpdateMapRun", request).await, "ValidationException");
        }
        deployment.functions.open(kind);
        assert_eq!(output_of(&api.closed(&execution).await)[39]["Error"], "Bad");
        assert_eq!(
            api.refusal("UpdateMapRun", json!({"mapRunArn": run, "maxConcurrency": 1})).await,
            "ValidationException"
        );
    }
}

async fn a_stop_aborts_standard_children_and_waits_for_express_ones(store: Store) {
    let (deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    for (kind, ending) in [("STANDARD", "aborted"), ("EXPRESS", "succeeded")] {
        let items = vec![json!({"gate": kind}); 5];
        let execution =
            start(api, kind, map_state(kind, work(), json!({"MaxConcurrency": 2})), items.into()).await;
        let run = map_run_arn(api, &execution).await;
        run_when(api, &run, "two children", |run| run["itemCounts"]["running"] == 2).await;
        api.call("StopExecution", json!({"executionArn": execution})).await;
        if kind == "EXPRESS" {
            // Its answer shows that the run has read the order to stop, which was posted before.
            api.call("UpdateMapRun", json!({"mapRunArn": run})).await;
            deployment.functions.open(kind);
        }
        let aborted = run_when(api, &run, "the run to end", |run| run["status"] != "RUNNING").await;
        assert_eq!(aborted["status"], "ABORTED");
        assert_eq!(
            counts(&aborted, "itemCounts"),
            json!({ending: 2, "pending": 3, "total": 5, "resultsWritten": 2})
        );
        assert_eq!(
            each(&children(api, &run, json!({})).await, "status"),
            json!(vec![ending.to_uppercase(); 2])
        );
    }
}

async fn a_failed_sibling_aborts_it_and_a_deletion_removes_it(store: Store) {
    let (deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let inner = map_state(
        "STANDARD",
        json!({"Type": "Wait", "Seconds": 3600, "End": true}),
        json!({"Label": "inner"}),
    );
    let mut sibling = work();
    sibling["Parameters"] = json!({"gate.$": "$.gate", "fail": "Bad"});
    let branches = [
        super::machine(map_state("STANDARD", inner, json!({"ItemsPath": "$.all"}))),
        json!({"StartAt": "Sibling", "States": {"Sibling": sibling}}),
    ];
    let definition = json!({"StartAt": "Both", "States": {"Both": {"Type": "Parallel", "Branches": branches, "End": true}}});
    for name in ["failed", "deleted"] {
        let machine = api.create(name, &definition).await;
        let execution = api.start(&machine, "run", &json!({"gate": name, "all": [[1, 2]]})).await;
        let outer = map_run_arn(api, &execution).await;
        run_when(api, &outer, "a child", |run| run["itemCounts"]["running"] == 1).await;
        let child = text(&children(api, &outer, json!({})).await[0]["executionArn"]);
        let is_started =
            || async { api.try_call("DescribeExecution", json!({"executionArn": child})).await.ok() };
        eventually("the child to start", is_started).await;
        let inner = map_run_arn(api, &child).await;
        run_when(api, &inner, "its children", |run| run["itemCounts"]["running"] == 2).await;

        if name == "failed" {
            deployment.functions.open(name);
            api.closed(&execution).await;
            let events: Vec<Value> = api.history(&execution).await;
            assert_eq!(
                (history::count(&events, "MapRunAborted"), history::count(&events, "MapStateAborted")),
                (1, 1)
            );
        } else {
            api.call("DeleteStateMachine", json!({"stateMachineArn": machine})).await;
            // Its next transition is an hour away.
            api.call("StopExecution", json!({"executionArn": execution})).await;
        }
        for (run, size) in [(&outer, 1), (&inner, 2)] {
            let aborted = run_when(api, run, "the run to be aborted", |run| run["status"] == "ABORTED").await;
            assert_eq!(aborted["itemCounts"]["aborted"], size);
        }
        if name == "deleted" {
            // Using the name again purges the execution that had it, with all that is beneath it.
            let request = json!({"stateMachineArn": machine});
            eventually("the name to be free", || async {
                api.try_call("DescribeStateMachine", request.clone()).await.err()
            })
            .await;
            api.start(&api.create(name, &definition).await, "run", &json!({"gate": name, "all": []})).await;
            for run in [&outer, &inner] {
                let is_gone =
                    || async { api.try_call("DescribeMapRun", json!({"mapRunArn": run})).await.err() };
                assert_eq!(eventually("the run to be deleted", is_gone).await.name, "ResourceNotFound");
            }
            assert_eq!(
                api.refusal("DescribeExecution", json!({"executionArn": child})).await,
                "ExecutionDoesNotExist"
            );
        }
    }
}
