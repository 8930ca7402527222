//! A bulk job as an entity. Its progress is in its document, so its row holds only the lease.

use std::sync::Arc;

use stepwell_runtime::{Address, EntityKind, Error, Moment, Next, Row, Tasks, Turn, tagged};
use stepwell_store::Entry;
use uuid::Uuid;

use super::BulkJobs;
use super::document::{BulkJobDocument, Unfinished};
use super::plans::PLAN_LIFE_MS;
use crate::Result;

/// A marker with no bulk job is kept this long, as StartBulkJob may still be writing that.
const MARKER_LIFE_MS: i64 = 10 * 60 * 1000;

const RECHECK_MS: i64 = 1_000;

/// It stays busy between batches, since it would otherwise queue behind the backlog that it may be meant to stop.
impl EntityKind for BulkJobs {
    const NAME: &'static str = "BulkJob";
    const TITLE: &'static str = "a bulk job";
    const TAKES_ROOM: bool = false;
    /// Whether it has been taken over since its last step.
    type State = bool;
    /// When the next step is due, if there is one.
    type Stimulus = Option<i64>;
    type Verdict = ();
    /// The bulk job to take a step of.
    type Effects = Option<Uuid>;
    type Running = Tasks<Option<i64>>;

    async fn load(&self, row: &mut Row) -> Result<Option<bool>, Error> {
        Ok(Some(row.takeovers() > 0))
    }

    fn turn(
        &self,
        was_taken_over: &mut bool,
        steps: &mut Self::Running,
        due: Vec<Option<i64>>,
        moment: Moment,
    ) -> Result<Turn<Self>, Error> {
        let mut turn = match due.iter().min() {
            Some(None) => Turn::new(Next::Closed),
            Some(&due_at) if Some(moment.now) < due_at => Turn::new(Next::Busy(due_at)),
            _ => Turn::busy((moment.may_act && steps.is_empty()).then_some(moment.id)),
        };
        turn.writes.is_progress = moment.may_act && !moment.is_resumed && std::mem::take(was_taken_over);
        if moment.is_first {
            turn.writes.entry = Entry::Unlogged(tagged(Self::NAME, &()));
        }
        Ok(Turn { verdicts: vec![(); due.len()], ..turn })
    }

    fn act(self: &Arc<Self>, _: &mut bool, steps: &mut Self::Running, id: Option<Uuid>) {
        let (Some(id), this) = (id, Arc::clone(self)) else { return };
        steps.spawn(async move { Ok(this.step(&id.to_string()).await) });
    }
}

impl BulkJobs {
    /// Drops old plans, and enrols every other marker. That covers the bulk jobs of format 1.
    pub async fn enrol_all(&self) -> Result<()> {
        for marker in self.catalog.all::<Unfinished>().await? {
            if !marker.is_open_plan() {
                self.enrol(&marker.name).await;
            } else if self.clock.now() >= marker.created_at + PLAN_LIFE_MS {
                self.drop_plan(&marker).await?;
            }
        }
        Ok(())
    }

    /// Creates the entity, or gives it a turn, in which a worker takes it up if nobody holds it. A full node does
    /// that too, though it claims nothing. A failure is made good in upkeep's next round.
    pub(super) async fn enrol(&self, name: &str) {
        let Some(id) = name.parse().ok().filter(|_| self.cluster.may_write_format(2)) else { return };
        if let Ok(None) = self.entities.deliver(Address::<Self>::new(id), Some(0)).await {
            _ = self.entities.create(Address::<Self>::new(id), false, None, true).await;
        }
    }

    /// A node of format 1 would quarantine the entity. While one lives, workers take the steps without it.
    pub async fn step_unenrolled(&self) -> Result<()> {
        if self.cluster.may_write_format(2) {
            std::future::pending().await
        }
        let mut due_at = self.clock.now() + RECHECK_MS;
        for marker in self.catalog.all::<Unfinished>().await.unwrap_or_default() {
            due_at = due_at.min(self.step(&marker.name).await.unwrap_or(due_at));
        }
        self.clock.sleep_until(due_at).await;
        Ok(())
    }

    /// Advances the bulk job, or once it has ended removes its matches and then its marker. Gives when to go on.
    async fn step(&self, id: &str) -> Option<i64> {
        let stepped: Result<_> = async {
            let (bulk, now) = (self.catalog.document::<BulkJobDocument>(id).await?, self.clock.now());
            if let Some(bulk) = bulk.as_ref().filter(|bulk| bulk.is_running()) {
                let is_held = now < bulk.held_until && !self.cluster.may_write_format(2);
                return if is_held { Ok(Some(bulk.held_until)) } else { self.advance(bulk).await.map(Some) };
            }
            let marker = self.catalog.document::<Unfinished>(id).await?;
            let Some(marker) = marker.filter(|marker| !marker.is_open_plan()) else { return Ok(None) };
            if bulk.is_none() && now < marker.created_at + MARKER_LIFE_MS {
                return Ok(Some(marker.created_at + MARKER_LIFE_MS));
            }
            let is_gone = self.delete_some_parts(id).await? && self.catalog.delete(&marker).await?;
            Ok((!is_gone).then_some(now))
        }
        .await;
        stepped.unwrap_or_else(|error| {
            tracing::debug!(bulk_job = id, %error, "a bulk job will be tried again");
            Some(self.clock.now() + RECHECK_MS)
        })
    }
}
