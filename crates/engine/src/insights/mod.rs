//! Figures for each machine and state over time, with no history read.
//!
//! A node counts each turn in memory once it has happened, and stores its counts every few seconds as parts
//! of its own. A reader adds up every node's parts. A node that is killed loses what it had not stored.

mod durations;
mod figures;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepwell_interpreter::{Standing, Start, Status, Turn, VisitEnding};
use stepwell_runtime::{Clock, Entropy, from_bytes, to_bytes};
use stepwell_store::{InsightPart, Period, Store, StoreError};
use uuid::Uuid;

pub use self::durations::Durations;
use self::figures::Namer;
pub use self::figures::{EXAMPLES_KEPT, Example, Figures, Tally};
use crate::Result;
use crate::listing::listed_name;

const MINUTE_MS: i64 = 60_000;

/// Counts are stored this often, and less often by a node that would write more than the rate below.
const STORE_INTERVAL_MIN: Duration = Duration::from_secs(2);
const STORE_INTERVAL_MAX: Duration = Duration::from_mins(1);
const STORED_BYTES_PER_SECOND: f64 = 100_000.0;

const PARTS_PER_WRITE: usize = 256;
const PARTS_PER_READ: u32 = 32;

/// Whether an execution can be looked up afterwards, and so may become an example.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Findable {
    Yes,
    IfUnsuccessful,
    No,
}

/// A turn's changes of status, each with its time.
pub type Changes = [(i64, Standing)];

/// Each has periods of its own, so that none takes long to add up.
#[derive(Clone, Copy)]
pub struct Window {
    pub period_ms: i64,
    pub periods: i64,
}

impl Window {
    pub const HOUR: Self = Self { period_ms: MINUTE_MS, periods: 60 };
    pub const DAY: Self = Self { period_ms: 15 * MINUTE_MS, periods: 96 };
    pub const WEEK: Self = Self { period_ms: 120 * MINUTE_MS, periods: 84 };

    fn period(self, machine: Uuid, at: i64) -> Period {
        Period { machine, length_ms: self.period_ms, begins_at: at - at.rem_euclid(self.period_ms) }
    }
}

pub struct Insights {
    store: Arc<dyn Store>,
    clock: Arc<Clock>,
    entropy: Arc<Entropy>,
    /// By machine and minute: what has been counted since the last fold into `parts`. Turns lock only this.
    fresh: Mutex<BTreeMap<(Uuid, i64), Figures>>,
    /// This node's parts, until their period is over and they are stored.
    parts: Mutex<BTreeMap<Period, Part>>,
}

struct Part {
    id: i64,
    figures: Figures,
    expires_at: i64,
    sequence: i64,
    stored_sequence: i64,
}

impl Insights {
    pub fn new(store: Arc<dyn Store>, clock: Arc<Clock>, entropy: Arc<Entropy>) -> Self {
        Self { store, clock, entropy, fresh: Mutex::default(), parts: Mutex::default() }
    }

    pub fn count(&self, machine: Uuid, start: &Start, turn: &Turn, changes: &Changes, findable: Findable) {
        let changes = if start.membership.is_none() { changes } else { &[] };
        if changes.is_empty() && turn.visits.is_empty() && turn.retries.is_empty() {
            return;
        }
        let name = || (start.machine_name.clone(), listed_name(start));
        let status = changes.last().map_or(Status::Running, |(_, last)| last.status);
        let namer = Namer {
            name: (findable != Findable::No).then_some(&name),
            is_sure_to_be_kept: findable == Findable::Yes
                || !matches!(status, Status::Running | Status::Succeeded),
        };
        let at = turn.events.last().map_or_else(|| self.clock.now(), |event| event.at);
        let mut fresh = self.fresh.lock();
        let figures = fresh.entry((machine, at - at.rem_euclid(MINUTE_MS))).or_default();
        for (changed_at, standing) in changes {
            match standing.status {
                Status::Running => figures.started += u64::from(standing.redrive_count == 0),
                status => {
                    let millis = changed_at.abs_diff(standing.redriven_at.unwrap_or(start.started_at));
                    figures.executions.count_end(status, at, millis, namer);
                }
            }
        }
        for visit in &turn.visits {
            let status = match visit.ending {
                VisitEnding::Succeeded => Status::Succeeded,
                VisitEnding::Failed(_) => Status::Failed,
                VisitEnding::Aborted => Status::Aborted,
            };
            if let Some(tally) = figures.state(&visit.name) {
                tally.count_end(status, at, visit.ended_at.abs_diff(visit.began_at), namer);
            }
        }
        for state in &turn.retries {
            figures.state(state).into_iter().for_each(|tally| tally.count_retry(at, namer));
        }
    }

    /// Shows `add` every node's parts of a machine's window, each with the number of its period. Returns when the window begins.
    pub async fn read(&self, id: Uuid, window: Window, mut add: impl FnMut(usize, &Figures)) -> Result<i64> {
        let last = window.period(id, self.clock.now());
        let first = Period { begins_at: last.begins_at - (window.periods - 1) * window.period_ms, ..last };
        let number = |period: &Period| ((period.begins_at - first.begins_at) / window.period_ms) as usize;
        // This node's copies are newer than what it has stored.
        let mut own = Vec::new();
        for (period, part) in self.fold().range(first..=last) {
            add(number(period), &part.figures);
            own.push(part.id);
        }
        let mut after = (Period { begins_at: first.begins_at - 1, ..first }, 0);
        loop {
            let page = self.store.insights(after, PARTS_PER_READ).await?;
            for part in page.iter().filter(|part| part.period <= last && !own.contains(&part.id)) {
                add(number(&part.period), &from_bytes(&part.body)?);
            }
            match page.get(PARTS_PER_READ as usize - 1) {
                Some(part) => after = (part.period, part.id),
                None => return Ok(first.begins_at),
            }
        }
    }

    /// `last_bytes` is what the last write took, and `is_refused` whether the database has refused one since.
    pub async fn store_in_time(&self, (last_bytes, is_refused): &mut (usize, bool)) -> Result<()> {
        let due_in = Duration::from_secs_f64(*last_bytes as f64 / STORED_BYTES_PER_SECOND);
        tokio::time::sleep(due_in.clamp(STORE_INTERVAL_MIN, STORE_INTERVAL_MAX)).await;
        let stored = self.store_changes().await;
        if let Err(error @ StoreError::Refused(_)) = &stored
            && !std::mem::replace(is_refused, true)
        {
            tracing::warn!(%error, "cannot store insights, and will keep trying");
        }
        (*last_bytes, *is_refused) = (stored?, false);
        Ok(())
    }

    /// Returns how many bytes it wrote.
    pub async fn store_changes(&self) -> Result<usize, StoreError> {
        let now = self.clock.now();
        let changed: Vec<_> = {
            let mut parts = self.fold();
            let is_finished = |period: &Period, part: &Part| {
                part.sequence == part.stored_sequence && period.begins_at + period.length_ms <= now
            };
            parts.retain(|period, part| part.expires_at > now && !is_finished(period, part));
            let changed = parts.iter().filter(|(_, part)| part.sequence > part.stored_sequence);
            let stored_form = |(&period, part): (&Period, &Part)| {
                let Part { id, sequence, expires_at, .. } = *part;
                InsightPart { period, id, sequence, expires_at, body: to_bytes(&part.figures) }
            };
            changed.map(stored_form).collect()
        };
        for batch in changed.chunks(PARTS_PER_WRITE) {
            self.store.put_insights(batch).await?;
            let mut parts = self.parts.lock();
            for stored in batch {
                if let Some(part) = parts.get_mut(&stored.period).filter(|part| part.id == stored.id) {
                    part.stored_sequence = part.stored_sequence.max(stored.sequence);
                }
            }
        }
        Ok(changed.iter().map(|part| part.body.len()).sum())
    }

    /// A count that comes after its part was let go begins another, under a new id.
    fn fold(&self) -> parking_lot::MutexGuard<'_, BTreeMap<Period, Part>> {
        let mut parts = self.parts.lock();
        let fresh = std::mem::take(&mut *self.fresh.lock());
        for ((machine, minute), figures) in fresh {
            for window in [Window::HOUR, Window::DAY, Window::WEEK] {
                let period = window.period(machine, minute);
                let part = parts.entry(period).or_insert_with(|| Part {
                    id: self.entropy.id(),
                    figures: Figures::default(),
                    expires_at: period.begins_at + window.periods * window.period_ms,
                    sequence: 0,
                    stored_sequence: 0,
                });
                part.figures.merge(&figures);
                part.sequence += 1;
            }
        }
        parts
    }
}
