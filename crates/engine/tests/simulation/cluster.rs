//! The nodes, and the load balancer in front of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use stepwell_engine::{ApiError, Config, Engine, ErrorKind, Identity, Role};
use stepwell_simulation::{FaultyStore, Link, Listeners, LossySignals};
use stepwell_store::Signals;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::journal::Reply;
use crate::targets::{FakeTargets, Queue};
use crate::world::{LEASE_MS, World};

const DRAIN_PATIENCE: Duration = Duration::from_secs(30);

pub struct Cluster {
    pub world: Arc<World>,
    nodes: Mutex<Vec<Arc<Node>>>,
    listeners: Listeners,
    queue: Queue,
}

pub struct Node {
    pub role: Role,
    pub link: Arc<Link>,
    engine: Engine,
    requests: TaskTracker,
}

impl Node {
    pub fn crash(&self) {
        self.link.death.cancel();
        self.engine.halt();
    }

    /// As a server does: the calls that are out, then the requests in flight, then the rest. Returns how many
    /// executions were still busy.
    pub async fn stop(&self) -> usize {
        _ = timeout(DRAIN_PATIENCE, self.engine.drain()).await;
        self.requests.close();
        self.requests.wait().await;
        let unfinished = self.engine.stop(DRAIN_PATIENCE).await;
        self.link.death.cancel();
        unfinished
    }
}

impl Cluster {
    pub fn new(world: Arc<World>, queue: Queue) -> Self {
        Self { world, nodes: Mutex::default(), listeners: Listeners::default(), queue }
    }

    pub fn nodes(&self) -> Vec<Arc<Node>> {
        self.nodes.lock().clone()
    }

    pub fn remove(&self, node: &Arc<Node>) {
        self.nodes.lock().retain(|other| !Arc::ptr_eq(other, node));
    }

    fn config(&self, role: Role) -> Config {
        Config {
            role,
            lease: Duration::from_millis(LEASE_MS),
            call_concurrency: self.world.plan.call_concurrency,
            active_executions_max: self.world.plan.active_executions_max,
            seed: Some(self.world.dice.roll(0..u64::MAX)),
            ..Config::new(Identity::new("us-east-1", "123456789012").unwrap())
        }
    }

    fn connect(&self, role: Role) -> (Arc<Link>, Arc<FakeTargets>) {
        let name = format!("{role:?}-{:04}", self.world.dice.roll(0..10_000));
        let link = Arc::new(Link::new(Arc::clone(&self.world.scene), name));
        (
            Arc::clone(&link),
            Arc::new(FakeTargets { world: Arc::clone(&self.world), role, link, queue: self.queue.clone() }),
        )
    }

    pub async fn launch(&self, role: Role) {
        let (link, targets) = self.connect(role);
        let store = Arc::new(FaultyStore { link: Arc::clone(&link), has_faults: AtomicBool::new(false) });
        let signals = self.world.plan.signal_loss_rate.map(|loss_rate| {
            let (link, listeners) = (Arc::clone(&link), Arc::clone(&self.listeners));
            Arc::new(LossySignals { link, listeners, loss_rate }) as Arc<dyn Signals>
        });
        let engine = Engine::launch(self.config(role), store.clone(), signals, targets).await.unwrap();
        store.has_faults.store(true, Ordering::Relaxed);
        self.nodes.lock().push(Arc::new(Node { role, link, engine, requests: TaskTracker::new() }));
    }

    /// An API node right beside the database. It answers in no time, so what it reads is of one moment.
    pub async fn launch_observer(&self) -> Engine {
        let (_, targets) = self.connect(Role::Api);
        Engine::launch(self.config(Role::Api), self.world.store.clone(), None, targets).await.unwrap()
    }

    /// Sends a request to one node after another, as an SDK would, until one answers it.
    pub async fn request<T, F>(&self, patience: Duration, operation: impl Fn(Engine) -> F) -> Reply<T>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        let mut was_in_doubt = false;
        loop {
            let mut nodes = self.nodes();
            nodes.retain(|node| node.role != Role::Worker);
            if !nodes.is_empty() {
                let (node, sent_at) = (self.world.dice.pick(&nodes), self.world.now());
                let exchange = node.requests.track_future(async {
                    node.link.pass().await;
                    let outcome = operation(node.engine.clone()).await;
                    node.link.pass().await;
                    outcome.map_err(|error| error.kind)
                });
                match timeout(patience, node.link.death.run_until_cancelled(exchange)).await {
                    Ok(Some(Err(ErrorKind::ThrottlingException))) => {
                        self.world.count("throttled requests", 1)
                    }
                    Err(_) | Ok(None | Some(Err(ErrorKind::ServiceUnavailable))) => was_in_doubt = true,
                    Ok(Some(outcome)) => {
                        return Reply { outcome, was_in_doubt, sent_at, received_at: self.world.now() };
                    }
                }
            }
            self.world.dice.pause(20..500).await;
        }
    }
}
