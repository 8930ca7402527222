//! What a long outage of the destination of status events and log records costs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use stepwell_asl::Resource;
use stepwell_engine::{Config, Engine, ExecutionLogs, Identity, StatusEvents, Targets};
use stepwell_integrations::{
    EventDestination, LogRecord, LogStream, OperationError, Outcome, Request, Route,
};
use stepwell_json::{Payload, Value};
use stepwell_proto::proto;
use stepwell_store::MemoryStore;
use tokio::time::sleep;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Destination {
    is_up: AtomicBool,
    refused_batches: AtomicUsize,
    events: AtomicUsize,
    log_bytes: AtomicUsize,
}

impl Destination {
    fn take(&self, total: &AtomicUsize, amount: usize) -> Result<(), OperationError> {
        if self.is_up.load(Relaxed) {
            total.fetch_add(amount, Relaxed);
            return Ok(());
        }
        self.refused_batches.fetch_add(1, Relaxed);
        Err(OperationError { code: None, message: "down".into() })
    }
}

#[async_trait]
impl Targets for Destination {
    fn route(&self, _: &Resource, _: &Payload) -> Route {
        unreachable!("the machine has no task")
    }

    async fn call(&self, _: Request) -> Outcome {
        unreachable!("the machine has no task")
    }

    async fn send_events(&self, _: &EventDestination, events: &[Value]) -> Vec<Result<(), OperationError>> {
        vec![self.take(&self.events, events.len()); events.len()]
    }

    async fn write_logs(&self, _: LogStream<'_>, records: &[LogRecord]) -> Result<(), OperationError> {
        self.take(&self.log_bytes, records.iter().map(|record| record.message.len()).sum())
    }
}

fn config() -> Config {
    Config::new(Identity::new("us-east-1", "123456789012").unwrap())
}

async fn run(engine: &Engine, executions: usize, input: &str) {
    let group = serde_json::json!({"logGroupArn": "arn:aws:logs:us-east-1:123456789012:log-group:all:*"});
    let create = serde_json::json!({
        "name": "passing",
        "roleArn": "arn:aws:iam::123456789012:role/simulation",
        "definition": r#"{"StartAt": "Done", "States": {"Done": {"Type": "Succeed"}}}"#,
        "loggingConfiguration":
            {"level": "ALL", "includeExecutionData": true, "destinations": [{"cloudWatchLogsLogGroup": group}]},
    });
    let machine = engine.create_state_machine(serde_json::from_value(create).unwrap()).await.unwrap();
    let (state_machine_arn, input) = (machine.state_machine_arn, Some(input.to_owned()));
    let start = proto::StartExecutionRequest { state_machine_arn, input, ..Default::default() };
    for _ in 0..executions {
        engine.start_execution(start.clone()).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn status_events_back_off_and_last_as_long_as_the_retention() {
    let (store, destination) =
        (Arc::new(MemoryStore::new(1_800_000_000_000)), Arc::new(Destination::default()));
    let status_events =
        Some(StatusEvents { destination: EventDestination::EventBridge, source: "test".into() });
    let mut config = Config { status_events, ..config() };
    config.stated.retention_days = Some(2.0);
    let is_reported = async |engine: &Engine| {
        let problems = engine.describe_cluster(Default::default()).await.unwrap().problems;
        problems.iter().any(|problem| problem.contains("status event"))
    };
    for (executions, hours_away) in [(200, 20), (3, 30), (0, 0)] {
        let engine = Engine::launch(config.clone(), store.clone(), None, destination.clone()).await.unwrap();
        run(&engine, executions, "{}").await;
        sleep(2 * MINUTE).await;
        assert!((5..40).contains(&destination.refused_batches.swap(0, Relaxed)));
        if executions == 0 {
            assert!(is_reported(&engine).await);
            destination.is_up.store(true, Relaxed);
            sleep(3 * MINUTE).await;
            assert!(!is_reported(&engine).await);
        }
        engine.halt();
        sleep(60 * hours_away * MINUTE).await;
    }
    assert_eq!(destination.events.load(Relaxed), 6, "those under two days old, once each");
}

#[tokio::test(start_paused = true)]
async fn log_records_wait_in_bounded_memory() {
    let (store, destination) =
        (Arc::new(MemoryStore::new(1_800_000_000_000)), Arc::new(Destination::default()));
    let config = Config { execution_logs: ExecutionLogs::CloudWatch, ..config() };
    let engine = Engine::launch(config, store, None, destination.clone()).await.unwrap();
    // Four records each, so 16 MB in all.
    run(&engine, 20, &format!("\"{}\"", "x".repeat(200_000))).await;
    sleep(Duration::from_secs(5)).await;
    destination.is_up.store(true, Relaxed);
    sleep(MINUTE).await;
    assert!((7 << 20..=9 << 20).contains(&destination.log_bytes.load(Relaxed)));
}
