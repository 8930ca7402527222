//! Checks of a Task state that need to know the service behind it.

use stepwell_json::Value;

use super::field::Field;
use super::fields::Language;
use super::state::StateReader;
use crate::diagnostic::SCHEMA;
use crate::location::Step;
use crate::source::Content;
use crate::{Diagnostic, Resource, Severity, Target, is_reserved_header};

/// What services offer changes from release to release, and a stored definition must always compile
/// again. So these rules apply only to a definition that is new.
pub trait TaskRules {
    fn check_resource(&self, resource: &Resource) -> Result<(), UnknownName>;

    /// In `parameters`, a part that a query computes is a string.
    fn unknown_parameters(&self, resource: &Resource, parameters: &Value) -> Vec<UnknownName>;
}

pub struct UnknownName {
    /// Ends with the name. In parameters, it starts with the keys and array indexes that lead there.
    pub path: Vec<String>,
    /// The names that it could have been.
    pub known: Vec<String>,
}

/// Accepts every well-formed task.
pub struct AnyTask;

impl TaskRules for AnyTask {
    fn check_resource(&self, _: &Resource) -> Result<(), UnknownName> {
        Ok(())
    }

    fn unknown_parameters(&self, _: &Resource, _: &Value) -> Vec<UnknownName> {
        Vec::new()
    }
}

pub(super) fn unrecognized(arn: &str) -> String {
    format!(
        "The resource provided {arn} is not recognized. The value is not a valid resource ARN, or the \
         resource is not available in this region."
    )
}

impl<'a> StateReader<'a, '_> {
    pub fn apply_task_rules(&self, state: &Field<'a>, resource: &Resource) {
        let (Some(rules), Some(arn)) = (self.compiler.rules, self.child(state, "Resource")) else { return };
        if let Err(unknown) = rules.check_resource(resource) {
            return report(&arn, unrecognized(&resource.arn), &unknown, &arn);
        }
        let Target::Service { service, sdk, .. } = &resource.target else { return };
        let key = if self.language == Language::Jsonata { "Arguments" } else { "Parameters" };
        let Some(parameters) = self.child(state, key) else {
            return arn.error(format_args!("{key} field is required for resource ARN: {}", resource.arn));
        };
        let outline = self.outline(&parameters);
        if self.language == Language::JsonPath && !outline.is_null() {
            parameters.expect_type(outline.as_object(), "OBJECT");
        }
        if let (Some(headers), false) = (outline.get("Headers").and_then(Value::as_object), sdk) {
            let names = headers.keys().map(|name| name.to_ascii_lowercase());
            let reserved: Vec<_> = names.filter(|name| is_reserved_header(service, name)).collect();
            if !reserved.is_empty() {
                let names = reserved.join(", ");
                parameters.error(format_args!("The 'Headers' field contains unsupported values: [{names}]"));
            }
        }
        for unknown in rules.unknown_parameters(resource, &outline) {
            let member =
                unknown.path.iter().try_fold(parameters.clone(), |field, step| self.child(&field, step));
            let message = format!("The field \"{}\" is not supported by Step Functions", unknown.name());
            report(&parameters, message, &unknown, member.as_ref().unwrap_or(&parameters));
        }
    }

    fn children(&self, field: &Field<'a>) -> Vec<Field<'a>> {
        match field.node.content {
            Content::Object(_) => field.members_as(Step::Key),
            Content::Array(_) => field.items(),
            Content::Scalar(_) => None,
        }
        .unwrap_or_default()
    }

    fn child(&self, field: &Field<'a>, step: &str) -> Option<Field<'a>> {
        let mut children = self.children(field).into_iter();
        match field.node.content {
            Content::Array(_) => children.nth(step.parse().ok()?),
            _ => children.find(|child| self.result_key(child) == step),
        }
    }

    /// The template's own structure, with its keys as they will be once it is evaluated.
    fn outline(&self, field: &Field<'a>) -> Value {
        let children = self.children(field);
        match &field.node.content {
            Content::Object(_) => {
                Value::object(children.iter().map(|child| (self.result_key(child), self.outline(child))))
            }
            Content::Array(_) => children.iter().map(|child| self.outline(child)).collect::<Vec<_>>().into(),
            Content::Scalar(value) => value.clone(),
        }
    }
}

impl UnknownName {
    fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }
}

/// The suggestion is part of the message, so that callers of the API get it too.
fn report(field: &Field<'_>, message: String, unknown: &UnknownName, culprit: &Field<'_>) {
    field.report.add(Severity::Error, || {
        let others = unknown.known.iter().map(String::as_str);
        let is_known = unknown.known.iter().any(|name| name == unknown.name());
        let message = match field.report.suggest(unknown.name(), others).filter(|_| !is_known) {
            Some(suggestion) => format!("{}. {suggestion}", message.trim_end_matches('.')),
            None => message,
        };
        Diagnostic { span: Some(culprit.key_span.clone()), ..field.diagnostic(SCHEMA, message) }
    });
}
