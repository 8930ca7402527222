//! Which histories an Express machine keeps. It says so in a tag, which leaves its definition valid for AWS.

use crate::catalog::Tags;
use crate::{ApiError, Result};

pub const HISTORY_TAG: &str = "stepwell:history";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    /// The histories of executions that failed, timed out or were aborted.
    Failed,
    All,
    /// The history of one execution, whose caller waits for it to be stored.
    Asked,
}

impl Keeping {
    pub fn read(value: &str) -> Result<Self> {
        match value {
            "all" => Ok(Self::All),
            "failed" => Ok(Self::Failed),
            _ => Err(ApiError::validation(format!(
                "Invalid tag '{HISTORY_TAG}': its value must be 'all' or 'failed'. Remove the tag to keep no history"
            ))),
        }
    }

    pub fn of(tags: &Tags) -> Option<Self> {
        Self::read(tags.get(HISTORY_TAG)?).ok()
    }
}
