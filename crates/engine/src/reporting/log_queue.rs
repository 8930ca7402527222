//! Log records on their way out. Each machine's wait in memory for a task of their own, so a group
//! that is missing or slow delays no other. What does not fit is dropped and counted.
//!
//! An API node makes no call for a stored execution, so it leaves their records for a worker to send.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use chrono::DateTime;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use stepwell_access::Access;
use stepwell_integrations::{LogRecord, LogStream};
use stepwell_runtime::{
    Clock, EntityKind, Entropy, Error, Lease, Lifecycle, Moment, Next, Row, Rows, Tasks, Turn, tagged,
};
use tokio_util::task::TaskTracker;

use crate::{Cluster, ExecutionLogs, Result, Targets};

const NODE_BYTES_MAX: usize = 32 << 20;
const MACHINE_BYTES_MAX: usize = 8 << 20;

/// PutLogEvents takes 1 MiB and 10,000 records. With this much added to each, the first limit implies the second.
const BATCH_BYTES_MAX: usize = 1 << 20;
const RECORD_OVERHEAD: usize = 128;

/// Gathers records, so that a trickle does not cost a call each.
const LINGER: Duration = Duration::from_millis(100);

/// Before each further try of a batch.
const RETRY_SECONDS: [u64; 6] = [1, 1, 2, 4, 8, 16];

/// A node that stops waits this long for its records at most.
const FLUSH_PATIENCE: Duration = Duration::from_secs(3);

const STREAM_PERIOD_MS: i64 = 5 * 60 * 1000;

pub struct Logs {
    pub access: Arc<Access>,
    pub clock: Arc<Clock>,
    pub entropy: Arc<Entropy>,
    pub lease: Arc<Lease>,
    pub lifecycle: Arc<Lifecycle>,
    pub rows: Arc<Rows>,
    pub targets: Arc<dyn Targets>,
    pub cluster: Arc<Cluster>,
    pub destination: ExecutionLogs,
    pub backlogs: Mutex<Backlogs>,
    pub senders: TaskTracker,
}

#[derive(Default)]
pub struct Backlogs {
    bytes: usize,
    /// An entry exists for as long as its sender runs.
    by_source: BTreeMap<Source, Backlog>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    group: String,
    machine: String,
    is_stored: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RelayedRecords {
    group: String,
    machine: String,
    /// Each one's time and message.
    records: Vec<(i64, String)>,
}

#[derive(Default)]
struct Backlog {
    records: VecDeque<LogRecord>,
    bytes: usize,
    dropped: u64,
}

fn weight(record: &LogRecord) -> usize {
    record.message.len() + RECORD_OVERHEAD
}

impl Logs {
    pub async fn flush(&self, patience: Duration) {
        self.senders.close();
        _ = tokio::time::timeout(patience.min(FLUSH_PATIENCE), self.senders.wait()).await;
    }

    /// The oldest records, and how many were dropped since the last batch. `None` ends the sender.
    fn next_batch(&self, source: &Source) -> Option<(Vec<LogRecord>, u64)> {
        let Backlogs { bytes, by_source } = &mut *self.backlogs.lock();
        let backlog = by_source.get_mut(source)?;
        if backlog.records.is_empty() && backlog.dropped == 0 {
            by_source.remove(source);
            return None;
        }
        let (mut batch, mut taken) = (Vec::new(), 0);
        while let Some(record) =
            backlog.records.pop_front_if(|record| taken == 0 || taken + weight(record) <= BATCH_BYTES_MAX)
        {
            taken += weight(&record);
            batch.push(record);
        }
        *bytes -= taken;
        backlog.bytes -= taken;
        Some((batch, std::mem::take(&mut backlog.dropped)))
    }

    pub fn queue(self: &Arc<Self>, group: &str, machine: &str, is_stored: bool, record: LogRecord) {
        let source = Source { group: group.to_owned(), machine: machine.to_owned(), is_stored };
        let Backlogs { bytes, by_source } = &mut *self.backlogs.lock();
        let backlog = by_source.entry(source).or_insert_with_key(|source| {
            self.lifecycle.spawn(self.senders.track_future(self.clone().send_logs(source.clone())));
            Backlog::default()
        });
        let weight = weight(&record);
        if *bytes + weight > NODE_BYTES_MAX || backlog.bytes + weight > MACHINE_BYTES_MAX {
            backlog.dropped += 1;
        } else {
            *bytes += weight;
            backlog.bytes += weight;
            backlog.records.push_back(record);
        }
    }

    async fn send_logs(self: Arc<Self>, source: Source) {
        tokio::time::sleep(LINGER).await;
        while let Some((mut batch, dropped)) = self.next_batch(&source) {
            if let records @ 1.. = dropped {
                tracing::warn!(records, group = source.group, "dropped log records that found no room");
            }
            let is_small = batch.iter().map(weight).sum::<usize>() < BATCH_BYTES_MAX / 4;
            batch.sort_by_key(|record| record.at);
            match self.destination {
                ExecutionLogs::CloudWatch
                    if source.is_stored
                        && !self.lifecycle.is_worker
                        && self.cluster.may_leave_to_worker(true).await =>
                {
                    self.relay(&source, batch).await
                }
                ExecutionLogs::CloudWatch => self.send_to_cloudwatch(&source, &batch).await,
                _ => _ = tokio::task::spawn_blocking(|| write_to_own_log(batch)).await,
            }
            if is_small {
                tokio::time::sleep(LINGER).await;
            }
        }
    }

    async fn relay(&self, Source { group, machine, .. }: &Source, batch: Vec<LogRecord>) {
        let records = batch.into_iter().map(|record| (record.at, record.message)).collect();
        let entry =
            tagged(Self::NAME, &RelayedRecords { group: group.clone(), machine: machine.clone(), records });
        if let Err(error) = self.rows.insert(self.entropy.ordered_uuid(self.clock.now()), entry).await {
            tracing::warn!(group, %error, "dropped log records that could not be left for a worker");
        }
    }

    async fn send_to_cloudwatch(&self, Source { group, machine, .. }: &Source, batch: &[LogRecord]) {
        let Some(first) = batch.first() else { return };
        let period =
            DateTime::from_timestamp_millis(first.at - first.at % STREAM_PERIOD_MS).unwrap_or_default();
        let node = self.lease.node() & 0xffff_ffff;
        let name = &format!("states/{machine}/{}/{node:08x}", period.format("%Y-%m-%d-%H-%M"));
        let mut delays = RETRY_SECONDS.into_iter();
        while let Err(error) = self.targets.write_logs(LogStream { group, name }, batch).await {
            let Some(seconds) = delays.next() else {
                let advice = "--execution-logs node writes them here instead";
                return tracing::warn!(records = batch.len(), group, %error, "dropped log records that CloudWatch Logs did not take; {advice}");
            };
            tracing::debug!(group, %error, "log records will be sent again");
            tokio::time::sleep(self.entropy.jitter(Duration::from_secs(seconds))).await;
        }
    }
}

/// Records that an API node has left are an entity with one turn, which puts them in a worker's queue.
impl EntityKind for Logs {
    const NAME: &'static str = "LogRecords";
    type State = RelayedRecords;
    type Stimulus = ();
    type Verdict = ();
    type Effects = ();
    type Running = Tasks<()>;

    async fn load(&self, row: &mut Row) -> Result<Option<RelayedRecords>, Error> {
        row.untagged().map(Some)
    }

    fn turn(
        &self,
        _: &mut RelayedRecords,
        _: &mut Tasks<()>,
        _: Vec<()>,
        _: Moment,
    ) -> Result<Turn<Self>, Error> {
        Ok(Turn::new(Next::Closed))
    }

    fn act(self: &Arc<Self>, relayed: &mut RelayedRecords, _: &mut Tasks<()>, (): ()) {
        let RelayedRecords { group, machine, records } = relayed;
        for (at, message) in records.drain(..).filter(|_| self.destination != ExecutionLogs::Off) {
            self.queue(group, machine, true, LogRecord { at, message });
        }
    }
}

fn write_to_own_log(batch: Vec<LogRecord>) {
    for record in batch {
        tracing::info!(target: "stepwell::executions", "{}", record.message);
    }
}
