//! The settings that belong to the cluster, whatever one node is started with.

use serde_json::{Value, json};
use stepwell_harness::{Api, Deployment, Server, Store, eventually, output_of, run};

use crate::definitions::{callback, child, machine, pass, task};
use crate::{deployment, serving};

on_both_stores!(the_first_node_s_region_and_account_hold, a_restart_without_the_limits_fails_nothing);

/// About two seconds.
const BRIEFLY: &[&str] = &["--retention-days", "0.00002"];

async fn settings(api: &Api) -> Value {
    api.call("Stepwell.DescribeCluster", json!({})).await["settings"].take()
}

async fn command(deployment: &Deployment, server: &Server, arguments: &[&str]) -> String {
    let mut command = deployment.stepwell(arguments);
    command.env("STEPWELL_SERVER", server.api.url().await);
    run(command).await.success()
}

async fn the_first_node_s_region_and_account_hold(store: Store) {
    let (deployment, mut first) =
        serving(store, &["--region", "eu-west-1", "--account", "210987654321"]).await;
    let inner = first.api.create("inner", &machine(&[("Done", pass(7))])).await;
    let outer = first.api.create("outer", &machine(&[("Call", child(&inner, ".sync:2"))])).await;
    first.kill();

    run(deployment.node(&["--region", "us-east-1"]))
        .await
        .assert_fails_saying(&["region is eu-west-1", "us-east-1"]);
    let mut contrary = deployment.node(&[]);
    contrary.env("STEPWELL_ACCOUNT", "123456789012");
    run(contrary).await.assert_fails_saying(&["account is 210987654321"]);
    deployment.write("contrary.toml", "region = 'us-west-2'");
    run(deployment.node(&["--config", "contrary.toml"])).await.assert_fails_saying(&["region is eu-west-1"]);

    let mut ambient = deployment.node(&[]);
    ambient.envs([("AWS_DEFAULT_REGION", "ap-south-1"), ("AWS_ACCOUNT_ID", "111111111111")]);
    let api = &deployment.start_command(ambient).await;
    assert_eq!(
        output_of(&api.api.call("Stepwell.RunExecution", json!({"stateMachineArn": outer})).await)["Output"],
        7
    );
}

#[tokio::test]
async fn neither_migrate_nor_a_start_that_fails_records_anything() {
    let deployment = deployment(Store::Postgres).await;
    let mut migrate =
        deployment.stepwell(&["migrate", "--database-url", deployment.database_url.as_ref().unwrap()]);
    migrate.env("STEPWELL_REGION", "eu-west-1");
    run(migrate).await.success();
    run(deployment.node(&["--region", "eu-west-2", "--listen", "8083"])).await.assert_fails_saying(&["8083"]);

    let server = deployment.start(&["--region", "eu-west-3"]).await;
    let usual = json!({"retentionDays": 90.0, "maxPayloadBytes": 262144, "maxHistoryEvents": 25000});
    assert_eq!(settings(&server.api).await, usual);
}

async fn a_restart_without_the_limits_fails_nothing(store: Store) {
    let (deployment, mut first) =
        serving(store, &["--max-payload-bytes", "1000000", "--max-history-events", "30000"]).await;
    let wait = crate::definitions::with(callback(), json!({"Output": "{% $states.input %}"}));
    let machine_arn = first.api.create("m", &machine(&[("Wait", wait), ("Work", task("work"))])).await;
    let input = json!({"text": "x".repeat(600_000)});
    let arn = first.api.start(&machine_arn, "large", &input).await;
    first.api.event(&arn, "TaskSubmitted").await;
    first.kill();

    let server = deployment.start(&["--max-history-events", "26000"]).await;
    let api = &server.api;
    let token = &deployment.functions.nth_call(0).await.payload["token"];
    api.call("SendTaskSuccess", json!({"taskToken": token, "output": "{}"})).await;
    assert!(output_of(&api.closed(&arn).await) == input);
    assert_eq!(settings(api).await["maxHistoryEvents"], 30000);
    assert!(server.log().contains("`stepwell cluster set --max-history-events 26000`"));

    command(&deployment, &server, &["cluster", "set", "--max-payload-bytes", "262144"]).await;
    let large = json!({"stateMachineArn": machine_arn, "input": input.to_string()});
    assert_eq!(api.refusal("StartExecution", large).await, "ValidationException");
    assert!(output_of(&api.describe(&arn).await) == input, "what is stored stays readable");
    assert!(api.history(&arn).await.len() > 5);
    let too_low = json!({"maxPayloadBytes": 1000});
    assert_eq!(api.refusal("Stepwell.UpdateClusterSettings", too_low).await, "ValidationException");
}

#[tokio::test]
async fn a_worker_that_has_not_heard_of_a_raised_limit_fails_nothing() {
    for kind in ["STANDARD", "EXPRESS"] {
        let (deployment, _worker) =
            serving(Store::Postgres, &["--role", "worker", "--lease-seconds", "3600"]).await;
        let front = deployment.start(&["--role", "api", "--max-payload-bytes", "1000000"]).await;
        let twice = machine(&[("First", task("work")), ("Second", task("work"))]);
        let machine_arn = front.api.create_of_type(kind, "m", &twice).await;
        let input = json!({"text": "x".repeat(600_000)});
        front.api.start(&machine_arn, "large", &input).await;
        assert!(deployment.functions.nth_call(1).await.payload == input);
    }
}

#[tokio::test]
async fn only_a_command_shortens_the_retention() {
    let (deployment, mut first) = serving(Store::Postgres, BRIEFLY).await;
    let keeper = deployment.start(&["--role", "api", "--retention-days", "0"]).await;
    let api = &keeper.api;
    let arn = api.start(&api.create("m", &machine(&[("Done", pass(0))])).await, "kept", &json!({})).await;
    api.closed(&arn).await;
    first.restart().await;
    assert!(first.log().contains("`stepwell cluster set --retention-days 0.00002`"));
    let _forgetful = deployment.start(&[]).await;
    assert_eq!(settings(api).await["retentionDays"], 0.0);
    assert!(command(&deployment, &keeper, &["status"]).await.contains("for ever"));
    // Long enough for a worker to become the steward and sweep.
    tokio::time::sleep(std::time::Duration::from_secs(7)).await;
    assert_eq!(api.describe(&arn).await["status"], "SUCCEEDED");

    command(&deployment, &keeper, &[&["cluster", "set"], BRIEFLY].concat()).await;
    eventually("the removal", || async {
        api.try_call("DescribeExecution", json!({"executionArn": arn})).await.err()
    })
    .await;
}

#[tokio::test]
async fn an_unrecorded_limit_fails_no_execution_that_holds_a_large_variable() {
    let (deployment, mut first) = serving(Store::Postgres, &["--max-payload-bytes", "1000000"]).await;
    let keep = json!({"Type": "Pass", "Assign": {"large": "{% $pad('', 400000) %}"}});
    let definition = machine(&[("Keep", keep), ("Wait", callback()), ("Use", pass("{% $large %}"))]);
    let arn = first.api.start(&first.api.create("m", &definition).await, "one", &json!({})).await;
    first.api.event(&arn, "TaskSubmitted").await;
    first.kill();
    let as_format_1_left_it = "UPDATE stepwell_cluster SET first_version = 1, settings = NULL";
    stepwell_testing::Postgres::shared()
        .query(deployment.database_url.as_ref().unwrap(), as_format_1_left_it);

    let server = deployment.start(&[]).await;
    let token = &deployment.functions.nth_call(0).await.payload["token"];
    server.api.call("SendTaskSuccess", json!({"taskToken": token, "output": "{}"})).await;
    assert!(output_of(&server.api.closed(&arn).await) == " ".repeat(400_000));
}
