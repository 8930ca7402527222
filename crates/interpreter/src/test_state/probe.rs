//! What the state under test is told, and what is noted as it runs.

use stepwell_asl::{State, StateId, StateKind};
use stepwell_json::{Object, Payload, Value, to_text};

use super::{Checkpoint, Report, TestStatus};
use crate::fault::Fault;
use crate::history::Assignments;
use crate::map_run::{Item, items_of};
use crate::state::{Phase, Tolerance};
use crate::{Execution, Failure, Status};

pub struct Probe {
    /// Data on its way through a state may pass the payload limit, but is not shown past this.
    pub(super) shown_bytes_max: usize,
    pub(super) state: StateId,
    pub(super) mock: Option<Result<Payload, Fault>>,
    pub(super) context: Option<Object>,
    pub(super) variables: Object,
    pub(super) retries_made: u32,
    pub(super) iteration_failures: u32,
    pub(super) items_read: Vec<Item>,
    pub(super) noted: Report,
}

impl Probe {
    pub fn context(&self) -> Option<&Object> {
        self.context.as_ref()
    }

    pub fn retries_made(&self) -> u32 {
        self.retries_made
    }

    /// A Distributed Map's items: those of the state, or else what stands in for its `ItemReader`'s.
    pub fn items(&self, of_state: Option<&Value>, max_items: i64) -> Vec<Item> {
        let limit = usize::try_from(max_items).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        of_state.map_or_else(|| self.items_read.iter().take(limit).cloned().collect(), items_of)
    }

    /// The phase that the state's work would end in, if it is mocked.
    pub fn mocked(&self) -> Option<Phase> {
        Some(self.mock.clone()?.map_or_else(Phase::Failed, Phase::Returned))
    }

    pub fn mocked_map(
        &mut self,
        items: usize,
        max_concurrency: Option<u64>,
        tolerance: Tolerance,
    ) -> Option<Phase> {
        let inspection = &mut self.noted.inspection;
        inspection.max_concurrency = max_concurrency.or(Some(0));
        inspection.tolerated_failure_count = tolerance.count;
        inspection.tolerated_failure_percentage = tolerance.percentage;
        match self.mocked()? {
            Phase::Returned(_) if tolerance.is_exceeded(self.iteration_failures.into(), items as u64) => {
                Some(Phase::Failed(Fault::threshold_exceeded()))
            }
            phase => Some(phase),
        }
    }

    pub fn passed(&mut self, checkpoint: Checkpoint, data: &Value) {
        if let Ok(text) = to_text(data, self.shown_bytes_max) {
            self.noted.inspection.data.insert(checkpoint, text);
        }
    }

    /// There is no delay if the retrier is spent.
    pub fn consulted_retrier(&mut self, index: usize, delay_seconds: Option<f64>) {
        self.noted.inspection.retry_index = Some(index);
        self.noted.inspection.retry_backoff_seconds = delay_seconds.map(|seconds| seconds as u32);
    }

    pub fn caught(&mut self, index: usize, failure: Failure) {
        self.noted.inspection.catch_index = Some(index);
        self.noted.failure = failure;
    }

    pub fn exited(&mut self, next: Option<&State>, assigned: &Assignments) {
        self.noted.next_state = next.map(|state| state.name.to_string());
        self.variables.extend(assigned.iter().map(|(name, value)| (name.clone(), value.value().clone())));
    }

    pub(super) fn report(&self, execution: &Execution) -> Report {
        let standing = execution.standing();
        let mut report = Report { output: standing.output.clone(), ..self.noted.clone() };
        let inspection = &mut report.inspection;
        (report.status, report.failure) = match standing.status {
            Status::Succeeded if inspection.catch_index.is_some() => {
                (TestStatus::CaughtError, report.failure)
            }
            Status::Succeeded => (TestStatus::Succeeded, Failure::default()),
            Status::TimedOut => (TestStatus::Failed, Failure::timeout()),
            _ if inspection.retry_backoff_seconds.is_some() => {
                (TestStatus::Retriable, standing.failure.clone())
            }
            _ => (TestStatus::Failed, standing.failure.clone()),
        };
        let kind = &execution.machine[self.state].kind;
        inspection.data.retain(|checkpoint, _| is_shown(*checkpoint, kind));
        inspection.data.insert(Checkpoint::Input, execution.start.input.value().to_string());
        if !self.variables.is_empty() {
            inspection.data.insert(Checkpoint::Variables, Value::from(self.variables.clone()).to_string());
        }
        report
    }
}

/// AWS leaves some checkpoints out for some types of state.
fn is_shown(checkpoint: Checkpoint, kind: &StateKind) -> bool {
    match checkpoint {
        Checkpoint::AfterInputPath | Checkpoint::AfterParameters => {
            !matches!(kind, StateKind::Parallel { .. })
        }
        Checkpoint::AfterArguments => matches!(kind, StateKind::Task(_)),
        Checkpoint::Result => matches!(kind, StateKind::Task(_) | StateKind::Pass { result: Some(_) }),
        _ => true,
    }
}
