//! Redriving onto another revision, or with a corrected input.

use serde_json::{Value, json};
use stepwell_harness::{Api, Store, history, output_of, text};

use crate::definitions::{chain, machine, pass, task, with};
use crate::serving;

on_both_stores!(a_fix_keeps_the_work_that_succeeded_and_outlasts_a_restart, a_map_runs_children_move_with_it);

const PLAN: &str = "Stepwell.PlanRedrive";
const REDRIVE: &str = "Stepwell.RedriveOntoFix";

fn work(arguments: Value) -> Value {
    with(task("work"), json!({"Arguments": arguments}))
}

fn each(item: &[(&str, Value)]) -> Value {
    json!({"Type": "Map", "Items": [1, 2, 3], "MaxConcurrency": 1, "ItemProcessor": chain(item)})
}

/// Fails on the second item.
fn broken_item() -> Value {
    work(json!({"item": "{% $states.input %}", "fail": "{% $states.input = 2 ? 'Bug' : null %}"}))
}

async fn update(api: &Api, arn: &str, definition: &Value) -> Value {
    api.call(
        "UpdateStateMachine",
        json!({"stateMachineArn": arn, "definition": definition.to_string(), "publish": true}),
    )
    .await
}

async fn failed(api: &Api, machine_arn: &str) -> String {
    let arn = api.start(machine_arn, "one", &json!({})).await;
    assert_eq!(api.closed(&arn).await["status"], "FAILED");
    arn
}

async fn a_fix_keeps_the_work_that_succeeded_and_outlasts_a_restart(store: Store) {
    let (deployment, mut server) = serving(store, &[]).await;
    let api = &server.api.clone();
    let first = (
        "First",
        with(work(json!({"step": "first"})), json!({"Assign": {"kept": "{% $states.result.step %}"}})),
    );
    let machine_arn = api
        .create("m", &machine(&[first.clone(), ("Each", each(&[("Item", broken_item())])), ("Old", pass(0))]))
        .await;
    let arn = failed(api, &machine_arn).await;

    let approval =
        with(crate::definitions::callback(), json!({"Output": "{% [$kept, $states.input.item] %}"}));
    let mended = each(&[("Item", work(json!({"item": "{% $states.input * 10 %}"})))]);
    let fixed = machine(&[first, ("Each", mended), ("New", approval)]);
    let version = update(api, &machine_arn, &fixed).await;
    update(api, &machine_arn, &machine(&[("Unrelated", pass(0))])).await;
    let request = json!({"executionArn": arn, "fix": {"stateMachineArn": version["stateMachineVersionArn"]}});

    let plan = api.call(PLAN, request.clone()).await;
    let outline = |state: &Value| {
        json!([state["stateName"], state["action"], state["keptCount"], state["runCount"], state["index"]])
    };
    let open: Vec<_> = plan["openStates"].as_array().unwrap().iter().map(outline).collect();
    assert_eq!(open, [json!(["Each", "CONTINUE", 1, 2, null]), json!(["Item", "RERUN", null, null, 1])]);
    assert_eq!((&plan["isRedrivable"], &api.describe(&arn).await["redriveCount"]), (&json!(true), &json!(0)));

    let request = with(request, json!({"clientToken": "once"}));
    assert_eq!(api.call(REDRIVE, request.clone()).await, api.call(REDRIVE, request).await);
    api.event(&arn, "TaskSubmitted").await;
    server.restart().await;
    let token = &deployment.functions.calls().pop().unwrap().payload["token"];
    api.call("SendTaskSuccess", json!({"taskToken": token, "output": "{}"})).await;

    let execution = api.closed(&arn).await;
    assert_eq!(output_of(&execution), json!(["first", 1, 20, 30]));
    assert_eq!(execution["stateMachineVersionArn"], version["stateMachineVersionArn"]);
    assert_eq!(deployment.functions.calls_with("step", "first").len(), 1);
    history::assert_complete(&api.history(&arn).await);
    let fix = &api.event(&arn, "ExecutionRedriven").await["executionRedrivenEventDetails"]["fix"];
    assert_eq!(*fix, plan["fix"]);
    let changes = json!([fix["changedStates"], fix["addedStates"], fix["removedStates"], fix["revisionId"]]);
    assert_eq!(changes, json!([["Each", "Item"], ["New"], ["Old"], version["revisionId"]]));
    let running_on = api.call("DescribeStateMachineForExecution", json!({"executionArn": arn})).await;
    assert_eq!(running_on["definition"], fixed.to_string());
}

async fn a_map_runs_children_move_with_it(store: Store) {
    let (_deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    for kind in ["STANDARD", "EXPRESS"] {
        let distributed = |item| {
            let mut map = each(&[("Item", item)]);
            map["ItemProcessor"]["ProcessorConfig"] = json!({"Mode": "DISTRIBUTED", "ExecutionType": kind});
            machine(&[("Each", with(map, json!({"Output": "{% $states.result.item %}"})))])
        };
        let machine_arn = api.create(kind, &distributed(broken_item())).await;
        let arn = failed(api, &machine_arn).await;
        let plan = api.call(PLAN, json!({"executionArn": arn})).await;
        let [child] = &plan["openStates"][0]["failedChildren"].as_array().unwrap()[..] else {
            panic!("{plan}")
        };
        let input = api.describe(&text(&child["executionArn"])).await["input"].take();
        assert_eq!((&child["index"], input), (&json!(1), json!("2")), "{kind}");
        update(api, &machine_arn, &distributed(work(json!({"item": "{% $states.input * 10 %}"})))).await;
        api.call(REDRIVE, json!({"executionArn": arn, "fix": {"stateMachineArn": machine_arn}})).await;
        assert_eq!(output_of(&api.closed(&arn).await), json!([1, 20, 30]), "{kind}");
    }
}

#[tokio::test]
async fn a_corrected_input_goes_to_the_failed_state_alone() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let map = with(each(&[("Item", broken_item())]), json!({"Output": "{% $states.result.item %}"}));
    let arn = failed(api, &api.create("m", &machine(&[("Each", map)])).await).await;
    let correcting = |input: &str| json!({"executionArn": arn, "fix": {"input": input}});
    assert_eq!(api.refusal(REDRIVE, correcting("{")).await, "InvalidExecutionInput");
    api.call(REDRIVE, correcting("7")).await;
    assert_eq!(output_of(&api.closed(&arn).await), json!([1, 7, 3]));
    assert_eq!(
        api.event(&arn, "ExecutionRedriven").await["executionRedrivenEventDetails"]["fix"]["correctedState"],
        "Item"
    );
    assert_eq!(api.refusal(REDRIVE, correcting("8")).await, "ExecutionNotRedrivable");
}

#[tokio::test]
async fn a_definition_that_does_not_fit_is_refused_with_the_reason() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let parallel =
        |branches: &[Value]| machine(&[("Both", json!({"Type": "Parallel", "Branches": branches}))]);
    let (good, bad) = (chain(&[("Good", pass(1))]), chain(&[("Bad", work(json!({"fail": "Bug"})))]));
    let machine_arn = api.create("m", &parallel(&[good.clone(), bad.clone()])).await;
    let arn = failed(api, &machine_arn).await;
    let before = api.history(&arn).await;
    let misfits = [
        (
            parallel(&[good.clone(), chain(&[("Renamed", pass(1))])]),
            "'Bad': the new definition has no state of that name",
        ),
        (parallel(&[bad.clone(), good]), "'Bad': the new definition has it in another branch"),
        (parallel(&[bad]), "it has 2 branches, and 1 in the new definition"),
        (machine(&[("Both", pass(1))]), "it is a Parallel state, and a Pass state"),
    ];
    for (definition, reason) in misfits {
        update(api, &machine_arn, &definition).await;
        let request = json!({"executionArn": arn, "fix": {"stateMachineArn": machine_arn}});
        let plan = api.call(PLAN, request.clone()).await;
        assert!(plan["isRedrivable"] == false && text(&plan["reason"]).contains(reason), "{plan}");
        let refusal = api.try_call(REDRIVE, request).await.unwrap_err();
        assert!(refusal.name == "ExecutionNotRedrivable" && refusal.message.contains(reason), "{refusal:?}");
    }
    let other = api.create("other", &machine(&[("Both", pass(1))])).await;
    assert_eq!(
        api.refusal(REDRIVE, json!({"executionArn": arn, "fix": {"stateMachineArn": other}})).await,
        "ValidationException"
    );
    assert_eq!(api.history(&arn).await, before);
}

#[tokio::test]
async fn a_redrive_that_names_its_plan_does_that_or_nothing() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let failing = |error: &str| machine(&[("Call", work(json!({"fail": error})))]);
    let machine_arn = api.create("m", &failing("First")).await;
    let arn = failed(api, &machine_arn).await;
    let request = json!({"executionArn": arn, "fix": {"stateMachineArn": machine_arn}});
    let planned =
        async || with(request.clone(), json!({"planId": api.call(PLAN, request.clone()).await["planId"]}));
    let stale = planned().await;
    update(api, &machine_arn, &failing("Second")).await;
    assert_eq!(api.refusal(REDRIVE, stale).await, "ExecutionNotRedrivable");

    let fresh = planned().await;
    let repeatable = with(fresh.clone(), json!({"clientToken": "once"}));
    let redriven = api.call(REDRIVE, repeatable.clone()).await;
    assert_eq!(api.closed(&arn).await["error"], "Second");
    assert_eq!(api.call(REDRIVE, repeatable).await, redriven);
    assert_eq!(api.refusal(REDRIVE, fresh).await, "ExecutionNotRedrivable");
    assert_eq!(
        api.refusal(REDRIVE, with(request.clone(), json!({"planId": "x"}))).await,
        "ValidationException"
    );
    assert_eq!(api.describe(&arn).await["redriveCount"], 1);
}

#[tokio::test]
async fn a_plan_that_is_cut_short_still_lists_the_item_that_failed() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    // Each item has 41 open states, and the last fails once the others are all waiting.
    let seconds = json!("{% $states.input = 29 ? 1 : 600 %}");
    let branch = |n: u32| {
        let states = json!({
            format!("Wait{n}"): {"Type": "Wait", "Seconds": seconds, "Next": format!("Stop{n}")},
            format!("Stop{n}"): {"Type": "Fail"},
        });
        json!({"StartAt": format!("Wait{n}"), "States": states})
    };
    let item =
        chain(&[("All", json!({"Type": "Parallel", "Branches": (0..40).map(branch).collect::<Vec<_>>()}))]);
    let map = json!({"Type": "Map", "Items": "{% [0..29] %}", "ItemProcessor": item});
    let arn = failed(api, &api.create("m", &machine(&[("Each", map)])).await).await;
    let plan = api.call(PLAN, json!({"executionArn": arn})).await;
    let open = plan["openStates"].as_array().unwrap();
    assert_eq!((open.len(), &plan["openStateCount"]), (1000, &json!(1231)));
    assert!(
        open.iter()
            .any(|state| state["stateName"] == "All" && state["index"] == 29 && state["hasFailed"] == true)
    );
}
