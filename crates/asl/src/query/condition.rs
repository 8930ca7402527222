use std::cmp::Ordering;

use stepwell_json::Value;

use super::cursor::split_escaped;
use super::timestamp::instant;
use super::work::Work;
use super::{Environment, Expression, Path, QueryError};
use crate::ChoiceRule;

/// A Choice rule's test, in either language.
#[derive(Debug)]
pub struct Condition(pub(crate) Predicate);

#[derive(Debug)]
pub enum Predicate {
    Constant(bool),
    Expression(Box<Expression>),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
    Test { variable: Path, test: Test },
}

#[derive(Debug)]
pub enum Test {
    IsPresent(bool),
    IsNull(bool),
    Is(DataType, bool),
    Matches(Pattern),
    Compare(DataType, Relation, Value),
    ComparePath(DataType, Relation, Path),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    String,
    Numeric,
    Boolean,
    Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equals,
    LessThan,
    GreaterThan,
    LessThanEquals,
    GreaterThanEquals,
}

/// The operand of `StringMatches`.
#[derive(Debug)]
pub struct Pattern {
    /// What lies before, between and after the stars.
    literals: Vec<String>,
    ends_in_open_escape: bool,
}

impl Condition {
    pub fn predicate(&self) -> &Predicate {
        &self.0
    }
}

impl ChoiceRule {
    /// The first of `rules` that holds. However many there are, they share one allowance of work.
    pub fn first_match<'a>(
        rules: &'a [Self],
        input: &Value,
        environment: &mut dyn Environment,
    ) -> Result<Option<&'a Self>, QueryError> {
        let mut work = Work::allowed_in(environment);
        for rule in rules {
            if rule.condition.0.holds(input, environment, &mut work)? {
                return Ok(Some(rule));
            }
        }
        Ok(None)
    }
}

impl Predicate {
    fn holds(
        &self,
        input: &Value,
        environment: &mut dyn Environment,
        work: &mut Work,
    ) -> Result<bool, QueryError> {
        match self {
            Self::Constant(truth) => Ok(*truth),
            Self::Expression(expression) => {
                let value = expression.evaluate(environment)?;
                value.as_bool().ok_or_else(|| expression.unexpected_type("boolean", &value))
            }
            Self::All(predicates) | Self::Any(predicates) => {
                let decisive = matches!(self, Self::Any(_));
                for predicate in predicates {
                    if predicate.holds(input, environment, work)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            Self::Not(predicate) => Ok(!predicate.holds(input, environment, work)?),
            Self::Test { variable, test } => test.passes(variable, input, environment, work),
        }
    }
}

impl Test {
    fn passes(
        &self,
        variable: &Path,
        input: &Value,
        environment: &mut dyn Environment,
        work: &mut Work,
    ) -> Result<bool, QueryError> {
        if variable.is_identity() && input.is_null() {
            return Err(QueryError::runtime("Unable to apply Path transformation to null or empty input."));
        }
        let mut read = |path: &Path| {
            let value = path.look_up(input, environment, work)?.map_err(|_| {
                QueryError::runtime(format!(
                    "Invalid path '{}': The choice state's condition path references an invalid value.",
                    path.text()
                ))
            })?;
            work.visit(&value).map(|()| value)
        };
        Ok(match self {
            Self::IsPresent(expected) => variable.look_up(input, environment, work)?.is_ok() == *expected,
            Self::IsNull(expected) => read(variable)?.is_null() == *expected,
            Self::Is(data_type, expected) => data_type.includes(&read(variable)?) == *expected,
            Self::Matches(pattern) => {
                read(variable)?.as_str().map_or(Ok(false), |text| pattern.matches(text))?
            }
            Self::Compare(data_type, relation, operand) => {
                data_type.compare(&read(variable)?, operand).is_some_and(|order| relation.holds(order))
            }
            Self::ComparePath(data_type, relation, operand) => data_type
                .compare(&read(variable)?, &read(operand)?)
                .is_some_and(|order| relation.holds(order)),
        })
    }
}

impl DataType {
    fn includes(self, value: &Value) -> bool {
        self.compare(value, value).is_some()
    }

    /// `None` unless both are of this type.
    fn compare(self, left: &Value, right: &Value) -> Option<Ordering> {
        match self {
            Self::String => Some(compare_text(left.as_str()?, right.as_str()?)),
            Self::Numeric => left.as_f64()?.partial_cmp(&right.as_f64()?),
            Self::Boolean => Some(left.as_bool()?.cmp(&right.as_bool()?)),
            Self::Timestamp => Some(instant(left.as_str()?)?.cmp(&instant(right.as_str()?)?)),
        }
    }
}

/// Java's order, by UTF-16 code unit.
pub(super) fn compare_text(left: &str, right: &str) -> Ordering {
    left.encode_utf16().cmp(right.encode_utf16())
}

impl Relation {
    pub(super) fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equals => order.is_eq(),
            Self::LessThan => order.is_lt(),
            Self::GreaterThan => order.is_gt(),
            Self::LessThanEquals => order.is_le(),
            Self::GreaterThanEquals => order.is_ge(),
        }
    }
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Self {
        let final_backslashes = text.len() - text.trim_end_matches('\\').len();
        Self {
            literals: split_escaped(text, Some("*"), &['*', '\\']),
            ends_in_open_escape: final_backslashes % 2 == 1,
        }
    }

    /// The earliest place for each literal leaves most room for the rest, so nothing backtracks.
    fn matches(&self, text: &str) -> Result<bool, QueryError> {
        if self.ends_in_open_escape {
            return Err(QueryError::runtime("The StringMatches pattern ends with an open escape."));
        }
        let [first, middle @ .., last] = &self.literals[..] else {
            return Ok(self.literals == [text]);
        };
        let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        let after = |rest, literal| Some(str::split_once(rest, literal)?.1);
        Ok(inner.and_then(|inner| middle.iter().try_fold(inner, after)).is_some())
    }
}
