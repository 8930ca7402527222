//! A history's events, gathered into the states, attempts, branches and items that they tell of.

use std::collections::HashMap;

use stepwell_proto::Timestamp;
use stepwell_proto::proto::history_event::Details;
use stepwell_proto::proto::{HistoryEvent, PlacedEvent};

use super::events::{details_in, failure_in, outcome_in};
use crate::commands::remote::redrive::changes;
use crate::commands::remote::values::{failure, name_of};

/// An index into the tree's nodes.
pub type NodeId = usize;

pub const ROOT: NodeId = 0;

#[derive(Clone, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Execution,
    /// With its type.
    State(String),
    Attempt,
    Branch(i32),
    Item(i32),
    MapRun,
    /// Something that happened at one moment.
    Mark,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    Caught,
    TimedOut,
    Aborted,
}

#[derive(Default)]
pub struct Node {
    pub kind: Kind,
    pub name: String,
    pub parent: NodeId,
    pub children: Vec<NodeId>,
    pub began_at: Option<Timestamp>,
    /// With no outcome: when a state's last attempt failed, or when the node was cut off.
    pub ended_at: Option<Timestamp>,
    pub outcome: Option<Outcome>,
    /// It cannot go on, though no event says how it ended.
    pub is_cut_off: bool,
    /// A failure, or the details of a mark.
    pub remark: Option<String>,
    pub input: Option<String>,
    pub output: Option<String>,
    /// The attempts of a Task, or the runs of a Parallel or a Map, so far.
    pub tries: u32,
    /// Something inside it failed, even if that was caught or tolerated.
    pub holds_failure: bool,
    /// The redrives before it began.
    redrive_count: i32,
    /// The latest attempt or Map Run of a state, or the latest state of anything else.
    latest: Option<NodeId>,
    /// The branches or items of the current run, by index.
    lanes: HashMap<i32, NodeId>,
}

pub struct Tree {
    pub(super) nodes: Vec<Node>,
    visits: HashMap<i64, NodeId>,
    redrive_count: i32,
    /// Of the event that is being added.
    at: Option<Timestamp>,
}

impl Default for Tree {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], visits: HashMap::new(), redrive_count: 0, at: None }
    }
}

impl Tree {
    /// Gives the node whose change is worth a line of progress, if there is one.
    pub fn add(&mut self, placed: &PlacedEvent) -> Option<NodeId> {
        let event = placed.event.as_ref()?;
        self.at = event.timestamp;
        let name = name_of(event.r#type());
        let visit = placed.visit_id.and_then(|id| self.visits.get(&id).copied());
        if let Some(what) = name.strip_prefix("Execution") {
            return self.add_to_execution(what, event, visit);
        }
        if let Some(Details::StateEnteredEventDetails(state)) = &event.details {
            let state_type = name.trim_end_matches("StateEntered");
            let node = self.enter(placed, state_type, &state.name)?;
            self.nodes[node].input.clone_from(&state.input);
            self.visits.insert(event.id, node);
            if state_type == "Fail" {
                self.end(node, Outcome::Failed, None);
            }
            return (!matches!(state_type, "Pass" | "Choice" | "Succeed")).then_some(node);
        }
        self.add_to_state(visit?, &name, event, placed)
    }

    fn add_to_execution(
        &mut self,
        what: &str,
        event: &HistoryEvent,
        visit: Option<NodeId>,
    ) -> Option<NodeId> {
        match &event.details {
            Some(Details::ExecutionStartedEventDetails(started)) => {
                (self.nodes[ROOT].began_at, self.nodes[ROOT].input) = (self.at, started.input.clone());
                None
            }
            Some(Details::ExecutionSucceededEventDetails(succeeded)) => {
                self.nodes[ROOT].output.clone_from(&succeeded.output);
                Some(self.end(ROOT, Outcome::Succeeded, None))
            }
            Some(Details::ExecutionRedrivenEventDetails(redriven)) => {
                // The close that it undoes stays in sight.
                let (outcome, remark) = (self.nodes[ROOT].outcome, self.nodes[ROOT].remark.take());
                let closed = self.push(ROOT, Kind::Mark, "execution".to_owned());
                (self.nodes[closed].outcome, self.nodes[closed].remark) = (outcome, remark);
                self.reopen(ROOT);
                self.redrive_count = redriven.redrive_count;
                let mark = self.push(ROOT, Kind::Mark, format!("redrive {}", redriven.redrive_count));
                self.nodes[mark].remark = redriven.fix.as_ref().map(|fix| changes(fix).join("; "));
                Some(mark)
            }
            _ => {
                if let Some(visit) = visit {
                    self.note_silent_attempt(visit, failure_in(event));
                    let failure = self.nodes[visit].remark.take().or_else(|| failure_in(event));
                    self.fail(visit, failure);
                    let mut outer = self.nodes[visit].parent;
                    while outer != ROOT {
                        let failure = self.nodes[outer].remark.take();
                        self.end(outer, Outcome::Failed, failure);
                        outer = self.nodes[outer].parent;
                    }
                }
                Some(self.end(ROOT, outcome_in(what)?, failure_in(event)))
            }
        }
    }

    fn enter(&mut self, placed: &PlacedEvent, state_type: &str, name: &str) -> Option<NodeId> {
        let lane = match placed.parent_visit_id {
            Some(parent) => self.lane(*self.visits.get(&parent)?, placed.index()),
            None => ROOT,
        };
        self.reopen(lane);
        let node = self.push(lane, Kind::State(state_type.to_owned()), name.to_owned());
        self.replace_latest(lane, node);
        Some(node)
    }

    fn add_to_state(
        &mut self,
        state: NodeId,
        name: &str,
        event: &HistoryEvent,
        placed: &PlacedEvent,
    ) -> Option<NodeId> {
        let setback =
            Some(failure(placed.error.as_deref(), placed.cause.as_deref())).filter(|it| !it.is_empty());
        if let Some(Details::StateExitedEventDetails(exited)) = &event.details {
            self.nodes[state].output.clone_from(&exited.output);
            return Some(match placed.catch_index {
                Some(_) => {
                    self.note_silent_attempt(state, setback.clone());
                    self.fail_late(state, setback.as_ref());
                    self.end(state, Outcome::Caught, setback)
                }
                None => self.end(state, Outcome::Succeeded, None),
            });
        }
        match (name, outcome_in(name)) {
            ("TaskScheduled" | "LambdaFunctionScheduled" | "ActivityScheduled", _) => {
                self.fail_late(state, None);
                self.begin_attempt(state);
                None
            }
            ("MapRunStarted" | "MapRunRedriven", _) => {
                let arn = details_in(event)["mapRunArn"].as_str().unwrap_or_default().to_owned();
                Some(self.begin(state, Kind::MapRun, arn))
            }
            ("ParallelStateStarted" | "MapStateStarted", _) => self.run_again(state),
            ("MapIterationStarted", _) => {
                let item = self.lane(state, placed.index());
                self.reopen(item);
                None
            }
            (_, Some(outcome)) if name.starts_with("MapIteration") => {
                let item = self.lane(state, placed.index());
                // It is tolerated, so no failure of the Map's will follow to say why.
                if setback.is_some() {
                    self.blame(vec![item], setback.as_ref());
                }
                self.end(item, outcome, None);
                None
            }
            ("ParallelStateSucceeded" | "MapStateSucceeded", _) | (_, None) => None,
            ("ParallelStateFailed" | "MapStateFailed", _) => {
                self.blame_inside(state, setback.as_ref());
                self.end(state, Outcome::Failed, setback);
                None
            }
            (_, Some(outcome)) if name.contains("State") => {
                // The task that fails its branch is recorded as aborted too.
                let failure = self.nodes[state].remark.take();
                self.end(state, if failure.is_some() { Outcome::Failed } else { outcome }, failure);
                None
            }
            (_, Some(outcome)) => {
                let failure = failure_in(event);
                if let Some(Details::EvaluationFailedEventDetails(evaluation)) = &event.details {
                    if !evaluation.location().starts_with("Catch") {
                        self.make_way_for_failure(state);
                    }
                    self.fail_late(state, failure.as_ref());
                }
                let attempt =
                    self.nodes[state].latest.filter(|attempt| self.nodes[*attempt].outcome.is_none());
                let ended = attempt.map(|attempt| self.end(attempt, outcome, failure.clone()));
                if matches!(outcome, Outcome::Succeeded | Outcome::Aborted) {
                    return None;
                }
                (self.nodes[state].ended_at, self.nodes[state].remark) =
                    (self.at, Some(failure.unwrap_or_default()));
                ended
            }
        }
    }

    fn begin_attempt(&mut self, state: NodeId) -> NodeId {
        self.nodes[state].tries += 1;
        let redrive = (self.redrive_count > 0).then(|| format!(", after redrive {}", self.redrive_count));
        let name = format!("attempt {}{}", self.nodes[state].tries, redrive.unwrap_or_default());
        self.begin(state, Kind::Attempt, name)
    }

    fn is_task(&self, state: NodeId) -> bool {
        matches!(&self.nodes[state].kind, Kind::State(state_type) if state_type == "Task")
    }

    /// An expression that fails before the state's work begins is all of an attempt.
    fn make_way_for_failure(&mut self, state: NodeId) {
        if !self.is_task(state) {
            self.keep_retried_failure(state);
        } else if self.succeeded_attempt(state).is_none() {
            self.begin_attempt(state);
        }
    }

    /// Only a Task has a node for each attempt.
    fn keep_retried_failure(&mut self, state: NodeId) {
        let Node { outcome: None, remark: Some(failure), .. } = &self.nodes[state] else { return };
        let failure = Some(failure.clone());
        let mark = self.push(state, Kind::Mark, "attempt".to_owned());
        self.end(mark, Outcome::Failed, failure);
    }

    /// A Task's attempt that fails at a path has no event. Only a failure that is not its last attempt's shows it.
    fn note_silent_attempt(&mut self, state: NodeId, failure: Option<String>) {
        let is_new = self.nodes[state].latest.is_none_or(|attempt| {
            let Node { outcome, remark, ended_at, redrive_count, .. } = &self.nodes[attempt];
            let has_failed_anew = outcome.is_some() && *ended_at != self.at && *remark != failure;
            *outcome != Some(Outcome::Succeeded) && (*redrive_count < self.redrive_count || has_failed_anew)
        });
        if is_new && self.is_task(state) {
            let attempt = self.begin_attempt(state);
            self.end(attempt, Outcome::Failed, failure);
        }
    }

    /// The visits that failed with no event to say why, as in a Parallel that was then retried.
    pub fn unexplained_visits(&self) -> Vec<i64> {
        let is_unexplained = |node: &Node| {
            node.outcome == Some(Outcome::Failed) && node.remark.is_none() && node.lanes.is_empty()
        };
        let visits = self.visits.iter().filter(|(_, node)| is_unexplained(&self.nodes[**node]));
        let mut visits: Vec<_> = visits.map(|(visit, _)| *visit).collect();
        visits.sort_unstable();
        visits
    }

    pub fn explain(&mut self, visit: i64, failure: String) {
        if let Some(node) = self.visits.get(&visit) {
            self.nodes[*node].remark = Some(failure);
        }
    }

    fn begin(&mut self, state: NodeId, kind: Kind, name: String) -> NodeId {
        self.reopen(state);
        let node = self.push(state, kind, name);
        self.replace_latest(state, node);
        node
    }

    /// A retry of a Parallel or a Map runs every branch or item afresh.
    fn run_again(&mut self, state: NodeId) -> Option<NodeId> {
        // The last run ended at its last event, and not at this one, which comes after the retry's delay.
        let lanes = self.nodes[state].lanes.values().map(|lane| &self.nodes[*lane]);
        let lasts = lanes.filter_map(|lane| Some(&self.nodes[lane.latest?]));
        let ended_at =
            lasts.filter_map(|last| last.ended_at.or(last.began_at)).max_by_key(|at| (at.seconds, at.nanos));
        let now = self.at;
        self.at = ended_at.or(now);
        self.blame_inside(state, None);
        self.keep_retried_failure(state);
        self.reopen(state);
        for lane in std::mem::take(&mut self.nodes[state].lanes).into_values() {
            self.cut_off(lane);
        }
        self.at = now;
        self.nodes[state].tries += 1;
        let tries = self.nodes[state].tries;
        (tries > 1).then(|| self.push(state, Kind::Mark, format!("attempt {tries}")))
    }

    fn fail(&mut self, state: NodeId, failure: Option<String>) {
        self.fail_late(state, failure.as_ref());
        self.end(state, Outcome::Failed, failure);
    }

    /// An attempt that got its result still fails if the state cannot use it.
    fn fail_late(&mut self, state: NodeId, failure: Option<&String>) {
        if let Some(attempt) = self.succeeded_attempt(state) {
            (self.nodes[attempt].outcome, self.nodes[attempt].remark) =
                (Some(Outcome::Failed), failure.cloned());
        }
    }

    fn succeeded_attempt(&self, state: NodeId) -> Option<NodeId> {
        self.nodes[state].latest.filter(|attempt| {
            let Node { kind, outcome, .. } = &self.nodes[*attempt];
            *kind == Kind::Attempt && *outcome == Some(Outcome::Succeeded)
        })
    }

    fn blame_inside(&mut self, outer: NodeId, failure: Option<&String>) {
        let lanes: Vec<_> = self.nodes[outer].lanes.values().copied().collect();
        self.blame(lanes, failure);
    }

    /// Some failures have no event. The state that had one was not aborted, or had its result by then.
    fn blame(&mut self, lanes: Vec<NodeId>, failure: Option<&String>) {
        let mut inner: Vec<_> = lanes.into_iter().filter_map(|lane| self.nodes[lane].latest).collect();
        inner.sort_unstable();
        if inner.iter().any(|state| self.nodes[*state].outcome == Some(Outcome::Failed)) {
            return;
        }
        let culprit = inner.into_iter().find(|state| match self.nodes[*state].outcome {
            Some(outcome) => outcome == Outcome::Aborted && self.succeeded_attempt(*state).is_some(),
            None => true,
        });
        if let Some(culprit) = culprit {
            self.blame_inside(culprit, failure);
            let own = self.nodes[culprit].remark.take();
            self.fail(culprit, own.or(failure.cloned()));
        }
    }

    fn lane(&mut self, state: NodeId, index: i32) -> NodeId {
        if let Some(lane) = self.nodes[state].lanes.get(&index) {
            return *lane;
        }
        let lane = match &self.nodes[state].kind {
            Kind::State(state_type) if state_type == "Map" => {
                self.push(state, Kind::Item(index), format!("item {index}"))
            }
            _ => self.push(state, Kind::Branch(index), format!("branch {index}")),
        };
        self.nodes[state].lanes.insert(index, lane);
        lane
    }

    fn push(&mut self, parent: NodeId, kind: Kind, name: String) -> NodeId {
        let node = self.nodes.len();
        let redrive_count = self.redrive_count;
        self.nodes.push(Node { kind, name, parent, redrive_count, began_at: self.at, ..Node::default() });
        self.nodes[parent].children.push(node);
        node
    }

    /// `node` takes the place of the one before it.
    fn replace_latest(&mut self, parent: NodeId, node: NodeId) {
        if let Some(previous) = self.nodes[parent].latest.replace(node) {
            self.cut_off(previous);
        }
    }

    fn cut_off(&mut self, node: NodeId) {
        let node = &mut self.nodes[node];
        (node.is_cut_off, node.ended_at) = (true, node.ended_at.or(self.at));
    }

    fn end(&mut self, id: NodeId, outcome: Outcome, failure: Option<String>) -> NodeId {
        let node = &mut self.nodes[id];
        (node.outcome, node.ended_at, node.remark) = (Some(outcome), self.at, failure);
        if matches!(node.kind, Kind::State(_)) && matches!(outcome, Outcome::Failed | Outcome::Caught) {
            let mut outer = id;
            while outer != ROOT {
                outer = self.nodes[outer].parent;
                self.nodes[outer].holds_failure = true;
            }
        }
        id
    }

    /// Whatever holds a node that goes on is going on too, as after a redrive.
    fn reopen(&mut self, mut id: NodeId) {
        loop {
            let node = &mut self.nodes[id];
            (node.outcome, node.ended_at, node.remark) = (None, None, None);
            if id == ROOT {
                return;
            }
            id = node.parent;
        }
    }
}
