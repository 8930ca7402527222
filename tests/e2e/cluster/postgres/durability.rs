//! Postgres set up, or failing, in ways that could lose or stall acknowledged work.

use futures_util::future::join_all;
use serde_json::json;
use stepwell_harness::{Store, eventually, output_of, run};
use stepwell_testing::Postgres;

use super::until_readiness_is;
use crate::definitions::{machine, pass, task};
use crate::{deployment, serving};

#[tokio::test]
async fn a_crash_with_synchronous_commit_off_loses_no_start() {
    let (deployment, mut postgres) = (deployment(Store::Sqlite).await, Postgres::start());
    // The WAL of an asynchronous commit now stays in memory for ten seconds.
    postgres.set("wal_writer_delay", "10s");
    postgres.set("synchronous_commit", "off");
    let server = deployment.serve(&postgres.url("postgres"), &[]).await;
    let machine_arn = server.api.create("m", &machine(&[("Done", pass(0))])).await;
    join_all(
        (0..40).map(async |number| server.api.start(&machine_arn, &format!("{number}"), &json!({})).await),
    )
    .await;
    postgres.crash();
    drop(server);
    postgres.recover();
    assert_eq!(postgres.query(&postgres.url("postgres"), "SELECT count(*) FROM executions"), "40");
}

#[tokio::test]
async fn fsync_off_is_refused() {
    let deployment = deployment(Store::Postgres).await;
    let mut node = deployment.node(&[]);
    node.env_remove("STEPWELL_ALLOW_FSYNC_OFF");
    run(node).await.assert_fails_saying(&["fsync off", "--allow-fsync-off"]);
}

/// A node's row is rewritten in place, so its heartbeats go on while the log cannot grow.
const FILL_THE_DISK: &str = "
    CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        RAISE 'could not extend file: No space left on device' USING ERRCODE = 'disk_full';
    END $$;
    CREATE TRIGGER no_room BEFORE INSERT ON event_log FOR EACH ROW EXECUTE FUNCTION no_room()";

#[tokio::test]
async fn a_full_disk_is_named_at_once_and_loses_nothing() {
    let (deployment, server) = serving(Store::Postgres, &[]).await;
    let idle = deployment.start(&["--role", "api"]).await;
    let (api, url) = (&server.api, deployment.database_url.as_ref().unwrap());
    let machine_arn = api.create("m", &machine(&[("Work", task("work"))])).await;
    let accepted = api.start(&machine_arn, "accepted", &json!({"gate": "full"})).await;
    deployment.functions.nth_call(0).await;

    Postgres::shared().query(url, FILL_THE_DISK);
    for name in ["first", "second"] {
        let start = json!({"stateMachineArn": machine_arn, "name": name}).to_string();
        let refusal = api.send("StartExecution", start).await.unwrap_err();
        assert!(
            refusal.name == "ServiceUnavailable" && refusal.message.contains("No space left"),
            "{refusal:?}"
        );
    }
    deployment.functions.open("full");
    until_readiness_is(api, 503).await;
    eventually("another node's status to name the cause", || async {
        let mut status = deployment.stepwell(&["status"]);
        status.env("STEPWELL_SERVER", idle.api.url().await);
        run(status).await.success().contains("No space left on device").then_some(())
    })
    .await;
    assert!(server.log().contains("No space left on device"));

    Postgres::shared().query(url, "DROP TRIGGER no_room ON event_log");
    until_readiness_is(api, 200).await;
    assert_eq!(output_of(&api.closed(&accepted).await)["gate"], "full");
    assert_eq!(deployment.functions.calls_with("gate", "full").len(), 1);
}
