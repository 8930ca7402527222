//! What one process shares among its executions, and how it starts and stops.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join;
use stepwell_interpreter::{Settings, SizeLimits};
use stepwell_store::{FORMAT, Signals, Store, StoreError};
use tokio::sync::Notify;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::authorization::RoleWatch;
use crate::catalog::Catalog;
use crate::cluster::Cluster;
use crate::express_history::HistoryRoom;
use crate::insights::Insights;
use crate::queues::{Surveyor, Traffic};
use crate::runtime::map_runs::Room;
use crate::runtime::{
    Actors, Balance, Batches, Breakdown, Clock, Entropy, Footprints, HeavyWork, Hints, HttpTraces, Lanes,
    Lease, LogQueue, Metrics, Stewardship,
};
use crate::{ApiError, Config, ErrorKind, Identity, JoinError, Role, Targets};

const IDLE_PATIENCE: Duration = Duration::from_secs(10);

/// For a stopping node's last histories, insights and report, which are not worth waiting out the database.
const LAST_WORDS_PATIENCE: Duration = Duration::from_secs(3);

/// A handle on a running node.
#[derive(Clone)]
pub struct Engine(Arc<Node>);

pub struct Node {
    pub(crate) config: Config,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) targets: Arc<dyn Targets>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) entropy: Arc<Entropy>,
    /// Names this process, whichever lease it has.
    pub(crate) process: Uuid,
    pub(crate) catalog: Catalog,
    pub(crate) cluster: Cluster,
    pub(crate) lease: Lease,
    pub(crate) actors: Actors,
    pub(crate) batches: Batches,
    pub(crate) lanes: Lanes,
    pub(crate) hints: Hints,
    pub(crate) heavy_work: HeavyWork,
    pub(crate) footprints: Footprints,
    pub(crate) role_watch: RoleWatch,
    pub(crate) map_room: Room,
    /// An Express run cannot wait for a slow function in the database, so they may fill only half the node.
    pub(crate) express_room: Semaphore,
    pub(crate) http_traces: HttpTraces,
    pub(crate) log_queue: LogQueue,
    pub(crate) metrics: Metrics,
    pub(crate) breakdown: Breakdown,
    pub(crate) insights: Insights,
    pub(crate) traffic: Traffic,
    pub(crate) surveyor: Surveyor,
    pub(crate) history_room: HistoryRoom,
    pub(crate) stewardship: Stewardship,
    pub(crate) outbox_filled: Notify,
    /// From here on the node starts no call and claims no work.
    pub(crate) draining: CancellationToken,
    /// Holds a token for each stored execution that has a call out.
    pub(crate) calling: TaskTracker,
    /// Every call that is out, abandoned or not, and every execution that runs in memory.
    pub(crate) under_way: TaskTracker,
    pub(crate) owed: Balance,
    /// From here on nothing that callers wait for happens on this node.
    pub(crate) drained: CancellationToken,
    pub(crate) stopped: CancellationToken,
}

impl Deref for Engine {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Engine {
    /// Takes a lease, and starts the node's background work. Without `signals`, nodes learn of each
    /// other's work by polling alone.
    pub async fn launch(
        config: Config,
        store: Arc<dyn Store>,
        signals: Option<Arc<dyn Signals>>,
        targets: Arc<dyn Targets>,
    ) -> Result<Self, JoinError> {
        let (clock, entropy) = (Arc::new(Clock::new()), Arc::new(Entropy::new(config.seed)));
        let engine = Self(Arc::new(Node {
            process: entropy.uuid(),
            catalog: Catalog::default(),
            cluster: Cluster::default(),
            lease: Lease::new(config.lease),
            actors: Actors::default(),
            batches: Batches::default(),
            lanes: Lanes::new(config.call_concurrency),
            hints: Hints::new(entropy.id()),
            heavy_work: HeavyWork::default(),
            footprints: Footprints::new(config.memory_bytes_max),
            role_watch: RoleWatch::default(),
            map_room: Room::default(),
            express_room: Semaphore::new(
                config.active_executions_max.div_ceil(2).min(Semaphore::MAX_PERMITS),
            ),
            http_traces: HttpTraces::default(),
            log_queue: LogQueue::default(),
            metrics: Metrics::new(),
            breakdown: Breakdown::new(config.metric_series_max),
            insights: Insights::new(Arc::clone(&store), Arc::clone(&clock), Arc::clone(&entropy)),
            traffic: Traffic::default(),
            surveyor: Surveyor::default(),
            history_room: HistoryRoom::new(config.memory_bytes_max),
            stewardship: Stewardship::default(),
            outbox_filled: Notify::new(),
            draining: CancellationToken::new(),
            calling: TaskTracker::new(),
            under_way: TaskTracker::new(),
            owed: Balance::default(),
            drained: CancellationToken::new(),
            stopped: CancellationToken::new(),
            clock,
            entropy,
            config,
            store,
            targets,
        }));
        engine.record_settings().await?;
        engine.renew_lease().await?;
        if !engine.may_write_format(FORMAT) {
            engine.raise_version().await?;
            engine.spawn(engine.clone().await_upgrade());
        }
        engine.spawn(engine.clone().keep_lease());
        engine.spawn(engine.clone().report_write_faults());
        engine.spawn(engine.clone().keep_reporting());
        engine.spawn({
            let engine = engine.clone();
            async move { engine.insights.keep_storing().await }
        });
        engine.spawn_batchers();
        engine.spawn_outbox();
        engine.spawn(engine.clone().watch_roles());
        engine.register_gauges();
        if let Some(signals) = signals {
            engine.spawn(engine.clone().send_signals(Arc::clone(&signals)));
            engine.spawn(engine.clone().receive_signals(signals));
        }
        if engine.is_worker() {
            engine.spawn(engine.clone().claim_work());
            engine.spawn(engine.clone().wake_held());
            engine.spawn(engine.clone().recover_work());
            engine.spawn(engine.clone().reconcile_lease());
            engine.spawn(engine.clone().keep_up());
            engine.spawn(engine.clone().keep_counting_queues());
            engine.spawn(engine.clone().remove_expired());
        }
        Ok(engine)
    }

    pub fn identity(&self) -> &Identity {
        &self.config.identity
    }

    /// The cluster's, as of this node's last heartbeat.
    pub fn limits(&self) -> SizeLimits {
        self.cluster.limits()
    }

    pub(crate) fn turn_settings(&self) -> Settings {
        Settings { limits: self.limits(), ..self.config.settings }
    }

    /// Whether the node can write to its database, and is not stopping.
    pub fn is_ready(&self) -> bool {
        self.lease.is_connected() && self.store.write_fault().is_none() && !self.draining.is_cancelled()
    }

    /// Stops starting calls and claiming work, ends long polls, and waits for the calls that are
    /// out. Requests are still served.
    pub async fn drain(&self) {
        self.draining.cancel();
        self.calling.close();
        self.calling.wait().await;
        self.drained.cancel();
    }

    /// For a node that stops: returns a short while after its last call, so that a stalled client or a
    /// silent database does not get the patience that is meant for calls.
    pub async fn until_idle(&self) {
        self.calling.close();
        self.under_way.close();
        loop {
            self.calling.wait().await;
            self.under_way.wait().await;
            tokio::time::sleep(IDLE_PATIENCE).await;
            if self.calling.is_empty() && self.under_way.is_empty() {
                return;
            }
        }
    }

    /// Waits for the calls that are out, then hands what is left to other nodes. Returns how many
    /// executions were still busy when `patience` ran out.
    pub async fn stop(&self, patience: Duration) -> usize {
        self.draining.cancel();
        self.under_way.close();
        if !patience.is_zero() && self.calling.is_empty() && !self.under_way.is_empty() {
            tracing::info!(calls = self.under_way.len(), "waiting for abandoned calls to end");
        }
        let finished = async {
            tokio::select! {
                biased;
                () = self.actors.until_none().then(|()| self.under_way.wait()) => {}
                () = self.until_idle() => {}
            }
        };
        _ = tokio::time::timeout(patience, finished).await;
        self.log_queue.flush(patience).await;
        self.history_room.writes.close();
        _ = tokio::time::timeout(patience.min(LAST_WORDS_PATIENCE), self.history_room.writes.wait()).await;
        let unfinished = self.actors.count();
        self.halt();
        let last_words = join(self.report_stop(), self.insights.store_changes());
        _ = tokio::time::timeout(LAST_WORDS_PATIENCE, last_words).await;
        let retire = self.store.retire(self.lease.node(), self.clock.now());
        if !matches!(tokio::time::timeout(self.config.lease, retire).await, Ok(Ok(()))) {
            tracing::warn!("could not give up the lease; other nodes take over once it expires");
        }
        unfinished
    }

    /// Drops all of the node's work where it stands, as a crash would.
    pub fn halt(&self) {
        self.drained.cancel();
        self.stopped.cancel();
    }

    /// Gives the engine for as long as it exists, without keeping it alive.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + use<> {
        let node = Arc::downgrade(&self.0);
        move || node.upgrade().map(Self)
    }

    pub(crate) fn is_worker(&self) -> bool {
        self.config.role != Role::Api
    }

    /// One for every eight executions that the node runs or waits for. At 0, batching would gain
    /// nothing and cost latency.
    pub(crate) fn busyness(&self) -> usize {
        (self.actors.count() + self.hints.executions.count()) / 8
    }

    /// Runs `work` until it ends or the node halts.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<T>> {
        // Unboxed, an actor's few kilobytes would be copied a dozen times on their way into the task.
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(Box::pin(work)))
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unavailable(_) => Self::new(ErrorKind::ServiceUnavailable, error.to_string()),
            StoreError::Refused(_) => Self::new(ErrorKind::InternalFailure, error.to_string()),
        }
    }
}

impl From<stepwell_interpreter::Unreadable> for ApiError {
    fn from(error: stepwell_interpreter::Unreadable) -> Self {
        Self::new(ErrorKind::InternalFailure, error.to_string())
    }
}
