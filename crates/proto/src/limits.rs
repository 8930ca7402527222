//! Checks a request against the `(limits)` options in the proto files, in AWS's words.

use std::fmt;

use crate::aws_json::{AwsEnum, not_in_enum};
use crate::proto::Limits;

/// A long list may break a limit in every item; this many are enough to show what is wrong.
const VIOLATIONS_MAX: usize = 10;

/// A request, or a message inside one.
pub trait Limited {
    /// For a request that carries no payload.
    fn check_limits(&self) -> Result<(), Violations> {
        self.check_limits_within(stepwell_json::AWS_PAYLOAD_BYTES_MAX)
    }

    fn check_limits_within(&self, payload_bytes_max: usize) -> Result<(), Violations> {
        let mut checker = Checker { payload_bytes_max, path: Vec::new(), violations: Vec::new() };
        self.visit(&mut checker);
        if checker.violations.is_empty() { Ok(()) } else { Err(Violations(checker.violations)) }
    }

    /// Shows each field to the checker. The build script writes this.
    fn visit(&self, checker: &mut Checker);
}

/// The limits that a request broke. It displays as the message of AWS's `ValidationException`.
#[derive(Debug)]
pub struct Violations(Vec<String>);

impl Violations {
    /// One violation, of a rule that the options cannot express.
    pub fn of(member: &str, value: impl fmt::Display, constraint: &str) -> Self {
        Self(vec![violation(member, &format!("Value '{value}'"), constraint)])
    }

    pub fn of_pattern(member: &str, value: &str, pattern: &str) -> Self {
        Self::of(member, value, &format!("Member must satisfy regular expression pattern: {pattern}"))
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.0.len() == 1 { "" } else { "s" };
        write!(formatter, "{} validation error{plural} detected: {}", self.0.len(), self.0.join("; "))
    }
}

impl std::error::Error for Violations {}

fn violation(member: &str, subject: &str, constraint: &str) -> String {
    format!("{subject} at '{member}' failed to satisfy constraint: {constraint}")
}

/// From a message to one of its members, or to an item of a list.
pub(crate) struct Step {
    /// Empty for the only field of an unwrapped message.
    pub member: &'static str,
    pub index: Option<usize>,
}

impl Step {
    /// Its parts of a path such as `tags.1.member.key`.
    fn segments(&self) -> impl Iterator<Item = String> {
        let member = (!self.member.is_empty()).then(|| self.member.to_owned());
        member.into_iter().chain(self.index.map(|index| format!("{}.member", index + 1)))
    }
}

pub struct Checker {
    payload_bytes_max: usize,
    path: Vec<Step>,
    violations: Vec<String>,
}

impl Checker {
    pub(crate) fn message(&mut self, step: Step, message: &dyn Limited) {
        self.path.push(step);
        message.visit(self);
        self.path.pop();
    }

    pub(crate) fn text(&mut self, step: Step, text: &str, limits: Limits) {
        let (length, max) = if limits.payload {
            (text.len(), i32::try_from(self.payload_bytes_max).ok())
        } else {
            (text.chars().count(), limits.max)
        };
        if let Some(bound) = broken_bound(length as f64, limits.min, max) {
            let subject = if limits.sensitive { "Value".into() } else { format!("Value '{text}'") };
            self.report(step, &subject, &format!("Member must have length {bound}"));
        }
    }

    pub(crate) fn number(&mut self, step: Step, number: &impl Amount, limits: Limits) {
        if let Some(bound) = broken_bound(number.amount(), limits.min, limits.max) {
            self.report(step, &format!("Value '{number}'"), &format!("Member must have value {bound}"));
        }
    }

    pub(crate) fn enumeration<E: AwsEnum>(&mut self, step: Step, number: &i32, limits: Limits) {
        if *number == 0 && limits.required {
            self.report(step, "Value null", "Member must not be null");
        } else if *number != 0 && E::aws_name(*number).is_none() {
            self.report(step, &format!("Value '{number}'"), &not_in_enum::<E>());
        }
    }

    fn report(&mut self, step: Step, subject: &str, constraint: &str) {
        if self.violations.len() < VIOLATIONS_MAX {
            let path: Vec<_> = self.path.iter().chain([&step]).flat_map(Step::segments).collect();
            self.violations.push(violation(&path.join("."), subject, constraint));
        }
    }
}

/// A number of any type, to be compared with a limit.
pub(crate) trait Amount: fmt::Display {
    fn amount(&self) -> f64;
}

macro_rules! amounts {
    ($($number:ty),*) => {
        $(impl Amount for $number {
            fn amount(&self) -> f64 {
                *self as f64
            }
        })*
    };
}

amounts!(i32, i64, f64);

fn broken_bound(amount: f64, min: Option<i32>, max: Option<i32>) -> Option<String> {
    match (min, max) {
        (Some(min), _) if amount < min.into() || amount.is_nan() => {
            Some(format!("greater than or equal to {min}"))
        }
        (_, Some(max)) if amount > max.into() => Some(format!("less than or equal to {max}")),
        _ => None,
    }
}
