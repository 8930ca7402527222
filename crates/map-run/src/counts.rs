//! How many of a run's children have each status. The counts follow each change, so the roster is never scanned.

use std::ops::{AddAssign, Index, IndexMut, SubAssign};

use serde::{Deserialize, Serialize};

use crate::ChildStatus;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub executions: u32,
    pub items: u32,
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.executions = self.executions.saturating_add(other.executions);
        self.items = self.items.saturating_add(other.items);
    }
}

impl SubAssign for Count {
    fn sub_assign(&mut self, other: Self) {
        self.executions = self.executions.saturating_sub(other.executions);
        self.items = self.items.saturating_sub(other.items);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts([Count; ChildStatus::ALL.len()]);

impl Counts {
    pub fn has(&self, status: ChildStatus) -> bool {
        self[status].executions > 0
    }

    pub fn sum(&self, statuses: &[ChildStatus]) -> Count {
        let mut sum = Count::default();
        statuses.iter().for_each(|status| sum += self[*status]);
        sum
    }

    pub fn total(&self) -> Count {
        self.sum(&ChildStatus::ALL)
    }

    pub(crate) fn shift(&mut self, count: Count, from: ChildStatus, to: ChildStatus) {
        self[from] -= count;
        self[to] += count;
    }
}

impl Index<ChildStatus> for Counts {
    type Output = Count;

    fn index(&self, status: ChildStatus) -> &Count {
        &self.0[status as usize]
    }
}

impl IndexMut<ChildStatus> for Counts {
    fn index_mut(&mut self, status: ChildStatus) -> &mut Count {
        &mut self.0[status as usize]
    }
}
