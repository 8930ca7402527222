//! A `States` object: its states' names, and the transitions among them.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Compiler;
use super::field::Field;
use super::fields::Fields;
use super::variables::{Outer, ScopeId};
use crate::diagnostic::SCHEMA;
use crate::location::Step;
use crate::{Block, Diagnostic, Flow, JsonataFlow, MachineType, Severity, State, StateId, StateKind};

const NAME_CHARACTERS_MAX: usize = 80;
const MISSING_TARGET: &str = "MISSING_TRANSITION_TARGET";

/// What a block takes from the state that holds it.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    pub machine_type: MachineType,
    pub outer: Outer,
}

/// A block as its own states see it.
pub(super) struct Siblings<'a> {
    pub machine_type: MachineType,
    pub scope: ScopeId,
    ids: IndexMap<&'a str, StateId>,
    /// Set around a lone state, whose transitions may name anything.
    is_open: bool,
}

/// Where a state can lead. It is known even if the state is wrong in other ways.
#[derive(Default)]
pub(super) struct Exits {
    pub targets: Vec<StateId>,
    pub ends_block: bool,
}

type Graph<'a, 'b> = IndexMap<StateId, (&'b Field<'a>, Option<Exits>)>;

impl<'a> Compiler<'a> {
    /// Reads `StartAt` and `States`, the last of an object's `fields`.
    pub fn block(&mut self, mut fields: Fields<'a>, surroundings: Surroundings) -> Option<Block> {
        let missing: Vec<_> = ["States", "StartAt"].into_iter().filter(|key| !fields.has(key)).collect();
        if !missing.is_empty() {
            let message = format!("These fields are required: [{}]", missing.join(", "));
            let error = fields.object.diagnostic(SCHEMA, message);
            fields.object.report.add_alone(error);
        }
        let (start, states) = (fields.take("StartAt"), fields.take("States"));
        fields.finish();
        let states = states?;
        let members = states.members_as(Step::State)?;
        let mut siblings = self.siblings(surroundings);
        let ids: Vec<_> = members.iter().map(|state| self.declare(state, &mut siblings)).collect();
        let start = start.and_then(|start| self.target(&start, &mut siblings));

        let mut graph = IndexMap::new();
        for (state, id) in members.iter().zip(ids) {
            graph.insert(id, (state, self.state(state, id, &mut siblings)));
        }
        check_graph(&states, start, graph, &siblings);
        Some(Block { start: start? })
    }

    pub fn lone_state(&mut self, root: &Field<'a>, name: &str) -> Block {
        let location = root.location.then(Step::Key("States".into())).then(Step::State(name.into()));
        let surroundings = Surroundings { machine_type: MachineType::Standard, outer: Outer::Unknown };
        let mut siblings = Siblings { is_open: true, ..self.siblings(surroundings) };
        let start = self.reserve();
        self.ids.insert(name.into(), start);
        self.state(&Field { location, ..root.clone() }, start, &mut siblings);
        if let Some(state) = &mut self.states[start.0] {
            state.name = name.into();
        }
        Block { start }
    }

    fn siblings(&mut self, surroundings: Surroundings) -> Siblings<'a> {
        let scope = self.scopes.open(surroundings.outer);
        Siblings { machine_type: surroundings.machine_type, scope, ids: IndexMap::new(), is_open: false }
    }

    fn reserve(&mut self) -> StateId {
        self.states.push(None);
        StateId(self.states.len() - 1)
    }

    fn declare(&mut self, state: &Field<'a>, siblings: &mut Siblings<'a>) -> StateId {
        let name = state.key;
        if !(1..=NAME_CHARACTERS_MAX).contains(&name.chars().count()) {
            let message = format!("Invalid State name: it must have 1 to {NAME_CHARACTERS_MAX} characters");
            state.coded_error("INVALID_STATE_NAME", message);
        }
        let id = self.reserve();
        if self.ids.insert(name.into(), id).is_some() {
            state.coded_error("DUPLICATE_STATE_NAME", format_args!("Duplicate State name: {name}"));
        }
        siblings.ids.entry(name).or_insert(id);
        id
    }

    /// The state that a `StartAt`, `Next` or `Default` names.
    pub fn target(&mut self, field: &Field<'a>, siblings: &mut Siblings<'a>) -> Option<StateId> {
        let name = field.string()?;
        if siblings.is_open {
            return Some(*siblings.ids.entry(name).or_insert_with(|| self.stand_in(name)));
        }
        let id = siblings.ids.get(name).copied();
        if id.is_none() {
            let message = format_args!("Missing 'Next' target: {name}");
            field.misspelt(MISSING_TARGET, message, siblings.ids.keys().copied());
        }
        id
    }

    fn stand_in(&mut self, name: &str) -> StateId {
        let id = self.reserve();
        self.states[id.0] = Some(State {
            id,
            name: Arc::from(name),
            kind: StateKind::Succeed,
            flow: Flow::Jsonata(JsonataFlow { arguments: None, output: None }),
            assign: None,
            next: None,
            retriers: Vec::new(),
            catchers: Vec::new(),
            variables_read: Vec::new(),
        });
        id
    }
}

/// A state's exits are `None` if it is not even an object, and then nothing can be concluded.
fn check_graph(states: &Field<'_>, start: Option<StateId>, graph: Graph<'_, '_>, siblings: &Siblings<'_>) {
    if graph.values().any(|(_, exits)| exits.is_none()) {
        return;
    }
    let has_end = graph.values().flat_map(|(_, exits)| exits).any(|exits| exits.ends_block);
    if let Some(start) = start {
        check_reachability(start, graph, siblings);
    }
    if !has_end {
        let span = Some(states.key_span.clone());
        states.report.add(Severity::Error, || {
            Diagnostic::error("MISSING_END_STATE", "Workflow has no terminal state", span)
        });
    }
}

fn check_reachability(start: StateId, mut unreached: Graph<'_, '_>, siblings: &Siblings<'_>) {
    let mut pending = vec![start];
    while let Some(id) = pending.pop() {
        let exits = unreached.get_mut(&id).and_then(|(_, exits)| exits.take());
        pending.extend(exits.into_iter().flat_map(|exits| exits.targets));
    }
    for (id, (state, exits)) in unreached {
        let is_duplicate = siblings.ids.get(state.key) != Some(&id);
        if exits.is_some() && !is_duplicate {
            state.coded_error(MISSING_TARGET, format_args!("State \"{}\" is not reachable.", state.key));
        }
    }
}
