//! A bulk job as an entity. Its progress is in its document, so its own state is only its id.

use std::sync::Arc;

use stepwell_runtime::{EntityKind, Error, Moment, Next, Row, Tasks, Turn, tagged};
use uuid::Uuid;

use super::BulkJobs;
use super::document::{BulkJobDocument, Unfinished};
use super::plans::PLAN_LIFE_MS;
use crate::{ApiError, Result};

/// Outlasts the request that writes a bulk job after its marker.
const MARKER_LIFE_MS: i64 = 10 * 60 * 1000;

const MARKER_RECHECK_MS: i64 = 4_000;

impl EntityKind for BulkJobs {
    const NAME: &'static str = "BulkJob";
    const TITLE: &'static str = "a bulk job";
    type State = Uuid;
    /// A step has ended. The next is due then, if there is one.
    type Stimulus = Option<i64>;
    type Verdict = ();
    /// Whether to take a step.
    type Effects = bool;
    type Running = Tasks<Option<i64>>;

    async fn load(&self, row: &mut Row) -> Result<Option<Uuid>, Error> {
        Ok(Some(row.id))
    }

    fn turn(
        &self,
        _: &mut Uuid,
        steps: &mut Self::Running,
        ended: Vec<Option<i64>>,
        moment: Moment,
    ) -> Result<Turn<Self>, Error> {
        let mut turn = match ended[..] {
            [None] => Turn::new(Next::Closed),
            [Some(due_at)] if moment.now < due_at => Turn::new(Next::Idle(Some(due_at))),
            _ => Turn::busy(moment.may_act && steps.is_empty()),
        };
        turn.writes.is_progress = !ended.is_empty();
        Ok(turn)
    }

    fn act(self: &Arc<Self>, id: &mut Uuid, steps: &mut Self::Running, takes_step: bool) {
        if takes_step {
            let (this, id) = (Arc::clone(self), id.to_string());
            steps.spawn(async move { Ok(this.step(&id).await?) });
        }
    }
}

impl BulkJobs {
    /// Drops old plans, and sees that every other marker has an entity. That covers the bulk jobs of format 1.
    pub async fn enrol_all(&self) -> Result<()> {
        for marker in self.catalog.all::<Unfinished>().await? {
            if !marker.is_open_plan() {
                self.enrol(&marker.name).await?;
            } else if self.clock.now() >= marker.created_at + PLAN_LIFE_MS {
                self.drop_plan(&marker).await?;
            }
        }
        Ok(())
    }

    /// A node of format 1 would quarantine the entity. While one lives, such nodes carry the document forward.
    pub(super) async fn enrol(&self, name: &str) -> Result<()> {
        let id = name.parse().map_err(ApiError::internal)?;
        if self.cluster.may_write_format(2) && self.rows.load(id).await?.is_none() {
            self.rows.insert(id, tagged(Self::NAME, &())).await?;
        }
        Ok(())
    }

    /// Advances the bulk job, or once it has ended removes its matches and then its marker.
    async fn step(&self, id: &str) -> Result<Option<i64>> {
        let bulk = self.catalog.document::<BulkJobDocument>(id).await?;
        if let Some(bulk) = bulk.as_ref().filter(|bulk| bulk.is_running()) {
            return self.advance(bulk).await.map(Some);
        }
        let marker = self.catalog.document::<Unfinished>(id).await?.filter(|marker| !marker.is_open_plan());
        let (Some(marker), now) = (marker, self.clock.now()) else { return Ok(None) };
        if bulk.is_none() && now < marker.created_at + MARKER_LIFE_MS {
            return Ok(Some(now + MARKER_RECHECK_MS));
        }
        let is_gone = self.delete_some_parts(id).await? && self.catalog.delete(&marker).await?;
        Ok((!is_gone).then_some(now))
    }
}
