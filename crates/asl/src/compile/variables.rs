//! `Assign`, and the rules on which scope may assign or read a name.

use std::collections::HashSet;

use super::field::Field;
use super::fields::Fields;
use super::queries::Outcome;
use super::state::{StateReader, StateType};
use crate::query::is_identifier;
use crate::{Diagnostic, Severity, Template};

const NAME_CHARACTERS_MAX: usize = 80;

#[derive(Clone, Copy)]
pub(super) struct ScopeId(usize);

/// What lies around a scope.
#[derive(Clone, Copy)]
pub(super) enum Outer {
    None,
    /// Around a branch or an inline Map's iteration.
    Shared(ScopeId),
    /// Around a Distributed Map's child, which may use the same names for its own.
    Parent(ScopeId),
    /// Around a lone state, which may be given any variable.
    Unknown,
}

#[derive(Default)]
pub(super) struct Scopes<'a>(Vec<Scope<'a>>);

struct Scope<'a> {
    outer: Outer,
    assignments: Vec<(&'a str, Field<'a>)>,
    assigned: HashSet<&'a str>,
    /// The names that inner scopes may not assign.
    reserved: HashSet<&'a str>,
    reads: Vec<Read<'a>>,
}

/// Of a variable, by a member of a JSONPath template.
struct Read<'a> {
    name: String,
    object: Field<'a>,
    member: Field<'a>,
}

impl Scopes<'_> {
    pub fn open(&mut self, outer: Outer) -> ScopeId {
        let (assignments, assigned, reserved, reads) = Default::default();
        self.0.push(Scope { outer, assignments, assigned, reserved, reads });
        ScopeId(self.0.len() - 1)
    }

    /// Call it last, as an assignment counts even if it comes later.
    pub fn check(&self) {
        for scope in &self.0 {
            for (name, field) in scope.assignments.iter().filter(|(name, _)| self.is_taken(scope, name)) {
                let message =
                    format_args!("The variable name '{name}' was already defined in a parent scope.");
                field.coded_error("DUPLICATE_VARIABLE_NAME", message);
            }
            for Read { name, object, member } in &scope.reads {
                if !self.is_assigned(scope, name) {
                    let message = format_args!(
                        "Variable '{name}' referenced in the field '{}' is not defined. Use Assign to define the variable.",
                        member.key
                    );
                    object.report.add(Severity::Error, || Diagnostic {
                        span: Some(member.node.span.clone()),
                        ..object.diagnostic("UNDEFINED_VARIABLE", message)
                    });
                }
            }
        }
    }

    fn is_taken(&self, scope: &Scope<'_>, name: &str) -> bool {
        let Outer::Shared(ScopeId(outer)) = scope.outer else { return false };
        self.0[outer].reserved.contains(name) || self.is_taken(&self.0[outer], name)
    }

    fn is_assigned(&self, scope: &Scope<'_>, name: &str) -> bool {
        scope.assigned.contains(name)
            || match scope.outer {
                Outer::None => false,
                Outer::Shared(outer) | Outer::Parent(outer) => self.is_assigned(&self.0[outer.0], name),
                Outer::Unknown => true,
            }
    }
}

impl<'a> StateReader<'a, '_> {
    pub fn assign(&mut self, fields: &mut Fields<'a>, outcome: Outcome) -> Option<Template> {
        let assign = fields.take("Assign")?;
        let members = assign.members()?;
        // AWS lets a Map's or Parallel's Catcher share a name with the blocks inside.
        let reserves = outcome != Outcome::ErrorOutput || self.state_type == StateType::Task;
        for member in &members {
            let name = self.result_key(member);
            if name == "states" {
                let message = "Cannot assign to reserved variable '$states'.";
                assign.report.add(Severity::Error, || Diagnostic {
                    span: Some(member.key_span.clone()),
                    ..fields.object.diagnostic("RESERVED_VARIABLE_NAME", message)
                });
            } else if let Some(fault) = name_fault(name) {
                let message = format_args!("Invalid variable name '{name}': the variable name {fault}.");
                member.coded_error("INVALID_VARIABLE_NAME", message);
            } else {
                let scope = &mut self.compiler.scopes.0[self.siblings.scope.0];
                scope.assignments.push((name, member.clone()));
                scope.assigned.insert(name);
                scope.reserved.extend(reserves.then_some(name));
            }
        }
        self.object_template(&assign, &members, outcome)
    }

    /// Notes that a `member` of a template's `object` reads a variable, which some state must assign.
    pub fn require_variable(&mut self, name: &str, object: &Field<'a>, member: &Field<'a>) {
        if self.compiler.is_new() {
            let read = Read { name: name.to_owned(), object: object.clone(), member: member.clone() };
            self.compiler.scopes.0[self.siblings.scope.0].reads.push(read);
        }
    }
}

fn name_fault(name: &str) -> Option<String> {
    if is_identifier(name) {
        (name.chars().count() > NAME_CHARACTERS_MAX)
            .then(|| format!("is longer than {NAME_CHARACTERS_MAX} characters"))
    } else {
        Some("must start with a letter and hold only letters, digits and underscores".to_owned())
    }
}
