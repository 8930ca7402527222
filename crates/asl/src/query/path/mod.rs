//! JSONPath as AWS reads it, which is Jayway's dialect and not RFC 9535.

mod filter;
mod parse;
mod reference;
mod select;

use std::sync::Arc;

use stepwell_json::Value;

pub use reference::ReferencePath;

use self::filter::Filter;
use self::select::Selection;
use super::cursor::{Cursor, Features};
use super::error::quote;
use super::work::Work;
use super::{Environment, QueryError};

#[derive(Debug)]
pub struct Path {
    text: Box<str>,
    root: Root,
    steps: Box<[Step]>,
    features: Features,
}

#[derive(Debug)]
pub enum Root {
    Input,
    Context,
    Variable(Box<str>),
}

/// A step that names a single node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    Name(&'a str),
    /// Counts from the end if negative.
    Index(i64),
}

#[derive(Debug)]
enum Step {
    Name(Arc<str>),
    /// As the last step, makes an object of these members. Elsewhere, selects each.
    Names(Vec<Arc<str>>),
    /// Counts from the end if negative.
    Index(i64),
    Indexes(Vec<i64>),
    Slice {
        from: Option<i64>,
        to: Option<i64>,
    },
    Wildcard,
    /// `..`: the node and every array and object under it.
    Scan,
    Filter(Filter),
    /// `.length()`, always last.
    Length,
}

impl Path {
    pub fn parse(text: &str) -> Option<Self> {
        Cursor::read_all(text, |cursor| Self::read(cursor, parse::Setting::Alone))
    }

    pub(super) fn read_argument(cursor: &mut Cursor<'_>) -> Option<Self> {
        Self::read(cursor, parse::Setting::Argument)
    }

    pub(crate) fn identity() -> Self {
        Self { text: "$".into(), root: Root::Input, steps: Box::default(), features: Features::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether this is `$`, which selects its input whole.
    pub fn is_identity(&self) -> bool {
        matches!(self.root, Root::Input) && self.steps.is_empty()
    }

    /// Whether it names a single node.
    pub fn is_reference(&self) -> bool {
        !self.features.computed_index
            && self.steps.iter().all(|step| matches!(step, Step::Name(_) | Step::Index(_)))
    }

    /// Whether it has `.length()`, which finds nothing on AWS.
    pub fn calls_length(&self) -> bool {
        self.features.length_call
    }

    pub(crate) fn needs_format_2(&self) -> Option<&'static str> {
        let Features { computed_index, unquoted_slash, .. } = self.features;
        (computed_index.then_some("a path with an index such as [(@.length-1)]"))
            .or(unquoted_slash.then_some("a path filter with an unquoted slash"))
    }

    /// Whether it gives an array of matches, which is empty where another path would fail.
    pub fn can_match_many(&self) -> bool {
        select::can_match_many(&self.steps)
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    /// Its steps, up to the first that does not name a single node.
    pub fn leading_keys(&self) -> Vec<Key<'_>> {
        let keys = self.steps.iter().map_while(|step| match step {
            Step::Name(name) => Some(Key::Name(name)),
            Step::Index(index) => Some(Key::Index(*index)),
            _ => None,
        });
        keys.collect()
    }

    pub(crate) fn variable(&self) -> Option<&str> {
        if let Root::Variable(name) = &self.root { Some(name) } else { None }
    }

    /// Selects, and words a miss as AWS does for `InputPath` and its like.
    pub fn select(&self, input: &Value, environment: &mut dyn Environment) -> Result<Value, QueryError> {
        let mut work = Work::allowed_in(environment);
        self.look_up(input, environment, &mut work)?.map_err(|miss| self.invalid(&miss))
    }

    /// Selects, and names a miss as AWS does for `ItemsPath`.
    pub fn select_items(
        &self,
        input: &Value,
        environment: &mut dyn Environment,
    ) -> Result<Value, QueryError> {
        let mut work = Work::allowed_in(environment);
        self.look_up(input, environment, &mut work)?.map_err(|miss| {
            let Miss::At { step, document } = &miss else { return self.invalid(&miss) };
            let step = match self.leading_keys().get(*step) {
                Some(Key::Name(name)) => format!("\"{name}\""),
                Some(Key::Index(index)) => index.to_string(),
                None => self.text.to_string(),
            };
            QueryError::conflict(format!("Unable to apply step {step} to input {}", quote(document)))
        })
    }

    fn invalid(&self, miss: &Miss) -> QueryError {
        let reason = match miss {
            Miss::Variable => "The variable is not defined".to_owned(),
            Miss::At { step, .. } => select::describe_miss(&self.steps, *step),
        };
        QueryError::runtime(format!("Invalid path '{}' : {reason}", self.text))
    }

    /// Selects, and words a miss as AWS does for a template's `field`, `ErrorPath` and `CausePath`.
    pub fn select_for_field(
        &self,
        field: &str,
        input: &Value,
        environment: &mut dyn Environment,
    ) -> Result<Value, QueryError> {
        let mut work = Work::allowed_in(environment);
        self.select_within(field, input, environment, &mut work)
    }

    pub(super) fn select_within(
        &self,
        field: &str,
        input: &Value,
        environment: &mut dyn Environment,
        work: &mut Work,
    ) -> Result<Value, QueryError> {
        self.look_up(input, environment, work)?.map_err(|miss| {
            QueryError::runtime(format!(
                "The JSONPath '{}' specified for the field '{field}' {miss}",
                self.text
            ))
        })
    }

    pub(super) fn look_up(
        &self,
        input: &Value,
        environment: &mut dyn Environment,
        work: &mut Work,
    ) -> Result<Result<Value, Miss>, QueryError> {
        let document = match &self.root {
            Root::Input => input.clone(),
            Root::Context => environment.context(),
            Root::Variable(name) => match environment.variable(name) {
                Some(value) => value,
                None => return Ok(Err(Miss::Variable)),
            },
        };
        Ok(match select::select(&self.steps, &document, &document, work)? {
            Selection::One(value) => Ok(value),
            Selection::Many(values) => Ok(values.into()),
            Selection::MissedAt(step) => Err(Miss::At { step, document }),
        })
    }
}

/// Why a path selected nothing. It displays as the end of a sentence about the path.
pub(super) enum Miss {
    Variable,
    At { step: usize, document: Value },
}

impl std::fmt::Display for Miss {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Variable => formatter.write_str("refers to a variable that is not defined"),
            Self::At { document, .. } => {
                write!(formatter, "could not be found in the input '{}'", quote(document))
            }
        }
    }
}
