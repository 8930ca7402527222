//! Puts a visit's steps together: run again where the history is silent, and as recorded where it is not.

use std::sync::Arc;

use stepwell_asl::{Machine, StateKind};
use stepwell_json::Value;

use super::recall::{Moment, Recall};
use super::{DataFlow, Field, FlowStep, Trail};
use crate::state::{ROOT, Variable};
use crate::turn::{Runner, Stretch};
use crate::{Execution, Host, Settings};

impl Recall {
    /// `machines` are those of [`Recall::revisions`].
    pub fn retrace(self, machines: [&Arc<Machine>; 2], settings: Settings, host: &mut dyn Host) -> DataFlow {
        let [began_on, ended_on] = machines;
        let mut opening = self.rerun(Stretch::Opening, began_on, &self.attempt.began, settings, host);
        if matches!(self.attempt.outcome, Some(Ok(_))) {
            // It got through, so a failure here is by chance, or has been fixed since.
            opening.steps.retain(|step| step.outcome.is_ok());
        }
        let mut steps = vec![FlowStep::recorded(Field::StateInput, &self.input)];
        steps.append(&mut opening.steps);

        let is_wait = ended_on.find(&self.name).is_some_and(|state| matches!(state.kind, StateKind::Wait(_)));
        let has_ended = self.exit.is_some() || self.failure.is_some();
        let mut closing = |stretch| self.rerun(stretch, ended_on, &self.latest, settings, host).steps;
        match &self.attempt.outcome {
            Some(Ok(result)) => steps.extend(closing(Stretch::Result(result.clone()))),
            Some(Err(failure)) if last_failed(&steps).is_none() => {
                steps.push(FlowStep::failed(Field::Result, failure));
            }
            None if is_wait && has_ended && last_failed(&steps).is_none() => {
                steps.extend(
                    closing(Stretch::Waited).into_iter().filter(|step| step.field != Field::InputPath),
                );
            }
            _ => {}
        }
        let caught = self.exit.as_ref().and_then(|exit| exit.setback.as_deref());
        let catcher = caught.and_then(|caught| caught.catcher);
        if let Some((caught, index)) = caught.zip(catcher) {
            steps.extend(closing(Stretch::Catch(index, caught.failure.clone())));
        }
        if let Some(failure) = &self.failure
            && last_failed(&steps).is_none_or(|last| last.error != failure.error)
        {
            steps.push(FlowStep::failed(Field::State, failure));
        }
        // What a caught state had computed for its own exit is not what it left with.
        let exit_from = steps.iter().position(|step| step.field == Field::Catch).unwrap_or(0);
        for (index, step) in steps.iter_mut().enumerate() {
            self.prefer_record(step, index >= exit_from);
        }
        steps.extend(self.exit.as_ref().map(|exit| FlowStep::recorded(Field::StateOutput, &exit.output)));
        DataFlow {
            steps,
            choice: opening.choice,
            catcher,
            state: self.name,
            variables: self.scopes.into_iter().flat_map(|scope| scope.variables).collect(),
            assigned: self.exit.map(|exit| exit.assigned).unwrap_or_default(),
        }
    }

    /// Runs part of the state in an execution of its own, which is then thrown away.
    fn rerun(
        &self,
        stretch: Stretch,
        machine: &Arc<Machine>,
        moment: &Moment,
        settings: Settings,
        host: &mut dyn Host,
    ) -> Trail {
        let Some(state) = machine.find(&self.name) else { return Trail::default() };
        let mut execution = Execution::starting_at(state.id, Arc::clone(machine), Arc::clone(&moment.start));
        execution.standing.redrive_count = moment.redrive_count;
        execution.standing.redriven_at = moment.redriven_at;
        for (name, value) in self.scopes.iter().flat_map(|scope| scope.variables.clone()) {
            execution.variables.assign(Variable { frame: ROOT, name, value }, || execution.ledger.new_key());
        }
        execution.trail = Some(Box::default());
        if let Some(mut frame) = execution.frames.take(ROOT) {
            (frame.input, frame.retries) = (self.input.clone(), vec![self.retries]);
            (frame.entered_event, frame.entered_at) = (self.id, self.entered_at);
            Runner::new(&mut execution, machine, moment.at, settings, host).retrace(&mut frame, stretch);
        }
        *execution.trail.unwrap_or_default()
    }

    fn prefer_record(&self, step: &mut FlowStep, leads_to_exit: bool) {
        let exit =
            self.exit.as_ref().filter(|_| leads_to_exit && step.is_approximate && step.outcome.is_ok());
        match (step.field, &self.attempt.parameters, exit) {
            // They may hold a task token, too.
            (Field::Parameters | Field::Arguments, Some(parameters), _) => {
                *step = FlowStep::recorded(step.field, parameters);
            }
            (Field::OutputPath | Field::Output, _, Some(exit)) => {
                *step = FlowStep::recorded(step.field, &exit.output);
            }
            (Field::Assign, _, Some(exit)) => {
                let values =
                    exit.assigned.iter().map(|(name, value)| (Arc::clone(name), value.value().clone()));
                (step.outcome, step.is_approximate) = (Ok(Some(Value::object(values).to_string())), false);
            }
            _ => {}
        }
    }
}

fn last_failed(steps: &[FlowStep]) -> Option<&crate::Failure> {
    steps.last()?.outcome.as_ref().err()
}
