//! Upgrading a database that nodes of format 1 are using, and sharing one with other tools.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use stepwell_store::{ClusterRecord, FORMAT, Migration, SqlStore, Store, apply_migration};
use stepwell_testing::Postgres;

use crate::support::*;

const FIRST_SCHEMA: &str = include_str!("../../../../migrations/postgres/0001_initial.sql");
const ITS_RECORD: &str =
    "CREATE TABLE schema_migrations (version integer PRIMARY KEY); INSERT INTO schema_migrations VALUES (1)";

async fn open(url: &str) -> SqlStore {
    SqlStore::postgres(url, with_connections(2)).await.unwrap()
}

fn sql(url: &str, sql: &str) -> String {
    Postgres::shared().query(url, sql)
}

/// With a session that is set up as those of format 1 are.
async fn database_of_format_1() -> (String, PgConnection) {
    let url = Postgres::shared().new_database();
    let mut old = PgConnection::connect(&url).await.unwrap();
    let session = "SET enable_mergejoin = off; SET idle_in_transaction_session_timeout = '5s'";
    for sql in [FIRST_SCHEMA, ITS_RECORD, session] {
        old.execute(sql).await.unwrap();
    }
    (url, old)
}

async fn until_found(url: &str, query: &str) {
    while sql(url, query).is_empty() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn the_version_rises_once_no_older_node_lives_and_then_refuses_their_every_write() {
    let (url, mut old) = database_of_format_1().await;
    let (store, ..) = tokio::join!(open(&url), open(&url), open(&url));
    let now = store.register(2, 60_000, b"").await.unwrap().now;
    old.execute(AssertSqlSafe(format!("INSERT INTO nodes VALUES (1, 0, {now}, '')"))).await.unwrap();
    store.raise_cluster_version(&[2], now).await.unwrap();
    assert_eq!(store.cluster().await.unwrap(), ClusterRecord::created_by(1));
    assert_eq!(sql(&url, "SELECT max(version) FROM schema_migrations"), "1", "an old node can still start");

    store.raise_cluster_version(&[2], now + 1).await.unwrap();
    assert_eq!(store.cluster().await.unwrap().version, FORMAT);
    assert_eq!(sql(&url, "SELECT max(version) FROM schema_migrations"), "2");
    for write in [
        "INSERT INTO nodes VALUES (3, 0, 0, '')",
        "UPDATE nodes SET expires_at = 0",
        "DELETE FROM nodes",
        "UPDATE live_executions SET quarantine = 'unreadable'",
        "WITH closed AS (DELETE FROM live_executions RETURNING 1) SELECT * FROM closed",
        "INSERT INTO executions SELECT * FROM executions",
        "DELETE FROM executions",
        "UPDATE resources SET body = ''",
        "DELETE FROM revisions",
        "INSERT INTO inbox SELECT * FROM inbox",
        "UPDATE outbox SET due_at = 0",
        "UPDATE activity_offers SET offered_at = 0",
        "DELETE FROM members",
    ] {
        assert!(old.execute(write).await.unwrap_err().to_string().contains("Upgrade Stepwell"), "{write}");
    }
    assert!(store.heartbeat(2, 60_000).await.unwrap().is_some());
    assert_eq!(sql(&url, "DELETE FROM nodes WHERE id = 1 RETURNING id"), "1", "an operator is no node");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_version_does_not_rise_past_a_registration_that_is_under_way() {
    let (url, mut old) = database_of_format_1().await;
    let store = open(&url).await;
    old.execute("BEGIN; INSERT INTO nodes VALUES (1, 0, 5, '')").await.unwrap();
    let rise = tokio::spawn(async move { store.raise_cluster_version(&[], 0).await });
    until_found(
        &url,
        "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()",
    )
    .await;
    old.execute("COMMIT").await.unwrap();
    rise.await.unwrap().unwrap();
    assert_eq!(sql(&url, "SELECT version FROM stepwell_cluster"), "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_migration_that_waits_for_a_lock_lets_writes_pass() {
    let (url, mut old) = database_of_format_1().await;
    let mut blocker = PgConnection::connect(&url).await.unwrap();
    blocker.execute("BEGIN; DELETE FROM live_executions").await.unwrap();
    let migration = tokio::spawn({
        let url = url.clone();
        async move { open(&url).await }
    });
    for _ in 0..3 {
        until_found(
            &url,
            "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'live_executions'::regclass",
        )
        .await;
        old.execute("UPDATE live_executions SET owner = 1").await.unwrap();
    }
    assert!(!migration.is_finished());
    blocker.execute("COMMIT").await.unwrap();
    migration.await.unwrap();
    assert_eq!(sql(&url, "SELECT count(*) FROM pg_trigger WHERE tgname = 'refuse_older_node'"), "9");
}

#[tokio::test]
async fn an_index_is_built_concurrently_and_again_if_a_build_was_interrupted() {
    const MIGRATION: Migration = Migration {
        version: 100,
        oldest_format: 1,
        sql: "-- step on nodes\nALTER TABLE nodes ADD zone text;\n\
              -- step building by_start\nCREATE UNIQUE INDEX CONCURRENTLY by_start ON nodes (started_at)",
    };
    let url = Postgres::shared().new_database();
    open(&url).await;
    let apply = async || apply_migration(&mut PgConnection::connect(&url).await.unwrap(), &MIGRATION).await;
    let is_valid = "SELECT indisvalid FROM pg_index WHERE indexrelid = 'by_start'::regclass";
    sql(&url, "INSERT INTO nodes VALUES (1, 0, 0, ''), (2, 0, 0, '')");
    assert!(apply().await.is_err());
    assert_eq!(sql(&url, is_valid), "f");

    sql(&url, "DELETE FROM nodes WHERE id = 2");
    tokio::try_join!(apply(), apply()).unwrap();
    assert_eq!(sql(&url, is_valid), "t");
    // A later release's migration that only adds leaves this release able to start.
    open(&url).await;
}

#[test]
fn later_migrations_only_add_and_lock_one_table_at_a_time() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../migrations/postgres");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let later: Vec<_> = files.filter(|path| path.file_name().unwrap().to_str().unwrap() >= "0003").collect();
    assert!(!later.is_empty());
    for path in later {
        let text = std::fs::read_to_string(&path).unwrap();
        let mut steps = text.split("-- step");
        assert!(
            steps.next().unwrap().lines().all(|line| line.is_empty() || line.starts_with("--")),
            "{path:?}"
        );
        for step in steps {
            let (heading, sql) = step.split_once('\n').unwrap();
            let beginnings: &[&str] = match heading.split_whitespace().next() {
                None => &["CREATE TABLE", "CREATE INDEX", "CREATE FUNCTION", "CREATE OR REPLACE FUNCTION"],
                Some("on") => &["CREATE TRIGGER", "CREATE OR REPLACE TRIGGER", "ALTER TABLE"],
                _ => &["CREATE INDEX CONCURRENTLY", "CREATE UNIQUE INDEX CONCURRENTLY"],
            };
            assert!(beginnings.iter().any(|beginning| sql.starts_with(beginning)), "{path:?}: {step}");
            assert!(
                ![" DROP ", " RENAME ", " TYPE "].iter().any(|word| sql.contains(word)),
                "{path:?}: {step}"
            );
        }
    }
}

#[tokio::test]
async fn another_tool_s_table_of_migrations_is_left_alone() {
    for version in ["varchar", "bigint", "integer"] {
        let url = Postgres::shared().new_database();
        sql(
            &url,
            &format!(
                "CREATE TABLE schema_migrations (version {version}); INSERT INTO schema_migrations VALUES ('77')"
            ),
        );
        let store = open(&url).await;
        store.raise_cluster_version(&[], 0).await.unwrap();
        assert_eq!(store.cluster().await.unwrap(), ClusterRecord::created_by(FORMAT));
        assert_eq!(sql(&url, "SELECT * FROM schema_migrations"), "77");
    }
}

#[tokio::test]
async fn a_user_that_may_create_nothing_opens_a_migrated_database_and_raises_its_version() {
    let (url, _) = database_of_format_1().await;
    open(&url).await;
    sql(
        &url,
        "CREATE ROLE modest LOGIN; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO modest;
         REVOKE ALL ON schema_migrations FROM modest",
    );
    let store = open(&url.replace("postgres@", "modest@")).await;
    store.raise_cluster_version(&[], 0).await.unwrap();
    assert_eq!(store.register(1, 60_000, b"").await.unwrap().cluster.version, FORMAT);
    assert_eq!(sql(&url, "SELECT max(version) FROM schema_migrations"), "2");
}
