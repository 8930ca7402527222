//! Holds what the API says against the journal. It never looks into the database.

use std::collections::{HashMap, HashSet};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use stepwell_harness::{Api, eventually, history, text};

use super::clients::Clients;
use super::journal::{Job, Journal, Label};
use super::machines::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    AcknowledgedIsDurable,
    /// No gaps or repeats, and one close per attempt.
    WholeHistory,
    /// At most once, after its start is committed; or again with the same key.
    SentOnce,
    TrueResults,
    ChildStartsOnce,
    ExpressRuns,
    EventsArrive,
    NothingStuck,
}

#[derive(Debug)]
pub struct Violation {
    pub promise: Promise,
    #[expect(dead_code, reason = "only printed")]
    evidence: String,
}

/// What the histories add up to.
#[derive(Default)]
struct Checker {
    violations: Vec<Violation>,
    names: HashSet<String>,
    started: HashSet<Label>,
    succeeded: HashSet<Label>,
    /// Attempts that start a child, and know its name.
    submitted_children: HashSet<Label>,
    children: HashMap<Label, usize>,
    events: usize,
    calls_in_doubt: usize,
}

/// Every Express execution leaves a history, if need be by running again. No count is too high.
pub async fn check_what_operators_see(clients: &Clients) {
    let (api, jobs) = (&clients.apis[0], clients.journal.lock().jobs.clone());
    eventually("the history of every Express execution", || async {
        let request = json!({"filter": {"stateMachineArn": Machine::Express.arn()}, "maxResults": 1000});
        let found = api.list("Stepwell.SearchExecutions", request, "executions").await;
        let kept: HashSet<_> = found.iter().map(|found| text(&found["execution"]["name"])).collect();
        jobs.iter().all(|(name, job)| job.machine != Machine::Express || kept.contains(name)).then_some(())
    })
    .await;
    let request = json!({"stateMachineArn": Machine::Chain.arn(), "window": "DAY"});
    let counted = api.call("Stepwell.DescribeInsights", request).await["total"]["started"].as_u64().unwrap();
    let started = jobs.values().filter(|job| job.machine == Machine::Chain).count() as u64;
    assert!((1..=started).contains(&counted), "{counted} of {started} starts were counted");
}

pub async fn check(clients: &Clients) -> Vec<Violation> {
    // What arrives from here on may be newer than the histories that are read.
    let journal = clients.journal.lock().clone();
    let (api, mut checker) = (&clients.apis[0], Checker::default());
    for machine in Machine::ALL.into_iter().filter(|machine| *machine != Machine::Express) {
        let listed = api
            .list(
                "ListExecutions",
                json!({"stateMachineArn": machine.arn(), "maxResults": 1000}),
                "executions",
            )
            .await;
        let mut histories =
            stream::iter(listed).map(|listed| read(api, machine, listed)).buffer_unordered(16);
        while let Some((listed, events)) = histories.next().await {
            checker.check_execution(&listed, &events, journal.jobs.get(&text(&listed["name"])));
        }
    }
    checker.check_journal(&journal);
    let quarantined = api.list("Stepwell.ListQuarantinedExecutions", json!({}), "executions").await;
    checker
        .require(quarantined.is_empty(), Promise::WholeHistory, || format!("in quarantine: {quarantined:?}"));
    println!(
        "checked {} Standard executions ({} children), {} events, {} attempts ({} in doubt, {} sent again with their key), \
         {} callbacks and activity results, {} stops, {} redrives, {} Express executions and events for functions",
        checker.names.len(),
        checker.children.len(),
        checker.events,
        checker.started.len(),
        checker.calls_in_doubt,
        journal.deliveries.values().filter(|keys| keys.len() > 1 && keys[0].is_some()).count(),
        journal.acknowledged_answers.len(),
        journal.jobs.values().filter(|job| job.stop_date.is_some()).count(),
        journal.jobs.values().filter(|job| job.redrive_date.is_some()).count(),
        journal.finished.len(),
    );
    checker.violations
}

async fn read(api: &Api, machine: Machine, mut listed: Value) -> (Value, Vec<Value>) {
    let execution_arn = text(&listed["executionArn"]);
    // No client waits for the child of a parent that was stopped.
    if machine == Machine::Child && listed["status"] == "RUNNING" {
        listed = api.closed(&execution_arn).await;
    }
    (listed, api.history(&execution_arn).await)
}

fn details(event: &Value) -> &Value {
    let mut members = event.as_object().unwrap().iter();
    members.find(|(name, _)| name.ends_with("EventDetails")).map_or(&Value::Null, |(_, details)| details)
}

fn label_in(json: &Value) -> Option<Label> {
    let (_, rest) = json.as_str()?.split_once(r#""attempt":""#)?;
    Some(rest.split_once('"')?.0.to_owned())
}

impl Checker {
    fn require(&mut self, holds: bool, promise: Promise, evidence: impl FnOnce() -> String) {
        if !holds {
            self.violations.push(Violation { promise, evidence: evidence() });
        }
    }

    /// A child has no `job`.
    fn check_execution(&mut self, listed: &Value, events: &[Value], job: Option<&Job>) {
        let (name, status) = (text(&listed["name"]), text(&listed["status"]));
        self.names.insert(name.clone());
        self.events += events.len();
        self.follow_attempts(events);
        if job.is_none() {
            *self.children.entry(label_in(&details(&events[0])["input"]).unwrap()).or_default() += 1;
        }
        let evidence = || {
            format!("{listed} ends with {:?}; its client has {job:?}", events.last().map(Value::to_string))
        };
        if status == "RUNNING" {
            return self.require(false, Promise::NothingStuck, evidence);
        }
        let flaw = history::flaw(events);
        self.require(flaw.is_none(), Promise::WholeHistory, || format!("{name}: {flaw:?}"));
        let is_listed_truly = text(&events[events.len() - 1]["type"]).to_uppercase().ends_with(&status);
        self.require(is_listed_truly, Promise::WholeHistory, evidence);
        let may_be_stopped = job.is_none_or(|job| job.is_stop_sent);
        self.require(
            status == "SUCCEEDED" || (status == "ABORTED" && may_be_stopped),
            Promise::TrueResults,
            evidence,
        );

        let Some(job) = job else { return };
        let first_date = |is_wanted: fn(&Value) -> bool| {
            events.iter().find(|event| is_wanted(event)).map(|event| &event["timestamp"])
        };
        for (acknowledged, recorded) in [
            (&job.start_date, listed.get("startDate")),
            (&job.stop_date, first_date(history::is_close)),
            (&job.redrive_date, first_date(|event| event["type"] == "ExecutionRedriven")),
        ] {
            self.require(
                acknowledged.is_none() || acknowledged.as_ref() == recorded,
                Promise::AcknowledgedIsDurable,
                evidence,
            );
        }
        self.require(history::count(events, "ExecutionRedriven") <= 1, Promise::WholeHistory, evidence);
    }

    fn follow_attempts(&mut self, events: &[Value]) {
        let mut labels = HashMap::new();
        for event in events {
            let (kind, details) = (text(&event["type"]), details(event));
            let Some(stage) =
                ["Task", "LambdaFunction", "Activity"].iter().find_map(|prefix| kind.strip_prefix(prefix))
            else {
                continue;
            };
            let starts_child = details["resourceType"] == "states";
            let label = match stage {
                "Scheduled" => label_in(details.get("parameters").unwrap_or(&details["input"])),
                "StateEntered" | "StateExited" | "StateAborted" => continue,
                _ => labels.remove(&event["previousEventId"]),
            };
            let Some(label) = label else {
                self.require(false, Promise::WholeHistory, || format!("no attempt leads to {event}"));
                continue;
            };
            match stage {
                "Started" => {
                    let is_first = self.started.insert(label.clone());
                    self.require(is_first, Promise::WholeHistory, || format!("{label} started twice"));
                }
                "Submitted" if starts_child => _ = self.submitted_children.insert(label.clone()),
                "Succeeded" => {
                    let is_own = label_in(&details["output"]).as_ref() == Some(&label);
                    let is_acceptance = details["output"]
                        .as_str()
                        .is_some_and(|output| output.contains(r#""StatusCode":202"#));
                    self.require(is_own || is_acceptance, Promise::TrueResults, || {
                        format!("{label} got {details}")
                    });
                    self.succeeded.insert(label.clone());
                }
                _ => self.calls_in_doubt += usize::from(details["error"] == "Lambda.SdkClientException"),
            }
            if matches!(stage, "Scheduled" | "Started" | "Submitted") {
                labels.insert(event["id"].clone(), label);
            }
        }
    }

    fn check_journal(&mut self, journal: &Journal) {
        let job_of = |label: &str| journal.jobs.get(label.split('/').next().unwrap());
        for surprise in &journal.surprises {
            self.require(false, Promise::TrueResults, || surprise.clone());
        }
        for (name, job) in &journal.jobs {
            self.require(job.is_acknowledged, Promise::NothingStuck, || {
                format!("{name} could not be started")
            });
            let (exists, promise) = match job.machine {
                Machine::Express => (journal.finished.contains(name), Promise::ExpressRuns),
                _ => (self.names.contains(name), Promise::AcknowledgedIsDurable),
            };
            self.require(exists || !job.is_acknowledged, promise, || format!("{name} is lost: {job:?}"));
            let is_owed =
                job.machine == Machine::Event && job.is_acknowledged && !journal.finished.contains(name);
            self.require(!is_owed, Promise::EventsArrive, || format!("the event of {name} is lost"));
        }
        for (label, keys) in &journal.deliveries {
            let is_express = job_of(label).is_some_and(|job| job.machine == Machine::Express);
            let is_once = keys.windows(2).all(|pair| pair[0].is_some() && pair[0] == pair[1]);
            let is_started = self.started.contains(label);
            self.require(is_express || (is_once && is_started), Promise::SentOnce, || {
                format!("{label} arrived as {keys:?}; started: {is_started}")
            });
        }
        // An answer that overtakes its call's response waits for it, and a stop then ends both.
        for label in journal
            .acknowledged_answers
            .iter()
            .filter(|label| job_of(label).is_some_and(|job| !job.is_stop_sent))
        {
            self.require(self.succeeded.contains(label), Promise::AcknowledgedIsDurable, || {
                format!("the answer to {label} is lost")
            });
        }
        for label in self.children.keys().chain(&self.submitted_children).cloned().collect::<Vec<_>>() {
            let count = self.children.get(&label).copied();
            self.require(count == Some(1) && self.started.contains(&label), Promise::ChildStartsOnce, || {
                format!("{label} has {count:?} children")
            });
        }
    }
}
