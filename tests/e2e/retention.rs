//! What is removed once it has been closed for long enough, and what never is.

use serde_json::{Value, json};
use stepwell_harness::{Api, Store, eventually, text, until};
use stepwell_testing::Postgres;

use crate::definitions::{chain, machine, pass, task, with};
use crate::serving;

/// About two seconds.
const BRIEFLY: &[&str] = &["--retention-days", "0.00002"];

on_both_stores!(what_runs_or_can_be_redriven_outlives_its_retention);

async fn until_gone(api: &Api, operation: &str, request: Value) {
    eventually("the removal", || async { api.try_call(operation, request.clone()).await.err() }).await;
}

fn map_of(child: Value) -> Value {
    let config = json!({"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}});
    machine(&[("Each", json!({"Type": "Map", "ItemProcessor": with(chain(&[("Child", child)]), config)}))])
}

async fn what_runs_or_can_be_redriven_outlives_its_retention(store: Store) {
    let (deployment, server) = serving(store, BRIEFLY).await;
    let api = &server.api;
    let (plain, mapping) = (
        api.create("plain", &machine(&[("Work", task("work"))])).await,
        api.create("mapping", &map_of(task("work"))).await,
    );
    let running = api.start(&plain, "running", &json!({"gate": "later"})).await;
    let failed = api.start(&plain, "failed", &json!({"fail": "Declined"})).await;
    let failed_parent =
        api.start(&mapping, "failed", &json!([{}, {"fail": "Declined", "sleepMs": 500}])).await;
    api.closed(&failed_parent).await;
    let succeeded = api.start(&plain, "succeeded", &json!({})).await;
    until_gone(api, "DescribeExecution", json!({"executionArn": succeeded})).await;

    assert_eq!(api.describe(&running).await["status"], "RUNNING");
    let run = &api.event(&failed_parent, "MapRunStarted").await["mapRunStartedEventDetails"]["mapRunArn"];
    let children = api.list("ListExecutions", json!({"mapRunArn": run}), "executions").await;
    assert_eq!(children.len(), 2);
    for child in &children {
        assert!(!api.history(&text(&child["executionArn"])).await.is_empty());
    }
    for execution in [&failed, &failed_parent] {
        api.call("RedriveExecution", json!({"executionArn": execution})).await;
    }
    api.start(&plain, "succeeded", &json!({"gate": "later"})).await;
    deployment.functions.open("later");
    until_gone(api, "DescribeExecution", json!({"executionArn": running})).await;
}

#[tokio::test]
async fn ninety_days_after_their_close_executions_leave_no_row() {
    let (deployment, mut server) = serving(Store::Postgres, &[]).await;
    let sql = |sql: &str| {
        Postgres::shared().query(deployment.database_url.as_ref().unwrap(), sql).trim().to_owned()
    };
    let api = server.api.clone();
    let plain = api
        .create("plain", &machine(&[("Work", with(task("work"), json!({"Assign": {"seen": true}})))]))
        .await;
    let mapping = api.create("mapping", &map_of(pass(0))).await;
    for number in 0..70 {
        let input = if number % 2 == 0 { json!({}) } else { json!({"fail": "Declined"}) };
        api.call("Stepwell.RunExecution", json!({"stateMachineArn": plain, "input": input.to_string()}))
            .await;
    }
    api.closed(&api.start(&mapping, "parent", &json!([1, 2, 3])).await).await;
    let recent = api.start(&plain, "recent", &json!({})).await;
    api.closed(&recent).await;
    server.kill();
    let age = "86400000::bigint * CASE WHEN full_name = 'plain:recent' THEN 89 ELSE 91 END";
    sql(&format!("UPDATE executions SET listed_at = listed_at - {age}, stopped_at = stopped_at - {age}"));

    let server = deployment.start(&[]).await;
    let rows = "SELECT (SELECT count(*) FROM executions), (SELECT count(DISTINCT execution) FROM event_log),
                       (SELECT count(*) FROM state_parts), (SELECT count(*) FROM members), (SELECT count(*) FROM live_executions)";
    until("every old row to go", || sql(rows) == "1|1|0|0|0").await;
    assert_eq!(server.api.describe(&recent).await["status"], "SUCCEEDED");
}
