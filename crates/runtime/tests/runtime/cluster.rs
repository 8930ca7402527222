//! Runtimes that host counters, on one store with faults.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use stepwell_runtime::{Entities, Error, Host, Kinds, Options, Result, Runtime};
use stepwell_simulation::{Conditions, FaultyStore, Link, Listeners, LossySignals, Scene};
use tokio::time::timeout;

use crate::counter::{Counters, Ring};

pub const LEASE_MS: u64 = 2_000;
const PATIENCE: Duration = Duration::from_secs(5);

struct Silent;

impl Host for Silent {}

#[derive(Clone)]
pub struct Node {
    pub runtime: Runtime,
    pub link: Arc<Link>,
}

impl Node {
    pub fn crash(&self) {
        self.link.death.cancel();
        self.runtime.lifecycle.halt();
    }

    pub async fn stop(&self) {
        self.runtime.finish(Duration::from_secs(30)).await;
        self.runtime.lifecycle.halt();
        self.runtime.lease.retire().await;
        self.link.death.cancel();
    }
}

pub struct Cluster {
    pub scene: Arc<Scene>,
    pub nodes: Mutex<Vec<Node>>,
    pub bell: Arc<Mutex<Vec<Ring>>>,
    listeners: Listeners,
}

impl Cluster {
    pub fn new(seed: u64, store_fault_rate: f64) -> Arc<Self> {
        let conditions =
            Conditions { store_fault_rate, latency_ms_max: 20, sabotage: None, is_traced: false };
        let (nodes, bell, listeners) = Default::default();
        Arc::new(Self { scene: Arc::new(Scene::new(seed, conditions)), nodes, bell, listeners })
    }

    pub async fn launch(&self, is_worker: bool) -> Node {
        let link = Arc::new(Link::new(Arc::clone(&self.scene), "node".into()));
        let store = Arc::new(FaultyStore { link: Arc::clone(&link), has_faults: AtomicBool::new(false) });
        let (lease, seed) = (Duration::from_millis(LEASE_MS), Some(self.scene.dice.roll(0..u64::MAX)));
        let runtime = Runtime::new(store.clone(), &Options { is_worker, lease, entities_max: 100, seed });
        runtime.join(&Silent).await.unwrap();
        let kinds = Kinds::default()
            .with(Arc::new(Counters { bell: Arc::clone(&self.bell), link: Arc::clone(&link) }));
        let signals =
            LossySignals { link: Arc::clone(&link), listeners: Arc::clone(&self.listeners), loss_rate: 0.2 };
        runtime.run(Arc::new(Silent), kinds, Some(Arc::new(signals)));
        store.has_faults.store(true, Ordering::Relaxed);
        let node = Node { runtime, link };
        self.nodes.lock().push(node.clone());
        node
    }

    /// Sends a request to one node after another, until one answers it.
    pub async fn request<T, F: Future<Output = Result<T>>>(&self, request: impl Fn(Arc<Entities>) -> F) -> T {
        loop {
            let nodes = self.nodes.lock().clone();
            if !nodes.is_empty() {
                let Node { runtime, link } = self.scene.dice.pick(&nodes);
                match timeout(PATIENCE, link.death.run_until_cancelled(request(runtime.entities))).await {
                    Ok(Some(Ok(answer))) => return answer,
                    Ok(Some(Err(error))) => assert!(matches!(error, Error::Unavailable(_)), "{error}"),
                    _ => {}
                }
            }
            self.scene.dice.pause(20..500).await;
        }
    }
}
