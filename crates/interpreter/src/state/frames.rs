//! All the frames of an execution, indexed by what they wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use super::{Changes, Frame, Key, Unsent};
use crate::AttemptId;

/// A frame is taken out to be changed and then put back, which keeps the indexes true.
#[derive(Default)]
pub struct Frames {
    frames: BTreeMap<Key, Box<Frame>>,
    ready: BTreeSet<Key>,
    timers: BTreeSet<(i64, Key)>,
    attempts: BTreeMap<AttemptId, Key>,
    pub unsent: Unsent,
    bytes: usize,
    pub changes: Changes,
}

impl Frames {
    pub fn get(&self, key: Key) -> Option<&Frame> {
        self.frames.get(&key).map(Box::as_ref)
    }

    pub fn take(&mut self, key: Key) -> Option<Box<Frame>> {
        let frame = self.frames.remove(&key)?;
        self.bytes -= frame.bytes();
        self.ready.remove(&key);
        if let Some(at) = frame.timer() {
            self.timers.remove(&(at, key));
        }
        if let Some(attempt) = frame.attempt() {
            self.attempts.remove(&attempt.id);
            self.unsent.remove(attempt.id);
        }
        Some(frame)
    }

    pub fn put(&mut self, frame: Box<Frame>) {
        self.changes.write(frame.key);
        self.put_unchanged(frame);
    }

    /// For a frame whose stored fields are as they were.
    pub fn put_unchanged(&mut self, frame: Box<Frame>) {
        let key = frame.key;
        self.bytes += frame.bytes();
        if frame.is_ready() {
            self.ready.insert(key);
        }
        if let Some(at) = frame.timer() {
            self.timers.insert((at, key));
        }
        if let Some(attempt) = frame.attempt() {
            self.attempts.insert(attempt.id, key);
            if attempt.stage.needs_permit() {
                self.unsent.insert(attempt.id);
            }
        }
        self.frames.insert(key, frame);
    }

    pub fn remove(&mut self, key: Key) -> Option<Box<Frame>> {
        self.changes.delete(key);
        self.take(key)
    }

    pub fn any_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The ready frame that follows `key`, going round.
    pub fn ready_after(&self, key: Key) -> Option<Key> {
        self.ready.range((Bound::Excluded(key), Bound::Unbounded)).next().or(self.ready.first()).copied()
    }

    pub fn first_timer(&self) -> Option<(i64, Key)> {
        self.timers.first().copied()
    }

    pub fn with_attempt(&self, attempt: AttemptId) -> Option<Key> {
        self.attempts.get(&attempt).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Frame> {
        self.frames.values().map(Box::as_ref)
    }

    pub fn attempting(&self) -> impl Iterator<Item = &Frame> {
        self.attempts.values().filter_map(|key| self.get(*key))
    }

    pub fn count(&self) -> usize {
        self.frames.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
