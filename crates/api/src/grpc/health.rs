//! Keeps the standard health service in step with `/readyz`.

use std::time::Duration;

use stepwell_engine::Engine;
use stepwell_proto::proto::stepwell_service_server::SERVICE_NAME;
use tokio_util::sync::CancellationToken;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

/// The empty name stands for the whole server.
const SERVICES: [&str; 2] = ["", SERVICE_NAME];
const CHECK_PERIOD: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Health(pub(super) HealthReporter);

impl Health {
    pub async fn follow(mut self, engine: &Engine, shutdown: &CancellationToken) {
        let mut reported = None;
        while !shutdown.is_cancelled() {
            let ready = engine.is_ready();
            if reported.replace(ready) != Some(ready) {
                self.report(if ready { ServingStatus::Serving } else { ServingStatus::NotServing }).await;
            }
            shutdown.run_until_cancelled(tokio::time::sleep(CHECK_PERIOD)).await;
        }
        self.report(ServingStatus::NotServing).await;
        // This ends the Watch streams, which would otherwise hold up the shutdown.
        for service in SERVICES {
            self.0.clear_service_status(service).await;
        }
    }

    async fn report(&self, status: ServingStatus) {
        for service in SERVICES {
            self.0.set_service_status(service, status).await;
        }
    }
}
