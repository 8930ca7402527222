//! A machine's figures over time.

use serde_json::{Value, json};
use stepwell_harness::{Api, Signal, Store, eventually, text};

use crate::definitions::{chain, machine, pass, task, with};
use crate::everyday::stepwell;
use crate::serving;

on_both_stores!(figures_follow_what_happened_and_outlive_the_node);

fn orders() -> Value {
    let recovery = json!({
        "Retry": [{"ErrorEquals": ["Busy"], "MaxAttempts": 2}],
        "Catch": [{"ErrorEquals": ["Busy"], "Next": "Ship"}],
    });
    machine(&[("Charge", with(task("work"), recovery)), ("Ship", pass(1))])
}

async fn insights(api: &Api, arn: &str, more: Value) -> Value {
    api.call("Stepwell.DescribeInsights", with(json!({"stateMachineArn": arn}), more)).await
}

fn pick(object: &Value, members: &[&str]) -> Value {
    members.iter().map(|member| object[member].clone()).collect()
}

fn outcomes(figures: &Value) -> Value {
    pick(figures, &["started", "succeeded", "failed", "timedOut", "aborted"])
}

fn states(insights: &Value) -> Value {
    let states = insights["states"].as_array().unwrap().iter();
    states
        .map(|state| pick(state, &["stateName", "visits", "failures", "interruptions", "retries"]))
        .collect()
}

fn names(examples: &Value) -> Vec<String> {
    examples.as_array().unwrap().iter().map(|example| text(&example["name"])).collect()
}

async fn figures_follow_what_happened_and_outlive_the_node(store: Store) {
    let (deployment, mut server) = serving(store, &["--wait-time-scale", "0"]).await;
    let api = server.api.clone();
    let arn = api.create("orders", &orders()).await;
    let stopped = api.start(&arn, "stopped", &json!({"gate": "later"})).await;
    deployment.functions.nth_call(0).await;
    api.call("StopExecution", json!({"executionArn": stopped})).await;
    deployment.functions.open("later");
    for (name, input) in [
        ("slow", json!({"sleepMs": 300})),
        ("caught", json!({"fail": "Busy"})),
        ("failed", json!({"fail": "Declined"})),
    ] {
        api.closed(&api.start(&arn, name, &input).await).await;
    }
    let failed = stepwell_harness::execution_arn(&arn, "failed");
    api.call("RedriveExecution", json!({"executionArn": failed})).await;
    api.closed(&failed).await;
    let slow = api.describe(&stepwell_harness::execution_arn(&arn, "slow")).await;
    let slow_millis =
        ((slow["stopDate"].as_f64().unwrap() - slow["startDate"].as_f64().unwrap()) * 1000.0).round();
    server.signal(Signal::TERM);
    server.exit_status().await;
    server.restart().await;

    for (window, period_count, seconds) in [("HOUR", 60, 60), ("DAY", 96, 900), ("WEEK", 84, 7200)] {
        let all = insights(&api, &arn, json!({"window": window})).await;
        assert_eq!(outcomes(&all["total"]), json!([4, 2, 2, 0, 1]), "{window}");
        assert_eq!(states(&all), json!([["Charge", 5, 3, 1, 2], ["Ship", 2, 0, 0, 0]]));
        let periods = all["periods"].as_array().unwrap();
        assert_eq!((periods.len(), &all["periodSeconds"]), (period_count, &json!(seconds)));
        let lately: u64 =
            periods.iter().rev().take(3).map(|period| period["started"].as_u64().unwrap()).sum();
        assert_eq!((lately, names(&all["failed"])), (4, vec!["failed".to_owned()]));
        let example =
            all["slowest"].as_array().unwrap().iter().find(|example| example["name"] == "slow").unwrap();
        assert_eq!(example["durationMillis"].as_f64(), Some(slow_millis));
        assert_eq!(all["total"]["durations"]["maxMillis"], all["slowest"][0]["durationMillis"]);
    }
    let charge = insights(&api, &arn, json!({"stateName": "Charge"})).await;
    assert_eq!(
        [names(&charge["failed"]), names(&charge["retried"])],
        [vec!["failed", "caught"], vec!["caught"]]
    );
    let printed =
        stepwell(&deployment, &server, &["insights", "orders", "--state", "Charge"]).await.success();
    assert!(printed.contains("Started    4") && printed.contains("retried  orders/caught"), "{printed}");
}

#[tokio::test]
async fn every_node_s_counts_add_up_with_express_runs_and_map_run_children() {
    let (deployment, first) = serving(Store::Postgres, &[]).await;
    let second = deployment.start(&[]).await;
    let quick = first.api.create_of_type("EXPRESS", "quick", &orders()).await;
    for api in [&first.api, &second.api, &second.api] {
        api.call("StartSyncExecution", json!({"stateMachineArn": quick})).await;
    }
    let config = json!({"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}});
    let each = json!({"Type": "Map", "ItemProcessor": with(chain(&[("Child", pass(0))]), config)});
    let mapping = first.api.create("mapping", &machine(&[("Each", each)])).await;
    first.api.start(&mapping, "parent", &json!([1, 2, 3])).await;

    for (arn, expected) in [
        (&quick, json!([[3, 3, 0, 0, 0], [["Charge", 3, 0, 0, 0], ["Ship", 3, 0, 0, 0]]])),
        (&mapping, json!([[1, 1, 0, 0, 0], [["Child", 3, 0, 0, 0], ["Each", 1, 0, 0, 0]]])),
    ] {
        eventually(&format!("{expected}"), || async {
            let all = insights(&first.api, arn, json!({})).await;
            (json!([outcomes(&all["total"]), states(&all)]) == expected).then_some(())
        })
        .await;
    }
    assert_eq!(insights(&first.api, &quick, json!({})).await["slowest"], json!([]), "no history was kept");
    let child = &insights(&first.api, &mapping, json!({"stateName": "Child"})).await["slowest"][0];
    assert_eq!(first.api.describe(&text(&child["executionArn"])).await["status"], "SUCCEEDED");
}

#[tokio::test]
async fn a_state_that_is_still_being_retried_shows() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let patient = json!({"Retry": [{"ErrorEquals": ["States.ALL"], "IntervalSeconds": 3600}]});
    let arn = server.api.create("orders", &machine(&[("Charge", with(task("work"), patient))])).await;
    server.api.start(&arn, "stuck", &json!({"fail": "Busy"})).await;
    let all = eventually("the retry", || async {
        Some(insights(&server.api, &arn, json!({"stateName": "Charge"})).await)
            .filter(|all| all["states"] != json!([]))
    })
    .await;
    assert_eq!(
        (states(&all), names(&all["retried"])),
        (json!([["Charge", 0, 0, 0, 1]]), vec!["stuck".to_owned()])
    );
}
