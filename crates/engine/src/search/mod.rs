//! Finding executions by filter.
//!
//! Every index that can answer part of a filter has the same order, by date. A page follows whichever is
//! the sparsest at that point, and checks the rest of the filter against each execution's listing.

mod page;

use stepwell_interpreter::Status;
use stepwell_proto::Timestamp;
use stepwell_proto::proto::ExecutionFilter;
use stepwell_store::{ExecutionRecord, List, Listed, Place};
use uuid::Uuid;

pub use self::page::{Found, Pages};
use crate::catalog::{MachineDocument, Stored};
use crate::listing::{Declaration, Facts, SEARCH_TAG, Term, status_code};

/// A filter, with what it names looked up.
pub struct Search<'a> {
    pub filter: &'a ExecutionFilter,
    /// In order of name.
    pub machines: Vec<Searched>,
    pub statuses: Vec<Status>,
    pub version: Option<i32>,
    pub alias: Option<&'a str>,
}

pub struct Searched {
    id: Uuid,
    name: String,
    indexes_current_states: bool,
}

impl Searched {
    /// `None` if the machine does not declare each of the filter's fields.
    pub fn new(machine: &Stored<MachineDocument>, filter: &ExecutionFilter) -> Option<Self> {
        let declaration = Declaration(machine.tags.get(SEARCH_TAG).map_or("", String::as_str));
        let is_declared = |path: &String| declaration.fields().any(|field| field == path);
        filter.input_fields.keys().all(is_declared).then(|| Self {
            id: machine.id,
            name: machine.name.clone(),
            indexes_current_states: declaration.has_current_state(),
        })
    }
}

impl Search<'_> {
    fn since(&self) -> i64 {
        self.filter.since.map_or(i64::MIN, millis)
    }

    /// Every match comes before this.
    fn end(&self) -> Place {
        (self.filter.until.map_or(i64::MAX, millis), Uuid::nil())
    }

    fn possible_statuses(&self) -> impl Iterator<Item = Status> {
        let ExecutionFilter { error, state_name, .. } = self.filter;
        self.statuses.iter().copied().filter(move |status| match status {
            Status::Succeeded => error.is_none() && state_name.is_none(),
            Status::Running => error.is_none(),
            Status::Failed | Status::TimedOut | Status::Aborted => true,
        })
    }

    /// Each of these holds every match.
    fn indexes(&self) -> Vec<Vec<(List, i16)>> {
        let ExecutionFilter { error, state_name, input_fields, .. } = self.filter;
        let fields = input_fields.iter().map(|(path, value)| Term::Field(path, value));
        let terms =
            fields.chain(error.as_deref().map(Term::Error)).chain(state_name.as_deref().map(Term::State));
        let indexes: Vec<_> = terms.map(|term| self.lists(Some(term))).collect();
        if indexes.is_empty() { vec![self.lists(None)] } else { indexes }
    }

    fn lists(&self, term: Option<Term<'_>>) -> Vec<(List, i16)> {
        let mut lists = Vec::new();
        for machine in &self.machines {
            let all = List::Machine(machine.id);
            let filed = term.map_or(all, |term| List::Term(term.hash(&machine.name)));
            let is_unindexed = matches!(term, Some(Term::State(_))) && !machine.indexes_current_states;
            let running = if is_unindexed { all } else { filed };
            let list =
                |status| (if status == Status::Running { running } else { filed }, status_code(status));
            lists.extend(self.possible_statuses().map(list));
        }
        lists
    }

    fn may_match(&self, listed: &Listed) -> bool {
        listed.name.starts_with(self.filter.name_prefix())
            && listed.place.0 >= self.since()
            && self.possible_statuses().any(|status| status_code(status) == listed.status)
    }

    /// All but the state, which may take a read.
    fn matches(&self, record: &ExecutionRecord, facts: &Facts) -> bool {
        let ExecutionFilter { error, input_fields, .. } = self.filter;
        // A deleted machine's executions outlast it for a while, and its name may be used again.
        let machine =
            self.machines.binary_search_by(|machine| machine.name.cmp(&record.summary.machine_name));
        machine.is_ok_and(|index| self.machines[index].id == record.machine)
            && (self.version.is_none() || self.version == record.version)
            && (self.alias.is_none() || self.alias == record.alias.as_deref())
            && (error.is_none() || *error == facts.error)
            && input_fields.iter().all(|(path, value)| facts.fields.get(path) == Some(value))
    }
}

pub fn millis(Timestamp { seconds, nanos }: Timestamp) -> i64 {
    seconds.saturating_mul(1000).saturating_add((nanos / 1_000_000).into())
}
