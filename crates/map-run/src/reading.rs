//! Turns a run's items into pages of its children's inputs.

use std::mem;

use stepwell_interpreter::map_run::{Feed, ITEM_READER_FAILED, Item, Share};
use stepwell_interpreter::{Failure, Host};

use crate::{PAGE_BYTES, PAGE_CHILDREN};

/// AWS's limit.
const ITEMS_MAX: u32 = 100_000_000;

/// The children that one turn adds to the roster.
#[derive(Clone, Default)]
pub struct Page {
    /// The position of the first of them.
    pub first: u32,
    pub shares: Vec<Share>,
    pub is_last: bool,
}

pub struct Reader {
    feed: Feed,
    item_count: u32,
    page: Page,
    page_bytes: usize,
}

impl Reader {
    pub fn new(feed: Feed) -> Self {
        Self { feed, item_count: 0, page: Page::default(), page_bytes: 0 }
    }

    /// Takes the next item, and gives a page if that fills one.
    pub fn push(&mut self, item: &Item, now: i64, host: &mut dyn Host) -> Result<Option<Page>, Failure> {
        if self.item_count == ITEMS_MAX {
            return Err(Failure::new(ITEM_READER_FAILED, format!("There are more than {ITEMS_MAX} items.")));
        }
        self.item_count += 1;
        if let Some(share) = self.feed.push(item, now, host)? {
            self.page_bytes += share.input.text().len();
            self.page.shares.push(share);
        }
        let length = self.page.shares.len() as u32;
        if length < PAGE_CHILDREN && self.page_bytes < PAGE_BYTES as usize {
            return Ok(None);
        }
        self.page_bytes = 0;
        let next = Page { first: self.page.first + length, ..Page::default() };
        Ok(Some(mem::replace(&mut self.page, next)))
    }

    /// The last page, which may be empty.
    pub fn finish(mut self) -> Result<Page, Failure> {
        self.page.shares.extend(self.feed.finish()?);
        Ok(Page { is_last: true, ..self.page })
    }
}
