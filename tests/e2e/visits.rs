//! What the console reads: events with their places, and a state's data flow.

use serde_json::{Value, json};
use stepwell_harness::{Api, Store, output_of, run, text};

use crate::definitions::{callback, chain, machine, pass, task, with};
use crate::serving;

on_both_stores!(a_poll_waits_for_the_next_event);

const POLL: &str = "Stepwell.PollExecutionHistory";

async fn placed(api: &Api, arn: &str) -> Vec<Value> {
    serde_json::from_value(api.call(POLL, json!({"executionArn": arn})).await["events"].take()).unwrap()
}

fn entrances<'a>(events: &'a [Value], state: &str) -> Vec<&'a Value> {
    events.iter().filter(|placed| placed["event"]["stateEnteredEventDetails"]["name"] == state).collect()
}

async fn visit(api: &Api, arn: &str, state: &str, nth: usize) -> Value {
    let id = entrances(&placed(api, arn).await, state)[nth]["visitId"].clone();
    api.call("Stepwell.DescribeStateVisit", json!({"executionArn": arn, "visitId": id})).await
}

/// Each step's value, or its error.
fn flow(visit: &Value) -> Vec<(String, Value)> {
    let outcome = |step: &Value| {
        step.get("value").map_or(step["error"].clone(), |value| serde_json::from_str(&text(value)).unwrap())
    };
    visit["steps"].as_array().unwrap().iter().map(|step| (text(&step["name"]), outcome(step))).collect()
}

fn steps(expected: Value) -> Vec<(String, Value)> {
    expected.as_object().unwrap().clone().into_iter().collect()
}

async fn a_poll_waits_for_the_next_event(store: Store) {
    let (_deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let arn = api.start(&api.create("m", &machine(&[("Ask", callback())])).await, "one", &json!({})).await;
    let latest = api.event(&arn, "TaskSubmitted").await["id"].take();
    let after = json!({"executionArn": arn, "afterEventId": latest});
    assert_eq!(
        api.call(POLL, after.clone()).await,
        json!({"events": [], "status": "RUNNING", "latestEventId": latest, "omittedEventCount": 0})
    );

    let token = visit(api, &arn, "Ask", 0).await["taskToken"].take();
    let answer = api.call("SendTaskSuccess", json!({"taskToken": token, "output": "1"}));
    let (page, _) = tokio::join!(api.call(POLL, with(after, json!({"waitSeconds": 60}))), answer);
    assert_eq!(page["events"][0]["event"]["type"], "TaskSucceeded");
    assert_eq!(output_of(&api.closed(&arn).await), 1);
    assert_eq!(visit(api, &arn, "Ask", 0).await.get("taskToken"), None);
    assert_eq!(
        api.refusal(POLL, json!({"executionArn": arn, "afterEventId": 99})).await,
        "ValidationException"
    );
}

#[tokio::test]
async fn every_event_has_its_visit_on_any_page() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let catching = json!({"Catch": [{"ErrorEquals": ["Other"], "Next": "After"}, {"ErrorEquals": ["Busy"], "Next": "After"}]});
    let items = json!([{"sleepMs": 30}, {"fail": "Busy"}]);
    let map = json!({"Type": "Map", "Items": items, "ItemProcessor": chain(&[("Item", with(task("work"), catching)), ("After", pass(1))])});
    let branches = [
        chain(&[("Other", pass(1))]),
        chain(&[("Each", map), ("Break", with(task("work"), json!({"Arguments": {"fail": "Bug"}})))]),
    ];
    let arn = api
        .start(
            &api.create("m", &machine(&[("Both", json!({"Type": "Parallel", "Branches": branches}))])).await,
            "one",
            &json!({}),
        )
        .await;
    api.closed(&arn).await;
    let events = placed(api, &arn).await;
    assert_eq!(
        events.iter().map(|placed| placed["event"].clone()).collect::<Vec<_>>(),
        api.history(&arn).await
    );
    for (after, expected) in events.iter().enumerate() {
        let page = api.call(POLL, json!({"executionArn": arn, "afterEventId": after, "maxResults": 1})).await;
        assert_eq!(page["events"], json!([expected]));
    }

    let [both, each, broken] = ["Both", "Each", "Break"].map(|state| entrances(&events, state)[0]);
    assert_eq!((&each["parentVisitId"], &each["index"]), (&both["visitId"], &json!(1)));
    assert_eq!(events.last().unwrap()["visitId"], broken["visitId"]);
    for (index, item) in entrances(&events, "Item").into_iter().enumerate() {
        assert_eq!((&item["parentVisitId"], &item["index"]), (&each["visitId"], &json!(index)));
        let own: Vec<_> = events.iter().filter(|placed| placed["visitId"] == item["visitId"]).collect();
        let expected = [json!(["LambdaFunctionSucceeded", null]), json!(["LambdaFunctionFailed", 1])];
        assert_eq!(
            (own.len(), &json!([own[3]["event"]["type"], own[4]["catchIndex"]])),
            (5, &expected[index])
        );
    }
}

#[tokio::test]
async fn a_data_flow_shows_each_step_and_where_it_broke() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let paths = json!({
        "InputPath": "$.order", "Parameters": {"n.$": "$.count"}, "ResultSelector": {"got.$": "$.n"},
        "ResultPath": "$.order.reply", "OutputPath": "$.order", "Assign": {"seen.$": "$.n"},
    });
    let jsonata = json!({"QueryLanguage": "JSONata", "Arguments": {"twice": "{% $seen * 2 %}"}, "Output": {"sum": "{% $states.result.twice + 1 %}"}});
    let broken = json!({"Type": "Pass", "Parameters": {"lost.$": "$.note"}});
    let states =
        [("Paths", with(task("work"), paths)), ("Jsonata", with(task("work"), jsonata)), ("Broken", broken)];
    let input = json!({"order": {"count": 2}, "note": "x"});
    let arn = api.start(&api.create("m", &chain(&states)).await, "one", &input).await;
    api.closed(&arn).await;

    let (first, kept) = (visit(api, &arn, "Paths", 0).await, json!({"count": 2, "reply": {"got": 2}}));
    let shown: Vec<_> = flow(&first).into_iter().filter(|(name, _)| name != "Assign").collect();
    let expected = json!({
        "StateInput": input, "InputPath": {"count": 2}, "Parameters": {"n": 2}, "Result": {"n": 2}, "ResultSelector": {"got": 2},
        "ResultPath": {"order": kept, "note": "x"}, "OutputPath": kept, "StateOutput": kept,
    });
    assert_eq!((shown, &first["assignedVariables"]), (steps(expected), &json!({"seen": "2"})));
    let second = visit(api, &arn, "Jsonata", 0).await;
    let expected = json!({"StateInput": kept, "Arguments": {"twice": 4}, "Result": {"twice": 4}, "Output": {"sum": 5}, "StateOutput": {"sum": 5}});
    assert_eq!((flow(&second), &second["variables"]), (steps(expected), &json!({"seen": "2"})));
    assert_eq!(
        flow(&visit(api, &arn, "Broken", 0).await).pop(),
        Some(("Parameters".into(), json!("States.Runtime")))
    );
    assert_eq!(
        api.refusal("Stepwell.DescribeStateVisit", json!({"executionArn": arn, "visitId": 1})).await,
        "ValidationException"
    );
}

#[tokio::test]
async fn a_visit_is_described_as_it_stood_on_the_revision_that_it_then_ran_on() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let [broken, fixed] = [json!({"fail": "Bug"}), json!({"n": 1})]
        .map(|arguments| machine(&[("Call", with(task("work"), json!({"Arguments": arguments})))]));
    let machine_arn = api.create("m", &broken).await;
    let arn = api.start(&machine_arn, "one", &json!({})).await;
    api.closed(&arn).await;
    let failed_at = placed(api, &arn).await.len();
    api.call("UpdateStateMachine", json!({"stateMachineArn": machine_arn, "definition": fixed.to_string()}))
        .await;
    api.call(
        "Stepwell.RedriveOntoFix",
        json!({"executionArn": arn, "fix": {"stateMachineArn": machine_arn}}),
    )
    .await;
    api.closed(&arn).await;

    let request = json!({"executionArn": arn, "visitId": 2, "includeMachineDefinition": true});
    let now = api.call("Stepwell.DescribeStateVisit", request.clone()).await;
    assert_eq!(
        (text(&now["machineDefinition"]), flow(&now).pop().unwrap().1),
        (fixed.to_string(), json!({"n": 1}))
    );
    let as_of = |id: usize| with(request.clone(), json!({"asOfEventId": id}));
    let then = api.call("Stepwell.DescribeStateVisit", as_of(failed_at)).await;
    assert_eq!(
        (text(&then["machineDefinition"]), flow(&then).pop().unwrap().1),
        (broken.to_string(), json!("Bug"))
    );
    assert_eq!(api.refusal("Stepwell.DescribeStateVisit", as_of(1)).await, "ValidationException");
    assert_eq!(visit(api, &arn, "Call", 0).await.get("machineDefinition"), None);
}

#[tokio::test]
async fn a_catchers_output_is_not_shown_as_the_states_own() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let fields = json!({
        "Output": {"id": "{% $uuid() %}"}, "Assign": {"n": "{% $number('x') %}"},
        "Catch": [{"ErrorEquals": ["States.ALL"], "Output": "caught", "Next": "Then"}],
    });
    let definition = machine(&[("Call", with(task("work"), fields)), ("Then", pass(1))]);
    let arn = api.start(&api.create("m", &definition).await, "one", &json!({})).await;
    api.closed(&arn).await;
    let steps = flow(&visit(api, &arn, "Call", 0).await);
    let outputs: Vec<_> = steps.iter().filter(|(name, _)| name == "Output").map(|(_, value)| value).collect();
    assert!(outputs[0]["id"].is_string() && outputs[1] == "caught", "{steps:?}");
}

#[tokio::test]
async fn the_history_command_shows_failures_that_have_no_call_or_no_event() {
    let (deployment, server) = serving(Store::Sqlite, &["--wait-time-scale", "0"]).await;
    let api = &server.api;
    let retrying = json!({"Retry": [{"ErrorEquals": ["States.ALL"], "MaxAttempts": 1}]});
    let catching = json!({"Catch": [{"ErrorEquals": ["States.ALL"], "Next": "Then"}]});
    let late = json!({"Arguments": {"n": "{% $states.context.State.RetryCount = 0 ? $number('x') : 1 %}"}});
    let stop = json!({"StartAt": "Stop", "States": {"Stop": {"Type": "Fail", "Error": "Sold out"}}});
    let item = chain(&[("Item", with(task("work"), catching.clone())), ("Then", pass(1))]);
    let items = json!([{}, {}, {}, {}, {"fail": "Busy"}]);
    let cases = [
        (
            with(with(task("work"), late), retrying.clone()),
            ["attempt 1  failed", "States.QueryEvaluationError"],
            1,
        ),
        (
            with(json!({"Type": "Parallel", "Branches": [stop]}), retrying),
            ["Stop  Fail  failed", "Sold out"],
            2,
        ),
        (json!({"Type": "Map", "Items": items, "ItemProcessor": item}), ["Item  Task  caught", "Busy"], 1),
    ];
    for (index, (state, words, count)) in cases.into_iter().enumerate() {
        let machine_arn = api.create(&format!("m{index}"), &machine(&[("State", state)])).await;
        let arn = api.start(&machine_arn, "one", &json!({})).await;
        api.closed(&arn).await;
        let tree = run(deployment.stepwell(&["history", &arn, "--server", &api.url().await])).await.success();
        let lines = tree.lines().filter(|line| words.iter().all(|word| line.contains(word)));
        assert_eq!(lines.count(), count, "{words:?}\n{tree}");
    }
}

#[tokio::test]
async fn a_visit_that_sleeps_says_until_when() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let retrying = json!({"Retry": [{"ErrorEquals": ["Busy"], "IntervalSeconds": 600}]});
    let cases = [
        (json!({"Type": "Wait", "Seconds": 600}), "WaitStateEntered"),
        (with(task("work"), retrying), "LambdaFunctionFailed"),
    ];
    for (state, last_event) in cases {
        let machine_arn = api.create(last_event, &machine(&[("Sleep", state)])).await;
        let arn = api.start(&machine_arn, "one", &json!({"fail": "Busy"})).await;
        let since = api.event(&arn, last_event).await["timestamp"].as_f64().unwrap();
        let until = visit(api, &arn, "Sleep", 0).await["resumeDate"].as_f64().unwrap();
        assert!((until - since - 600.0).abs() < 0.01, "{last_event}: {since} to {until}");
        api.call("StopExecution", json!({"executionArn": arn})).await;
        assert_eq!(visit(api, &arn, "Sleep", 0).await.get("resumeDate"), None);
    }
}

#[tokio::test]
async fn the_history_command_leaves_a_retrys_delay_out_of_an_item_that_was_cut_short() {
    let (deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let stop = json!({"Type": "Pass", "Output": "{% $number($states.input) %}"});
    let item = chain(&[("First", stop), ("Second", pass(1))]);
    let retry = json!([{"ErrorEquals": ["States.ALL"], "MaxAttempts": 1}]);
    let map = json!({"Type": "Map", "Items": ["1", "x"], "ItemProcessor": item, "Retry": retry});
    let arn = api.start(&api.create("m", &machine(&[("Each", map)])).await, "one", &json!({})).await;
    api.closed(&arn).await;
    let tree = run(deployment.stepwell(&["history", &arn, "--server", &api.url().await])).await.success();
    // Each attempt takes one turn, in which the clock stands still.
    assert_eq!(tree.matches("item 0  interrupted  0ms").count(), 2, "{tree}");
}
