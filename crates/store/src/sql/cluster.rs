//! The cluster's version and settings.

use sqlx::{AssertSqlSafe, Executor, query, query_as};

use super::{Database, SqlStore};
use crate::{ClusterRecord, FORMAT, NodeId, Result};

impl SqlStore {
    pub(super) async fn read_cluster(&self) -> Result<ClusterRecord> {
        let sql = "SELECT version, first_version, settings FROM stepwell_cluster WHERE id = 1";
        let (version, first_version, settings) =
            on_either!(self, read, |db| query_as(sql).fetch_one(db).await)?;
        Ok(ClusterRecord { version, first_version, settings })
    }

    pub(super) async fn swap_settings(&self, expected: Option<&[u8]>, settings: &[u8]) -> Result<bool> {
        let sql =
            "UPDATE stepwell_cluster SET settings = $2 WHERE id = 1 AND settings IS NOT DISTINCT FROM $1";
        on_either!(self, write, |db| {
            Ok(query(sql).bind(expected).bind(settings).execute(db).await?.rows_affected() == 1)
        })
    }

    pub(super) async fn raise_version(&self, upgraded: &[NodeId], expired_before: i64) -> Result<()> {
        let upgraded: String = upgraded.iter().map(|node| format!(" AND id <> {node}")).collect();
        let raise = format!(
            "UPDATE stepwell_cluster SET version = {FORMAT} WHERE id = 1 AND version < {FORMAT}
             AND NOT EXISTS (SELECT 1 FROM nodes WHERE expires_at >= {expired_before}{upgraded})"
        );
        let sql = match self.database {
            Database::Sqlite(..) => raise,
            // One statement, so that a node that pauses holds no lock.
            Database::Postgres(_) => {
                format!(
                    "DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('stepwell version')); {raise}; END $$"
                )
            }
        };
        on_either!(self, write, |db| db.execute(AssertSqlSafe(sql)).await.map(drop))
    }
}
