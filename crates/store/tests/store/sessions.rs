//! What a node's sessions are like, whatever Postgres's own settings.

use stepwell_store::{OpenError, PostgresOptions, SqlStore, Store};
use stepwell_testing::{Postgres, Service};

use crate::support::*;

/// The settings under which a write runs, straight and through a pooler.
async fn settings_of_writes(database_setting: &str, names: &[&str]) -> [String; 2] {
    let postgres = Postgres::shared();
    let (url, pgbouncer) = (postgres.new_database(), Service::pgbouncer(postgres));
    let values: Vec<_> = names.iter().map(|name| format!("current_setting('{name}')")).collect();
    SqlStore::postgres(&url, with_connections(2)).await.unwrap();
    let (_, database) = url.rsplit_once('/').unwrap();
    let observe = format!(
        "ALTER DATABASE {database} SET {database_setting}; ALTER TABLE nodes ADD seen text DEFAULT concat_ws(' ', {})",
        values.join(", ")
    );
    postgres.query(&url, &observe);
    let pooled = url.replace(&format!(":{}/", postgres.port()), &format!(":{}/", pgbouncer.port()));
    for (node, url) in [(1, &url), (2, &pooled)] {
        SqlStore::postgres(url, with_connections(2))
            .await
            .unwrap()
            .register(node, 60_000, b"")
            .await
            .unwrap();
    }
    [1, 2].map(|node| postgres.query(&url, &format!("SELECT seen FROM nodes WHERE id = {node}")))
}

#[tokio::test]
async fn commits_are_synchronous_and_never_weaker_than_the_server_s() {
    for (own, expected) in [("off", "on"), ("remote_apply", "remote_apply")] {
        let seen = settings_of_writes(&format!("synchronous_commit = {own}"), &["synchronous_commit"]).await;
        assert_eq!(seen, [expected; 2]);
    }
}

#[tokio::test]
async fn statements_have_a_deadline_and_read_what_is_committed() {
    let names = ["statement_timeout", "transaction_isolation"];
    let seen = settings_of_writes("default_transaction_isolation = serializable", &names).await;
    assert_eq!(seen, ["14s read committed"; 2]);
}

#[tokio::test]
async fn a_server_that_ends_idle_sessions_fails_no_operation() {
    let postgres = Postgres::shared();
    let url = postgres.new_database();
    let store = SqlStore::postgres(&url, with_connections(2)).await.unwrap();
    let (_, database) = url.rsplit_once('/').unwrap();
    postgres.query(&url, &format!("ALTER DATABASE {database} SET idle_session_timeout = '500ms'"));
    store.nodes().await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    store.nodes().await.unwrap();
}

#[tokio::test]
async fn fsync_off_is_refused_unless_it_is_a_test() {
    let options = PostgresOptions { connections: 2, allows_fsync_off: false };
    let opened = SqlStore::postgres(&Postgres::shared().new_database(), options).await;
    assert!(matches!(opened, Err(OpenError::FsyncOff)));
}
