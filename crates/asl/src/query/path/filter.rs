//! What goes in `[?( )]`.

use std::cmp::Ordering;

use stepwell_json::Value;

use super::parse::{self, Setting};
use super::select::{Selection, select};
use super::{Cursor, Step};
use crate::query::QueryError;
use crate::query::condition::{Relation, compare_text};
use crate::query::cursor::scalar;
use crate::query::work::Work;

/// How many parentheses, negations and other filters may enclose a test.
const NESTING_MAX: usize = 32;

/// An operator comes before any other that it starts with.
const OPERATORS: [(&str, Operator); 8] = [
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<=", Operator::Order(Relation::LessThanEquals)),
    (">=", Operator::Order(Relation::GreaterThanEquals)),
    ("<", Operator::Order(Relation::LessThan)),
    (">", Operator::Order(Relation::GreaterThan)),
    ("in", Operator::In),
    ("nin", Operator::NotIn),
];

#[derive(Debug)]
pub(super) enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Exists(Operand),
    Compare(Operand, Operator, Operand),
}

#[derive(Debug)]
pub(super) enum Operand {
    Constant(Value),
    /// A path from `@`.
    Candidate(Vec<Step>),
    /// A path from `$`.
    Document(Vec<Step>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operator {
    Equal,
    NotEqual,
    Order(Relation),
    In,
    NotIn,
}

impl Filter {
    pub fn read_parenthesised(cursor: &mut Cursor<'_>, depth: usize) -> Option<Self> {
        cursor.eat_symbol("(").then_some(())?;
        let all = |cursor: &mut Cursor<'_>| cursor.list("&&", |cursor| Self::read_test(cursor, depth + 1));
        let any = cursor.list("||", |cursor| all(cursor).map(Self::All))?;
        cursor.close(")")?;
        Some(Self::Any(any))
    }

    fn read_test(cursor: &mut Cursor<'_>, depth: usize) -> Option<Self> {
        if depth > NESTING_MAX {
            return None;
        }
        if cursor.eat_symbol("!") {
            return Some(Self::Not(Box::new(Self::read_test(cursor, depth + 1)?)));
        }
        if cursor.rest.starts_with('(') {
            return Self::read_parenthesised(cursor, depth);
        }
        let left = Operand::read(cursor, depth)?;
        match OPERATORS.into_iter().find(|(symbol, _)| cursor.eat_symbol(symbol)) {
            Some((_, operator)) => Some(Self::Compare(left, operator, Operand::read(cursor, depth)?)),
            None if matches!(left, Operand::Constant(_)) => None,
            None => Some(Self::Exists(left)),
        }
    }

    pub fn accepts(&self, candidate: &Value, document: &Value, work: &mut Work) -> Result<bool, QueryError> {
        work.spend(1)?;
        match self {
            Self::Any(filters) | Self::All(filters) => {
                let decisive = matches!(self, Self::Any(_));
                for filter in filters {
                    if filter.accepts(candidate, document, work)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            Self::Not(filter) => Ok(!filter.accepts(candidate, document, work)?),
            Self::Exists(operand) => Ok(match operand.select(candidate, document, work)? {
                Selection::One(_) => true,
                Selection::Many(values) => !values.is_empty(),
                Selection::MissedAt(_) => false,
            }),
            Self::Compare(left, operator, right) => {
                match (left.value(candidate, document, work)?, right.value(candidate, document, work)?) {
                    (Some(left), Some(right)) => operator.holds(&left, &right, work),
                    _ => Ok(matches!(operator, Operator::NotEqual | Operator::NotIn)),
                }
            }
        }
    }
}

impl Operand {
    fn read(cursor: &mut Cursor<'_>, depth: usize) -> Option<Self> {
        let setting = Setting::Filter { depth };
        if cursor.eat("@") {
            parse::steps(cursor, setting).map(Self::Candidate)
        } else if cursor.eat("$") {
            parse::steps(cursor, setting).map(Self::Document)
        } else if cursor.eat_symbol("[") {
            let items = if cursor.rest.starts_with(']') { Vec::new() } else { cursor.list(",", constant)? };
            cursor.close("]")?;
            Some(Self::Constant(items.into()))
        } else {
            constant(cursor).map(Self::Constant)
        }
    }

    fn select(&self, candidate: &Value, document: &Value, work: &mut Work) -> Result<Selection, QueryError> {
        match self {
            Self::Constant(value) => Ok(Selection::One(value.clone())),
            Self::Candidate(steps) => select(steps, candidate, document, work),
            Self::Document(steps) => select(steps, document, document, work),
        }
    }

    fn value(
        &self,
        candidate: &Value,
        document: &Value,
        work: &mut Work,
    ) -> Result<Option<Value>, QueryError> {
        Ok(match self.select(candidate, document, work)? {
            Selection::One(value) => Some(value),
            Selection::Many(values) => Some(values.into()),
            Selection::MissedAt(_) => None,
        })
    }
}

/// An unquoted word that is no JSON scalar is a string.
fn constant(cursor: &mut Cursor<'_>) -> Option<Value> {
    let start = cursor.rest;
    cursor.word();
    while cursor.eat("/") {
        cursor.features.unquoted_slash = true;
        cursor.word();
    }
    match cursor.since(start) {
        "" => parse::string(cursor).map(Value::String),
        word => Some(scalar(word).unwrap_or_else(|| word.into())),
    }
}

impl Operator {
    fn holds(self, left: &Value, right: &Value, work: &mut Work) -> Result<bool, QueryError> {
        work.visit(left)?;
        work.visit(right)?;
        match self {
            Self::Equal => loosely_equal(left, right, work),
            Self::NotEqual => Ok(!loosely_equal(left, right, work)?),
            Self::Order(relation) => Ok(order(left, right).is_some_and(|ordering| relation.holds(ordering))),
            Self::In => work.contains(right.as_array().unwrap_or_default(), left),
            Self::NotIn => Ok(!work.contains(right.as_array().unwrap_or_default(), left)?),
        }
    }
}

/// Jayway finds a number equal to a string that spells it.
fn loosely_equal(left: &Value, right: &Value, work: &mut Work) -> Result<bool, QueryError> {
    match (left, right) {
        (Value::Number(number), Value::String(text)) | (Value::String(text), Value::Number(number)) => {
            Ok(text.parse() == Ok(number.as_f64()))
        }
        _ => work.equal(left, right),
    }
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(compare_text(left, right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}
