//! What waits and what runs, and the nodes that were lost.

use futures_util::future::join_all;
use serde_json::{Value, json};
use stepwell_harness::{Api, Deployment, Signal, Store, eventually, text};

use crate::definitions::{chain, machine, service, task};
use crate::everyday::stepwell;
use crate::{SHORT_LEASE, deployment, serving};

on_both_stores!(an_activity_shows_its_tasks_and_its_last_poller);

async fn cluster(api: &Api) -> Value {
    api.call("Stepwell.DescribeCluster", json!({})).await
}

/// Gives the cluster once the queue has these numbers waiting and running, with the queue.
async fn until_queue(api: &Api, name: &str, expected: [u32; 2]) -> (Value, Value) {
    eventually(&format!("{name} to have {expected:?}"), || async {
        let cluster = cluster(api).await;
        let queue = cluster["queues"].as_array().unwrap().iter().find(|queue| queue["name"] == name)?.clone();
        (json!([queue["waiting"], queue["running"]]) == json!(expected)).then_some((cluster, queue))
    })
    .await
}

async fn with_narrow_function(store: Store) -> Deployment {
    let deployment = deployment(store).await;
    deployment.write(
        "stepwell.toml",
        format!("[functions.narrow]\nurl = '{}'\nconcurrency = 2", deployment.functions.url()),
    );
    deployment
}

#[tokio::test]
async fn executions_that_queue_for_a_function_are_the_backlog_wherever_they_wait() {
    let deployment = with_narrow_function(Store::Postgres).await;
    let front = deployment.start(&["--role", "api"]).await;
    let api = &front.api;
    let (_, idle) = until_queue(api, "narrow", [0, 0]).await;
    assert_eq!((&idle["kind"], &idle["lastUse"]), (&json!("FUNCTION"), &Value::Null));
    let definition = machine(&[("Work", task("narrow"))]);
    let (standard, held) = (api.create("standard", &definition).await, json!({"gate": "later"}));
    let first = api.describe(&api.start(&standard, "first", &held).await).await;
    let (no_worker, queue) = until_queue(api, "narrow", [1, 0]).await;
    assert_eq!(json!([no_worker["backlog"], no_worker["unclaimed"]]), json!([1, 1]));
    assert!(queue["waitingSince"].as_f64() >= first["startDate"].as_f64());

    // More than a node lets wait in its memory.
    let _worker = deployment.start(&["--role", "worker"]).await;
    for batch in 0..11 {
        let names = (0..100).map(|number| format!("{batch}-{number}"));
        join_all(names.map(async |name| api.start(&standard, &name, &held).await)).await;
    }
    let express = api.create_of_type("EXPRESS", "express", &definition).await;
    api.start(&express, "express", &held).await;
    let each = json!({"Type": "Map", "ItemProcessor": chain(&[("Work", task("narrow"))])});
    api.start(
        &api.create("mapping", &machine(&[("Each", each)])).await,
        "mapping",
        &json!([held, held, held]),
    )
    .await;
    let (busy, queue) = until_queue(api, "narrow", [1103, 2]).await;
    assert!(queue["lastUse"]["date"].is_number() && busy["backlogSince"].is_number(), "{busy}");
    eventually("each execution to count once", || async {
        (cluster(api).await["backlog"] == 1101).then_some(())
    })
    .await;
    let printed = stepwell(&deployment, &front, &["status"]).await.success();
    assert!(printed.contains("narrow  function  1103     2"), "{printed}");

    deployment.functions.open("later");
    let (done, queue) = until_queue(api, "narrow", [0, 0]).await;
    assert_eq!((&queue["waitingSince"], &done["isPartial"]), (&Value::Null, &json!(false)));
}

#[tokio::test]
async fn express_runs_with_no_room_queue_under_their_machine() {
    let deployment = with_narrow_function(Store::Sqlite).await;
    let server = deployment.start(&["--max-active-executions", "8"]).await;
    let express =
        server.api.create_of_type("EXPRESS", "express", &machine(&[("Work", task("narrow"))])).await;
    for _ in 0..7 {
        server.api.start(&express, "run", &json!({"gate": "later"})).await;
    }
    until_queue(&server.api, "narrow", [2, 2]).await;
    assert_eq!(until_queue(&server.api, "express", [3, 0]).await.1["kind"], "MACHINE");
    deployment.functions.open("later");
    eventually("the backlog to go", || async { (cluster(&server.api).await["backlog"] == 0).then_some(()) })
        .await;
}

async fn an_activity_shows_its_tasks_and_its_last_poller(store: Store) {
    let (deployment, mut server) = serving(store, &[]).await;
    let api = server.api.clone();
    let activity = api.call("CreateActivity", json!({"name": "pack"})).await["activityArn"].clone();
    assert_eq!(until_queue(&api, "pack", [0, 0]).await.1["lastUse"], Value::Null);
    let arn =
        api.create("packing", &machine(&[("Pack", json!({"Type": "Task", "Resource": activity}))])).await;
    let mut scheduled_at = Vec::new();
    for name in ["a", "b", "c"] {
        let execution = api.start(&arn, name, &json!({})).await;
        scheduled_at.push(api.event(&execution, "ActivityScheduled").await["timestamp"].clone());
    }
    assert_eq!(until_queue(&api, "pack", [3, 0]).await.1["waitingSince"], scheduled_at[0]);

    let taken = api.call("GetActivityTask", json!({"activityArn": activity, "workerName": "packer-1"})).await;
    server.signal(Signal::TERM);
    server.exit_status().await;
    server.restart().await;
    let (cluster, queue) = until_queue(&api, "pack", [2, 1]).await;
    assert_eq!(
        (&queue["waitingSince"], &queue["lastUse"]["workerName"]),
        (&scheduled_at[1], &json!("packer-1"))
    );
    assert_eq!((&cluster["backlog"], &cluster["lostNodes"]), (&json!(0), &json!([])));
    assert!(stepwell(&deployment, &server, &["status"]).await.success().contains("by packer-1"));

    api.call("SendTaskSuccess", json!({"taskToken": taken["taskToken"], "output": "1"})).await;
    api.call("StopExecution", json!({"executionArn": stepwell_harness::execution_arn(&arn, "b")})).await;
    until_queue(&api, "pack", [1, 0]).await;
}

#[tokio::test]
async fn a_lost_node_stays_listed_and_its_calls_do_not() {
    let (deployment, mut doomed) = serving(Store::Postgres, SHORT_LEASE).await;
    let arn = doomed.api.create("one", &machine(&[("Work", task("work"))])).await;
    doomed.api.start(&arn, "held", &json!({"gate": "never"})).await;
    let survivor = deployment.start(SHORT_LEASE).await;
    let (before, _) = until_queue(&survivor.api, "work", [0, 1]).await;
    doomed.kill();

    let after = eventually("the loss", || async {
        Some(cluster(&survivor.api).await).filter(|cluster| cluster["lostNodes"] != json!([]))
    })
    .await;
    let [lost] = &after["lostNodes"].as_array().unwrap()[..] else { panic!("{after}") };
    assert_eq!((&lost["name"], after["nodes"].as_array().unwrap().len()), (&before["nodes"][0]["name"], 1));
    assert!(lost["lastSeenDate"].as_f64() >= lost["startDate"].as_f64(), "{lost}");
    until_queue(&survivor.api, "work", [0, 0]).await;
    let printed = stepwell(&deployment, &survivor, &["status"]).await.success();
    assert!(
        printed.lines().any(|line| line.contains("lost") && line.contains(&text(&lost["id"]))),
        "{printed}"
    );
}

#[tokio::test]
async fn calls_of_one_state_count_under_their_own_functions() {
    let (_deployment, front) = serving(Store::Postgres, &["--role", "api"]).await;
    let invoke = service("lambda:invoke", json!({"FunctionName": "{% $states.input %}"}));
    let each = json!({"Type": "Map", "ItemProcessor": chain(&[("Call", invoke)])});
    let arn = front.api.create("mapping", &machine(&[("Each", each)])).await;
    front.api.start(&arn, "one", &json!(["work", "idempotent-work", "work"])).await;
    until_queue(&front.api, "work", [2, 0]).await;
    until_queue(&front.api, "idempotent-work", [1, 0]).await;
}
