//! Opening a database, and what only one kind of database does.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection};
use stepwell_store::{After, Commit, OpenError, Signals, SqlStore, Store, StoreError};
use stepwell_testing::Postgres;

use crate::support::*;

const FUTURE_MIGRATION: &str = "INSERT INTO stepwell_migrations VALUES (1000, 0, 70)";

#[tokio::test]
async fn a_folder_has_one_opener_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let first = Subject::new(Arc::new(SqlStore::sqlite(folder.path()).await.unwrap())).await;
    first.register(1, 3_600_000, b"").await.unwrap();
    first.write([Commit { after: After::Open { owner: Some(1), due_at: None }, ..start(1) }]).await;
    assert!(matches!(SqlStore::sqlite(folder.path()).await, Err(OpenError::FolderInUse(_))));

    drop(first);
    let second = SqlStore::sqlite(folder.path()).await.unwrap();
    assert_eq!(second.revoke(i64::MIN, 0).await.unwrap(), 1, "the first opener's work is free at once");
}

#[tokio::test]
async fn an_unusable_folder_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(matches!(SqlStore::sqlite(file.path()).await, Err(OpenError::Folder { .. })));

    let folder = tempfile::tempdir().unwrap();
    drop(SqlStore::sqlite(folder.path()).await.unwrap());
    let mut db =
        SqliteConnectOptions::new().filename(folder.path().join("stepwell.db")).connect().await.unwrap();
    db.execute(FUTURE_MIGRATION).await.unwrap();
    assert!(matches!(SqlStore::sqlite(folder.path()).await, Err(OpenError::TooNew { needed: 70 })));
}

#[tokio::test]
async fn sqlite_flushes_the_drive_s_cache_and_keeps_its_folder_private() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    drop(SqlStore::sqlite(&data).await.unwrap());
    assert_eq!(data.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let mut db = SqlStore::sqlite_options(&data).connect().await.unwrap();
    for (pragma, expected) in
        [("PRAGMA synchronous", 2), ("PRAGMA fullfsync", 1), ("PRAGMA checkpoint_fullfsync", 1)]
    {
        assert_eq!(
            sqlx::query_scalar::<_, i32>(pragma).fetch_one(&mut db).await.unwrap(),
            expected,
            "{pragma}"
        );
    }
}

#[tokio::test]
async fn a_bad_url_is_refused() {
    for url in ["", "mysql://127.0.0.1/stepwell", "postgresql://127.0.0.1:port/stepwell"] {
        assert!(
            matches!(SqlStore::postgres(url, with_connections(2)).await, Err(OpenError::Url(_))),
            "{url}"
        );
    }
}

#[tokio::test]
async fn postgres_serves_many_nodes() {
    let url = Postgres::shared().new_database();
    let open = || SqlStore::postgres(&url, with_connections(2));
    let (first, second, ..) = tokio::try_join!(open(), open(), open(), open(), open()).unwrap();
    signals_arrive(&first, &second).await;

    let mut db = PgConnection::connect(&url).await.unwrap();
    first.held_by(1).await.unwrap();
    let cut = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
               WHERE application_name = 'stepwell' AND datname = current_database()";
    db.execute(cut).await.unwrap();
    assert!(!matches!(first.held_by(1).await, Err(StoreError::Refused(_))));
    assert_eq!(first.held_by(1).await.unwrap(), ids([]), "it connects again");

    db.execute(FUTURE_MIGRATION).await.unwrap();
    assert!(matches!(open().await, Err(OpenError::TooNew { needed: 70 })));
}

async fn signals_arrive(sender: &SqlStore, receiver: &SqlStore) {
    let (sender, receiver) = (sender.signals().unwrap(), receiver.signals().unwrap());
    let (heard, mut hearing) = tokio::sync::mpsc::unbounded_channel();
    let receive = |text: &str| heard.send(text.to_owned()).unwrap();
    let text = "it's é ".repeat(875);
    // What is sent before the listener is in place is lost.
    let keep_sending = async {
        for _ in 0..1000 {
            sender.send(&text).await.unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        arrived = hearing.recv() => assert_eq!(arrived.as_ref(), Some(&text)),
        ended = receiver.listen(&receive) => panic!("stopped listening: {ended:?}"),
        () = keep_sending => panic!("no signal arrived"),
    }
}
