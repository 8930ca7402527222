//! One process's connection to everything else, and the signals that travel over it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use stepwell_store::{Receiver, Result, Signals};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::scene::Scene;

pub struct Link {
    pub scene: Arc<Scene>,
    pub name: String,
    pub death: CancellationToken,
    /// Told when one of its commits has been written, and it has not heard yet.
    pub commits: Notify,
    frozen_until: Mutex<Instant>,
    cut_until: Mutex<Instant>,
}

impl Link {
    pub fn new(scene: Arc<Scene>, name: String) -> Self {
        let (now, death, commits) = (Instant::now(), CancellationToken::new(), Notify::new());
        Self { scene, name, death, commits, frozen_until: now.into(), cut_until: now.into() }
    }

    /// Nothing enters or leaves the process meanwhile, and nothing is lost.
    pub fn freeze(&self, duration: Duration) {
        *self.frozen_until.lock() = Instant::now() + duration;
    }

    /// The process runs, but cannot reach the database.
    pub fn cut(&self, duration: Duration) {
        *self.cut_until.lock() = Instant::now() + duration;
    }

    pub fn is_cut(&self) -> bool {
        Instant::now() < *self.cut_until.lock()
    }

    /// Returns when the process is running, which for a dead one is never.
    pub async fn pass(&self) {
        let thaws_at = || *self.frozen_until.lock();
        while Instant::now() < thaws_at() {
            sleep_until(thaws_at()).await;
        }
        if self.death.is_cancelled() {
            std::future::pending().await
        }
    }

    pub async fn travel(&self) {
        self.scene.dice.pause(0..self.scene.conditions.latency_ms_max).await;
    }
}

pub type Listeners = Arc<Mutex<Vec<UnboundedSender<String>>>>;

pub struct LossySignals {
    pub link: Arc<Link>,
    pub listeners: Listeners,
    pub loss_rate: f64,
}

#[async_trait]
impl Signals for LossySignals {
    async fn send(&self, text: &str) -> Result<()> {
        self.link.pass().await;
        self.link.travel().await;
        let is_lost = || self.link.is_cut() || self.link.scene.dice.chance(self.loss_rate);
        self.listeners.lock().retain(|listener| is_lost() || listener.send(text.to_owned()).is_ok());
        Ok(())
    }

    async fn listen(&self, receive: &Receiver<'_>) -> Result<()> {
        let (listener, mut arrivals) = unbounded_channel();
        self.listeners.lock().push(listener);
        while let Some(text) = arrivals.recv().await {
            self.link.pass().await;
            receive(&text);
        }
        Ok(())
    }
}
