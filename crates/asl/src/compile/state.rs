//! One state: what all types share, and the types that need little more.

use std::sync::Arc;

use indexmap::IndexSet;

use super::block::{Exits, Siblings, Surroundings};
use super::field::Field;
use super::fields::{Fields, Language};
use super::queries::Outcome;
use super::variables::Outer;
use super::{COUNT_MAX, Compiler};
use crate::{Block, Dynamic, Flow, JsonataFlow, PathFlow, State, StateId, StateKind, Template, Wait};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StateType {
    Task,
    Wait,
    Pass,
    Succeed,
    Fail,
    Choice,
    Parallel,
    Map,
}

impl StateType {
    const NAMES: [(&str, Self); 8] = [
        ("Task", Self::Task),
        ("Wait", Self::Wait),
        ("Pass", Self::Pass),
        ("Succeed", Self::Succeed),
        ("Fail", Self::Fail),
        ("Choice", Self::Choice),
        ("Parallel", Self::Parallel),
        ("Map", Self::Map),
    ];

    /// Whether the state has a result, and errors to retry or catch.
    fn does_work(self) -> bool {
        matches!(self, Self::Task | Self::Parallel | Self::Map)
    }

    fn is_terminal(self) -> bool {
        matches!(self, Self::Succeed | Self::Fail)
    }
}

/// Reads one state, and gathers what its fields refer to.
pub(super) struct StateReader<'a, 'b> {
    pub compiler: &'b mut Compiler<'a>,
    pub siblings: &'b mut Siblings<'a>,
    pub state_type: StateType,
    pub language: Language,
    pub variables_read: IndexSet<String>,
    exits: Exits,
}

impl<'a> Compiler<'a> {
    /// Compiles the state into its slot. `None` if it is not an object.
    pub fn state(&mut self, state: &Field<'a>, id: StateId, siblings: &mut Siblings<'a>) -> Option<Exits> {
        let mut fields = Fields::commented(state, self.language)?;
        let Some(state_type) = fields.require("Type").and_then(|name| name.one_of(&StateType::NAMES)) else {
            let next = fields.take("Next").and_then(|next| self.target(&next, siblings));
            return Some(Exits { targets: Vec::from_iter(next), ends_block: fields.has("End") });
        };
        if let Some(language) = fields.read("QueryLanguage", |language| language.one_of(&Language::NAMES)) {
            if (self.language, language) == (Language::Jsonata, Language::JsonPath) {
                state.error(
                    "'QueryLanguage' can not be 'JSONPath' if set to 'JSONata' for whole state machine",
                );
            }
            fields.language = language;
        }
        let mut reader = StateReader {
            compiler: self,
            siblings,
            state_type,
            language: fields.language,
            variables_read: IndexSet::new(),
            exits: Exits::default(),
        };
        let kind = reader.kind(&mut fields);
        reader.compiler.states[id.0] = reader.complete(id, kind, fields);
        Some(reader.exits)
    }
}

impl<'a> StateReader<'a, '_> {
    fn kind(&mut self, fields: &mut Fields<'a>) -> Option<StateKind> {
        match self.state_type {
            StateType::Task => self.task(fields).map(StateKind::Task),
            StateType::Wait => self.wait(fields).map(StateKind::Wait),
            StateType::Pass => Some(pass(fields)),
            StateType::Succeed => Some(StateKind::Succeed),
            StateType::Fail => Some(StateKind::Fail {
                error: self.failure_text(fields, ["Error", "ErrorPath"]),
                cause: self.failure_text(fields, ["Cause", "CausePath"]),
            }),
            StateType::Choice => self.choice_rules(fields).map(|rules| StateKind::Choice { rules }),
            StateType::Parallel => self.branches(fields).map(|branches| StateKind::Parallel { branches }),
            StateType::Map => self.map(fields).map(StateKind::Map),
        }
    }

    fn complete(&mut self, id: StateId, kind: Option<StateKind>, mut fields: Fields<'a>) -> Option<State> {
        let does_work = self.state_type.does_work();
        let outcome = if does_work { Outcome::Result } else { Outcome::None };
        let flow = self.flow(&mut fields, outcome);
        let assign = if self.state_type.is_terminal() { None } else { self.assign(&mut fields, outcome) };
        let next = self.next(&mut fields);
        let (retriers, catchers) = if does_work { self.recovery(&mut fields) } else { Default::default() };
        let name = fields.object.key.into();
        fields.finish();
        let variables_read = self.variables_read.drain(..).collect();
        Some(State { id, name, kind: kind?, flow, assign, next, retriers, catchers, variables_read })
    }

    fn flow(&mut self, fields: &mut Fields<'a>, outcome: Outcome) -> Flow {
        use StateType::{Fail, Parallel, Pass, Task};
        let state_type = self.state_type;
        let mut take =
            |allowed: bool, language, key| allowed.then(|| fields.take_in(language, key)).flatten();
        let input_path = take(state_type != Fail, Language::JsonPath, "InputPath");
        let parameters = take(matches!(state_type, Pass | Task | Parallel), Language::JsonPath, "Parameters");
        let result_selector = take(state_type.does_work(), Language::JsonPath, "ResultSelector");
        let result_path =
            take(state_type == Pass || state_type.does_work(), Language::JsonPath, "ResultPath");
        let output_path = take(state_type != Fail, Language::JsonPath, "OutputPath");
        let arguments = take(matches!(state_type, Task | Parallel), Language::Jsonata, "Arguments");
        let output = take(state_type != Fail, Language::Jsonata, "Output");
        match self.language {
            Language::JsonPath => Flow::JsonPath(PathFlow {
                input_path: self.nullable_path(input_path),
                parameters: parameters.and_then(|field| self.template_of_any_type(&field, Outcome::None)),
                result_selector: result_selector.and_then(|field| self.template_of_any_type(&field, outcome)),
                result_path: super::queries::result_path(result_path),
                output_path: self.nullable_path(output_path),
            }),
            Language::Jsonata => Flow::Jsonata(JsonataFlow {
                arguments: arguments.and_then(|field| self.template(&field, Outcome::None)),
                output: output.and_then(|field| self.template(&field, outcome)),
            }),
        }
    }

    /// The `Output` of a Choice rule or a Catcher.
    pub fn output(&mut self, fields: &mut Fields<'a>, outcome: Outcome) -> Option<Template> {
        self.template(&fields.take_in(Language::Jsonata, "Output")?, outcome)
    }

    fn next(&mut self, fields: &mut Fields<'a>) -> Option<StateId> {
        if self.state_type.is_terminal() {
            self.exits.ends_block = true;
            return None;
        }
        if self.state_type == StateType::Choice {
            return self.transition(&fields.take("Default")?);
        }
        let (next, end) = (fields.take("Next"), fields.take("End"));
        // An `End` of the wrong type has its own error.
        self.exits.ends_block = end.is_some_and(|end| end.boolean() != Some(false));
        if next.is_some() == self.exits.ends_block {
            fields.object.error("A state must have either a 'Next' field or \"End\": true, and not both");
        }
        self.transition(&next?)
    }

    pub fn transition(&mut self, field: &Field<'a>) -> Option<StateId> {
        let target = self.compiler.target(field, self.siblings);
        self.exits.targets.extend(target);
        target
    }

    /// What a branch, or an inline Map's processor, takes from this state.
    pub fn surroundings(&self) -> Surroundings {
        Surroundings { machine_type: self.siblings.machine_type, outer: Outer::Shared(self.siblings.scope) }
    }

    fn branches(&mut self, fields: &mut Fields<'a>) -> Option<Vec<Block>> {
        let surroundings = self.surroundings();
        fields.require("Branches")?.non_empty_list(|branch| {
            self.compiler.block(Fields::commented(branch, self.language)?, surroundings)
        })
    }

    fn wait(&mut self, fields: &mut Fields<'a>) -> Option<Wait> {
        let keys = ["Seconds", "SecondsPath", "Timestamp", "TimestampPath"];
        fields.at_least_one(&keys);
        if keys[..2].iter().any(|key| fields.has(key)) && keys[2..].iter().any(|key| fields.has(key)) {
            fields.at_most_one(&keys);
        }
        let seconds = self.dynamic(fields, ["Seconds", "SecondsPath"], |field| field.integer(0..=COUNT_MAX));
        let timestamp = self.dynamic(fields, ["Timestamp", "TimestampPath"], Field::timestamp);
        seconds.map(Wait::Seconds).or(timestamp.map(Wait::Timestamp))
    }

    fn failure_text(
        &mut self,
        fields: &mut Fields<'a>,
        keys: [&'static str; 2],
    ) -> Option<Dynamic<Arc<str>>> {
        let language = self.language;
        let constant = |field: &Field<'a>| {
            if language == Language::JsonPath {
                super::templates::warn_of_missing_path_suffix(field);
            }
            field.string().map(Arc::from)
        };
        self.dynamic_with(fields, keys, constant, |reader, field| match reader.intrinsic(field.string()?) {
            Some(intrinsic) => Some(Dynamic::Intrinsic(intrinsic)),
            None => reader.reference_path(field).map(Dynamic::Path),
        })
    }
}

fn pass(fields: &mut Fields<'_>) -> StateKind {
    let result = fields.take_in(Language::JsonPath, "Result");
    StateKind::Pass { result: result.as_ref().map(super::templates::static_result) }
}
