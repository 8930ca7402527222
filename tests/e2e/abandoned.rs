//! A call whose task ends without it.

use serde_json::json;
use stepwell_harness::{ROLE_ARN, Store, history, output_of, until};

use crate::definitions::{chain, machine, task, with};
use crate::deployment;

#[tokio::test]
async fn an_abandoned_command_runs_to_its_end() {
    let deployment = deployment(Store::Sqlite).await;
    let script = "touch started; until test -e go; do sleep 0.05; done; touch finished";
    deployment.write(
        "stepwell.toml",
        format!("[functions.slow]\ncommand = ['sh', '-c', '{script}']\ntimeout_seconds = 90"),
    );
    let server = deployment.start(&[]).await;
    let machine_arn = server.api.create("slow", &machine(&[("Work", task("slow"))])).await;
    let execution_arn = server.api.start(&machine_arn, "one", &json!({})).await;
    until("the command to start", || deployment.folder().join("started").exists()).await;
    server.api.call("StopExecution", json!({"executionArn": execution_arn})).await;
    let events = server.api.history(&execution_arn).await;

    deployment.write("go", "");
    until("the command to finish", || deployment.folder().join("finished").exists()).await;
    assert_eq!(server.api.history(&execution_arn).await, events);
}

/// Each way in which an execution runs times out on a call, and then asks for the only permit again.
#[tokio::test]
async fn an_abandoned_call_counts_until_it_ends() {
    let deployment = deployment(Store::Sqlite).await;
    let functions = &deployment.functions;
    let kinds = ["standard", "express", "map", "test", "stopped"];
    let bind = |name| format!("[functions.{name}]\nurl = '{}/{name}'\nconcurrency = 1\n", functions.url());
    deployment.write("stepwell.toml", kinds.map(bind).concat() + &bind("other"));
    let server = deployment.start(&[]).await;
    let (api, held) = (&server.api, json!({"gate": "slow"}));
    let hasty = |name| with(task(name), json!({"TimeoutSeconds": 1, "Arguments": held}));

    let standard_arn = api.create("standard", &machine(&[("Work", hasty("standard"))])).await;
    let express_arn = api.create_of_type("EXPRESS", "express", &machine(&[("Work", hasty("express"))])).await;
    let config = json!({"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "EXPRESS"}});
    let map =
        json!({"Type": "Map", "Items": [1], "ItemProcessor": with(chain(&[("Work", hasty("map"))]), config)});
    let map_arn = api.create("map", &machine(&[("Each", map)])).await;
    let stopped_arn = api.create("stopped", &machine(&[("Work", task("stopped"))])).await;
    let tested = with(hasty("test"), json!({"QueryLanguage": "JSONata", "End": true})).to_string();
    let (standard, express, map, test, ()) = tokio::join!(
        async { api.closed(&api.start(&standard_arn, "one", &json!({})).await).await },
        api.call("StartSyncExecution", json!({"stateMachineArn": express_arn})),
        async { api.closed(&api.start(&map_arn, "one", &json!({})).await).await },
        api.call("TestState", json!({"definition": tested, "roleArn": ROLE_ARN})),
        async {
            let execution_arn = api.start(&stopped_arn, "one", &held).await;
            functions.until("the call", |calls| calls.iter().any(|call| call.path == "/stopped")).await;
            api.call("StopExecution", json!({"executionArn": execution_arn})).await;
        },
    );
    assert_eq!([&standard["error"], &express["error"], &test["error"]], ["States.Timeout"; 3]);
    assert_eq!(map["status"], "FAILED");

    // The turn that starts an execution also starts each call that has a permit.
    let branches = kinds.iter().chain(&["other"]).map(|name| chain(&[(*name, task(name))]));
    let parallel = json!({"Type": "Parallel", "Branches": branches.collect::<Vec<_>>()});
    let later_arn =
        api.start(&api.create("later", &machine(&[("All", parallel)])).await, "one", &json!(1)).await;
    api.event(&later_arn, "LambdaFunctionSucceeded").await;
    assert_eq!(history::count(&api.history(&later_arn).await, "LambdaFunctionStarted"), 1);

    functions.open("slow");
    assert_eq!(output_of(&api.closed(&later_arn).await), json!([1, 1, 1, 1, 1, 1]));
}
