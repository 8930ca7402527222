//! The result of a Map Run that succeeded. Nothing is written to a bucket.

use stepwell_asl::ResultTransformation;
use stepwell_interpreter::map_run::{child_results, result_too_large};
use stepwell_interpreter::{Failure, Standing};
use stepwell_json::{Payload, Value};

use super::{Child, Life, MapRun};
use crate::definition::distributed;
use crate::run::World;

impl World<'_> {
    pub(super) fn standing_of(&self, child: &Child) -> Standing {
        match &child.life {
            Life::Pending => Standing::default(),
            Life::Started { member } => self.members[*member].execution.standing().clone(),
            Life::Mocked(standing) => Standing::clone(standing),
        }
    }

    pub(super) fn result_of(&self, run: &MapRun) -> Result<Payload, Failure> {
        let result = match &run.plan.export {
            Some(parameters) => manifest_place(run, parameters.value()),
            None if run.plan.discards_result => Value::empty_object(),
            None => self.gather(run),
        };
        Payload::from_value(result, self.test.limits.payload_bytes)
            .map_err(|_| result_too_large(&run.plan.state))
    }

    fn gather(&self, run: &MapRun) -> Value {
        let map = self.test.definition.machine.find(&run.plan.state).and_then(distributed);
        let writer = map.and_then(|map| map.result_writer.as_ref());
        let transformation = writer.map_or(ResultTransformation::Compact, |writer| writer.transformation);
        let values = run.children.iter().enumerate().flat_map(|(position, child)| {
            let started_at = match child.life {
                Life::Started { member } => self.members[member].execution.start().started_at,
                _ => run.plan.child.started_at,
            };
            child_results(transformation, self.standing_of(child), true, || {
                run.start_of(position, started_at)
            })
        });
        if writer.is_some_and(|writer| writer.json_lines) {
            values.map(|value| format!("{value}\n")).collect::<String>().into()
        } else {
            values.collect::<Vec<_>>().into()
        }
    }
}

fn manifest_place(MapRun { plan, attempt, .. }: &MapRun, parameters: &Value) -> Value {
    let text = |name| parameters.get(name).and_then(Value::as_str).unwrap_or_default();
    let redrive = if *attempt == 0 { String::new() } else { format!("Redrive-{attempt}") };
    let steps =
        [text("Prefix").trim_matches('/'), &plan.id.to_string(), &redrive, "manifest.json"].map(String::from);
    let key = steps.into_iter().filter(|step| !step.is_empty()).collect::<Vec<_>>().join("/");
    Value::object([
        ("MapRunArn", plan.child.map_run_arn(plan.id).into()),
        ("ResultWriterDetails", Value::object([("Bucket", text("Bucket").into()), ("Key", key.into())])),
    ])
}
