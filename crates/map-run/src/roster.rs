//! How a run names the part of its roster that it wants the host to read.

use std::ops::Range;

use crate::{Child, ChildStatus};

/// How much of a roster is read, or written, at once.
pub const PAGE_CHILDREN: u32 = 1000;
pub const PAGE_BYTES: u32 = 1 << 20;

/// A host answers with the first children that match, in order. It may give fewer than `limit`, but
/// gives none only if none match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub status: Option<ChildStatus>,
    pub positions: Range<u32>,
    pub limit: u32,
}

impl Selection {
    pub fn is_exhausted(&self) -> bool {
        self.positions.is_empty()
    }

    /// Moves on to what follows `page`.
    pub fn pass(&mut self, page: &[Child]) {
        self.positions.start = page.last().map_or(self.positions.end, |last| last.position.saturating_add(1));
    }

    /// Answers from a roster in memory, where a child's index is its position.
    pub fn page_of(&self, roster: &[Child]) -> Vec<Child> {
        let within = roster.iter().take(self.positions.end as usize).skip(self.positions.start as usize);
        let matching = within.filter(|child| self.status.is_none_or(|status| status == child.status));
        matching.take(self.limit as usize).cloned().collect()
    }
}
