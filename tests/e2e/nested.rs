//! Workflows that start workflows.

use futures_util::future::join_all;
use serde_json::{Value, json};
use stepwell_harness::{Api, ROLE_ARN, Store, history, output_of, text};

use crate::definitions::{callback, chain, child, machine, pass, service, task, with};
use crate::serving;

on_both_stores!(
    sync_gives_json_text_and_sync_2_gives_values,
    a_failed_child_fails_the_task,
    an_express_child_is_waited_for_and_stopped,
    a_stop_reaches_the_descendants_that_are_waited_for,
    a_child_can_answer_its_parents_token,
);

async fn run_parent(api: &Api, name: &str, state: Value, input: &Value) -> Value {
    let machine_arn = api.create(name, &machine(&[("Child", state)])).await;
    api.closed(&api.start(&machine_arn, name, input).await).await
}

async fn only_execution(api: &Api, machine_arn: &str) -> String {
    let [execution] = api.executions(machine_arn).await.try_into().unwrap();
    text(&execution["executionArn"])
}

async fn sync_gives_json_text_and_sync_2_gives_values(store: Store) {
    let (_deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let child_arn =
        api.create("double", &machine(&[("Double", pass("{% {'n': $states.input.n * 2} %}"))])).await;
    let input = json!({"n": 21});

    let as_text = output_of(&run_parent(api, "text", child(&child_arn, ".sync"), &input).await);
    assert_eq!([&as_text["Input"], &as_text["Output"]], [r#"{"n":21}"#, r#"{"n":42}"#]);
    let as_values = output_of(&run_parent(api, "values", child(&child_arn, ".sync:2"), &input).await);
    assert_eq!([&as_values["Input"], &as_values["Output"]], [&input, &json!({"n": 42})]);
}

async fn a_failed_child_fails_the_task(store: Store) {
    let (_deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let child_arn = api.create("child", &machine(&[("Work", task("work"))])).await;

    let parent =
        run_parent(api, "parent", child(&child_arn, ".sync:2"), &json!({"fail": "OutOfStock"})).await;
    assert_eq!(parent["error"], "States.TaskFailed");
    let cause: Value = serde_json::from_str(&text(&parent["cause"])).unwrap();
    assert_eq!([&cause["Status"], &cause["Error"]], ["FAILED", "OutOfStock"]);
}

async fn an_express_child_is_waited_for_and_stopped(store: Store) {
    let (deployment, server) = serving(store, &["--max-active-executions", "4"]).await;
    let api = &server.api;
    let child_arn = api.create_of_type("EXPRESS", "quick", &machine(&[("Work", task("work"))])).await;
    let awaited = child(&child_arn, ".sync:2");
    assert_eq!(output_of(&run_parent(api, "good", awaited.clone(), &json!([1])).await)["Output"], json!([1]));
    assert_eq!(
        run_parent(api, "bad", awaited.clone(), &json!({"fail": "No"})).await["error"],
        "States.TaskFailed"
    );

    // Two children that ran on would leave no room for a third.
    let parent_arn = api.create("stopped", &machine(&[("Child", awaited)])).await;
    for number in 0..3 {
        let execution_arn = api.start(&parent_arn, &number.to_string(), &json!({"gate": "never"})).await;
        deployment.functions.nth_call(2 + number).await;
        api.call("StopExecution", json!({"executionArn": execution_arn})).await;
    }
}

async fn a_stop_reaches_the_descendants_that_are_waited_for(store: Store) {
    let (deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let waiting = machine(&[("Approve", callback())]);
    let detached = api.create("detached", &waiting).await;
    let grandchild = api.create("grandchild", &waiting).await;
    let awaited = api.create("awaited", &machine(&[("Await", child(&grandchild, ".sync"))])).await;
    let states = [("Detach", child(&detached, "")), ("Await", child(&awaited, ".sync:2"))];
    let parent_arn = api.start(&api.create("parent", &machine(&states)).await, "one", &json!({})).await;
    deployment.functions.nth_call(1).await;

    api.call("StopExecution", json!({"executionArn": parent_arn})).await;
    for machine_arn in [awaited, grandchild] {
        let execution_arn = only_execution(api, &machine_arn).await;
        assert_eq!(api.closed(&execution_arn).await["status"], "ABORTED");
        history::assert_complete(&api.history(&execution_arn).await);
    }
    assert_eq!(api.describe(&only_execution(api, &detached).await).await["status"], "RUNNING");
}

async fn a_child_can_answer_its_parents_token(store: Store) {
    let (deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let child_arn = api.create("child", &machine(&[("Work", task("work"))])).await;
    let arguments =
        json!({"StateMachineArn": child_arn, "Input": {"token": "{% $states.context.Task.Token %}"}});
    let state = with(child(&child_arn, ".waitForTaskToken"), json!({"Arguments": arguments}));
    let parent_arn =
        api.start(&api.create("parent", &machine(&[("Child", state)])).await, "one", &json!({})).await;

    let token = &deployment.functions.nth_call(0).await.payload["token"];
    output_of(&api.closed(&only_execution(api, &child_arn).await).await);
    api.call("SendTaskSuccess", json!({"taskToken": token, "output": "7"})).await;
    assert_eq!(output_of(&api.closed(&parent_arn).await), 7);
}

/// An Express machine that calls itself with one less than its input, and at 0 calls Step Functions.
async fn create_countdown(api: &Api) -> String {
    let own_arn = "{% $states.context.StateMachine.Id %}";
    let again = json!({"StateMachineArn": own_arn, "Input": "{% $string($states.input - 1) %}"});
    let caught =
        json!([{"ErrorEquals": ["States.ALL"], "Next": "Done", "Output": "{% $states.errorOutput.Cause %}"}]);
    let states = json!({
        "Test": {"Type": "Choice", "Choices": [{"Condition": "{% $states.input > 0 %}", "Next": "Again"}], "Default": "List"},
        "Again": with(
            service("aws-sdk:sfn:startSyncExecution", again),
            json!({"Output": "{% $parse($states.result.Output) %}", "Catch": caught, "Next": "Done"}),
        ),
        "List": with(service("aws-sdk:sfn:listActivities", json!({})), json!({"Output": "bottom", "Next": "Done"})),
        "Done": {"Type": "Succeed"},
    });
    let definition = json!({"QueryLanguage": "JSONata", "StartAt": "Test", "States": states});
    api.create_of_type("EXPRESS", "countdown", &definition).await
}

#[tokio::test]
async fn parents_that_wait_hold_nothing_that_their_children_need() {
    let (_deployment, server) = serving(Store::Sqlite, &["--call-concurrency", "2"]).await;
    let api = &server.api;
    let arguments = json!({"StateMachineArn": create_countdown(api).await, "Input": "3"});
    let direct = service("aws-sdk:sfn:startSyncExecution", arguments);
    let tested = with(direct.clone(), json!({"QueryLanguage": "JSONata", "End": true})).to_string();
    let test = service("aws-sdk:sfn:testState", json!({"Definition": tested, "RoleArn": ROLE_ARN}));
    let output = json!({"Output": "{% $states.result.Output %}"});
    for (name, state) in [("direct", direct), ("tested", test)] {
        let machine_arn = api.create(name, &machine(&[("Child", with(state, output.clone()))])).await;
        let run = async |number: u32| {
            api.closed(&api.start(&machine_arn, &number.to_string(), &json!({})).await).await
        };
        for parent in join_all((0..6).map(run)).await {
            assert!(text(&output_of(&parent)).contains("bottom"), "{parent}");
        }
    }
}

#[tokio::test]
async fn endless_recursion_ends() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let start = json!({"stateMachineArn": create_countdown(&server.api).await, "input": "1000000"});
    let cause = text(&output_of(&server.api.call("StartSyncExecution", start).await));
    assert!(cause.contains("nested 1000 deep"), "{cause}");
}

#[tokio::test]
async fn a_long_poll_for_an_activity_holds_up_no_other_call() {
    let (_deployment, server) = serving(Store::Sqlite, &["--call-concurrency", "1"]).await;
    let api = &server.api;
    let activity_arn = &api.call("CreateActivity", json!({"name": "pack"})).await["activityArn"];
    let packing_arn =
        api.create("packing", &machine(&[("Pack", json!({"Type": "Task", "Resource": activity_arn}))])).await;
    let poll = service("aws-sdk:sfn:getActivityTask", json!({"ActivityArn": activity_arn}));
    let start = service("aws-sdk:sfn:startExecution", json!({"StateMachineArn": packing_arn, "Input": "7"}));
    let both =
        json!({"Type": "Parallel", "Branches": [chain(&[("Poll", poll)]), chain(&[("Start", start)])]});
    assert_eq!(output_of(&run_parent(api, "both", both, &json!({})).await)[0]["Input"], "7");
}

#[tokio::test]
async fn a_map_run_leaves_its_children_room_on_a_small_node() {
    let (_deployment, server) = serving(Store::Sqlite, &["--max-active-executions", "2"]).await;
    let config = json!({"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}});
    let items = json!([1, 2, 3, 4, 5, 6, 7, 8]);
    let map = json!({"Type": "Map", "Items": items, "ItemProcessor": with(chain(&[("Work", task("work"))]), config)});
    assert_eq!(output_of(&run_parent(&server.api, "map", map, &json!({})).await), items);
}
