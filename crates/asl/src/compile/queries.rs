//! Fields that hold one path, intrinsic call or JSONata expression.

use stepwell_json::Value;

use super::field::Field;
use super::fields::{Fields, Language};
use super::state::StateReader;
use crate::{Dynamic, Expression, Intrinsic, Path, ReferencePath};

const NOT_A_REFERENCE: &str = "Value is not a Reference Path";
const UNSUPPORTED_JSONATA: &str = "UNSUPPORTED_JSONATA_EXPRESSION";

/// AWS's limit on nested intrinsic calls, counting the outermost.
const CALL_DEPTH_MAX: usize = 10;

/// What `$states` holds in a field besides `input` and `context`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    None,
    Result,
    ErrorOutput,
}

impl Outcome {
    fn offers(self, states_field: &str) -> bool {
        matches!(
            (self, states_field),
            (_, "input" | "context") | (Self::Result, "result") | (Self::ErrorOutput, "errorOutput")
        )
    }
}

impl<'a> StateReader<'a, '_> {
    pub fn parse_path(&mut self, text: &str) -> Option<Path> {
        let path = Path::parse(text)?;
        self.note_path(&path);
        Some(path)
    }

    fn note_path(&mut self, path: &Path) {
        self.variables_read.extend(path.variable().map(str::to_owned));
        self.compiler.needs_format_2 = self.compiler.needs_format_2.or(path.needs_format_2());
    }

    pub fn intrinsic(&mut self, text: &str) -> Option<Intrinsic> {
        let is_new = self.compiler.is_new();
        let intrinsic = Intrinsic::parse(text).filter(|call| !is_new || call.depth() <= CALL_DEPTH_MAX)?;
        intrinsic.paths().into_iter().for_each(|path| self.note_path(path));
        Some(intrinsic)
    }

    pub fn path(&mut self, field: &Field<'a>) -> Option<Path> {
        field.check(self.parse_path(field.string()?), "Value must be a valid JSONPath")
    }

    /// A path that must name a single node.
    pub fn reference_path(&mut self, field: &Field<'a>) -> Option<Path> {
        field.check(self.parse_path(field.string()?).filter(Path::is_reference), NOT_A_REFERENCE)
    }

    /// `$` if the field is left out.
    pub fn nullable_path(&mut self, field: Option<Field<'a>>) -> Option<Path> {
        match field {
            None => Some(Path::identity()),
            Some(field) if field.scalar() == Some(&Value::Null) => None,
            Some(field) => self.path(&field),
        }
    }

    /// Whether the field is meant as JSONata. One delimiter is enough, so that a lost one is an error.
    pub fn is_expression(&self, field: &Field<'a>) -> bool {
        self.language == Language::Jsonata
            && field.text().is_some_and(|text| text.starts_with("{%") || text.ends_with("%}"))
    }

    pub fn expression(&mut self, field: &Field<'a>, outcome: Outcome) -> Option<Expression> {
        let delimited = field.string()?.strip_prefix("{%").and_then(|rest| rest.strip_suffix("%}"));
        let text =
            field.check(delimited, "A JSONata expression must start with '{%' and end with '%}'")?.trim();
        let compiled = stepwell_jsonata::Expression::parse(text)
            .map_err(|error| field.coded_error("INVALID_JSONATA_EXPRESSION", error.message))
            .ok()?;
        let references = compiled.references();
        if references.reads_root {
            field.coded_error(UNSUPPORTED_JSONATA, "Reference to '$$' is not supported.");
        }
        if references.reads_context {
            field.coded_error(
                UNSUPPORTED_JSONATA,
                "Reference to '$' or to a field name at the top level is not supported. Start from $states.input.",
            );
        }
        for name in references.states_fields.iter().filter(|name| !outcome.offers(name)) {
            field.coded_error(UNSUPPORTED_JSONATA, format_args!("Field '$states.{name}' does not exist."));
        }
        self.variables_read.extend(references.variables.iter().cloned());
        Some(Expression::new(text, compiled, field.location.clone()))
    }

    /// A field that holds a `constant` or an expression, or its `...Path` form.
    pub fn dynamic<T>(
        &mut self,
        fields: &mut Fields<'a>,
        keys: [&'static str; 2],
        constant: impl FnOnce(&Field<'a>) -> Option<T>,
    ) -> Option<Dynamic<T>> {
        self.dynamic_with(fields, keys, constant, |reader, field| {
            reader.reference_path(field).map(Dynamic::Path)
        })
    }

    pub fn dynamic_with<T>(
        &mut self,
        fields: &mut Fields<'a>,
        [key, path_key]: [&'static str; 2],
        constant: impl FnOnce(&Field<'a>) -> Option<T>,
        path: impl FnOnce(&mut Self, &Field<'a>) -> Option<Dynamic<T>>,
    ) -> Option<Dynamic<T>> {
        fields.at_most_one(&[key, path_key]);
        let plain = fields.read(key, |field| {
            if self.is_expression(field) {
                self.expression(field, Outcome::None).map(Dynamic::Expression)
            } else {
                constant(field).map(Dynamic::Constant)
            }
        });
        plain.or(fields.take_in(Language::JsonPath, path_key).and_then(|field| path(self, &field)))
    }
}

/// `$` if the field is left out.
pub(super) fn result_path(field: Option<Field<'_>>) -> Option<ReferencePath> {
    match field {
        None => Some(ReferencePath::identity()),
        Some(field) if field.scalar() == Some(&Value::Null) => None,
        Some(field) => field.check(ReferencePath::parse(field.string()?), NOT_A_REFERENCE),
    }
}
