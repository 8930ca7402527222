//! What Parallel and Map share: launching children, hearing from them, and ending them.

use std::sync::Arc;

use stepwell_asl::{State, StateKind};
use stepwell_json::{Payload, Value};

use super::flow::Data;
use super::{Outcome, Runner};
use crate::fault::Fault;
use crate::history::{Details, Progress};
use crate::state::{Fan, Frame, Key, Life, Phase, Place};

impl<'a> Runner<'a> {
    pub(super) fn fan_out(&mut self, frame: &mut Frame, fan: Fan) {
        frame.fan = Some(fan);
        frame.phase = Phase::Joining;
        self.record_fan_progress(frame, Progress::Started);
        self.fill(frame, frame.previous_event);
    }

    pub(super) fn record_fan_progress(&mut self, frame: &mut Frame, progress: Progress) {
        if let Some(details) = self.fan_details(frame, progress) {
            self.record(frame, details);
        }
    }

    fn fan_details(&self, frame: &Frame, progress: Progress) -> Option<Details> {
        let length =
            frame.fan.as_ref().filter(|_| matches!(progress, Progress::Started)).map(|fan| fan.length);
        match self.state(frame).kind {
            StateKind::Parallel { .. } => Some(Details::ParallelState(progress)),
            StateKind::Map(_) => Some(Details::MapState { progress, length }),
            _ => None,
        }
    }

    /// Records an iteration's progress, and gives the event's id. A branch has no such events.
    pub(super) fn record_iteration(&mut self, owner: &State, child: &Frame, progress: Progress) -> u32 {
        let (StateKind::Map(_), Some(Place { index, .. })) = (&owner.kind, child.place) else {
            return child.previous_event;
        };
        let name = Arc::clone(&owner.name);
        self.record_beside(child, Details::MapIteration { progress, name, index })
    }

    /// Runs as many children as may run at once: first those that a redrive resumes, then new ones.
    pub(super) fn fill(&mut self, parent: &mut Frame, previous_event: u32) {
        let owner = self.state(parent);
        let Some(fan) = &mut parent.fan else { return };
        while fan.tally.live < fan.concurrency {
            let index = fan.children.len() as u32;
            let child = if let Some(key) = fan.tally.halted.pop_front() {
                let Some(mut child) = self.execution.frames.take(key) else { continue };
                child.previous_event = previous_event;
                if !matches!(child.phase, Phase::Launching) {
                    child.previous_event = self.record_iteration(owner, &child, Progress::Started);
                }
                self.resume(&mut child);
                child
            } else {
                let (block, input, phase) = match &owner.kind {
                    _ if index == fan.length => return,
                    StateKind::Parallel { branches } => {
                        (branches[index as usize], fan.input.clone(), Phase::Entering)
                    }
                    StateKind::Map(map) => (map.processor, Payload::empty_object(), Phase::Launching),
                    _ => return,
                };
                let key = self.execution.ledger.new_key();
                fan.children.push(key);
                Frame::new(
                    key,
                    Some(Place { parent: parent.key, index, visit: parent.entered_event }),
                    block.start,
                    input,
                    phase,
                    previous_event,
                )
            };
            fan.tally.live += 1;
            self.execution.frames.put(child);
        }
    }

    /// Brings a halted frame back to life. With `fill`, it recurses as deep as the definition nests.
    pub(super) fn resume(&mut self, frame: &mut Frame) {
        frame.life = Life::Live;
        let Some(fan) = &mut frame.fan else { return };
        fan.tally = Default::default();
        let frames = &mut self.execution.frames;
        for &key in &fan.children {
            if frames.get(key).is_some_and(|child| child.life == Life::Done) {
                fan.tally.count(key, &Life::Done);
            } else if let Some(mut child) = frames.take(key) {
                child.life = Life::Halted;
                fan.tally.count(key, &child.life);
                frames.put(child);
            }
        }
        self.fill(frame, frame.previous_event);
    }

    /// Lends out a child's parent. It is saved again only once it has stopped waiting.
    pub(super) fn with_parent(
        &mut self,
        child: &mut Frame,
        change: impl FnOnce(&mut Self, &mut Frame, &mut Frame),
    ) {
        let Some(mut parent) = child.place.and_then(|place| self.execution.frames.take(place.parent)) else {
            return;
        };
        change(self, &mut parent, child);
        if parent.is_ready() {
            self.execution.frames.put(parent);
        } else {
            self.execution.frames.put_unchanged(parent);
        }
    }

    pub(super) fn child_succeeded(&mut self, child: &mut Frame) {
        child.life = Life::Done;
        self.execution.variables.remove_scope(child.key);
        self.with_parent(child, |runner, parent, child| {
            let event = runner.record_iteration(runner.state(parent), child, Progress::Succeeded);
            runner.settle(parent, child, event);
        });
    }

    pub(super) fn child_failed(&mut self, child: &mut Frame, fault: Fault) {
        self.with_parent(child, |runner, parent, child| {
            let owner = runner.state(parent);
            let record = |runner: &mut Self| runner.record_iteration(owner, child, Progress::Failed);
            if parent.fan.as_ref().is_some_and(|fan| fan.tolerance.is_set()) {
                let event = runner.with_setback(&fault.failure, None, record);
                child.life = Life::Tolerated(fault.failure);
                runner.settle(parent, child, event);
            } else {
                // AWS tells of the siblings' aborts before the failure that caused them.
                runner.fail_parent(parent, child, fault);
                record(runner);
            }
        });
    }

    /// Counts a child that has its result. `last_event` is the last that concerns it.
    fn settle(&mut self, parent: &mut Frame, child: &Frame, last_event: u32) {
        let Some(fan) = &mut parent.fan else { return };
        fan.tally.live = fan.tally.live.saturating_sub(1);
        fan.tally.count(child.key, &child.life);
        if fan.is_over_threshold() {
            self.fail_parent(parent, child, Fault::threshold_exceeded());
        } else if fan.has_succeeded() {
            parent.previous_event = last_event;
        } else {
            self.fill(parent, child.previous_event);
        }
    }

    fn fail_parent(&mut self, parent: &mut Frame, child: &Frame, fault: Fault) {
        parent.previous_event = child.previous_event;
        parent.phase = Phase::Failed(fault);
        self.abort_children(parent);
    }

    /// The children have all ended. `...StateExited` points back past `...StateSucceeded`.
    pub(super) fn join(&mut self, frame: &mut Frame) -> Outcome {
        if let Some(details) = self.fan_details(frame, Progress::Succeeded) {
            self.record_beside(frame, details);
        }
        let children = frame.children().iter().filter_map(|key| self.execution.frames.get(*key));
        let results = children.map(|child| match &child.life {
            Life::Tolerated(failure) => failure.to_value(),
            _ => child.input.value().clone(),
        });
        let results = results.collect::<Vec<Value>>().into();
        self.exit_with_result(frame, Data::Tree(results))
    }

    /// Halts whatever still runs under a state that has failed, and says so in the history.
    pub(super) fn abort_children(&mut self, parent: &Frame) {
        for (key, owner) in self.live_descendants(parent) {
            let Some(mut frame) = self.execution.frames.take(key) else { continue };
            frame.previous_event = parent.previous_event;
            if frame.awaited_run().is_some() {
                self.record_beside(&frame, Details::MapRunAborted);
            }
            // One that is between states has nothing to abort, and AWS writes nothing for it.
            if !matches!(frame.phase, Phase::Launching | Phase::Entering) {
                self.record_abort(owner, &frame);
            }
            self.abort_visit(&frame, Some(parent));
            self.interrupt(&mut frame);
            self.execution.frames.put(frame);
        }
    }

    fn record_abort(&mut self, owner: &State, frame: &Frame) {
        self.record_iteration(owner, frame, Progress::Aborted);
        let aborted = match self.state(frame).kind {
            StateKind::Task(_) => Some(Details::TaskStateAborted),
            StateKind::Wait(_) => Some(Details::WaitStateAborted),
            _ => self.fan_details(frame, Progress::Aborted),
        };
        if let Some(details) = aborted {
            self.record_beside(frame, details);
        }
    }

    /// Each with the state that launched it, and children before their parents.
    pub(super) fn live_descendants(&self, ancestor: &Frame) -> Vec<(Key, &'a State)> {
        let mut found = Vec::new();
        let mut unvisited = vec![(ancestor, None)];
        while let Some((frame, owner)) = unvisited.pop() {
            found.extend(owner.map(|owner| (frame.key, owner)));
            let children = frame.children().iter().filter_map(|key| self.execution.frames.get(*key));
            let live = children.filter(|child| child.life == Life::Live);
            unvisited.extend(live.map(|child| (child, Some(self.state(frame)))));
        }
        found.reverse();
        found
    }

    /// Forgets a state's children, none of which is live, with their results and variables.
    pub(super) fn discard_children(&mut self, parent: &mut Frame) {
        parent.delegation = None;
        let Some(fan) = parent.fan.take() else { return };
        let mut keys = fan.children;
        while let Some(key) = keys.pop() {
            self.execution.variables.remove_scope(key);
            if let Some(frame) = self.execution.frames.remove(key) {
                keys.extend(frame.children());
            }
        }
    }
}
