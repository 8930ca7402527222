//! What is kept with an execution's listing for search, and the terms that index it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stepwell_interpreter::{Execution, Failure, Status};
use stepwell_runtime::{Writes, from_bytes, to_bytes};
use stepwell_store::Summary;
use uuid::{Builder, Uuid};

use super::declaration::Declaration;

/// AWS's limit on an error in a request. One that a Fail state computes can be far longer.
const ERROR_CHARACTERS_MAX: usize = 256;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Empty for a running execution, unless its current states are declared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Serialize)]
pub enum Term<'a> {
    Error(&'a str),
    State(&'a str),
    Field(&'a str, &'a str),
}

impl Term<'_> {
    /// Stored, so the way that it is computed is fixed.
    pub fn hash(self, machine_name: &str) -> Uuid {
        let digest: [u8; 32] = Sha256::digest(to_bytes(&(machine_name, self))).into();
        Builder::from_bytes(std::array::from_fn(|index| digest[index])).into_uuid()
    }
}

/// The states that an execution is in, if its machine declared that they are indexed.
pub fn indexed_states(execution: &Execution) -> Option<Vec<Arc<str>>> {
    Declaration(execution.searchable()?).has_current_state().then(|| execution.current_states())
}

impl Facts {
    pub fn of(execution: &Execution) -> Self {
        let (start, standing) = (execution.start(), execution.standing());
        if start.membership.is_some() {
            return Self::default();
        }
        let states = match standing.status {
            Status::Running => indexed_states(execution).unwrap_or_default(),
            Status::Succeeded => Vec::new(),
            Status::Failed | Status::TimedOut | Status::Aborted => execution.current_states(),
        };
        let fields = execution.searchable().map(|text| Declaration(text).values_in(start.input.value()));
        let facts = Self { error: None, states: names(&states), fields: fields.unwrap_or_default() };
        facts.with_failure(&standing.failure)
    }

    pub fn with_failure(self, failure: &Failure) -> Self {
        let error = failure.error.as_ref().map(|error| error.chars().take(ERROR_CHARACTERS_MAX).collect());
        Self { error, ..self }
    }

    pub fn read(summary: &Summary) -> Self {
        summary.facts.as_deref().and_then(|facts| from_bytes(facts).ok()).unwrap_or_default()
    }

    /// Writes `summary` with these facts. The terms are left alone if there are none, and were none before.
    pub fn list(&self, writes: &mut Writes, mut summary: Summary, may_have_had_any: bool) {
        let has_any = *self != Self::default();
        summary.facts = has_any.then(|| to_bytes(self));
        if has_any || may_have_had_any {
            let states = self.states.iter().map(|state| Term::State(state));
            let fields = self.fields.iter().map(|(path, value)| Term::Field(path, value));
            let terms = self.error.as_deref().map(Term::Error).into_iter().chain(states).chain(fields);
            writes.terms = Some(terms.map(|term| term.hash(&summary.machine_name)).collect());
        }
        writes.summary = Some(summary);
    }
}

pub fn names(states: &[Arc<str>]) -> Vec<String> {
    states.iter().map(|state| state.to_string()).collect()
}
