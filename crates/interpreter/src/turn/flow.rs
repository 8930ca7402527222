//! A state's input and output processing, in both query languages.

use std::sync::Arc;

use stepwell_asl::{Catcher, Flow, Path, ReferencePath, Template};
use stepwell_json::{Payload, TooBig, Value};

use super::queries::Extra;
use super::{Outcome, Problem, Runner};
use crate::data_flow::Field;
use crate::fault::{DATA_LIMIT_EXCEEDED, Fault, Origin};
use crate::history::Assignments;
use crate::state::Frame;
use crate::test_state::Checkpoint;

/// Data that no field has touched keeps its text, and is neither parsed nor written again.
#[derive(Clone)]
pub enum Data {
    Text(Payload),
    Tree(Value),
}

impl Data {
    pub fn value(&self) -> &Value {
        match self {
            Self::Text(payload) => payload.value(),
            Self::Tree(value) => value,
        }
    }
}

/// What a state leaves behind.
pub struct Exit {
    pub output: Payload,
    pub assigned: Assignments,
}

impl Runner<'_> {
    /// The input after `InputPath`.
    pub(super) fn effective_input(&mut self, frame: &Frame) -> Outcome<Data> {
        let input = Data::Text(frame.input.clone());
        let Flow::JsonPath(flow) = &self.state(frame).flow else { return Ok(input) };
        self.filter(frame, Field::InputPath, flow.input_path.as_ref(), input)
    }

    /// What the work is given: the effective input, after `Parameters` or `Arguments`.
    pub(super) fn arguments(&mut self, frame: &Frame, input: Data, extra: Extra<'_>) -> Outcome<Data> {
        let (template, step) = match &self.state(frame).flow {
            Flow::JsonPath(flow) => (&flow.parameters, Field::Parameters),
            Flow::Jsonata(flow) => (&flow.arguments, Field::Arguments),
        };
        self.reshape(frame, step, template.as_ref(), input, extra)
    }

    /// Ends a Pass, Task, Parallel or Map state.
    pub(super) fn exit_with_result(&mut self, frame: &mut Frame, result: Data) -> Outcome {
        let state = self.state(frame);
        self.inspect(Checkpoint::Result, &result);
        let extra = Extra::Result(&result);
        let output = match &state.flow {
            Flow::Jsonata(flow) => {
                self.reshape(frame, Field::Output, flow.output.as_ref(), result.clone(), extra)?
            }
            Flow::JsonPath(flow) => {
                let selected = self.reshape(
                    frame,
                    Field::ResultSelector,
                    flow.result_selector.as_ref(),
                    result.clone(),
                    extra,
                )?;

                let merged =
                    self.after(Field::ResultPath, merge(frame, flow.result_path.as_ref(), selected))?;
                self.inspect(Checkpoint::AfterResultPath, &merged);
                self.filter(frame, Field::OutputPath, flow.output_path.as_ref(), merged)?
            }
        };
        let exit = self.prepare_exit(frame, output, state.assign.as_ref(), &result, extra)?;
        self.exit(frame, exit, state.next);
        Ok(())
    }

    /// Ends a state that has no result, by its own `Output`, `Assign` and `Next`.
    pub(super) fn exit_with_input(&mut self, frame: &mut Frame) -> Outcome {
        let state = self.state(frame);
        let input = self.effective_input(frame)?;
        let output = if let Flow::Jsonata(flow) = &state.flow { flow.output.as_ref() } else { None };
        let exit = self.pass_on(frame, input, output, state.assign.as_ref())?;
        self.exit(frame, exit, state.next);
        Ok(())
    }

    /// The exit of a state that has no result.
    pub(super) fn pass_on(
        &mut self,
        frame: &Frame,
        input: Data,
        output: Option<&Template>,
        assign: Option<&Template>,
    ) -> Outcome<Exit> {
        let output = match &self.state(frame).flow {
            Flow::JsonPath(flow) => {
                self.filter(frame, Field::OutputPath, flow.output_path.as_ref(), input.clone())?
            }
            Flow::Jsonata(_) => self.reshape(frame, Field::Output, output, input.clone(), Extra::None)?,
        };
        self.prepare_exit(frame, output, assign, &input, Extra::None)
    }

    pub(super) fn catcher_exit(&mut self, frame: &Frame, catcher: &Catcher, fault: &Fault) -> Outcome<Exit> {
        let error = Data::Tree(fault.failure.to_value());
        let extra = Extra::ErrorOutput(&error);
        let merged = merge(frame, catcher.result_path.as_ref(), error.clone());
        let merged = match self.state(frame).flow {
            Flow::JsonPath(_) => self.after(Field::ResultPath, merged)?,
            Flow::Jsonata(_) => merged?,
        };
        let output = self.reshape(frame, Field::Output, catcher.output.as_ref(), merged, extra)?;
        self.prepare_exit(frame, output, catcher.assign.as_ref(), &error, extra)
    }

    /// `subject` is what `$` means in `assign`.
    fn prepare_exit(
        &mut self,
        frame: &Frame,
        output: Data,
        assign: Option<&Template>,
        subject: &Data,
        extra: Extra<'_>,
    ) -> Outcome<Exit> {
        let assigned = match assign {
            Some(template) => {
                let values = template.evaluate(subject.value(), &mut self.queries(frame, extra));
                let values = self.traced(Field::Assign, values.map_err(Problem::from), Value::clone)?;
                self.assignments(frame, &values)?
            }
            None => Assignments::new(),
        };
        let output = self.write_payload(output).map_err(|limit| match limit {
            TooBig::Size(_) => Fault::result_too_large(Origin::DataLimit, &self.state(frame).name),
            TooBig::Depth => self.data_limit(frame, &format!("The output is too large: {limit}.")),
        })?;
        Ok(Exit { output, assigned })
    }

    fn assignments(&mut self, frame: &Frame, values: &Value) -> Outcome<Assignments> {
        let mut assigned = Assignments::new();
        let mut bytes_left = self.settings.limits.payload_bytes;
        for (name, value) in values.as_object().into_iter().flatten() {
            let value = Payload::from_value(value.clone(), bytes_left).map_err(|_| {
                self.data_limit(
                    frame,
                    &format!(
                        "The variables in one Assign field exceed the maximum size of {} KiB.",
                        self.settings.limits.payload_bytes / 1024
                    ),
                )
            })?;
            bytes_left -= value.text().len();
            assigned.push((Arc::clone(name), value));
        }
        self.work += self.settings.limits.payload_bytes - bytes_left;
        if self.execution.variables.bytes_with(frame.key, &assigned) > self.settings.limits.variable_bytes() {
            let cause = "The execution's variables exceed the maximum total size of 10 MiB.";
            return Err(self.data_limit(frame, cause).into());
        }
        Ok(assigned)
    }

    /// The input of a task, a branch or an iteration.
    pub(super) fn work_input(&mut self, frame: &Frame, data: Data) -> Outcome<Payload> {
        let too_large = |limit| format!("The input that it prepared is too large: {limit}.");
        Ok(self.write_payload(data).map_err(|limit| self.data_limit(frame, &too_large(limit)))?)
    }

    /// A computed string that goes into the history.
    pub(super) fn bounded_text(&self, frame: &Frame, text: &str) -> Outcome<String> {
        if text.len() > self.settings.limits.payload_bytes {
            return Err(self
                .data_limit(
                    frame,
                    &format!(
                        "A field's value exceeds the maximum size of {} KiB.",
                        self.settings.limits.payload_bytes / 1024
                    ),
                )
                .into());
        }
        Ok(text.to_owned())
    }

    fn write_payload(&mut self, data: Data) -> Result<Payload, TooBig> {
        let payload = match data {
            Data::Text(payload) => payload,
            Data::Tree(value) => Payload::from_value(value, self.settings.limits.payload_bytes)?,
        };
        self.work += payload.text().len();
        Ok(payload)
    }

    fn data_limit(&self, frame: &Frame, cause: &str) -> Fault {
        self.state_fault(frame, Origin::DataLimit, DATA_LIMIT_EXCEEDED, cause)
    }

    /// Applies an `InputPath` or an `OutputPath`.
    fn filter(&mut self, frame: &Frame, step: Field, path: Option<&Path>, data: Data) -> Outcome<Data> {
        let filtered = match path {
            None => Ok(Data::Tree(Value::empty_object())),
            Some(path) if path.is_identity() => Ok(data),
            Some(path) => path.select(data.value(), &mut self.queries(frame, Extra::None)).map(Data::Tree),
        };
        let filtered = self.after(step, filtered.map_err(Problem::from))?;
        Ok(self.inspected(step, filtered))
    }

    /// Applies a template, if there is one.
    fn reshape(
        &mut self,
        frame: &Frame,
        step: Field,
        template: Option<&Template>,
        mut data: Data,
        extra: Extra<'_>,
    ) -> Outcome<Data> {
        if let Some(template) = template {
            let value = template.evaluate(data.value(), &mut self.queries(frame, extra));
            data = self.after(step, value.map(Data::Tree).map_err(Problem::from))?;
        }
        Ok(self.inspected(step, data))
    }

    pub(super) fn after(&mut self, step: Field, outcome: Outcome<Data>) -> Outcome<Data> {
        self.traced(step, outcome, |data| data.value().clone())
    }

    fn inspected(&mut self, step: Field, data: Data) -> Data {
        step.checkpoint().into_iter().for_each(|checkpoint| self.inspect(checkpoint, &data));
        data
    }

    pub(super) fn inspect(&mut self, checkpoint: Checkpoint, data: &Data) {
        if let Some(probe) = &mut self.execution.probe {
            probe.passed(checkpoint, data.value());
        }
    }
}

/// Applies a `ResultPath`.
fn merge(frame: &Frame, path: Option<&ReferencePath>, result: Data) -> Outcome<Data> {
    Ok(match path {
        None => Data::Text(frame.input.clone()),
        Some(path) if path.is_identity() => result,
        Some(path) => Data::Tree(path.insert(frame.input.value(), result.value().clone())?),
    })
}
