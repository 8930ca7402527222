//! The engine's metrics. No label takes a value from users' data, so their number is bounded.

use std::time::Duration;

use opentelemetry::metrics::{Counter, Histogram, Meter};
use opentelemetry::{KeyValue, global};
use stepwell_asl::{Resource, Target};
use stepwell_interpreter::{Kind, Standing, Status};

use crate::Engine;
use crate::runtime::STATUSES;

pub(super) const SECONDS_BUCKETS: [f64; 16] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

pub struct Metrics {
    started: Counter<u64>,
    closed: Counter<u64>,
    transitions: Counter<u64>,
    commit_failures: Counter<u64>,
    takeovers: Counter<u64>,
    removed: Counter<u64>,
    dropped_histories: Counter<u64>,
    commit_duration: Histogram<f64>,
    task_duration: Histogram<f64>,
    timer_lag: Histogram<f64>,
}

pub(super) fn meter() -> Meter {
    global::meter("stepwell")
}

impl Metrics {
    pub fn new() -> Self {
        let counter = |name: &'static str, about: &'static str| {
            meter().u64_counter(name).with_description(about).build()
        };
        let seconds = |name: &'static str, about: &'static str| {
            meter()
                .f64_histogram(name)
                .with_description(about)
                .with_unit("s")
                .with_boundaries(SECONDS_BUCKETS.into())
                .build()
        };
        let metrics = Self {
            started: counter("stepwell.executions.started", "Executions started"),
            closed: counter("stepwell.executions.closed", "Executions closed, once for each redrive"),
            transitions: counter("stepwell.transitions", "States entered"),
            commit_failures: counter("stepwell.commit.failures", "Commits that the database did not confirm"),
            takeovers: counter("stepwell.takeovers", "Executions taken over from a node that is gone"),
            removed: counter("stepwell.retention.removed", "Expired executions removed"),
            dropped_histories: counter(
                "stepwell.express_histories.dropped",
                "Express histories that were wanted, and could not be kept",
            ),
            commit_duration: seconds(
                "stepwell.commit.duration",
                "The time that a batch of turns takes to commit",
            ),
            task_duration: seconds("stepwell.task.duration", "The time that a task's call takes"),
            timer_lag: seconds(
                "stepwell.timer.lag",
                "From when an execution fell due until a worker claimed it",
            ),
        };
        // A rate cannot see a counter's first rise unless it has seen it at zero.
        for counter in
            [&metrics.commit_failures, &metrics.takeovers, &metrics.removed, &metrics.dropped_histories]
        {
            counter.add(0, &[]);
        }
        for kind in [Kind::Standard, Kind::Express] {
            metrics.started.add(0, &[type_label(kind)]);
            metrics.transitions.add(0, &[type_label(kind)]);
            for status in STATUSES.into_iter().filter(|status| *status != Status::Running) {
                metrics.closed.add(0, &[status_label(status), type_label(kind)]);
            }
        }
        metrics
    }

    pub fn count_status_change(&self, kind: Kind, changed: &Standing) {
        match changed.status {
            Status::Running if changed.redrive_count == 0 => self.started.add(1, &[type_label(kind)]),
            Status::Running => {}
            status => self.closed.add(1, &[status_label(status), type_label(kind)]),
        }
    }

    pub fn count_transitions(&self, kind: Kind, count: u32) {
        if count > 0 {
            self.transitions.add(count.into(), &[type_label(kind)]);
        }
    }

    pub fn count_takeovers(&self, count: u64) {
        self.takeovers.add(count, &[]);
    }

    pub fn count_removed(&self, count: u64) {
        self.removed.add(count, &[]);
    }

    pub fn count_dropped_history(&self) {
        self.dropped_histories.add(1, &[]);
    }

    pub fn time_commit(&self, duration: Duration, is_confirmed: bool) {
        if is_confirmed {
            self.commit_duration.record(duration.as_secs_f64(), &[]);
        } else {
            self.commit_failures.add(1, &[]);
        }
    }

    /// A definition can name only the services that Stepwell has a model of.
    pub fn time_call(&self, resource: &Resource, has_failed: bool, duration: Duration) {
        let service = match &resource.target {
            Target::Service { service, .. } => KeyValue::new("service", service.clone()),
            Target::Function | Target::Activity { .. } => KeyValue::new("service", "lambda"),
        };
        let outcome = if has_failed { "failed" } else { "succeeded" };
        self.task_duration.record(duration.as_secs_f64(), &[KeyValue::new("outcome", outcome), service]);
    }

    pub fn time_claim(&self, lag_ms: i64) {
        self.timer_lag.record(seconds(lag_ms), &[]);
    }
}

impl Engine {
    pub(crate) fn register_gauges(&self) {
        let gauge = |name: &'static str,
                     unit: &'static str,
                     about: &'static str,
                     read: fn(&Engine) -> Option<f64>| {
            let engine = self.downgrade();
            let meter = meter();
            let gauge = meter.f64_observable_gauge(name).with_unit(unit).with_description(about);
            gauge
                .with_callback(move |seen| seen.observe(engine().as_ref().and_then(read).unwrap_or(0.0), &[]))
                .build();
        };
        gauge("stepwell.ready", "", "1 while the node reaches its database and is not stopping", |engine| {
            Some(engine.is_ready().into())
        });
        gauge("stepwell.active_executions", "", "Executions in this node's memory", |engine| {
            Some(engine.actors.count() as f64)
        });
        gauge("stepwell.execution_memory", "By", "What those executions are estimated to take", |engine| {
            Some(engine.footprints.staying_bytes() as f64)
        });
        if !self.is_worker() {
            return;
        }
        // A worker that is not the steward reports 0.
        gauge("stepwell.backlog", "", "Executions that are due, and that no worker has claimed", |engine| {
            Some(engine.stewardship.duties()?.backlog.due.into())
        });
        gauge("stepwell.backlog.age", "s", "How long the oldest of the backlog had been due", |engine| {
            Some(seconds(engine.stewardship.duties()?.backlog_age_ms))
        });
        gauge("stepwell.quarantined_executions", "", "Executions that wait for an operator", |engine| {
            Some(engine.stewardship.duties()?.backlog.quarantined.into())
        });
        gauge(
            "stepwell.retention.lag",
            "s",
            "How far the removal of expired executions is behind",
            |engine| engine.retention_lag_ms().map(seconds),
        );
    }
}

pub(super) fn seconds(milliseconds: i64) -> f64 {
    milliseconds.max(0) as f64 / 1000.0
}

fn type_label(kind: Kind) -> KeyValue {
    KeyValue::new("type", if kind == Kind::Standard { "standard" } else { "express" })
}

pub(super) fn status_label(status: Status) -> KeyValue {
    let name = match status {
        Status::Running => "running",
        Status::Succeeded => "succeeded",
        Status::Failed => "failed",
        Status::TimedOut => "timed_out",
        Status::Aborted => "aborted",
    };
    KeyValue::new("status", name)
}
