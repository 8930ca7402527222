//! Reports each state that ends.

use std::sync::Arc;

use super::Runner;
use crate::history::StateType;
use crate::state::{Frame, Life, Phase};
use crate::{Visit, VisitEnding};

impl Runner<'_> {
    /// For a state that exits or gives up.
    pub(super) fn end_visit(&mut self, frame: &Frame) {
        let ending = match &frame.phase {
            Phase::Failed(fault) => VisitEnding::Failed(fault.failure.error.clone()),
            _ => VisitEnding::Succeeded,
        };
        self.report_visit(frame, None, ending);
    }

    /// `lent` is an ancestor that is out of the frames just now.
    pub(super) fn abort_visit(&mut self, frame: &Frame, lent: Option<&Frame>) {
        let is_in_state =
            frame.life == Life::Live && !matches!(frame.phase, Phase::Launching | Phase::Entering);
        if is_in_state {
            self.report_visit(frame, lent, VisitEnding::Aborted);
        }
    }

    fn report_visit(&mut self, frame: &Frame, lent: Option<&Frame>, ending: VisitEnding) {
        let (state, standing) = (self.state(frame), &self.execution.standing);
        let parent = frame.place.and_then(|place| self.execution.frames.get(place.parent).or(lent));
        self.turn.visits.push(Visit {
            id: standing.visit(frame.entered_event),
            parent: standing.visit(parent.map_or(0, |parent| parent.entered_event)),
            state_type: StateType::of(&state.kind).name(),
            name: Arc::clone(&state.name),
            index: frame.place.map(|place| place.index),
            began_at: frame.entered_at.max(standing.redriven_at.unwrap_or(i64::MIN)),
            ended_at: self.now,
            retries: frame.retries.iter().fold(0, |sum, retries| retries.saturating_add(sum)),
            ending,
        });
    }
}
