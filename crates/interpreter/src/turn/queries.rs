//! What paths and expressions can see.

use std::iter;
use std::sync::OnceLock;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use stepwell_asl::Environment;
use stepwell_json::Value;
use stepwell_jsonata::{Budget, EvaluationError, Expression, Scope};

use super::context::context_object;
use super::flow::Data;
use super::{Runner, WORK_MAX};
use crate::map_run::Item;
use crate::state::Frame;
use crate::{Execution, Host, TaskToken};

const QUICK_EVALUATION_WORK: usize = WORK_MAX / 200;

/// What only some of a state's fields can see.
#[derive(Clone, Copy)]
pub enum Extra<'a> {
    None,
    Token(&'a TaskToken),
    /// `origin` is `None` in an inline Map.
    Item {
        index: u32,
        value: &'a Value,
        origin: Option<&'a Item>,
    },
    Result(&'a Data),
    ErrorOutput(&'a Data),
}

pub struct Queries<'a> {
    view: View<'a>,
    host: &'a mut dyn Host,
    work: &'a mut usize,
    payload_bytes_max: usize,
}

struct View<'a> {
    execution: &'a Execution,
    frame: &'a Frame,
    extra: Extra<'a>,
    now: i64,
    context: OnceLock<Value>,
}

impl Runner<'_> {
    pub(super) fn queries<'q>(&'q mut self, frame: &'q Frame, extra: Extra<'q>) -> Queries<'q> {
        let view = View { execution: self.execution, frame, extra, now: self.now, context: OnceLock::new() };
        Queries {
            view,
            host: self.host,
            work: &mut self.work,
            payload_bytes_max: self.settings.limits.payload_bytes,
        }
    }
}

impl View<'_> {
    fn context(&self) -> Value {
        self.context.get_or_init(|| context_object(self.execution, self.frame, self.extra)).clone()
    }

    fn drew(&self, random: u64) -> u64 {
        self.execution.trail.iter().for_each(|trail| trail.drew_random());
        random
    }

    /// Looks in the frame, and then in each one around it.
    fn variable(&self, name: &str) -> Option<Value> {
        let Execution { frames, variables, .. } = self.execution;
        iter::successors(Some(self.frame), |frame| frames.get(frame.place?.parent))
            .find_map(|frame| variables.value(frame.key, name))
            .map(|value| value.value().clone())
    }
}

impl Environment for Queries<'_> {
    fn context(&mut self) -> Value {
        self.view.context()
    }

    fn variable(&mut self, name: &str) -> Option<Value> {
        self.view.variable(name)
    }

    fn random(&mut self) -> u64 {
        self.view.drew(self.host.query_random())
    }

    fn payload_bytes_max(&self) -> usize {
        self.payload_bytes_max
    }

    /// Nearly every expression is quick. One that is not starts again, away from other executions.
    fn evaluate(&mut self, expression: &Expression) -> Result<Option<Value>, EvaluationError> {
        let view = &self.view;
        *self.work += QUICK_EVALUATION_WORK;
        let mut result =
            expression.evaluate(&mut Bindings { view, random: || self.host.query_random() }, Budget::QUICK);
        if result.as_ref().is_err_and(EvaluationError::is_over_budget) {
            *self.work += WORK_MAX;
            let mut generator = StdRng::from_seed(std::array::from_fn(|_| self.host.random() as u8));
            self.host.run_heavy(&mut || {
                result = expression.evaluate(
                    &mut Bindings { view, random: || generator.next_u64() },
                    Budget::FULL.fit_for(self.payload_bytes_max),
                );
            });
        }
        result
    }
}

struct Bindings<'a, Random> {
    view: &'a View<'a>,
    random: Random,
}

impl<Random: FnMut() -> u64> Scope for Bindings<'_, Random> {
    fn variable(&mut self, name: &str) -> Option<Value> {
        self.view.variable(name)
    }

    fn states(&mut self, field: &str) -> Option<Value> {
        match (field, self.view.extra) {
            ("input", _) => Some(self.view.frame.input.value().clone()),
            ("context", _) => Some(self.view.context()),
            ("result", Extra::Result(data)) | ("errorOutput", Extra::ErrorOutput(data)) => {
                Some(data.value().clone())
            }
            _ => None,
        }
    }

    fn now(&self) -> i64 {
        self.view.execution.trail.iter().for_each(|trail| trail.read_time());
        self.view.now
    }

    fn random(&mut self) -> u64 {
        self.view.drew((self.random)())
    }
}
