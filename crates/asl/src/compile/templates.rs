//! Fields that hold any JSON, with queries anywhere inside.

use std::collections::HashSet;
use std::sync::Arc;

use stepwell_json::Value;

use super::field::Field;
use super::fields::Language;
use super::queries::Outcome;
use super::state::StateReader;
use crate::query::template::Part;
use crate::source::Content;
use crate::{Intrinsic, Path, Template};

const QUERY_SUFFIX: &str = ".$";

impl<'a> StateReader<'a, '_> {
    /// In JSONPath an object, and in JSONata any value.
    pub fn template(&mut self, field: &Field<'a>, outcome: Outcome) -> Option<Template> {
        match self.language {
            Language::JsonPath => self.object_template(field, &field.members()?, outcome),
            Language::Jsonata => self.part(field, outcome).map(Template),
        }
    }

    /// A state's `Parameters` or `ResultSelector`, which AWS also takes as an array or a scalar.
    pub fn template_of_any_type(&mut self, field: &Field<'a>, outcome: Outcome) -> Option<Template> {
        if matches!(field.node.content, Content::Object(_) | Content::Scalar(Value::Null)) {
            return self.template(field, outcome);
        }
        self.compiler.needs_format_2 = Some("Parameters or a ResultSelector that is not an object");
        self.part(field, outcome).map(Template)
    }

    pub fn object_template(
        &mut self,
        object: &Field<'a>,
        members: &[Field<'a>],
        outcome: Outcome,
    ) -> Option<Template> {
        let mut keys = HashSet::new();
        let mut parts = Vec::new();
        for member in members {
            let key = self.result_key(member);
            if !keys.insert(key) {
                let message =
                    format_args!("The fields '{key}' and '{key}{QUERY_SUFFIX}' cannot be used together");
                object.member_error(member, message, None);
            }
            let part =
                if key == member.key { self.part(member, outcome) } else { self.query(object, member) };
            parts.extend(part.map(|part| (Arc::from(key), part)));
        }
        (parts.len() == members.len()).then(|| Template(Part::object(parts)))
    }

    /// A member's key once the template is evaluated.
    pub fn result_key(&self, member: &Field<'a>) -> &'a str {
        match self.language {
            Language::JsonPath => member.key.strip_suffix(QUERY_SUFFIX).unwrap_or(member.key),
            Language::Jsonata => member.key,
        }
    }

    fn part(&mut self, field: &Field<'a>, outcome: Outcome) -> Option<Part> {
        match &field.node.content {
            Content::Object(_) => Some(self.object_template(field, &field.members()?, outcome)?.0),
            Content::Array(_) => {
                let items: Vec<_> = field.items()?.iter().map(|item| self.part(item, outcome)).collect();
                items.into_iter().collect::<Option<_>>().map(Part::array)
            }
            Content::Scalar(_) if self.is_expression(field) => {
                self.expression(field, outcome).map(|expression| Part::Expression(expression.into()))
            }
            Content::Scalar(value) => {
                if self.language == Language::JsonPath && !field.key.is_empty() && looks_like_query(field) {
                    let message = format_args!(
                        "The value of '{}' looks like a JSONPath or an intrinsic function, but is not evaluated. \
                         End the field's name with '{QUERY_SUFFIX}' to evaluate it.",
                        field.key
                    );
                    field.warning("NO_DOLLAR", message);
                }
                Some(Part::Constant(value.clone()))
            }
        }
    }

    /// The value of a key that ends in `.$`.
    fn query(&mut self, object: &Field<'a>, member: &Field<'a>) -> Option<Part> {
        let part = member.text().and_then(|text| match self.parse_path(text) {
            Some(path) => Some(Part::Path { field: member.key.into(), path }),
            None => self.intrinsic(text).map(Part::Intrinsic),
        });
        if part.is_none() {
            let message = format_args!(
                "The value for the field '{}' must be a valid JSONPath or a valid intrinsic function call",
                member.key
            );
            object.member_error(member, message, None);
        }
        let paths = match &part {
            Some(Part::Path { path, .. }) => vec![path],
            Some(Part::Intrinsic(call)) => call.paths(),
            _ => Vec::new(),
        };
        for name in paths.into_iter().filter_map(Path::variable) {
            self.require_variable(name, object, member);
        }
        part
    }
}

/// A Pass state's `Result`, which is never evaluated.
pub(super) fn static_result(result: &Field<'_>) -> Value {
    if let Some(query) = first_query(result) {
        let message =
            "A Pass state's Result is not evaluated. Use Parameters for a JSONPath or an intrinsic function.";
        query.warning("PASS_RESULT_IS_STATIC", message);
    }
    result.node.to_value()
}

/// Visits every member, so that repeated keys are reported.
fn first_query<'a>(field: &Field<'a>) -> Option<Field<'a>> {
    let children = match field.node.content {
        Content::Scalar(_) => return looks_like_query(field).then(|| field.clone()),
        Content::Array(_) => field.items()?,
        Content::Object(_) => field.members()?,
    };
    children.iter().map(first_query).fold(None, Option::or)
}

pub(super) fn warn_of_missing_path_suffix(field: &Field<'_>) {
    if looks_like_query(field) {
        let key = field.key;
        let message =
            format_args!("The value of '{key}' looks like a path, but is not evaluated. Use '{key}Path'.");
        field.warning("NO_PATH", message);
    }
}

/// A bare `$name` does not count, as ordinary text such as `$LATEST` has that form.
fn looks_like_query(field: &Field<'_>) -> bool {
    field.text().is_some_and(|text| {
        let is_path = ["$.", "$[", "$$."].iter().any(|start| text.starts_with(start));
        if is_path { Path::parse(text).is_some() } else { Intrinsic::parse(text).is_some() }
    })
}
