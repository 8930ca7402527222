//! Keeping the history of an Express execution, which is otherwise never stored.
//!
//! Its events are gathered in memory as it runs. Once it has ended they are written in one commit, as a closed
//! execution with a single log entry, which search and every reader of histories then treat like any other.

mod keeping;

use std::sync::Arc;

use stepwell_interpreter::{AWS_EVENTS_MAX, Event, Execution, Start, Status, Transcript};
use stepwell_runtime::Writes;
use stepwell_store::{Entry, Origin};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;
use uuid::Uuid;

pub use self::keeping::{HISTORY_TAG, Keeping};
use crate::insights::Findable;
use crate::listing::{Facts, summary_of};

/// Of one history, counting each distinct payload once.
const BYTES_MAX: usize = 8 << 20;

/// What a history may take of the half of the room that is kept for those that are small, and fail.
const SMALL_BYTES: usize = 64 << 10;

/// Room is taken in steps of this many bytes.
const STEP_BYTES: usize = 4 << 10;

/// Histories that queue to be committed at once. More would hold up Standard executions' turns.
const WRITERS_MAX: usize = 256;

/// The memory that a node sets aside for histories, from their first event until they are written.
pub struct HistoryRoom {
    steps: Arc<Semaphore>,
    step_count: usize,
    pub writers: Semaphore,
    pub writes: TaskTracker,
}

impl HistoryRoom {
    pub fn new(node_bytes: usize) -> Self {
        let step_count = (node_bytes / 16 / STEP_BYTES).min(Semaphore::MAX_PERMITS);
        let steps = Arc::new(Semaphore::new(step_count));
        Self { steps, step_count, writers: Semaphore::new(WRITERS_MAX), writes: TaskTracker::new() }
    }

    fn is_half_free(&self) -> bool {
        self.steps.available_permits() >= self.step_count / 2
    }
}

pub struct History {
    keeping: Keeping,
    origin: Origin,
    transcript: Transcript,
    room: Option<OwnedSemaphorePermit>,
    /// An event has been left out, and so are all after it but the closing one.
    is_cut: bool,
    closing: Option<Event>,
}

pub enum Outcome {
    /// Encodes the history. The room is to be held until its commit is done.
    Kept(Box<dyn FnOnce() -> (Origin, Writes, Option<OwnedSemaphorePermit>) + Send>),
    NotWanted,
    NoRoom,
}

impl History {
    pub fn new(keeping: Keeping, start: Arc<Start>, origin: Origin) -> Self {
        // The machine may change while the execution runs.
        let origin = Origin { generation: None, ..origin };
        Self { keeping, origin, transcript: Transcript::new(start), room: None, is_cut: false, closing: None }
    }

    pub fn findable(&self) -> Findable {
        if self.keeping == Keeping::Failed { Findable::IfUnsuccessful } else { Findable::Yes }
    }

    pub fn add(&mut self, events: &[Event], room: &HistoryRoom) {
        for event in events {
            if event.is_closing() {
                self.closing = Some(event.clone());
            } else if !self.is_cut {
                self.transcript.add(event);
                let bytes = self.transcript.bytes();
                let is_full = bytes >= BYTES_MAX || self.transcript.event_count() >= AWS_EVENTS_MAX - 1;
                let is_crowding = bytes > SMALL_BYTES && !room.is_half_free();
                self.is_cut = is_full || is_crowding || !self.take_room(bytes, room);
            }
        }
    }

    fn take_room(&mut self, bytes: usize, room: &HistoryRoom) -> bool {
        let held = self.room.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let wanted = bytes.div_ceil(STEP_BYTES).saturating_sub(held);
        if wanted == 0 {
            return true;
        }
        let Ok(more) = Arc::clone(&room.steps).try_acquire_many_owned(wanted as u32) else { return false };
        match &mut self.room {
            Some(held) => held.merge(more),
            None => self.room = Some(more),
        }
        true
    }

    /// For an execution that has closed. It is stored under `id`, since its own is that of the row which makes an
    /// asynchronous execution run at least once. One whose run `waits` for the write needs no room, as such
    /// histories cannot pile up.
    pub fn finish(mut self, execution: &Execution, id: Uuid, room: &HistoryRoom, waits: bool) -> Outcome {
        let (start, standing) = (execution.start(), execution.standing());
        let has_succeeded = standing.status == Status::Succeeded;
        let Some(closing) = self.closing.take().filter(|_| !has_succeeded || self.keeping != Keeping::Failed)
        else {
            return Outcome::NotWanted;
        };
        let ending = standing.output.as_ref().map_or(0, |output| output.text().len())
            + standing.failure.cause.as_ref().map_or(0, String::len);
        let may_be_spared = has_succeeded && self.keeping == Keeping::All;
        let has_room = self.take_room(self.transcript.bytes() + start.input.text().len() + ending, room)
            && (!may_be_spared || room.is_half_free());
        if !has_room && !waits {
            return Outcome::NoRoom;
        }
        let mut writes = Writes::default();
        Facts::of(execution).list(&mut writes, summary_of(execution), false);
        let (start, standing) = (Start { id, ..Start::clone(start) }, standing.clone());
        let Self { origin, transcript, room, .. } = self;
        Outcome::Kept(Box::new(move || {
            let (last_event, bytes) = transcript.finish(&start, &standing, closing);
            (origin, Writes { entry: Entry::Logged { last_event, bytes }, ..writes }, room)
        }))
    }
}
