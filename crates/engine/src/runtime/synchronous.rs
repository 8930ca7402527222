//! Admitting a synchronous Express run, which cannot wait in the database.

use std::sync::Arc;

use stepwell_interpreter::{Execution, Standing, Start};

use super::own_calls;
use crate::catalog::Revision;
use crate::{ApiError, Engine, ErrorKind};

impl Engine {
    /// A client is refused what cannot run now. A task would fail for that, so it waits for a role's
    /// table, and needs no room: its own execution was admitted with this call in view.
    pub(crate) async fn run_synchronously(
        &self,
        revision: &Revision,
        mut start: Arc<Start>,
    ) -> Result<Standing, ApiError> {
        let is_for_task = own_calls::depth() > 0;
        loop {
            let rules = self.config.access.rules();
            if !self.express_awaits_role(&start, revision) {
                break;
            }
            if !is_for_task || self.draining.run_until_cancelled(rules.retired()).await.is_none() {
                self.check_roles(Some(&start.role_arn), &revision.machine)?;
            }
            Arc::make_mut(&mut start).started_at = self.clock.now();
        }
        let mut execution = Execution::new(Arc::clone(&revision.machine), start);
        let bytes = execution.memory_bytes();
        let stay = if is_for_task {
            self.footprints.force_stay(revision.id, bytes)
        } else {
            let full = || ApiError::new(ErrorKind::ThrottlingException, "Rate exceeded");
            self.footprints.try_stay(revision.id, bytes).ok_or_else(full)?
        };
        self.run_to_end(revision, &mut execution, stay).await?;
        Ok(execution.standing().clone())
    }
}
