//! Metrics by machine, state, function and queue. Users choose those names, so each kind has a share of a cap on
//! series. A name that comes once its share is spent is counted under [`OTHER`].

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::KeyValue;

use parking_lot::{Mutex, RwLock};
use stepwell_interpreter::{Standing, Start, Status, Turn, VisitEnding};

use super::metrics::{SECONDS, counter, histogram, instruments, observe, seconds, status_label};
use crate::listing::STATUSES;
use crate::queues::{Load, QueueId};

/// No machine or function can have this name.
const OTHER: &str = "[other]";

/// Executions and states last from milliseconds to days.
const LONG_SECONDS: [f64; 16] = [
    0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 21_600.0, 86_400.0,
    604_800.0,
];

/// Its buckets, the one for all that is longer, its sum and its count.
const HISTOGRAM_SERIES: usize = 16 + 3;

instruments! { Instruments:
    started: ("stepwell.machine.started", "A machine's executions started");
    closed: ("stepwell.machine.closed", "A machine's executions closed, once for each redrive");
    state_failures: ("stepwell.state.failures", "Visits to a state that ended in an error, caught or not");
    state_retries: ("stepwell.state.retries", "Retries of a state");
    call_failures: ("stepwell.function.failures", "Calls to a function that failed");
    => call_duration in SECONDS: ("stepwell.function.duration", "The time that a call to a function takes");
    execution_duration in LONG_SECONDS: ("stepwell.machine.duration", "The time that a machine's executions take");
    state_duration in LONG_SECONDS:
        ("stepwell.state.duration", "The time that a visit to a state takes, with its retries");
}

pub struct Breakdown {
    machines: Labels,
    states: Labels,
    functions: Labels,
    of: Instruments,
    queues: Arc<Mutex<Vec<ShownQueue>>>,
    queues_max: usize,
}

struct ShownQueue {
    labels: [KeyValue; 2],
    load: Load,
    age_ms: i64,
}

/// The label sets of one kind, made once each.
struct Labels {
    keys: &'static [&'static str],
    admitted: RwLock<Admitted>,
    count_max: usize,
    other: Vec<KeyValue>,
}

#[derive(Default)]
struct Admitted {
    count: usize,
    /// By the first label's value, and then by the second's.
    sets: HashMap<String, HashMap<String, Vec<KeyValue>>>,
}

impl Labels {
    /// One set's room is kept for [`OTHER`].
    fn new(keys: &'static [&'static str], series_max: usize, series_each: usize) -> Self {
        let other = keys.iter().map(|key| KeyValue::new(*key, OTHER)).collect();
        let count_max = (series_max / series_each).saturating_sub(1);
        Self { keys, admitted: RwLock::default(), count_max, other }
    }

    /// `begin` is called for a new set, since a rate cannot see a counter's first rise unless it has seen it at zero.
    fn with(&self, [first, second]: [&str; 2], begin: impl Fn(&[KeyValue]), record: impl Fn(&[KeyValue])) {
        {
            let Admitted { count, sets } = &*self.admitted.read();
            match sets.get(first).and_then(|of_first| of_first.get(second)) {
                Some(labels) => return record(labels),
                None if *count >= self.count_max => return record(&self.other),
                None => {}
            }
        }
        let Admitted { count, sets } = &mut *self.admitted.write();
        if *count >= self.count_max {
            return record(&self.other);
        }
        record(sets.entry(first.to_owned()).or_default().entry(second.to_owned()).or_insert_with(|| {
            let values = [first, second].map(Arc::<str>::from);
            let labels: Vec<_> =
                self.keys.iter().zip(values).map(|(key, value)| KeyValue::new(*key, value)).collect();
            *count += 1;
            begin(&labels);
            labels
        }));
    }
}

impl Breakdown {
    pub fn new(series_max: usize) -> Self {
        let share = |percent: usize| series_max / 100 * percent;
        let breakdown = Self {
            machines: Labels::new(&["machine"], share(30), HISTOGRAM_SERIES + 5),
            states: Labels::new(&["machine", "state"], share(45), HISTOGRAM_SERIES + 2),
            functions: Labels::new(&["function"], share(15), HISTOGRAM_SERIES + 1),
            queues_max: share(10) / 3,
            queues: Arc::default(),
            of: Instruments::new(),
        };
        breakdown.register_queue_gauges();
        breakdown
    }

    /// `changes` are the turn's changes of status.
    pub fn count(&self, start: &Start, turn: &Turn, changes: &[(i64, Standing)]) {
        let machine = start.unlabelled_machine_name();
        let with_status = |labels: &[KeyValue], status| [labels, &[status_label(status)]].concat();
        let begin_machine = |labels: &[KeyValue]| {
            self.of.started.add(0, labels);
            let closings = STATUSES.into_iter().filter(|status| *status != Status::Running);
            closings.for_each(|status| self.of.closed.add(0, &with_status(labels, status)));
        };
        for (at, standing) in changes.iter().filter(|_| start.membership.is_none()) {
            self.machines.with([machine, ""], begin_machine, |labels| match standing.status {
                Status::Running => self.of.started.add((standing.redrive_count == 0).into(), labels),
                status => {
                    self.of.closed.add(1, &with_status(labels, status));
                    let began_at = standing.redriven_at.unwrap_or(start.started_at);
                    self.of.execution_duration.record(seconds(at - began_at), labels);
                }
            });
        }
        let begin_state = |labels: &[KeyValue]| {
            self.of.state_failures.add(0, labels);
            self.of.state_retries.add(0, labels);
        };
        for visit in &turn.visits {
            self.states.with([machine, &visit.name], begin_state, |labels| {
                self.of.state_duration.record(seconds(visit.ended_at - visit.began_at), labels);
                if let VisitEnding::Failed(_) = visit.ending {
                    self.of.state_failures.add(1, labels);
                }
            });
        }
        for state in &turn.retries {
            self.states.with([machine, state], begin_state, |labels| self.of.state_retries.add(1, labels));
        }
    }

    pub fn time_call(&self, function: &str, has_failed: bool, duration: Duration) {
        let begin = |labels: &[KeyValue]| self.of.call_failures.add(0, labels);
        self.functions.with([function, ""], begin, |labels| {
            self.of.call_duration.record(duration.as_secs_f64(), labels);
            if has_failed {
                self.of.call_failures.add(1, labels);
            }
        });
    }

    /// Replaces those shown. If there are too many, the busiest are.
    pub fn show_queues(&self, mut queues: Vec<(QueueId, Load)>, now: i64) {
        queues.sort_by_key(|(_, load)| Reverse((load.waiting, load.running)));
        let shown = |(QueueId(kind, name), load): (QueueId, Load)| ShownQueue {
            labels: [KeyValue::new("kind", kind.name()), KeyValue::new("name", name)],
            age_ms: load.since.map_or(0, |since| now - since),
            load,
        };
        *self.queues.lock() = queues.into_iter().take(self.queues_max).map(shown).collect();
    }

    fn register_queue_gauges(&self) {
        let gauge = |name, unit, about, read: fn(&ShownQueue) -> f64| {
            let queues = Arc::clone(&self.queues);
            observe(name, unit, about, move |seen| {
                queues.lock().iter().for_each(|queue| seen.observe(read(queue), &queue.labels))
            });
        };
        gauge("stepwell.queue.waiting", "", "Tasks or executions that wait in a queue", |queue| {
            queue.load.waiting.into()
        });
        gauge("stepwell.queue.running", "", "Calls that are out, or tasks that a worker has", |queue| {
            queue.load.running.into()
        });
        gauge("stepwell.queue.age", "s", "How long the oldest in a queue had waited", |queue| {
            seconds(queue.age_ms)
        });
    }
}
