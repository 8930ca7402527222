//! Group commit, and group reads. A batch is whatever queued while the last one was in flight;
//! nothing waits on a timer. An actor queues one thing at a time, which bounds the queues.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use stepwell_store::{Commit, Snapshot, StoreError};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use crate::Engine;

/// A statement costs Postgres as much as a dozen turns in it, so one is in flight at a time, and up to
/// this many more only while there is a backlog.
const EXTRA_COMMITS_MAX: usize = 2;
const BACKLOG_MIN: usize = 64;

/// A batch that takes longer is left to finish by itself, so that one lock or one dead connection
/// does not hold up the node.
const STALL: Duration = Duration::from_millis(250);
const STALLED_MAX: usize = 2;

const LOADS_IN_FLIGHT: usize = 2;

/// A batch holds up to 512 small commits, or 4 MiB.
const BATCH_WEIGHT_MAX: usize = 4 << 20;
const COMMIT_WEIGHT_MIN: usize = BATCH_WEIGHT_MAX / 512;
const LOAD_WEIGHT: usize = BATCH_WEIGHT_MAX / 64;

type Job<Input, Output> = (Input, oneshot::Sender<Result<Output, StoreError>>);

#[derive(Default)]
pub struct Batches {
    commits: Queue<Commit, bool>,
    loads: Queue<Uuid, Option<Snapshot>>,
}

struct Queue<Input, Output> {
    jobs: Mutex<VecDeque<Job<Input, Output>>>,
    arrival: Notify,
    backlog: Notify,
}

impl<Input, Output> Default for Queue<Input, Output> {
    fn default() -> Self {
        Self { jobs: Mutex::default(), arrival: Notify::new(), backlog: Notify::new() }
    }
}

impl<Input, Output> Queue<Input, Output> {
    async fn submit(&self, input: Input) -> Result<Output, StoreError> {
        let (reply, answer) = oneshot::channel();
        {
            let mut jobs = self.jobs.lock();
            jobs.push_back((input, reply));
            if jobs.len() >= BACKLOG_MIN {
                self.backlog.notify_one();
            }
        }
        self.arrival.notify_one();
        answer.await.unwrap_or_else(|_| Err(stopping()))
    }

    /// Ends a batch where an execution would come twice.
    async fn next_batch(
        &self,
        engine: &Engine,
        is_extra: bool,
        describe: impl Fn(&Input) -> (Uuid, usize),
    ) -> Vec<Job<Input, Output>> {
        let (arrival, length_min) = if is_extra { (&self.backlog, BACKLOG_MIN) } else { (&self.arrival, 1) };
        loop {
            if self.jobs.lock().len() < length_min {
                arrival.notified().await;
            }
            // Actors that are ready to run get to join the batch.
            if engine.busyness() > 0 {
                tokio::task::yield_now().await;
            }
            let mut jobs = self.jobs.lock();
            if jobs.len() >= length_min {
                let (mut executions, mut total) = (BTreeSet::new(), 0);
                let fits = |(input, _): &&Job<Input, Output>| {
                    let ((execution, weight), has_room) = (describe(input), total < BATCH_WEIGHT_MAX);
                    total += weight;
                    has_room && executions.insert(execution)
                };
                let count = jobs.iter().take_while(fits).count();
                return jobs.drain(..count).collect();
            }
        }
    }
}

fn stopping() -> StoreError {
    StoreError::Unavailable("the node is stopping".into())
}

impl Engine {
    /// Whether the turn won its fence. Waits out an unavailable database, however long, and
    /// fails as unavailable only if the outcome cannot be learned.
    pub(super) async fn commit(&self, mut commit: Commit) -> Result<bool, StoreError> {
        self.split_into_chunks(&mut commit).await;
        self.batches.commits.submit(commit).await
    }

    /// A read that begins after this call.
    pub(super) async fn load(&self, execution: Uuid) -> Result<Option<Snapshot>, StoreError> {
        // A halted node has no batcher left to answer.
        let answer = self.stopped.run_until_cancelled(self.batches.loads.submit(execution)).await;
        let mut snapshot = answer.ok_or_else(stopping)??;
        if let Some(snapshot) = &mut snapshot {
            self.join_chunks(snapshot).await?;
        }
        Ok(snapshot)
    }

    pub(crate) fn spawn_batchers(&self) {
        for number in 0..=EXTRA_COMMITS_MAX {
            self.spawn(self.clone().run_commits(number > 0));
        }
        for _ in 0..LOADS_IN_FLIGHT {
            self.spawn(self.clone().run_loads());
        }
    }

    async fn run_commits(self, is_extra: bool) {
        let stalled = Arc::new(Semaphore::new(if is_extra { 0 } else { STALLED_MAX }));
        loop {
            let describe = |commit: &Commit| (commit.execution, commit.bytes().max(COMMIT_WEIGHT_MIN));
            let batch = self.batches.commits.next_batch(&self, is_extra, describe).await;
            let mut committing = Box::pin(self.clone().commit_batch(batch));
            if timeout(STALL, &mut committing).await.is_err() {
                match Arc::clone(&stalled).try_acquire_owned() {
                    Ok(room) => drop(self.spawn(committing.map(|()| drop(room)))),
                    Err(_) => committing.await,
                }
            }
        }
    }

    async fn commit_batch(self, batch: Vec<Job<Commit, bool>>) {
        let commits: Vec<&Commit> = batch.iter().map(|(commit, _)| commit).collect();
        let mut is_in_doubt = false;
        let together = self.settle(&commits, &mut is_in_doubt).await;
        for (commit, reply) in batch {
            let has_won = match &together {
                Ok(winners) => Ok(winners.contains(&commit.execution)),
                // One bad row must not fail the rest.
                Err(_) => self.settle(&[&commit], &mut is_in_doubt).await.map(|winners| !winners.is_empty()),
            };
            // A turn with no log entry cannot be recognised. Taking it for lost would refuse the
            // very answer that it recorded.
            let is_unknown = is_in_doubt && commit.logged().is_none() && matches!(has_won, Ok(false));
            let unknown = || StoreError::Unavailable("a write was not confirmed".into());
            _ = reply.send(if is_unknown { Err(unknown()) } else { has_won });
        }
    }

    /// Submits until the outcome is known.
    async fn settle(
        &self,
        commits: &[&Commit],
        is_in_doubt: &mut bool,
    ) -> Result<BTreeSet<Uuid>, StoreError> {
        let mut winners = BTreeSet::new();
        let mut failures = 0;
        loop {
            match self.submit(commits, *is_in_doubt, &mut winners).await {
                Err(StoreError::Unavailable(reason)) => {
                    tracing::debug!(reason, "a commit will be submitted again");
                    self.note_failed_commit();
                }
                outcome => return outcome.map(|()| winners),
            }
            *is_in_doubt = true;
            self.entropy.back_off(failures).await;
            failures += 1;
        }
    }

    async fn submit(
        &self,
        commits: &[&Commit],
        is_in_doubt: bool,
        winners: &mut BTreeSet<Uuid>,
    ) -> Result<(), StoreError> {
        let began_at = Instant::now();
        let committed = self.store.commit(commits).await;
        self.metrics.time_commit(began_at.elapsed(), committed.is_ok());
        winners.extend(committed?);
        // A repeat may have lost to its own earlier submission.
        for commit in commits.iter().filter(|_| is_in_doubt) {
            if let Some((last_event, _)) = commit.logged()
                && !winners.contains(&commit.execution)
                && self.store.logged_turn(commit.execution, last_event).await? == Some(commit.turn)
            {
                winners.insert(commit.execution);
            }
        }
        Ok(())
    }

    async fn run_loads(self) {
        loop {
            let batch =
                self.batches.loads.next_batch(&self, false, |execution| (*execution, LOAD_WEIGHT)).await;
            let executions: Vec<Uuid> = batch.iter().map(|(execution, _)| *execution).collect();
            let mut loaded = self.store.load(&executions).await.map(|snapshots| {
                snapshots
                    .into_iter()
                    .map(|snapshot| (snapshot.execution, snapshot))
                    .collect::<BTreeMap<_, _>>()
            });
            for (execution, reply) in batch {
                _ = reply.send(
                    loaded.as_mut().map(|found| found.remove(&execution)).map_err(|error| error.clone()),
                );
            }
        }
    }
}
