//! Counting a bulk job's matches before it is started, so that a person can see what it will take.

use std::cmp::Reverse;
use std::sync::Arc;

use stepwell_proto::proto::*;
use uuid::Uuid;

use super::document::{Action, Counts, Filter, Plan, Unfinished, statuses_for};
use super::matches::matches_gone;
use super::{BulkJobs, STORED_MATCHES_FORMAT, action_of, required};
use crate::Result;
use crate::catalog::{Stored, convert};
use crate::listing::Facts;
use crate::operations::paging::Page;
use crate::operations::search::Scope;
use crate::search::Found;

pub(super) const PLAN_LIFE_MS: i64 = 60 * 60 * 1000;
/// A new plan drops the oldest, beyond so many.
const PLANS_MAX: usize = 100;
const SAMPLED_PER_STATUS: usize = 5;

type Marker = Arc<Stored<Unfinished>>;

impl BulkJobs {
    pub async fn plan_bulk_job(&self, request: PlanBulkJobRequest) -> Result<PlanBulkJobResponse> {
        let (action, given) = (action_of(request.action()), required(request.filter)?);
        let (statuses, filter) = (statuses_for(action), convert(&given)?);
        let page = Page::<(Uuid, u32)>::new("bulk plan".into(), 0, request.next_token.as_deref())?;
        let search = self.searches.read_filter(&given, statuses, Scope::Standard).await?;
        let (uuid, number) = match page.after {
            Some(position) => position,
            None => (self.open_plan(action, &filter).await?, 0),
        };
        let id = uuid.to_string();
        let (marker, plan) = self.stored_plan(&id, action, &filter).await?;
        let part = self.add_part(&id, number, &search).await?;
        if part.next.is_none() && plan.counts.is_none() {
            let plan = Some(Plan { counts: Some(part.counts), ..plan });
            let counted = Unfinished { created_at: marker.created_at, plan };
            self.catalog.put_uncached(&id, Some(marker.generation), &counted).await?;
        }
        let mut sampled = Vec::new();
        for status in statuses {
            sampled
                .extend(part.matches.iter().filter(|one| one.has_status(*status)).take(SAMPLED_PER_STATUS));
        }
        let records = self.unchanged(&sampled).await?.into_iter();
        let sample = records
            .map(|record| self.searches.found_item(Found { facts: Facts::read(&record.summary), record }));
        Ok(PlanBulkJobResponse {
            counts: Some(convert(&part.counts)?),
            sample: sample.collect(),
            next_token: part.next.map(|_| page.token_after(&(uuid, number + 1))),
            plan_id: part.next.is_none().then_some(id),
        })
    }

    /// Keeps the plan's matches for the bulk job that is about to be written.
    pub(super) async fn take_plan(&self, id: &str, action: Action, filter: &Filter) -> Result<Counts> {
        loop {
            let (marker, plan) = self.stored_plan(id, action, filter).await?;
            let counts = plan.counts.ok_or_else(matches_gone)?;
            let taken =
                Unfinished { created_at: self.clock.now(), plan: Some(Plan { is_taken: true, ..plan }) };
            if self.catalog.put_uncached(id, Some(marker.generation), &taken).await? {
                return Ok(counts);
            }
        }
    }

    /// Turns the plan into a plain marker. Its entity later deletes that and the matches.
    pub(super) async fn drop_plan(&self, marker: &Stored<Unfinished>) -> Result<()> {
        let dropped = Unfinished { created_at: self.clock.now(), plan: None };
        self.catalog.put_uncached(&marker.name, Some(marker.generation), &dropped).await.map(drop)
    }

    async fn open_plan(&self, action: Action, filter: &Filter) -> Result<Uuid> {
        self.cluster.require_format(STORED_MATCHES_FORMAT, "Planning a bulk job").await?;
        let mut plans = self.catalog.all::<Unfinished>().await?;
        plans.retain(|marker| marker.is_open_plan());
        plans.sort_by_key(|marker| Reverse(marker.created_at));
        for marker in plans.iter().skip(PLANS_MAX - 1) {
            self.drop_plan(marker).await?;
        }
        let (id, created_at) = (self.entropy.uuid(), self.clock.now());
        let plan = Some(Plan { action, filter: filter.clone(), counts: None, is_taken: false });
        self.catalog.put_uncached(&id.to_string(), None, &Unfinished { created_at, plan }).await?;
        Ok(id)
    }

    /// The filter is what the caller's permissions were checked against, so the plan's must be the same.
    async fn stored_plan(&self, id: &str, action: Action, filter: &Filter) -> Result<(Marker, Plan)> {
        let marker = self.catalog.document::<Unfinished>(id).await?.ok_or_else(matches_gone)?;
        let plan = marker.plan.clone().filter(|plan| plan.action == action && plan.filter == *filter);
        Ok((marker, plan.ok_or_else(matches_gone)?))
    }
}
