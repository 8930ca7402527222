//! Admitting a synchronous Express run, which cannot wait in the database.

use std::sync::Arc;
use std::time::Duration;

use stepwell_interpreter::Standing;

use super::express_run::ExpressRun;
use super::{NewExecution, own_calls};
use crate::express_history::Keeping;
use crate::{ApiError, Engine, ErrorKind};

/// A caller who asked for the history gets the outcome without it, rather than wait out the database.
const HISTORY_PATIENCE: Duration = Duration::from_secs(5);

impl Engine {
    /// A client is refused what cannot run now. A task would fail for that, so it waits for a role's
    /// table, and needs no room: its own execution was admitted with this call in view.
    pub(crate) async fn run_synchronously(&self, mut new: NewExecution) -> Result<Standing, ApiError> {
        let is_for_task = own_calls::depth() > 0;
        loop {
            let rules = self.config.access.rules();
            if !self.express_awaits_role(&new.start, &new.revision) {
                break;
            }
            if !is_for_task || self.draining.run_until_cancelled(rules.retired()).await.is_none() {
                self.check_roles(Some(&new.start.role_arn), &new.revision.machine)?;
            }
            Arc::make_mut(&mut new.start).started_at = self.clock.now();
        }
        let (revision, awaits_history) = (new.revision.id, new.keeping == Some(Keeping::Asked));
        let run = ExpressRun::new(self, new);
        let stay = if is_for_task {
            self.footprints.force_stay(revision, run.memory_bytes())
        } else {
            let full = || ApiError::new(ErrorKind::ThrottlingException, "Rate exceeded");
            self.footprints.try_stay(revision, run.memory_bytes()).ok_or_else(full)?
        };
        let (standing, history) = run.run(stay).await?;
        if awaits_history {
            _ = tokio::time::timeout(HISTORY_PATIENCE, history.done()).await;
        }
        Ok(standing)
    }
}
