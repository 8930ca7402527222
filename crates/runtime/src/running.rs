//! An entity's effects while they are under way. They live in one node's memory, and are lost with it.

use tokio::task::JoinSet;

use crate::{Error, Result};

/// Dropping it abandons the effects.
pub trait Running<Stimulus>: Default + Send {
    /// The next outcome, or `None` for a turn with no stimulus. It never returns if nothing is under way, and
    /// loses nothing if it is cancelled.
    fn next(&mut self) -> impl Future<Output = Result<Option<Stimulus>>> + Send;

    /// Whether a node that is stopping should wait for an outcome.
    fn is_calling(&self) -> bool;

    /// Gives back the permits that were taken for a turn which did not happen.
    fn release_unused(&mut self) {}
}

/// Effects that each run as a task, and end in one stimulus.
pub struct Tasks<Stimulus> {
    /// Each outcome comes with whether it was a call's.
    set: JoinSet<(bool, Result<Stimulus>)>,
    calls: usize,
}

impl<Stimulus> Default for Tasks<Stimulus> {
    fn default() -> Self {
        Self { set: JoinSet::new(), calls: 0 }
    }
}

impl<Stimulus: Send + 'static> Tasks<Stimulus> {
    /// Starts work that a stopping node drops, for another node to do again.
    pub fn spawn(&mut self, work: impl Future<Output = Result<Stimulus>> + Send + 'static) {
        let work = Box::pin(work);
        self.set.spawn(async { (false, work.await) });
    }

    /// Starts work that a stopping node waits for.
    pub fn call(&mut self, work: impl Future<Output = Result<Stimulus>> + Send + 'static) {
        let work = Box::pin(work);
        self.calls += 1;
        self.set.spawn(async { (true, work.await) });
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_empty()
    }
}

impl<Stimulus: Send + 'static> Running<Stimulus> for Tasks<Stimulus> {
    async fn next(&mut self) -> Result<Option<Stimulus>> {
        let Some(joined) = self.set.join_next().await else { return std::future::pending().await };
        let (was_call, outcome) = joined.map_err(|_| Error::Broken("an effect panicked".into()))?;
        self.calls -= usize::from(was_call);
        outcome.map(Some)
    }

    fn is_calling(&self) -> bool {
        self.calls > 0
    }
}
