//! Which variables cannot have been assigned when a state reads them.

use std::collections::{BTreeMap, HashSet};

use stepwell_asl::syntax::Part;
use stepwell_asl::{Machine, State, StateId, StateKind, Template};
use stepwell_json::Value;

use crate::graph::{Components, inner_blocks, transitions};

/// One bit for each of the variables that go through the graph together.
type Batch = u128;

pub struct Variables<'a> {
    uses: BTreeMap<&'a str, Uses>,
    assigned_reads: HashSet<(StateId, &'a str)>,
}

#[derive(Default)]
struct Uses {
    readers: Vec<StateId>,
    assigners: Vec<StateId>,
    /// The states that are entered just after an assignment.
    followers: Vec<StateId>,
}

impl<'a> Variables<'a> {
    pub fn of(machine: &'a Machine) -> Self {
        let mut uses = BTreeMap::<&str, Uses>::new();
        for state in machine.states() {
            state.variables_read.iter().for_each(|name| uses.entry(name).or_default().readers.push(state.id));
            assigned_names(state).for_each(|name| uses.entry(name).or_default().assigners.push(state.id));
            for (next, assign) in transitions(state) {
                assign
                    .into_iter()
                    .flat_map(names)
                    .for_each(|name| uses.entry(name).or_default().followers.push(next));
            }
        }
        Self { assigned_reads: assigned_reads(machine, &uses), uses }
    }

    /// `name` must be among the state's `variables_read`.
    pub fn may_be_assigned(&self, state: StateId, name: &'a str) -> bool {
        self.assigned_reads.contains(&(state, name))
    }

    pub fn assigners(&self, name: &str) -> &[StateId] {
        self.uses.get(name).map_or(&[], |uses| &uses.assigners)
    }

    /// Those that some state assigns.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.uses.iter().filter(|(_, uses)| !uses.assigners.is_empty()).map(|(name, _)| *name)
    }
}

/// The reads that some assignment can reach.
fn assigned_reads<'a>(machine: &Machine, uses: &BTreeMap<&'a str, Uses>) -> HashSet<(StateId, &'a str)> {
    let successors: Vec<Vec<usize>> = machine.states().iter().map(heirs).collect();
    let components = Components::find(&successors, machine.root.start.index());
    let component = |state: &StateId| components.of[state.index()];
    let mut edges = Vec::new();
    for &state in components.members.iter().flatten() {
        edges.extend(successors[state].iter().map(|next| (components.of[state], components.of[*next])));
    }
    let followed: Vec<_> =
        uses.iter().filter(|(_, uses)| !uses.readers.is_empty() && !uses.followers.is_empty()).collect();
    let mut found = HashSet::new();
    for batch in followed.chunks(Batch::BITS as usize) {
        let mut reached: Vec<Batch> = vec![0; components.members.len()];
        for (bit, (_, uses)) in batch.iter().enumerate() {
            uses.followers.iter().for_each(|state| reached[component(state)] |= 1 << bit);
        }
        for &(from, to) in &edges {
            reached[to] |= reached[from];
        }
        for (bit, (name, uses)) in batch.iter().enumerate() {
            let readers = uses.readers.iter().filter(|state| reached[component(state)] & (1 << bit) != 0);
            found.extend(readers.map(|state| (*state, **name)));
        }
    }
    found
}

/// The states that see what `state` sees. Nothing comes back from a branch or an iteration, and the
/// child of a Distributed Map starts with no variables.
fn heirs(state: &State) -> Vec<usize> {
    let is_distributed = matches!(&state.kind, StateKind::Map(map) if map.distributed.is_some());
    let inner = inner_blocks(state).iter().filter(|_| !is_distributed).map(|block| block.start);
    transitions(state).map(|(next, _)| next).chain(inner).map(StateId::index).collect()
}

/// What the state, its rules and its catchers assign.
pub fn assigned_names(state: &State) -> impl Iterator<Item = &str> {
    let when_last = state.assign.as_ref().filter(|_| state.next.is_none());
    transitions(state).filter_map(|(_, assign)| assign).chain(when_last).flat_map(names)
}

fn names(assign: &Template) -> Vec<&str> {
    match assign.root() {
        Part::Object { members, .. } => members.iter().map(|(name, _)| &**name).collect(),
        Part::Constant(Value::Object(members)) => members.keys().map(|name| &**name).collect(),
        _ => Vec::new(),
    }
}
