//! From a Map Run's items to its children's inputs: `ItemSelector`, then `ItemBatcher`.

use std::mem;
use std::sync::Arc;

use stepwell_asl::{Map, StateKind};
use stepwell_json::{Payload, Value};
use uuid::Uuid;

use super::flow::Data;
use super::{Outcome, Runner};
use crate::fault::{DATA_LIMIT_EXCEEDED, Fault, ITEM_READER_FAILED, Origin};
use crate::map_run::{Item, Share, Source, items_of};
use crate::state::{Batching, Frame, Supply};
use crate::{Execution, Failure, Host, Settings, SizeLimits};

/// Evaluates against a copy of the parent, which nothing can change while its frame waits.
pub struct Feed {
    parent: Execution,
    frame: Box<Frame>,
    input: Option<Data>,
    index: u32,
    batcher: Batcher,
    limits: SizeLimits,
}

impl Feed {
    /// `None` if the frame no longer waits for `run`.
    pub fn new(mut parent: Execution, frame: i64, run: Uuid, limits: SizeLimits) -> Option<Self> {
        let frame = parent.frames.take(frame)?;
        let batcher =
            Batcher::new(frame.awaited_run().filter(|awaited| awaited.run == run)?.batching.clone());
        Some(Self { parent, frame, input: None, index: 0, batcher, limits })
    }

    pub fn source(&self) -> Result<Source, Failure> {
        match self.frame.delegation.as_ref().map(|delegation| &delegation.supply) {
            Some(Supply::Reader { parameters, max_items }) => match u64::try_from(*max_items) {
                Ok(max_items) => Ok(Source::Reader {
                    parameters: parameters.value().clone(),
                    max_items: Some(max_items).filter(|max_items| *max_items > 0),
                }),
                Err(_) => Err(Failure::new(ITEM_READER_FAILED, "field MaxItems must be positive")),
            },
            Some(Supply::Items(items)) => Ok(Source::State(items_of(items.value()))),
            None => Ok(Source::State(Vec::new())),
        }
    }

    /// Takes the next item, and gives a child's input if that completes one.
    pub fn push(&mut self, item: &Item, now: i64, host: &mut dyn Host) -> Result<Option<Share>, Failure> {
        let Self { parent, frame, input, index, batcher, limits } = self;
        let machine = Arc::clone(&parent.machine);
        let StateKind::Map(map) = &machine[frame.state].kind else { return Ok(None) };
        let mut runner =
            Runner::new(parent, &machine, now, Settings { limits: *limits, ..Settings::default() }, host);
        let share = (|| {
            let input = match input {
                Some(input) => input,
                None => input.insert(runner.effective_input(frame)?),
            };
            let selected = runner.selected(frame, map, input.value(), *index, item)?;
            Ok(batcher.push(selected)?)
        })();
        *index = index.saturating_add(1);
        share.map_err(|problem| runner.report(frame, problem).failure)
    }

    /// The last batch, if it is not empty.
    pub fn finish(mut self) -> Result<Option<Share>, Failure> {
        self.batcher.close().map_err(|fault| fault.failure)
    }
}

impl Runner<'_> {
    pub(super) fn selected(
        &mut self,
        frame: &Frame,
        map: &Map,
        input: &Value,
        index: u32,
        item: &Item,
    ) -> Outcome<Payload> {
        let selected = match (&map.item_selector, &item.key) {
            (None, Some(key)) => {
                Value::object([("Key", Value::String(Arc::clone(key))), ("Value", item.value.clone())])
            }
            _ => self.select_item(frame, map, input, index, &item.value, Some(item))?,
        };
        self.work_input(frame, Data::Tree(selected))
    }
}

/// With no `ItemBatcher`, every item is a child's input by itself.
pub struct Batcher {
    batching: Option<Batching>,
    items: Vec<Value>,
    /// Of the items, and the commas between them.
    bytes: usize,
}

impl Batcher {
    pub fn new(batching: Option<Batching>) -> Self {
        Self { batching, items: Vec::new(), bytes: 0 }
    }

    /// Gives the batch before, if the item does not fit in it.
    pub fn push(&mut self, item: Payload) -> Result<Option<Share>, Fault> {
        let Some(Batching { items_max, bytes_max, input }) = &self.batching else {
            return Ok(Some(Share { input: item, items: 1 }));
        };
        let wrapping = r#"{"Items":[]}"#.len()
            + input.as_ref().map_or(0, |input| r#""BatchInput":,"#.len() + input.text().len());
        let (room, bytes) = ((*bytes_max as usize).saturating_sub(wrapping), item.text().len());
        if bytes > room {
            return Err(too_large(format!(
                "An item of {bytes} bytes does not fit in a batch of at most {bytes_max} bytes."
            )));
        }
        let is_full = self.items.len() as u64 >= *items_max || self.bytes + 1 + bytes > room;
        let closed = if is_full { self.close()? } else { None };
        self.bytes += bytes + usize::from(!self.items.is_empty());
        self.items.push(item.value().clone());
        Ok(closed)
    }

    pub fn close(&mut self) -> Result<Option<Share>, Fault> {
        let Some(batching) = self.batching.as_ref().filter(|_| !self.items.is_empty()) else {
            return Ok(None);
        };
        self.bytes = 0;
        let items = self.items.len() as u32;
        let batch_input = batching.input.as_ref().map(|input| ("BatchInput", input.value().clone()));
        let batch =
            Value::object(batch_input.into_iter().chain([("Items", mem::take(&mut self.items).into())]));
        // Its size was checked item by item.
        let input = Payload::from_value(batch, usize::MAX)
            .map_err(|limit| too_large(format!("A batch is too large: {limit}.")))?;
        Ok(Some(Share { input, items }))
    }
}

fn too_large(cause: String) -> Fault {
    Fault::new(Origin::DataLimit, DATA_LIMIT_EXCEEDED, cause)
}
