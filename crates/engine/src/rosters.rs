//! Map Runs as they are stored: a run's row, its roster of children, and the list of runs that a parent has.

use std::sync::Arc;

use stepwell_interpreter::Kind;
use stepwell_interpreter::map_run::{Order, Plan};
use stepwell_map_run::{Child, ChildStatus, Message, PAGE_BYTES, PAGE_CHILDREN, Run, Selection};
use stepwell_runtime::{Rows, Writes, from_bytes, message, tagged, to_bytes};
use stepwell_store::{ExecutionRecord, Member, MemberQuery, NewEntity, Store};
use uuid::Uuid;

use crate::Result;
use crate::listing::{STATUSES, query_of};

pub const RUN_TAG: &str = "Run";
pub const GROUP_TAG: &str = "Group";

const EXECUTIONS_PURGED_AT_ONCE: u32 = 100;
const MEMBERS_DELETED_AT_ONCE: u32 = 5000;

pub struct Rosters {
    pub rows: Arc<Rows>,
    pub store: Arc<dyn Store>,
}

/// Adds what a parent's turn asks of a Map Run to that turn's writes.
pub fn place_order(writes: &mut Writes, order: &Order, now: i64) {
    match *order {
        Order::Start(ref plan, limits) => {
            let body = plan.id.as_bytes().to_vec();
            writes.members.push(Member { roster: plan.parent, position: plan.number, status: 0, body });
            let entry = tagged(RUN_TAG, &Run::new((**plan).clone(), limits));
            writes.created.push(NewEntity { id: plan.id, due_at: now, entry });
        }
        Order::Redrive { run, attempt, ref amendment } => {
            writes.sent.push(message(run, &Message::Redrive { attempt, amendment: amendment.clone() }))
        }
        Order::Abort { run, attempt } => writes.sent.push(message(run, &Message::Abort { attempt })),
    }
}

/// Writes the children's rows and the run's tally in one commit, so that each is counted once.
pub fn report_ends(writes: &mut Writes, run: Uuid, children: &[Child], were_refused: bool) {
    writes.members.extend(children.iter().map(|child| to_member(run, child)));
    writes.sent.extend(Message::ended(children, were_refused).map(|ended| message(run, &ended)));
}

pub fn to_member(run: Uuid, child: &Child) -> Member {
    let (position, status) = (child.position.into(), child.status.code());
    Member { roster: run, position, status, body: to_bytes(child) }
}

impl Rosters {
    pub async fn map_run(&self, id: Uuid) -> Result<Option<Box<Run>>> {
        let row = self.rows.load(id).await?.filter(|row| row.has_tag(RUN_TAG));
        Ok(row.map(|row| row.untagged()).transpose()?)
    }

    /// A page of a run's children. It is empty only if none match.
    pub async fn children(&self, run: Uuid, selection: &Selection, backwards: bool) -> Result<Vec<Child>> {
        let Selection { status, positions, limit } = selection;
        let (status, positions) =
            (status.map(ChildStatus::code), positions.start.into()..positions.end.into());
        let query =
            MemberQuery { roster: run, status, positions, backwards, limit: *limit, bytes: PAGE_BYTES };
        let read = |member: Member| Ok(from_bytes::<Child>(&member.body)?.at(member.position, member.status));
        self.store.members(&query).await?.into_iter().map(read).collect()
    }

    /// The same, moving `selection` past the page. `None` once it is exhausted.
    pub async fn next_children(&self, run: Uuid, selection: &mut Selection) -> Result<Option<Vec<Child>>> {
        if selection.is_exhausted() {
            return Ok(None);
        }
        let page = self.children(run, selection, false).await?;
        selection.pass(&page);
        Ok(Some(page))
    }

    /// The numbers and ids of an execution's Map Runs, newest first.
    pub async fn map_runs_of(&self, execution: Uuid, before: i64, limit: u32) -> Result<Vec<(i64, Uuid)>> {
        let (positions, bytes) = (0..before, PAGE_BYTES);
        let query = MemberQuery { roster: execution, status: None, positions, backwards: true, limit, bytes };
        let members = self.store.members(&query).await?.into_iter();
        let read = |member: Member| Some((member.position, Uuid::from_slice(&member.body).ok()?));
        Ok(members.filter_map(read).collect())
    }

    /// Returns how many Map Runs the execution has.
    pub async fn tell_runs_of(&self, execution: Uuid, told: &Message) -> Result<u32> {
        let (mut before, mut runs) = (i64::MAX, 0);
        loop {
            let page = self.map_runs_of(execution, before, PAGE_CHILDREN).await?;
            let Some((oldest, _)) = page.last() else { return Ok(runs) };
            before = *oldest;
            for (_, run) in page {
                self.rows.post(message(run, told)).await?;
                runs += 1;
            }
        }
    }

    /// Deletes executions that can no longer be redriven, and returns how many. Their Map Runs then
    /// delete themselves, and their children, a page at a time.
    pub async fn purge(&self, records: &[ExecutionRecord]) -> Result<u64> {
        let executions: Vec<Uuid> = records.iter().map(|record| record.id).collect();
        for execution in self.store.filled_rosters(&executions).await? {
            let runs = self.tell_runs_of(execution, &Message::Discard).await?;
            self.store.delete_members(execution, runs).await?;
        }
        Ok(self.store.purge(records).await?)
    }

    /// Deletes a batch of a run's Standard children, or else of its roster. Says whether nothing was left.
    pub async fn delete_some(&self, plan: &Plan) -> Result<bool> {
        if plan.child.kind == Kind::Standard {
            let children =
                self.store.executions(&query_of(plan.id, &STATUSES, EXECUTIONS_PURGED_AT_ONCE)).await?;
            if !children.is_empty() {
                return self.purge(&children).await.map(|_| false);
            }
        }
        Ok(self.store.delete_members(plan.id, MEMBERS_DELETED_AT_ONCE).await? == 0)
    }
}
