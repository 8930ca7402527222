//! SearchExecutions, against a list of what was started.

use serde_json::{Value, json};
use stepwell_harness::{Api, Store, eventually, text};

use crate::definitions::{chain, machine, task, with};
use crate::serving;

on_both_stores!(every_filter_finds_what_a_scan_would, what_is_found_follows_the_execution);

const SEARCH: &str = "Stepwell.SearchExecutions";

async fn create(api: &Api, name: &str, definition: &Value, searchable: &str) -> String {
    let arn = api.create(name, definition).await;
    let tags = json!([{"key": "stepwell:search", "value": searchable}]);
    api.call("TagResource", json!({"resourceArn": arn, "tags": tags})).await;
    arn
}

/// The names, three to a page.
async fn found(api: &Api, filter: &Value) -> Vec<String> {
    let found = api.list(SEARCH, json!({"filter": filter, "maxResults": 3}), "executions").await;
    found.iter().map(|found| text(&found["execution"]["name"])).collect()
}

async fn every_filter_finds_what_a_scan_would(store: Store) {
    let (_deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let branch = chain(&[
        ("Work", task("work")),
        ("Hold", json!({"Type": "Wait", "Seconds": "{% $states.input.hold %}"})),
    ]);
    let definition = machine(&[("Around", json!({"Type": "Parallel", "Branches": [branch]}))]);
    let machines = [
        create(api, "a", &definition, "user.id @state").await,
        create(api, "b", &definition, "user.id").await,
    ];

    // Each has every value by which it should be found.
    let mut started = Vec::new();
    for number in 0..24_usize {
        let (arn, name) = (&machines[number % 2], format!("{}-{number}", ["eu", "us", "e_"][number % 3]));
        let (hold, error) = [(0, None), (3600, None), (0, Some("Busy")), (0, Some("Broken"))][number / 2 % 4];
        let execution_arn =
            api.start(arn, &name, &json!({"user": {"id": number % 5}, "hold": hold, "fail": error})).await;
        let (execution, states) = if hold > 0 {
            api.event(&execution_arn, "WaitStateEntered").await;
            (api.describe(&execution_arn).await, json!(["Hold", "Around"]))
        } else {
            (api.closed(&execution_arn).await, error.map_or(json!([]), |_| json!(["Work", "Around"])))
        };
        let date = execution.get("stopDate").unwrap_or(&execution["startDate"]).clone();
        started
            .push(with(execution, json!({"states": states, "user": (number % 5).to_string(), "date": date})));
    }
    let date = |execution: &Value| execution["date"].as_f64().unwrap();
    let holds = |execution: &Value, (member, wanted): (&String, &Value)| match member.as_str() {
        "namePrefix" => text(&execution["name"]).starts_with(&text(wanted)),
        "stateName" => execution["states"].as_array().unwrap().contains(wanted),
        "inputFields" => execution["user"] == wanted["user.id"],
        "since" => date(execution) >= wanted.as_f64().unwrap(),
        "until" => date(execution) < wanted.as_f64().unwrap(),
        _ => execution[member] == *wanted,
    };
    let parts = [
        json!({}),
        json!({"stateMachineArn": machines[1]}),
        json!({"status": "FAILED"}),
        json!({"status": "RUNNING"}),
        json!({"namePrefix": "e_"}),
        json!({"error": "Busy"}),
        json!({"stateName": "Hold"}),
        json!({"stateName": "Around"}),
        json!({"inputFields": {"user.id": "2"}}),
        json!({"since": started[6]["date"], "until": started[18]["date"]}),
    ];
    for (index, first) in parts.iter().enumerate() {
        for filter in parts[index..].iter().map(|second| with(first.clone(), second.clone())) {
            let matching = started
                .iter()
                .rev()
                .filter(|execution| filter.as_object().unwrap().iter().all(|part| holds(execution, part)));
            let expected: Vec<_> = matching.map(|execution| text(&execution["name"])).collect();
            assert_eq!(found(api, &filter).await, expected, "{filter}");
        }
    }
}

async fn what_is_found_follows_the_execution(store: Store) {
    let (deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let first_run_fails = json!({"Arguments": "{% $states.context.Execution.RedriveCount = 0 ? {'fail': 'Busy'} : {'gate': 'first'} %}"});
    let held = json!({"Arguments": {"gate": "second"}});
    let definition =
        machine(&[("First", with(task("work"), first_run_fails)), ("Second", with(task("work"), held))]);
    let machine_arn = create(api, "m", &definition, "id @state").await;
    let arn = api.start(&machine_arn, "one", &json!({"id": "x'; --"})).await;
    let filters = [
        json!({"error": "Busy"}),
        json!({"stateName": "First"}),
        json!({"stateName": "Second"}),
        json!({"inputFields": {"id": "x'; --"}}),
    ];
    let expect = async |counts: [usize; 4]| {
        for (filter, count) in filters.iter().zip(counts) {
            assert_eq!(found(api, filter).await.len(), count, "{filter}");
        }
    };
    api.closed(&arn).await;
    expect([1, 1, 0, 1]).await;
    api.call("RedriveExecution", json!({"executionArn": arn})).await;
    expect([0, 1, 0, 1]).await;
    deployment.functions.open("first");
    deployment.functions.nth_call(2).await;
    expect([0, 0, 1, 1]).await;
    deployment.functions.open("second");
    api.closed(&arn).await;
    expect([0, 0, 0, 1]).await;

    api.call("DeleteStateMachine", json!({"stateMachineArn": machine_arn})).await;
    eventually("the machine to go", || async { found(api, &json!({})).await.is_empty().then_some(()) }).await;
}

#[tokio::test]
async fn a_search_that_cannot_work_says_why() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let arn = create(api, "m", &machine(&[("Work", task("work"))]), "id").await;
    let undeclared =
        api.try_call(SEARCH, json!({"filter": {"inputFields": {"other": "1"}}})).await.unwrap_err();
    assert!(undeclared.message.contains("declares 'other'"), "{undeclared:?}");
    let too_long = json!({"filter": {"inputFields": {"id": "x".repeat(257)}}});
    assert_eq!(api.refusal(SEARCH, too_long).await, "ValidationException");
    assert_eq!(api.refusal(SEARCH, json!({"nextToken": "made-up"})).await, "InvalidToken");
    assert_eq!(
        api.refusal(SEARCH, json!({"filter": {"stateMachineArn": format!("{arn}x")}})).await,
        "StateMachineDoesNotExist"
    );
    for value in ["a..b", "@states", "a b c d e f g h i"] {
        let tagging = json!({"resourceArn": arn, "tags": [{"key": "stepwell:search", "value": value}]});
        assert_eq!(api.refusal("TagResource", tagging).await, "ValidationException");
    }
}
