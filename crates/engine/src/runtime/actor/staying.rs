//! An actor's room in the node's memory.

use stepwell_interpreter::Stimulus;

use super::Actor;
use super::reading::Loaded;

impl Actor {
    /// What the execution may take once the next turn has run.
    pub(super) fn memory_bytes(&self, loaded: &Loaded) -> usize {
        let mail = loaded.inbox.iter().map(|(_, envelope)| &envelope.stimulus);
        let stimuli = mail.chain(self.pending.iter().map(|(stimulus, _)| stimulus));
        loaded.execution.memory_bytes() + stimuli.map(Stimulus::memory_bytes).sum::<usize>()
    }

    /// Whether the next turn may start calls. An execution that has grown must be admitted again, unless
    /// a call that is still out keeps it here anyway.
    pub(super) fn secure_stay(&mut self, loaded: &Loaded, bytes: usize) -> bool {
        let ended =
            self.pending.iter().filter(|(stimulus, _)| matches!(stimulus, Stimulus::CallEnded { .. }));
        if self.stay.as_ref().is_some_and(|stay| stay.covers(bytes) || self.calls.out_count() > ended.count())
        {
            return true;
        }
        // Its own room must not count against it.
        self.stay = None;
        self.stay = self.engine.footprints.try_stay(loaded.revision.id, bytes);
        self.stay.is_some()
    }
}
