//! What stops a server from starting gets one message that says what to do.

use std::net::{Ipv4Addr, TcpListener};

use futures_util::future::join_all;
use stepwell_harness::{Deployment, Store, run};
use stepwell_testing::Postgres;
use tokio::net::TcpSocket;

use crate::{deployment, serving};

on_both_stores!(a_port_in_use, a_schema_newer_than_the_binary);

/// Gives the message.
async fn assert_refuses(command: std::process::Command, phrases: &[&str]) -> String {
    let finished = run(command).await;
    finished.assert_fails_saying(phrases);
    assert_eq!(
        (finished.stdout.as_str(), finished.stderr.trim().lines().count()),
        ("", 1),
        "{}",
        finished.stderr
    );
    finished.stderr
}

async fn a_port_in_use(store: Store) {
    let deployment = deployment(store).await;
    let occupant = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = occupant.local_addr().unwrap().to_string();
    assert_refuses(deployment.node(&["--listen", &address]), &[&address, "in use", "--listen"]).await;
}

async fn record_a_later_migration(deployment: &Deployment) {
    const SQL: &str = "INSERT INTO stepwell_migrations VALUES (100, 0, 9999)";
    match &deployment.database_url {
        Some(url) => _ = Postgres::shared().query(url, SQL),
        None => {
            let script =
                "import sqlite3, sys; sqlite3.connect('data/stepwell.db').executescript(sys.argv[1])";
            let mut python = deployment.command("python3");
            python.args(["-c", script, SQL]);
            run(python).await.success();
        }
    }
}

async fn a_schema_newer_than_the_binary(store: Store) {
    let (deployment, mut server) = serving(store, &[]).await;
    server.kill();
    record_a_later_migration(&deployment).await;
    assert_refuses(deployment.node(&[]), &["9999", "Upgrade Stepwell"]).await;
}

#[tokio::test]
async fn an_unreachable_database() {
    let deployment = deployment(Store::Sqlite).await;
    // Bound but not listening: the port refuses connections, and no one else can take it.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = closed.local_addr().unwrap().to_string();
    let url = format!("postgres://stepwell:hunter2@{address}/stepwell");
    for command in ["serve", "migrate"] {
        let command = deployment.stepwell(&[command, "--database-url", &url]);
        let message =
            assert_refuses(command, &["cannot connect", &address, "Check that it is running"]).await;
        assert!(!message.contains("hunter2"), "the password is shown: {message}");
    }
}

#[tokio::test]
async fn a_wrong_database_url() {
    let deployment = deployment(Store::Postgres).await;
    let missing = format!("{}_missing", deployment.database_url.as_ref().unwrap());
    for (url, phrase) in [("stepwell.db", "should look like postgresql://"), (&missing, "does not exist")] {
        assert_refuses(deployment.stepwell(&["serve", "--database-url", url]), &[phrase]).await;
    }
    run(deployment.stepwell(&["serve"])).await.assert_fails_saying(&["--database-url"]);
}

#[tokio::test]
async fn a_data_folder_that_cannot_be_used() {
    let (deployment, first) = serving(Store::Sqlite, &[]).await;
    assert_refuses(deployment.node(&[]), &["another Stepwell", "--data"]).await;
    assert_eq!(first.api.probe("/readyz").await.unwrap(), 200);

    deployment.write("a-file", "");
    assert_refuses(deployment.stepwell(&["dev", "--data", "a-file"]), &["a-file", "--data"]).await;
}

#[tokio::test]
async fn an_unknown_configuration_key() {
    let deployment = deployment(Store::Sqlite).await;
    deployment.write("stepwell.toml", "lease_secnods = 5");
    assert_refuses(deployment.node(&[]), &["stepwell.toml", "lease_secnods", "Did you mean `lease_seconds`"])
        .await;
}

#[tokio::test]
async fn many_processes_can_migrate_at_once() {
    let deployment = deployment(Store::Postgres).await;
    let migrate = || {
        run(deployment.stepwell(&["migrate", "--database-url", deployment.database_url.as_ref().unwrap()]))
    };
    let (migrations, server) = tokio::join!(join_all((0..4).map(|_| migrate())), deployment.start(&[]));
    for migration in migrations {
        assert!(migration.success().contains("up to date"));
    }
    assert_eq!(server.api.probe("/readyz").await.unwrap(), 200);
}
