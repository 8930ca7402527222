//! Hosts the server's own Map Run on the virtual clock, and runs its children on the interpreter.

mod hosted;
mod supply;

use std::sync::Arc;

use stepwell_interpreter::map_run::Order;
use stepwell_interpreter::{Execution, Start, Status, Verdict};
use stepwell_map_run::{Child, Group, Launch, Message, Outgoing, Pace, position_of};
use uuid::Uuid;

pub use self::hosted::MapRun;
use super::{Happening, World};
use crate::document::{Problem, Reading};

impl World<'_> {
    /// Gives the run that must have a turn as soon as the parent's is over, if any.
    pub(super) fn obey(&mut self, parent: usize, order: Order) -> Reading<Option<Uuid>> {
        match order {
            Order::Start(plan, limits) => {
                let (id, items) = (plan.id, self.watcher.delegations.remove(&plan.frame).unwrap_or_default());
                self.runs.insert(id, MapRun::new(parent, items, *plan, limits));
                self.open_attempt(id, 0)?;
            }
            Order::Redrive { run, attempt, .. } => self.open_attempt(run, attempt)?,
            Order::Abort { run, attempt } => {
                let Some(hosted) = self.runs.get_mut(&run) else { return Ok(None) };
                hosted.run.receive(Message::Abort { attempt });
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// Gives the run turns until it waits.
    pub(super) fn drive_map_run(&mut self, id: Uuid) -> Reading<()> {
        let (test, now) = (self.test, self.now());
        while let Some(hosted) = self.runs.get_mut(&id) {
            if let Some(slot) = hosted.wake_up.take() {
                self.agenda.remove(&slot);
            }
            let (turn, pace) = hosted
                .turn(test, now)
                .ok_or_else(|| Problem::new(test.at, "a Map Run has lost some of its children"))?;
            if let Pace::Idle(Some(due_at)) = pace {
                self.wake_map_run(id, due_at - now);
            }
            for group in &turn.groups {
                self.run_group(group)?;
            }
            for message in turn.messages {
                self.deliver(id, message)?;
            }
            if pace != Pace::AtOnce {
                break;
            }
        }
        Ok(())
    }

    /// Leaves a turn that is due no later as it is.
    fn wake_map_run(&mut self, id: Uuid, delay: i64) {
        let Some(planned) = self.runs.get(&id).map(|hosted| hosted.wake_up) else { return };
        if let Some(slot) = planned {
            if slot.0 <= self.watcher.trace.elapsed.saturating_add(delay) {
                return;
            }
            self.agenda.remove(&slot);
        }
        let slot = self.schedule(delay, Happening::MapRun(id));
        self.runs.entry(id).and_modify(|hosted| hosted.wake_up = Some(slot));
    }

    fn run_group(&mut self, group: &Group) -> Reading<()> {
        let (id, now) = (group.run, self.now());
        let children = self.runs.get(&id).map(|hosted| group.unfinished().page_of(&hosted.roster));
        for child in children.unwrap_or_default() {
            match group.launch(&child, now) {
                Launch::Start(start) => self.start_child(id, &child, start, 0),
                Launch::Express { start, redrive_count } => {
                    self.start_child(id, &child, start, redrive_count)
                }
                Launch::Redrive { stimulus, .. } => {
                    let Some(member) = self.member_at(id, child.position) else { continue };
                    let verdict = self.turn(member, vec![stimulus])?;
                    self.report_child(member, matches!(verdict, Some(Verdict::NotRedrivable(_))));
                }
            }
        }
        Ok(())
    }

    fn start_child(&mut self, id: Uuid, child: &Child, start: Start, redrive_count: u32) {
        let (now, member) = (self.now(), self.members.len());
        let Some(hosted) = self.runs.get_mut(&id) else { return };
        if let Some(ended) = hosted.mocked_end(child.position, &start, now) {
            hosted.record_end(ended, false);
            return self.wake_map_run(id, 0);
        }
        hosted.members.insert(child.position, member);
        let items = [hosted.items.as_slice(), &[child.position]].concat();
        let machine = Arc::clone(&self.test.definition.machine);
        self.launch(Execution::rerun(machine, Arc::new(start), redrive_count), items);
    }

    /// Does nothing unless the member has closed, and a Map Run counts it as running.
    pub(super) fn report_child(&mut self, member: usize, was_refused: bool) {
        let execution = &self.members[member].execution;
        let (start, standing) = (execution.start(), execution.standing());
        let (Some(membership), Some(child)) = (&start.membership, Child::ended(start, standing)) else {
            return;
        };
        let id = membership.run;
        if standing.status != Status::Running
            && self.member_at(id, child.position) == Some(member)
            && let Some(hosted) = self.runs.get_mut(&id)
        {
            hosted.record_end(child, was_refused);
            self.wake_map_run(id, 0);
        }
    }

    /// A stop reaches a child at once, so it cannot be overtaken by a redrive.
    fn deliver(&mut self, id: Uuid, Outgoing { to, stimulus, .. }: Outgoing) -> Reading<()> {
        let Some(hosted) = self.runs.get(&id) else { return Ok(()) };
        if to == hosted.run.plan.parent {
            self.schedule(0, Happening::Turn(hosted.parent, vec![stimulus]));
        } else if let Some(member) = position_of(to, id).and_then(|position| self.member_at(id, position)) {
            self.turn(member, vec![stimulus])?;
        }
        Ok(())
    }

    fn member_at(&self, run: Uuid, position: u32) -> Option<usize> {
        self.runs.get(&run)?.members.get(&position).copied()
    }
}
