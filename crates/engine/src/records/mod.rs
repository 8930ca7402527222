//! Reading stored executions: by ARN, as a description, whole, or once they have closed.

mod chunks;
mod log_reader;

use std::sync::Arc;
use std::time::Duration;

use stepwell_interpreter::{Execution, Head, Standing, Start, Status, read_standing, read_start};
use stepwell_runtime::{Lifecycle, Row, Rows, Watch};
use stepwell_store::{ExecutionRecord, Store};
use uuid::Uuid;

pub use self::chunks::Joiner;
pub use self::log_reader::LogReader;
use crate::catalog::Revision;
use crate::error::no_such_execution;
use crate::{ApiError, Catalog, ErrorKind, Identity, Result};

/// How long a waiter trusts hints before it reads for itself.
pub const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Description {
    pub start: Arc<Start>,
    pub standing: Standing,
}

pub struct Records {
    pub identity: Arc<Identity>,
    pub lifecycle: Arc<Lifecycle>,
    pub rows: Arc<Rows>,
    pub store: Arc<dyn Store>,
    pub catalog: Arc<Catalog>,
}

impl Records {
    pub async fn describe(&self, execution: Uuid) -> Result<Option<Description>> {
        let Some(row) = self.whole_row(execution).await? else { return Ok(None) };
        let start = Arc::new(read_start(&row.first_entry)?);
        Ok(Some(Description { standing: read_standing(&row.latest_entry, &start)?, start }))
    }

    /// A copy of a Standard execution, to look at.
    pub async fn read_execution(&self, execution: Uuid) -> Result<Option<Execution>> {
        let Some(mut row) = self.whole_row(execution).await? else { return Ok(None) };
        Ok(Some(self.assemble(read_start(&row.first_entry)?, &mut row).await?.0))
    }

    pub async fn assemble(&self, start: Start, row: &mut Row) -> Result<(Execution, Arc<Revision>)> {
        let head = Head::read(Arc::new(start), &row.latest_entry)?;
        let revision = self.catalog.revision(head.revision()).await?;
        Ok((head.load(Arc::clone(&revision.machine), std::mem::take(&mut row.parts))?, revision))
    }

    pub async fn whole_row(&self, execution: Uuid) -> Result<Option<Row>> {
        let Some(mut row) = self.rows.load(execution).await? else { return Ok(None) };
        self.join_chunks(&mut row).await.map(|()| Some(row))
    }

    /// For an execution that was open, or did not exist yet, at some time after `watch` was made.
    /// One that closes on this node costs no read.
    pub async fn until_closed(&self, mut watch: Watch) -> Result<Standing> {
        loop {
            let ending = tokio::time::timeout(POLL_INTERVAL, watch.closed()).await.ok().flatten();
            if let Some(standing) = ending.and_then(|ending| ending.downcast().ok()) {
                return Ok(Arc::unwrap_or_clone(standing));
            }
            match self.describe(watch.id).await {
                Ok(Some(Description { standing, .. })) if standing.status != Status::Running => {
                    return Ok(standing);
                }
                Ok(None) => refuse!(ExecutionDoesNotExist, "The execution was deleted"),
                Err(error) if error.kind != ErrorKind::ServiceUnavailable => return Err(error),
                _ => self.check_not_drained()?,
            }
        }
    }

    pub fn check_not_drained(&self) -> Result<()> {
        if self.lifecycle.drained.is_cancelled() { Err(ApiError::stopping()) } else { Ok(()) }
    }

    pub fn gone(&self, record: &ExecutionRecord) -> ApiError {
        no_such_execution(&self.identity.execution_arn(&record.summary.machine_name, &record.summary.name))
    }

    /// Also finds an Express execution whose history is kept. Any other Express ARN is refused, as AWS does.
    pub async fn described_execution(&self, arn: &str) -> Result<Description> {
        let kept = match self.identity.parse_express(arn) {
            Some((machine, name)) => self.store.execution(machine, name).await?,
            None => None,
        };
        let record = if let Some(record) = kept { record } else { self.execution_record(arn).await? };
        self.describe(record.id).await?.ok_or_else(|| no_such_execution(arn))
    }

    pub async fn execution_record(&self, arn: &str) -> Result<ExecutionRecord> {
        let (machine, name) = self.identity.parse_execution(arn)?;
        self.store.execution(machine, name).await?.ok_or_else(|| no_such_execution(arn))
    }
}
