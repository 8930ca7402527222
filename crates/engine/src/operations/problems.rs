//! What an operator should mend, in the sentences that `stepwell status` and the console show.

use crate::{ApiError, Engine};

impl Engine {
    /// The gravest come first.
    pub(super) async fn problems(&self) -> Result<Vec<String>, ApiError> {
        let mut problems = self.write_problems().await?;
        problems.extend(self.role_problems().await?);
        problems.extend(self.activity_problems().await?);
        problems.extend(self.version_problem().await?);
        problems.extend(self.outbox_problem().await?);
        problems.extend(self.cluster.settings().retention_problem());
        Ok(problems)
    }
}
