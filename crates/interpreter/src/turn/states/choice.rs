use stepwell_asl::{ChoiceRule, QueryError};
use stepwell_json::Value;

use crate::Step;
use crate::data_flow::Field;
use crate::state::Frame;
use crate::turn::queries::Extra;
use crate::turn::{Outcome, Problem, Runner};

impl Runner<'_> {
    pub(in crate::turn) fn run_choice(&mut self, frame: &mut Frame, rules: &[ChoiceRule]) -> Outcome {
        let input = self.effective_input(frame)?;
        let matched = ChoiceRule::first_match(rules, input.value(), &mut self.queries(frame, Extra::None));
        let (machine, default) = (self.machine, self.state(frame).next);
        let next = |rule: &Option<&ChoiceRule>| {
            rule.map(|rule| rule.next)
                .or(default)
                .map_or(Value::Null, |next| Value::from(&*machine[next].name))
        };
        if let Some(rule) = self.traced(Field::Choices, matched.map_err(Problem::from), next)? {
            let index = rules.element_offset(rule);
            self.observe(frame, Step::Chose(index));
            if let Some(trail) = &mut self.execution.trail {
                trail.choice = index.and_then(|index| index.try_into().ok());
            }
            let exit = self.pass_on(frame, input, rule.output.as_ref(), rule.assign.as_ref())?;
            self.exit(frame, exit, Some(rule.next));
            return Ok(());
        }
        if default.is_none() {
            // The specification says `States.NoChoiceMatched`, which AWS never gives.
            let cause = "Failed to transition out of the state. The state does not point to a next state.";
            return Err(QueryError::runtime(cause).into());
        }
        self.observe(frame, Step::Chose(None));
        self.exit_with_input(frame)
    }
}
