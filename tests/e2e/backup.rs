//! Backups of a running server, and restores, with the commands of docs/operations.md.

use serde_json::json;
use stepwell_harness::{Api, Deployment, ROLE_ARN, Server, Signal, Store, history, output_of, run, text};
use stepwell_testing::Postgres;

use crate::definitions::{callback, machine, pass, task};
use crate::jobs::{await_cancellations, endless_job};
use crate::{SHORT_LEASE, serving};

on_both_stores!(
    running_executions_finish_after_a_restore,
    a_restore_forgets_what_came_later_and_repeats_its_calls,
    a_backup_taken_under_load_is_consistent,
);

async fn back_up(deployment: &Deployment) {
    let mut command;
    if let Some(url) = &deployment.database_url {
        command = deployment.command(Postgres::binaries().join("pg_dump"));
        command.args(["--format=custom", "--file=backup", url]);
    } else {
        deployment.write("backup", "");
        command = deployment.command("sqlite3");
        command.args(["-readonly", "data/stepwell.db", "VACUUM INTO 'backup'"]);
    }
    run(command).await.success();
}

/// Into an empty database or folder.
async fn restore(deployment: &Deployment) -> Server {
    if deployment.database_url.is_none() {
        deployment.write("restored/stepwell.db", std::fs::read(deployment.folder().join("backup")).unwrap());
        return deployment.start_command(deployment.stepwell(&["dev", "--data", "restored"])).await;
    }
    deployment.serve(&restore_postgres(deployment).await, SHORT_LEASE).await
}

/// Gives the new database's URL.
async fn restore_postgres(deployment: &Deployment) -> String {
    let url = Postgres::shared().new_database();
    let mut command = deployment.command(Postgres::binaries().join("pg_restore"));
    command.args(["--no-owner", "--single-transaction", "--dbname", &url, "backup"]);
    run(command).await.success();
    url
}

/// Gives an execution whose timer was still set when the backup ended.
async fn back_up_during_a_wait(deployment: &Deployment, api: &Api) -> String {
    let pause = json!({"Type": "Wait", "Seconds": "{% $states.input %}"});
    let machine_arn = api.create("timer", &machine(&[("Pause", pause), ("Wake", pass("woke"))])).await;
    for seconds in [3, 15, 60] {
        let execution_arn = api.start(&machine_arn, &format!("for-{seconds}"), &json!(seconds)).await;
        back_up(deployment).await;
        if api.describe(&execution_arn).await["status"] == "RUNNING" {
            return execution_arn;
        }
    }
    panic!("every backup outlasted its timer");
}

async fn running_executions_finish_after_a_restore(store: Store) {
    let (deployment, mut server) = serving(store, SHORT_LEASE).await;
    let api = &server.api;
    let approval_arn = api.create("approval", &machine(&[("Approve", callback())])).await;
    let waiting_arn = api.start(&approval_arn, "waiting", &json!({})).await;
    let token = &deployment.functions.nth_call(0).await.payload["token"];
    api.event(&waiting_arn, "TaskSubmitted").await;
    let work_arn = api.create("work", &machine(&[("Work", task("work"))])).await;
    let calling_arn = api.start(&work_arn, "calling", &json!({"gate": "never"})).await;
    deployment.functions.nth_call(1).await;
    let closed_arn = api.start(&work_arn, "closed", &json!({})).await;
    let closed = (api.closed(&closed_arn).await, api.history(&closed_arn).await);
    let sleeping_arn = back_up_during_a_wait(&deployment, api).await;
    server.kill();

    let restored = restore(&deployment).await;
    let api = &restored.api;
    assert_eq!((api.describe(&closed_arn).await, api.history(&closed_arn).await), closed);
    api.call("SendTaskSuccess", json!({"taskToken": token, "output": "\"approved\""})).await;
    assert_eq!(output_of(&api.closed(&waiting_arn).await), "approved");
    assert_eq!(output_of(&api.closed(&sleeping_arn).await), "woke");
    assert_eq!(api.closed(&calling_arn).await["error"], "Lambda.SdkClientException");
    for execution_arn in [waiting_arn, sleeping_arn, calling_arn] {
        history::assert_complete(&api.history(&execution_arn).await);
    }
    assert_eq!(deployment.functions.call_count(), 3);
}

async fn a_restore_forgets_what_came_later_and_repeats_its_calls(store: Store) {
    let (deployment, mut server) = serving(store, SHORT_LEASE).await;
    let api = &server.api;
    let machine_arn =
        api.create("order", &machine(&[("Approve", callback()), ("Charge", task("work"))])).await;
    let execution_arn = api.start(&machine_arn, "earlier", &json!({})).await;
    let token = &deployment.functions.nth_call(0).await.payload["token"];
    let approval = json!({"taskToken": token, "output": r#"{"step": "charge"}"#});
    api.event(&execution_arn, "TaskSubmitted").await;
    back_up(&deployment).await;
    api.call("SendTaskSuccess", approval.clone()).await;
    output_of(&api.closed(&execution_arn).await);
    let later_arn = api.start(&machine_arn, "later", &json!({})).await;
    server.kill();

    let restored = restore(&deployment).await;
    let api = &restored.api;
    assert_eq!(
        api.refusal("DescribeExecution", json!({"executionArn": later_arn})).await,
        "ExecutionDoesNotExist"
    );
    assert_eq!(api.describe(&execution_arn).await["status"], "RUNNING");
    api.call("SendTaskSuccess", approval).await;
    output_of(&api.closed(&execution_arn).await);
    assert_eq!(deployment.functions.calls_with("step", "charge").len(), 2);
}

async fn a_backup_taken_under_load_is_consistent(store: Store) {
    let (deployment, mut server) = serving(store, SHORT_LEASE).await;
    let api = &server.api;
    let steps = ["First", "Second", "Third"].map(|name| (name, task("idempotent-work")));
    let machine_arn = api.create("steps", &machine(&steps)).await;
    let load = async {
        for number in 0.. {
            let execution_arn = api.start(&machine_arn, &format!("load-{number}"), &json!({})).await;
            api.closed(&execution_arn).await;
        }
    };
    let backup = async {
        deployment.functions.nth_call(30).await;
        back_up(&deployment).await;
    };
    tokio::select! {
        () = load => unreachable!(),
        () = backup => server.kill(),
    }

    let restored = restore(&deployment).await;
    let api = &restored.api;
    let executions = api.executions(&machine_arn).await;
    assert!(executions.len() > 10, "{executions:?}");
    for execution_arn in executions.iter().filter_map(|execution| execution["executionArn"].as_str()) {
        output_of(&api.closed(execution_arn).await);
        history::assert_complete(&api.history(execution_arn).await);
    }
}

#[tokio::test]
async fn a_rehearsal_on_an_api_node_calls_nothing() {
    let reporting = ["--status-events", "eventbridge", "--execution-logs", "cloudwatch"];
    let (deployment, mut server) = serving(Store::Postgres, &reporting).await;
    let group = json!({"logGroupArn": "arn:aws:logs:us-east-1:123456789012:log-group:all:*"});
    let create = json!({
        "name": "job", "roleArn": ROLE_ARN, "definition": machine(&[("Load", endless_job())]).to_string(),
        "loggingConfiguration": {"level": "ALL", "destinations": [{"cloudWatchLogsLogGroup": group}]},
    });
    let machine_arn = text(&server.api.call("CreateStateMachine", create).await["stateMachineArn"]);
    let execution_arn = server.api.start(&machine_arn, "one", &json!({})).await;
    server.api.event(&execution_arn, "TaskSubmitted").await;
    server.signal(Signal::TERM);
    server.exit_status().await;
    back_up(&deployment).await;
    let (url, functions) = (restore_postgres(&deployment).await, &deployment.functions);
    let calls_before = functions.call_count();

    let mut rehearsal = deployment.serve(&url, &[&reporting[..], &["--role", "api"]].concat()).await;
    rehearsal.api.call("StopExecution", json!({"executionArn": execution_arn})).await;
    // A node sends all that it means to before it exits.
    rehearsal.signal(Signal::TERM);
    rehearsal.exit_status().await;
    assert_eq!(functions.call_count(), calls_before, "{:#?}", functions.calls());

    let _worker = deployment.serve(&url, &reporting).await;
    await_cancellations(functions, 1).await;
    let is_logged =
        |call: &stepwell_harness::Call| call.payload["logEvents"].to_string().contains("ExecutionAborted");
    functions.until("the stop's log record", |calls| calls.iter().any(is_logged)).await;
}
