use std::mem;
use std::sync::Arc;

use stepwell_json::{Object, Value};

use super::work::Work;
use super::{Environment, Expression, Intrinsic, Path, QueryError};

/// A payload template, or a JSONata field: constants with queries among them.
#[derive(Debug)]
pub struct Template(pub(crate) Part);

#[derive(Debug)]
pub enum Part {
    Constant(Value),
    /// `field` is the key as written, with its `.$`.
    Path {
        field: Box<str>,
        path: Path,
    },
    Intrinsic(Intrinsic),
    Expression(Box<Expression>),
    Array(Vec<Part>),
    /// The members are evaluated as they are written. `order` has their positions as the output lists them.
    Object {
        members: Vec<(Arc<str>, Part)>,
        order: Box<[usize]>,
    },
}

impl Template {
    /// `input` is what `$` means to a path. JSONata does not read it.
    pub fn evaluate(&self, input: &Value, environment: &mut dyn Environment) -> Result<Value, QueryError> {
        match self.as_expression() {
            Some(expression) => expression.evaluate(environment),
            None => {
                let mut work = Work::allowed_in(environment);
                self.0.evaluate(input, environment, &mut work)
            }
        }
    }

    pub fn root(&self) -> &Part {
        &self.0
    }

    /// The expression, if the whole field is one.
    pub fn as_expression(&self) -> Option<&Expression> {
        if let Part::Expression(expression) = &self.0 { Some(expression) } else { None }
    }
}

impl Part {
    /// An array of constants is built once, and shared by every evaluation.
    pub(crate) fn array(items: Vec<Self>) -> Self {
        match items.iter().map(Self::constant).collect::<Option<Vec<_>>>() {
            Some(values) => Self::Constant(values.into()),
            None => Self::Array(items),
        }
    }

    pub(crate) fn object(members: Vec<(Arc<str>, Self)>) -> Self {
        let constants = members.iter().map(|(key, member)| Some((Arc::clone(key), member.constant()?)));
        match constants.collect::<Option<Object>>() {
            Some(values) => Self::Constant(values.into()),
            None => Self::Object { order: output_order(&members), members },
        }
    }

    fn constant(&self) -> Option<Value> {
        if let Self::Constant(value) = self { Some(value.clone()) } else { None }
    }

    fn evaluate(
        &self,
        input: &Value,
        environment: &mut dyn Environment,
        work: &mut Work,
    ) -> Result<Value, QueryError> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Path { field, path } => path.select_within(field, input, environment, work),
            Self::Intrinsic(intrinsic) => intrinsic.evaluate_within(input, environment, work),
            Self::Expression(expression) => {
                // Each expression has a budget of its own, so their results must not pile up.
                let value = expression.evaluate(environment)?;
                work.weigh(&value)?;
                Ok(value)
            }
            Self::Array(items) => {
                let values = items.iter().map(|item| item.evaluate(input, environment, work));
                values.collect::<Result<Vec<_>, _>>().map(Value::from)
            }
            Self::Object { members, order } => {
                let values = members.iter().map(|(_, member)| member.evaluate(input, environment, work));
                let mut values = values.collect::<Result<Vec<_>, _>>()?;
                Ok(Value::object(
                    order.iter().map(|&at| (Arc::clone(&members[at].0), mem::take(&mut values[at]))),
                ))
            }
        }
    }
}

/// AWS puts the keys that end in `.$` last, in the order of a Java `HashMap` that holds just those.
fn output_order(members: &[(Arc<str>, Part)]) -> Box<[usize]> {
    let is_query = |part: &Part| matches!(part, Part::Path { .. } | Part::Intrinsic(_));
    let query_count = members.iter().filter(|(_, part)| is_query(part)).count();
    // The table starts with 16 buckets, and doubles to stay at most three quarters full.
    let bucket_count = (query_count * 4).div_ceil(3).next_power_of_two().max(16);
    let bucket = |key: &str| {
        let hash =
            key.encode_utf16().fold(0_u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        (hash ^ (hash >> 16)) as usize % bucket_count
    };
    let mut order: Box<[usize]> = (0..members.len()).collect();
    order.sort_by_cached_key(|&at| is_query(&members[at].1).then(|| bucket(&members[at].0)));
    order
}
