//! What a run's children add up to: the state's result, or files in a bucket.

use std::ops::Range;

use stepwell_asl::ResultTransformation;
use stepwell_interpreter::Failure;
use stepwell_interpreter::map_run::{Plan, child_results, result_too_large};
use stepwell_json::{Payload, Value};

use super::export::Exported;
use super::reading::distributed;
use super::{Child, ChildStatus, Ending, PAGE_MEMBERS, Run};
use crate::{ApiError, Engine};

/// The state's result, or why there is none.
pub type Written = Result<(Payload, Exported), Failure>;

/// The children of a run that has stopped changing.
pub struct Results {
    pub engine: Engine,
    pub plan: Plan,
    pub total: u32,
    pub transformation: ResultTransformation,
    pub json_lines: bool,
}

impl Engine {
    /// Safe to repeat.
    pub(super) fn write_results(&self, run: &Run) -> impl Future<Output = Result<Written, ApiError>> + use<> {
        let (engine, plan, total) = (self.clone(), run.plan.clone(), run.counts.total().executions);
        let (attempt, exported) = (run.attempt, run.exported.clone());
        let is_wanted = run.ending == Some(Ending::Succeeded) && !plan.discards_result;
        async move {
            let revision = engine.revision(plan.child.revision).await?;
            let writer =
                distributed(&revision.machine, &plan.state).and_then(|map| map.result_writer.as_ref());
            let transformation = writer.map_or(ResultTransformation::Compact, |writer| writer.transformation);
            let json_lines = writer.is_some_and(|writer| writer.json_lines);
            let results = Results { engine, plan, total, transformation, json_lines };
            match &results.plan.export {
                Some(parameters) => results.export(parameters.value(), attempt, exported).await,
                None if is_wanted => Ok(results.gather().await?.map(|result| (result, exported))),
                None => Ok(Ok((Payload::empty_object(), exported))),
            }
        }
    }
}

impl Results {
    /// Moves `positions` past the page.
    pub async fn page(&self, positions: &mut Range<u32>) -> Result<Vec<Child>, ApiError> {
        let page = self.engine.children(self.plan.id, None, positions.clone(), false, PAGE_MEMBERS).await?;
        positions.start = page.last().map_or(positions.end, |last| last.position + 1);
        Ok(page)
    }

    /// In the order of the items: an array, or with JSON Lines a string.
    async fn gather(&self) -> Result<Result<Payload, Failure>, ApiError> {
        let too_large = || result_too_large(&self.plan.state);
        let bytes_max = self.engine.limits().payload_bytes;
        let (mut values, mut bytes, mut positions) = (Vec::new(), 0, 0..self.total);
        while !positions.is_empty() {
            for value in self.page(&mut positions).await?.iter().flat_map(|child| self.values_of(child)) {
                bytes += value.to_string().len() + 1;
                if bytes > bytes_max {
                    return Ok(Err(too_large()));
                }
                values.push(value);
            }
        }
        let result = if self.json_lines {
            values.iter().map(|value| format!("{value}\n")).collect::<String>().into()
        } else {
            values.into()
        };
        Ok(Payload::from_value(result, bytes_max).map_err(|_| too_large()))
    }

    pub fn values_of(&self, child: &Child) -> Vec<Value> {
        let Plan { id, state, child: template, .. } = &self.plan;
        let start = || child.start(self.engine.identity(), *id, state, template);
        child_results(self.transformation, child.standing(), child.status != ChildStatus::Pending, start)
    }
}
