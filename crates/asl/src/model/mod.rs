//! The compiled machine. Everything here has passed validation.

mod map;
mod recovery;
mod state;

use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

pub use map::*;
pub use recovery::*;
pub use state::*;

use crate::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineType {
    Standard,
    Express,
}

/// A state's place in its [`Machine`], which it indexes. Store the state's name, not this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StateId(pub(crate) usize);

impl StateId {
    /// Its position in [`Machine::states`].
    pub fn index(self) -> usize {
        self.0
    }
}

/// A `States` object: the whole machine, a Parallel branch or a Map's processor.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: StateId,
}

#[derive(Debug)]
pub struct Machine {
    pub machine_type: MachineType,
    pub timeout_seconds: Option<u64>,
    pub root: Block,
    /// Names something in the definition that a release of stored format 1 cannot compile.
    pub needs_format_2: Option<&'static str>,
    pub(crate) states: Vec<State>,
    pub(crate) ids: HashMap<Arc<str>, StateId>,
}

impl Machine {
    /// The state called `name`, at any depth.
    pub fn find(&self, name: &str) -> Option<&State> {
        self.ids.get(name).map(|id| &self[*id])
    }

    /// Every state, at any depth.
    pub fn states(&self) -> &[State] {
        &self.states
    }

    /// The resource of every Task, at any depth.
    pub fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.states.iter().filter_map(|state| match &state.kind {
            StateKind::Task(task) => Some(&task.resource),
            _ => None,
        })
    }

    /// Each state that reads variables, with their names.
    pub fn variable_references(&self) -> Vec<(String, Vec<String>)> {
        self.states
            .iter()
            .filter(|state| !state.variables_read.is_empty())
            .map(|state| (state.name.to_string(), state.variables_read.clone()))
            .collect()
    }
}

impl Index<StateId> for Machine {
    type Output = State;

    fn index(&self, id: StateId) -> &State {
        &self.states[id.0]
    }
}
