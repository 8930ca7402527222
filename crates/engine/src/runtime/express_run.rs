//! One run of an Express execution, and what is kept of it.

use std::sync::Arc;

use stepwell_interpreter::{Execution, Failure, Kind, Standing, Status, Stimulus};
use tokio::task::JoinHandle;

use super::footprints::Stay;
use super::requests::NewExecution;
use crate::catalog::Revision;
use crate::express_history::{History, Outcome};
use crate::insights::Findable;
use crate::{ApiError, Engine};

const ABANDONED: &str = "The caller, or the parent execution, stopped waiting for it.";

/// One that is dropped as it runs is aborted, and is reported so.
pub struct ExpressRun {
    engine: Engine,
    revision: Arc<Revision>,
    execution: Execution,
    history: Option<History>,
    is_under_way: bool,
}

/// The write of a history. It goes on if this is dropped.
pub struct HistoryWrite(Option<JoinHandle<Option<()>>>);

impl HistoryWrite {
    pub async fn done(self) {
        if let Some(write) = self.0 {
            _ = write.await;
        }
    }
}

impl ExpressRun {
    pub fn new(engine: &Engine, new: NewExecution) -> Self {
        let NewExecution { start, revision, origin, searchable, keeping } = new;
        // An older node would list it as a Standard execution.
        let keeping = keeping.filter(|_| engine.may_write_format(2));
        let history = keeping.map(|keeping| History::new(keeping, Arc::clone(&start), origin));
        let execution = Execution::new(Arc::clone(&revision.machine), start).with_searchable(searchable);
        Self { engine: engine.clone(), revision, execution, history, is_under_way: false }
    }

    pub fn memory_bytes(&self) -> usize {
        self.execution.memory_bytes()
    }

    pub async fn run(mut self, stay: Stay) -> Result<(Standing, HistoryWrite), ApiError> {
        self.is_under_way = true;
        let ran =
            self.engine.run_to_end(&self.revision, &mut self.execution, stay, self.history.as_mut()).await;
        self.is_under_way = false;
        ran?;
        let waits = self.execution.start().kind == Kind::Express;
        Ok((self.execution.standing().clone(), self.write_history(waits)))
    }

    fn write_history(&mut self, waits: bool) -> HistoryWrite {
        let engine = &self.engine;
        let outcome = self.history.take().map_or(Outcome::NotWanted, |history| {
            let id = engine.entropy.ordered_uuid(engine.clock.now());
            history.finish(&self.execution, (id, engine.entropy.id()), &engine.history_room, waits)
        });
        let finished = match outcome {
            Outcome::Kept(finished) => finished,
            Outcome::NotWanted => return HistoryWrite(None),
            Outcome::NoRoom => {
                engine.metrics.count_dropped_history();
                return HistoryWrite(None);
            }
        };
        let writer = engine.clone();
        HistoryWrite(Some(engine.spawn(engine.history_room.writes.track_future(async move {
            let _writing = writer.history_room.writers.acquire().await;
            let (commit, _room) = finished.into_commit();
            // It loses only to the history of an earlier run of the same execution.
            if let Err(error) = writer.commit(commit).await {
                writer.metrics.count_dropped_history();
                tracing::warn!(%error, "cannot store the history of an Express execution");
            }
        }))))
    }
}

impl Drop for ExpressRun {
    fn drop(&mut self) {
        let is_open = self.is_under_way && self.execution.standing().status == Status::Running;
        // What a halted node drops is not over: another node runs it again.
        if !is_open || self.engine.stopped.is_cancelled() || std::thread::panicking() {
            return;
        }
        let (engine, stop) =
            (&self.engine, Stimulus::Stop(Failure { error: None, cause: Some(ABANDONED.into()) }));
        let turn = self.execution.turn(
            vec![stop],
            engine.clock.now(),
            engine.turn_settings(),
            &mut engine.query_host(),
        );
        engine.report_turn(
            &self.revision,
            &self.execution,
            &turn,
            self.history.as_ref().map_or(Findable::No, History::findable),
        );
        if let Some(history) = &mut self.history {
            history.add(&turn.events, &engine.history_room);
        }
        self.write_history(false);
    }
}
