//! The two ways out of quarantine.

use std::sync::Arc;

use stepwell_interpreter::{
    Failure, Kind, Standing, Status, Stimulus, Turn, Verdict, read_standing, read_start, write_off,
};
use stepwell_store::{
    After, Basis, Commit, Entry, ExecutionQuery, ExecutionRecord, RUNNING, Snapshot, Summary,
};
use uuid::Uuid;

use super::listing::status_code;
use super::map_runs::Letter;
use super::stored_jobs::is_part_of_map_run;
use crate::catalog::MachineDocument;
use crate::insights::Findable;
use crate::search::Facts;
use crate::{ApiError, Engine, ErrorKind};

const PAGE: u32 = 1000;

impl Engine {
    /// False if the execution was not in quarantine.
    pub(crate) async fn resume(&self, execution: Uuid) -> Result<bool, ApiError> {
        let now = self.clock.now();
        let is_resumed = self.store.resume(execution, now).await?;
        self.announce_work(now, false);
        Ok(is_resumed)
    }

    pub(crate) async fn quarantined_snapshot(&self, execution: Uuid) -> Result<Option<Snapshot>, ApiError> {
        Ok(self.load(execution).await?.filter(|snapshot| snapshot.live.is_some_and(|live| live.quarantined)))
    }

    /// Stops the execution by an ordinary turn, which leaves it fit for a redrive; or, if it is in
    /// quarantine and cannot take one, without its state. Gives the time it closed, if it exists.
    pub(crate) async fn stop_by_any_means(
        &self,
        execution: Uuid,
        failure: Failure,
    ) -> Result<Option<i64>, ApiError> {
        loop {
            let refusal = match self.deliver(execution, Stimulus::Stop(failure.clone())).await {
                Ok(Verdict::Stopped { at }) => return Ok(Some(at)),
                Err(error) if error.kind != ErrorKind::InternalFailure => return Err(error),
                refusal => refusal.map(|_| None),
            };
            let Some(snapshot) = self.quarantined_snapshot(execution).await? else { return refusal };
            let now = self.clock.now();
            if self.close_without_state(snapshot, failure.clone(), now).await? {
                return Ok(Some(now));
            }
        }
    }

    async fn close_without_state(
        &self,
        snapshot: Snapshot,
        failure: Failure,
        now: i64,
    ) -> Result<bool, ApiError> {
        if is_part_of_map_run(&snapshot) {
            return Err(ApiError::validation(
                "This is part of a Map Run. Resume it, or stop the Map Run's execution",
            ));
        }
        let Snapshot { execution, live: Some(live), first_entry, parts, .. } = snapshot else {
            return Ok(false);
        };
        let start = read_start(&first_entry).ok().map(Arc::new);
        let record = match &start {
            Some(start) if start.kind != Kind::Standard => None,
            Some(start) => self.store.execution(&start.machine_name, &start.name).await?,
            None => self.search_listings(execution).await?,
        };
        let machine = record.as_ref().map(|record| record.machine);
        let after = if record.is_some() { After::Closed } else { After::Forgotten };
        let mut commit = Commit::new(execution, self.entropy.id(), Basis::Turn(live.turn), after);
        commit.parts = parts.into_iter().map(|(key, _)| (key, None)).collect();
        let aborted = status_code(Status::Aborted);
        if let Some(ExecutionRecord { summary, .. }) = record {
            let facts = Facts::read(&summary).with_failure(&failure);
            facts.list(&mut commit, Summary { status: aborted, stopped_at: Some(now), ..summary }, true);
        }

        if let Some(express) = start.as_ref().filter(|start| start.kind != Kind::Standard) {
            let (standing, _) = write_off(Arc::clone(express), Standing::default(), failure.clone(), now);
            commit.sent.extend(self.end_message(express, &standing));
        }
        let mut closed = None;
        if let (Some(start), Some(summary)) = (start, &commit.summary) {
            let latest = self.last_entry(execution).await?;
            let before = Standing {
                event_count: latest.as_ref().map_or(0, |(last_event, _)| *last_event),
                onto: latest.and_then(|(_, entry)| read_standing(&entry, &start).ok()?.onto),
                redrive_count: summary.redrive_count.unsigned_abs(),
                redriven_at: summary.redriven_at,
                ..Standing::default()
            };
            let (standing, bytes) = write_off(Arc::clone(&start), before, failure, now);
            commit.entry = Entry::Logged { last_event: standing.event_count, bytes };
            commit.sent.extend(self.end_message(&start, &standing));
            self.report_to_map_run(&mut commit, &start, &standing);
            self.add_status_event(&mut commit, &start, &standing, now);
            closed = Some((start, standing));
        }
        let has_won = self.commit(commit).await?;
        if has_won {
            self.announce_events(execution, closed.as_ref().map(|(_, standing)| standing));
            if let Some((start, standing)) = closed {
                self.count_turn(machine, &start, &Turn::default(), &[(now, standing)], Findable::Yes);
            }
            self.announce_work(now, true);
            self.write_to_runs_of(execution, &Letter::Abort { attempt: u32::MAX }).await?;
        }
        Ok(has_won)
    }

    /// Walks every running execution. No index leads from an id to a name: every start would pay
    /// for it, and only an execution whose first entry is damaged needs it.
    async fn search_listings(&self, execution: Uuid) -> Result<Option<ExecutionRecord>, ApiError> {
        let mut after = String::new();
        while let Some(machine) = self.documents::<MachineDocument>(&after, 1).await?.pop() {
            let (machine_id, statuses) = (machine.id, vec![RUNNING]);
            let mut query = ExecutionQuery {
                machine: machine_id,
                statuses,
                version: None,
                alias: None,
                before: None,
                limit: PAGE,
            };
            loop {
                let mut page = self.store.executions(&query).await?;
                if let Some(index) = page.iter().position(|record| record.id == execution) {
                    return Ok(Some(page.swap_remove(index)));
                }
                let Some(last) = page.last() else { break };
                query.before = Some(last.place());
            }
            after = machine.name;
        }
        Ok(None)
    }
}
