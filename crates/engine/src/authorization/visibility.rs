//! For the lists that hold only what their caller may see.

use std::sync::Arc;

use stepwell_access::{Key, Need, Principal};

use crate::catalog::Tags;

tokio::task_local! {
    /// Whom the operation under way is for. Unset on a node that checks no credentials.
    pub(super) static VIEWER: Option<Arc<Principal>>;
}

pub(crate) fn viewer_may(action: &'static str, arn: &str, tags: &Tags) -> bool {
    let Ok(Some(principal)) = VIEWER.try_with(Clone::clone) else { return true };
    let tagged = |need: Need, (key, value): (&String, &String)| need.with(Key::resource_tag(key), [value]);
    principal.check(&tags.iter().fold(Need::new(action, arn), tagged)).is_ok()
}
