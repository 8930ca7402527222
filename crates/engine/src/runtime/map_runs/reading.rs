//! Turning a run's items into its children's inputs, a page ahead of the commits that store them.

use std::mem;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use stepwell_asl::{Distributed, ItemReader, Machine, StateKind};
use stepwell_interpreter::map_run::{Feed, ITEM_READER_FAILED, Item, Plan, STATE_DATA, Share, Source};
use stepwell_interpreter::{Execution, Failure, read_start};
use stepwell_store::Snapshot;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{PAGE_BYTES, PAGE_MEMBERS};
use crate::authorization::RunBuckets;
use crate::catalog::Revision;
use crate::{ApiError, Engine};

/// AWS's limit.
const ITEMS_MAX: usize = 100_000_000;

type Batches = BoxStream<'static, Result<Vec<Item>, Failure>>;

#[derive(Default)]
pub struct Page {
    pub shares: Vec<Share>,
    pub is_last: bool,
    bytes: usize,
}

/// Dropping it ends the reading.
pub struct Pages {
    pages: mpsc::Receiver<Result<Page, Failure>>,
    _reader: AbortOnDropHandle<Option<()>>,
}

impl Pages {
    pub async fn next(&mut self) -> Option<Result<Page, Failure>> {
        self.pages.recv().await
    }
}

/// What is particular to the Distributed Map called `state`.
pub fn distributed<'a>(machine: &'a Machine, state: &str) -> Option<&'a Distributed> {
    if let StateKind::Map(map) = &machine.find(state)?.kind { map.distributed.as_ref() } else { None }
}

impl Engine {
    /// `None` if the parent no longer waits for the run.
    pub(super) async fn start_reading(&self, plan: &Plan) -> Result<Option<Pages>, ApiError> {
        let Some(Snapshot { first_entry, latest_entry, parts, .. }) = self.load(plan.parent).await? else {
            return Ok(None);
        };
        let revision = self.revision(plan.child.revision).await?;
        let start = Arc::new(read_start(&first_entry)?);
        let parent = Execution::load(Arc::clone(&revision.machine), start, &latest_entry, parts)?;
        let Some(feed) = Feed::new(parent, plan.frame, plan.id, self.limits()) else { return Ok(None) };

        let (engine, state, (sender, pages)) = (self.clone(), plan.state.clone(), mpsc::channel(1));
        let buckets = self.buckets_for(plan);
        let reader = self.spawn(async move {
            let last = engine.read_pages(feed, buckets, &revision, &state, &sender).await;
            _ = sender.send(last).await;
        });
        Ok(Some(Pages { pages, _reader: AbortOnDropHandle::new(reader) }))
    }

    /// Sends every page but the last.
    async fn read_pages(
        &self,
        mut feed: Feed,
        buckets: RunBuckets,
        revision: &Revision,
        state: &str,
        sender: &mpsc::Sender<Result<Page, Failure>>,
    ) -> Result<Page, Failure> {
        let mut source = items(feed.source()?, buckets, &revision.machine, state).await?;
        let (mut page, mut count) = (Page::default(), 0);
        while let Some(items) = source.try_next().await? {
            count += items.len();
            if count > ITEMS_MAX {
                return Err(Failure::new(
                    ITEM_READER_FAILED,
                    format!("There are more than {ITEMS_MAX} items."),
                ));
            }
            for item in &items {
                let permit = revision.turns.acquire().await;
                let share = feed.push(item, self.clock.now(), &mut self.query_host())?;
                drop(permit);
                page.bytes += share.as_ref().map_or(0, |share| share.input.text().len());
                page.shares.extend(share);
                if page.shares.len() >= PAGE_MEMBERS as usize || page.bytes >= PAGE_BYTES as usize {
                    _ = sender.send(Ok(mem::take(&mut page))).await;
                }
            }
        }
        page.shares.extend(feed.finish()?);
        Ok(Page { is_last: true, ..page })
    }
}

async fn items(
    source: Source,
    buckets: RunBuckets,
    machine: &Machine,
    state: &str,
) -> Result<Batches, Failure> {
    let (parameters, max_items) = match source {
        Source::State(items) => return Ok(stream::iter([Ok(items)]).boxed()),
        Source::Reader { parameters, max_items } => (parameters, max_items),
    };
    let readable = Arc::clone(&buckets.buckets);
    let failed = move |problem: String| buckets.failure(ITEM_READER_FAILED, problem);
    let reader = item_reader(machine, state).ok_or_else(|| failed("The state has no ItemReader.".into()))?;
    let items = readable.read(reader, &parameters, max_items).await.map_err(&failed)?;
    let batches = stream::try_unfold(items, |mut items| async move {
        Ok(items.next_batch().await?.map(|batch| (for_interpreter(batch), items)))
    });
    Ok(batches.map_err(failed).boxed())
}

fn item_reader<'a>(machine: &'a Machine, state: &str) -> Option<&'a ItemReader> {
    distributed(machine, state)?.item_reader.as_ref()
}

fn for_interpreter(items: Vec<stepwell_objects::Item>) -> Vec<Item> {
    items
        .into_iter()
        .map(|stepwell_objects::Item { value, key, source }| Item { value, key, source })
        .collect()
}

/// What the `ItemReader` of the state called `state` would make of a file, for TestState.
pub fn items_of_text(machine: &Machine, state: &str, text: &str) -> Result<Vec<Item>, String> {
    stepwell_objects::items_of_text(item_reader(machine, state), text, STATE_DATA).map(for_interpreter)
}
