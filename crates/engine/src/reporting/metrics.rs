//! The engine's metrics. No label takes a value from users' data, so their number is bounded.

use std::time::Duration;

use opentelemetry::metrics::{AsyncInstrument, Counter, Histogram};
use opentelemetry::{KeyValue, global};
use stepwell_asl::{Resource, Target};
use stepwell_interpreter::{Kind, Standing, Status};
use stepwell_runtime::Measure;

use crate::listing::{STATUSES, status_code};

/// The buckets of a histogram.
pub const SECONDS: [f64; 16] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

/// Declares a struct of instruments, each with its name and its description.
macro_rules! instruments {
    ($type:ident: $($counter:ident: $counted:expr;)* => $($histogram:ident in $buckets:ident: $timed:expr;)*) => {
        pub struct $type {
            $(pub $counter: opentelemetry::metrics::Counter<u64>,)*
            $(pub $histogram: opentelemetry::metrics::Histogram<f64>,)*
        }

        impl $type {
            fn new() -> Self {
                Self { $($counter: counter($counted),)* $($histogram: histogram($timed, $buckets),)* }
            }
        }
    };
}

pub(super) use instruments;

instruments! { Metrics:
    started: ("stepwell.executions.started", "Executions started");
    closed: ("stepwell.executions.closed", "Executions closed, once for each redrive");
    transitions: ("stepwell.transitions", "States entered");
    commit_failures: ("stepwell.commit.failures", "Commits that the database did not confirm");
    takeovers: ("stepwell.takeovers", "Executions taken over from a node that is gone");
    removed: ("stepwell.retention.removed", "Expired executions removed");
    dropped_histories:
        ("stepwell.express_histories.dropped", "Express histories that were wanted, and could not be kept");
    => commit_duration in SECONDS: ("stepwell.commit.duration", "The time that a batch of turns takes to commit");
    task_duration in SECONDS: ("stepwell.task.duration", "The time that a task's call takes");
    timer_lag in SECONDS: ("stepwell.timer.lag", "From when an execution fell due until a worker claimed it");
}

type Text = &'static str;

pub fn counter((name, about): (Text, Text)) -> Counter<u64> {
    global::meter("stepwell").u64_counter(name).with_description(about).build()
}

pub fn histogram((name, about): (Text, Text), buckets: [f64; 16]) -> Histogram<f64> {
    let meter = global::meter("stepwell");
    meter.f64_histogram(name).with_description(about).with_unit("s").with_boundaries(buckets.into()).build()
}

/// Makes a gauge, which `read` gives its values whenever they are collected.
pub fn observe(
    name: Text,
    unit: Text,
    about: Text,
    read: impl Fn(&dyn AsyncInstrument<f64>) + Send + Sync + 'static,
) {
    let meter = global::meter("stepwell");
    meter.f64_observable_gauge(name).with_unit(unit).with_description(about).with_callback(read).build();
}

impl Metrics {
    pub fn primed() -> Self {
        let metrics = Self::new();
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

    pub fn record(&self, measure: Measure) {
        match measure {
            Measure::Commit(duration) => self.commit_duration.record(duration.as_secs_f64(), &[]),
            Measure::UnconfirmedCommit => self.commit_failures.add(1, &[]),
            Measure::TimerLagMs(lag) => self.timer_lag.record(seconds(lag), &[]),
            Measure::Takeovers(count) => self.takeovers.add(count, &[]),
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
}

pub fn seconds(milliseconds: i64) -> f64 {
    milliseconds.max(0) as f64 / 1000.0
}

fn type_label(kind: Kind) -> KeyValue {
    KeyValue::new("type", if kind == Kind::Standard { "standard" } else { "express" })
}

pub fn status_label(status: Status) -> KeyValue {
    let names = ["running", "succeeded", "failed", "timed_out", "aborted"];
    KeyValue::new("status", names[status_code(status) as usize])
}
