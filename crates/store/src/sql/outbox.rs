//! Taking items out of the outbox.

use sqlx::{Connection, query, query_as};
use uuid::Uuid;

use super::{Database, SqlStore};
use crate::{OutboxItem, Result};

impl SqlStore {
    pub(super) async fn reserve_due_items(
        &self,
        now: i64,
        until: i64,
        limit: u32,
    ) -> Result<Vec<OutboxItem>> {
        let sql = self.dialect(
            "UPDATE outbox SET due_at = $2 WHERE id = ANY (ARRAY (
                 SELECT id FROM outbox WHERE due_at <= $1 ORDER BY due_at, id LIMIT $3 FOR UPDATE SKIP LOCKED))
             RETURNING id, body",
            "UPDATE outbox SET due_at = $2 WHERE id IN (
                 SELECT id FROM outbox WHERE due_at <= $1 ORDER BY due_at, id LIMIT $3)
             RETURNING id, body",
        );
        let mut rows: Vec<(Uuid, Vec<u8>)> = on_either!(self, write, |db| {
            query_as(sql).bind(now).bind(until).bind(i64::from(limit)).fetch_all(db).await
        })?;
        rows.sort_unstable_by_key(|(id, _)| *id);
        Ok(rows.into_iter().map(|(id, body)| OutboxItem { id, due_at: until, body }).collect())
    }

    pub(super) async fn settle_reserved_items(&self, ids: &[Uuid], due_at: Option<i64>) -> Result<()> {
        match &self.database {
            Database::Postgres(sides) => with_connection!(sides.write, |db| {
                let statement = match due_at {
                    Some(due_at) => query("UPDATE outbox SET due_at = $1 WHERE id = ANY ($2)").bind(due_at),
                    None => query("DELETE FROM outbox WHERE id = ANY ($1)"),
                };
                statement.bind(ids).execute(db).await.map(drop)
            }),
            Database::Sqlite(sides, _) => with_connection!(sides.write, |db| {
                let mut transaction = db.begin_with("BEGIN IMMEDIATE").await?;
                for id in ids {
                    let statement = match due_at {
                        Some(due_at) => query("UPDATE outbox SET due_at = $1 WHERE id = $2").bind(due_at),
                        None => query("DELETE FROM outbox WHERE id = $1"),
                    };
                    statement.bind(id).execute(&mut *transaction).await?;
                }
                transaction.commit().await
            }),
        }
    }
}
