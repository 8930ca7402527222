//! Map Runs.
//!
//! A run is a [job](super::stored_jobs). It reads its items into a roster, one member for each child,
//! and then hands ranges of the roster to groups, as far as `MaxConcurrency` allows. A group is a job
//! too, so any worker can claim it. Whoever ends a child writes its member and a tally for the run in
//! the same commit. Thus each child is counted once, and only the run decides who may start.
//!
//! A run's row outlives its end, with no owner and no timer, until its parent is purged. Every order
//! to a run can therefore be a message, a redrive included.

mod child;
mod counts;
mod dispatch;
mod export;
mod group;
mod reading;
mod results;
mod run;
mod turn;

use stepwell_interpreter::map_run::Order;
use stepwell_interpreter::{Standing, Start};
use stepwell_store::{Commit, ExecutionRecord, Job, Member, MemberQuery, Message};
use uuid::Uuid;

pub use self::child::{Child, ChildStatus, position_of};
pub use self::counts::{Count, Counts};
pub use self::group::{Group, Room};
pub use self::reading::items_of_text;
pub use self::run::{Ending, Letter, Run, Update};
use super::stored_jobs::{JobState, Next, check_takeovers};
use crate::catalog::{from_bytes, to_bytes};
use crate::{ApiError, Engine};

/// How much of a roster is read, or written, at once.
const PAGE_MEMBERS: u32 = 1000;
const PAGE_BYTES: u32 = 1 << 20;

/// What an operator sees of a run or a group in quarantine.
const TITLE: &str = "a Map Run's work";

impl Engine {
    /// Adds what a parent's turn asks of a Map Run to that turn's commit.
    pub(super) fn place_order(&self, commit: &mut Commit, order: &Order, now: i64) {
        match *order {
            Order::Start(ref plan, limits) => {
                let body = plan.id.as_bytes().to_vec();
                commit.members.push(Member { roster: plan.parent, position: plan.number, status: 0, body });
                let run = JobState::Run(Box::new(Run::new((**plan).clone(), limits)));
                commit.jobs.push(Job { id: plan.id, due_at: now, entry: to_bytes(&run) });
            }
            Order::Redrive { run, attempt, ref amendment } => {
                commit.sent.push(self.letter(run, &Letter::Redrive { attempt, amendment: amendment.clone() }))
            }
            Order::Abort { run, attempt } => commit.sent.push(self.letter(run, &Letter::Abort { attempt })),
        }
    }

    /// Adds the end of a Standard child to the commit that closes it.
    pub(super) fn report_to_map_run(&self, commit: &mut Commit, start: &Start, standing: &Standing) {
        if let Some(membership) = &start.membership {
            let child = Child::ended(membership, start, standing);
            self.report_ends(commit, membership.run, [child], false);
        }
    }

    fn report_ends(
        &self,
        commit: &mut Commit,
        run: Uuid,
        children: impl IntoIterator<Item = Child>,
        were_refused: bool,
    ) {
        let mut counts = Counts::default();
        for child in children {
            counts[child.status] += child.count();
            commit.members.push(child.to_member(run));
        }
        if counts.total().executions > 0 {
            commit.sent.push(self.letter(run, &Letter::Ended { counts, were_refused }));
        }
    }

    fn letter(&self, run: Uuid, letter: &Letter) -> Message {
        Message {
            execution: run,
            key: self.entropy.id(),
            posted_at: self.clock.now(),
            body: to_bytes(letter),
        }
    }

    /// Returns the letter's key.
    pub(crate) async fn write_to_run(&self, run: Uuid, letter: &Letter) -> Result<i64, ApiError> {
        let message = self.letter(run, letter);
        self.store.post(&message).await?;
        self.announce_work(message.posted_at, true);
        Ok(message.key)
    }

    pub(crate) async fn map_run(&self, id: Uuid) -> Result<Option<Box<Run>>, ApiError> {
        let job = self.load(id).await?.filter(|snapshot| snapshot.first_entry.is_empty());
        Ok(match job.map(|job| from_bytes(&job.latest_entry)).transpose()? {
            Some(JobState::Run(run)) => Some(run),
            _ => None,
        })
    }

    /// The numbers and ids of an execution's Map Runs, newest first.
    pub(crate) async fn map_runs_of(
        &self,
        execution: Uuid,
        before: i64,
        limit: u32,
    ) -> Result<Vec<(i64, Uuid)>, ApiError> {
        let query = MemberQuery {
            roster: execution,
            status: None,
            positions: 0..before,
            backwards: true,
            limit,
            bytes: PAGE_BYTES,
        };
        let members = self.store.members(&query).await?;
        Ok(members
            .iter()
            .filter_map(|member| Some((member.position, Uuid::from_slice(&member.body).ok()?)))
            .collect())
    }

    /// Returns how many Map Runs the execution has.
    pub(super) async fn write_to_runs_of(&self, execution: Uuid, letter: &Letter) -> Result<u32, ApiError> {
        let (mut before, mut runs) = (i64::MAX, 0);
        loop {
            let page = self.map_runs_of(execution, before, PAGE_MEMBERS).await?;
            let Some((oldest, _)) = page.last() else { return Ok(runs) };
            before = *oldest;
            for (_, run) in page {
                self.write_to_run(run, letter).await?;
                runs += 1;
            }
        }
    }

    /// Deletes executions that can no longer be redriven, and returns how many. Their Map Runs then
    /// delete themselves, and their children, a page at a time.
    pub(crate) async fn purge(&self, records: &[ExecutionRecord]) -> Result<u64, ApiError> {
        let executions: Vec<Uuid> = records.iter().map(|record| record.id).collect();
        for execution in self.store.filled_rosters(&executions).await? {
            let runs = self.write_to_runs_of(execution, &Letter::Discard).await?;
            self.store.delete_members(execution, runs).await?;
        }
        Ok(self.store.purge(records).await?)
    }
}
