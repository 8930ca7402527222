//! With access control on, a role that has no table grants nothing, and what is stored waits for one.

use serde_json::{Value, json};
use stepwell_harness::{Api, Deployment, ROLE_ARN, Server, Store, eventually, output_of, run, text, until};

use super::{add_principal, allow, as_principal, configure, deny, guarded, outcome, write_policy};
use crate::definitions::{chain, child, machine, pass, service, task, with};
use crate::deployment;

const TYPO: &str = "arn:aws:iam::123456789012:role/team-typo";
const TYPO_TABLE: &str = "[roles.team-typo]\npolicy = \"team-typo.json\"";
const DENIED: &str = "AccessDeniedException";

fn creation(name: &str, role_arn: &str, definition: &Value) -> Value {
    json!({"name": name, "roleArn": role_arn, "definition": definition.to_string()})
}

fn assuming(role_arn: &str) -> Value {
    with(task("work"), json!({"Credentials": {"RoleArn": role_arn}}))
}

fn distributed(execution_type: &str, state: Value) -> Value {
    let config = json!({"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": execution_type}});
    json!({"Type": "Map", "ItemProcessor": with(chain(&[("Row", state)]), config)})
}

async fn create(api: &Api, request: Value) -> String {
    text(&api.call("CreateStateMachine", request).await["stateMachineArn"])
}

async fn problems(api: &Api) -> String {
    let cluster = api.call("Stepwell.DescribeCluster", json!({})).await;
    Vec::from_iter(cluster["problems"].as_array().into_iter().flatten().map(text)).join("\n")
}

/// Restarts an open node with the principal `admin`, and no table for any role.
async fn turn_on_access_control(deployment: &Deployment, server: &mut Server) -> Api {
    add_principal(deployment, "admin", &[allow("*", "*")]);
    server.restart().await;
    as_principal(server, "admin")
}

#[tokio::test]
async fn nothing_new_may_use_one() {
    let deployment = guarded().await;
    add_principal(
        &deployment,
        "team",
        &[allow("*", "*"), deny("*", "arn:aws:states:*:*:stateMachine:payroll")],
    );
    let server = deployment.start(&[]).await;
    let (admin, team) = (as_principal(&server, "admin"), as_principal(&server, "team"));
    let payroll = admin.create("payroll", &machine(&[("A", pass(1))])).await;
    let deleting = service("aws-sdk:sfn:deleteStateMachine", json!({"StateMachineArn": payroll}));
    let own = team.create("own", &machine(&[("A", pass(1))])).await;
    let alone =
        |state: &Value| with(state.clone(), json!({"QueryLanguage": "JSONata", "End": true})).to_string();
    let with_credentials = machine(&[("Work", assuming(TYPO))]);

    for (operation, request) in [
        ("CreateStateMachine", creation("new", TYPO, &machine(&[("Delete", deleting.clone())]))),
        ("CreateStateMachine", creation("new", ROLE_ARN, &with_credentials)),
        ("UpdateStateMachine", json!({"stateMachineArn": own, "roleArn": TYPO})),
        ("UpdateStateMachine", json!({"stateMachineArn": own, "definition": with_credentials.to_string()})),
        ("TestState", json!({"definition": alone(&deleting), "roleArn": TYPO})),
        ("TestState", json!({"definition": alone(&assuming(TYPO)), "roleArn": ROLE_ARN})),
    ] {
        let error = team.try_call(operation, request.clone()).await.unwrap_err();
        assert!(error.name == DENIED && error.message.contains(TYPO_TABLE), "{request}: {error:?}");
    }
    let computed = assuming(&format!("{{% '{TYPO}' %}}"));
    let tested = team.call("TestState", json!({"definition": alone(&computed), "roleArn": ROLE_ARN})).await;
    assert_eq!(tested["error"], "States.Permissions");
    assert_eq!(deployment.functions.call_count(), 0);
    assert_eq!(admin.list("ListStateMachines", json!({}), "stateMachines").await.len(), 2);

    configure(&deployment, "[roles.'*']\npolicy = 'team.json'");
    eventually("the table for every other role", || async {
        let request = creation("new", TYPO, &machine(&[("Delete", deleting.clone())]));
        (outcome(&team, "CreateStateMachine", request).await == "ok").then_some(())
    })
    .await;
    let execution_arn = team.start(&own.replace(":own", ":new"), "one", &json!({})).await;
    assert_eq!(team.closed(&execution_arn).await["error"], "States.Permissions");
}

#[tokio::test]
async fn stored_machines_wait_and_say_why_until_the_table_is_added() {
    let deployment = deployment(Store::Postgres).await;
    configure(&deployment, "[buckets.files]\nurl = 'file:files'");
    deployment.write("files/rows.json", "[1, 2]");
    let mut server = deployment.start(&[]).await;
    let api = &server.api;
    let payroll = api.create("payroll", &machine(&[("A", pass(1))])).await;
    let reader = json!({"ItemReader": {
        "Resource": "arn:aws:states:::s3:getObject", "Arguments": {"Bucket": "files", "Key": "rows.json"}, "ReaderConfig": {"InputType": "JSON"},
    }});
    let timeout = |seconds: u32| json!({"TimeoutSeconds": seconds});
    let mut arns = Vec::new();
    for (name, definition) in [
        ("timed", with(machine(&[("Work", with(task("work"), timeout(3)))]), timeout(3))),
        ("parent", machine(&[("Start", child(&payroll, ".sync:2"))])),
        ("reading", machine(&[("Rows", with(distributed("EXPRESS", task("work")), reader))])),
        ("describing", machine(&[("Look", service("aws-sdk:sfn:listStateMachines", json!({})))])),
    ] {
        arns.push(create(api, creation(name, TYPO, &definition)).await);
    }
    let express =
        with(creation("express", TYPO, &machine(&[("Work", task("work"))])), json!({"type": "EXPRESS"}));
    let express = create(api, express).await;
    let clock = json!({"Type": "Wait", "Seconds": 4});
    let clock = create(api, creation("clock", TYPO, &machine(&[("Pause", clock)]))).await;

    let api = turn_on_access_control(&deployment, &mut server).await;
    let mut executions = Vec::new();
    for arn in &arns {
        executions.push(api.start(arn, "one", &json!({})).await);
    }
    api.start(&express, "one", &json!({"from": "express"})).await;
    assert_eq!(outcome(&api, "StartSyncExecution", json!({"stateMachineArn": express})).await, DENIED);
    output_of(&api.closed(&api.start(&clock, "past-the-timeouts", &json!({})).await).await);
    for arn in &executions {
        let execution = api.describe(arn).await;
        assert_eq!(execution["status"], "RUNNING", "{execution}");
        assert!(text(&execution["cause"]).contains(TYPO_TABLE), "{execution}");
    }
    assert_eq!((deployment.functions.call_count(), api.executions(&payroll).await.len()), (0, 0));

    let mut status = deployment.stepwell(&["status", "--server", &api.url().await]);
    status.env("STEPWELL_TOKEN", "admin-token");
    let migrate =
        deployment.stepwell(&["migrate", "--database-url", deployment.database_url.as_ref().unwrap()]);
    until("the log", || server.log().contains("[roles.test]")).await;
    for report in [run(status).await.stdout, run(migrate).await.success(), server.log()] {
        for phrase in ["[roles.team-typo]", "team-typo.json", "describing, express", "[roles.test]"] {
            assert!(report.contains(phrase), "no {phrase} in {report}");
        }
    }

    write_policy(&deployment, "team-typo", &[allow("*", "*")]);
    configure(&deployment, TYPO_TABLE);
    for arn in &executions {
        let execution = api.closed(arn).await;
        assert_eq!((&execution["status"], execution.get("cause")), (&json!("SUCCEEDED"), None));
    }
    until("the Express run", || deployment.functions.calls_with("from", "express").len() == 1).await;
    assert!(!problems(&api).await.contains("team-typo"));
}

#[tokio::test]
async fn a_computed_role_waits_and_is_reported() {
    let deployment = guarded().await;
    let server = deployment.start(&[]).await;
    let api = as_principal(&server, "admin");
    let arn = api.create("tenants", &machine(&[("Work", assuming("{% $states.input %}"))])).await;
    assert_eq!(
        api.closed(&api.start(&arn, "no-role", &json!("text")).await).await["error"],
        "States.Permissions"
    );

    let execution_arn = api.start(&arn, "one", &json!(TYPO)).await;
    eventually("the report", || async { problems(&api).await.contains(TYPO_TABLE).then_some(()) }).await;
    assert!(text(&api.describe(&execution_arn).await["cause"]).contains(TYPO_TABLE));
    assert_eq!(deployment.functions.call_count(), 0);

    write_policy(&deployment, "team-typo", &[allow("lambda:InvokeFunction", "*")]);
    configure(&deployment, TYPO_TABLE);
    assert_eq!(output_of(&api.closed(&execution_arn).await), TYPO);
}

#[tokio::test]
async fn a_computed_role_that_may_not_be_assumed_is_denied_at_once() {
    let deployment = guarded().await;
    write_policy(&deployment, "test", &[allow("lambda:InvokeFunction", "*")]);
    let server = deployment.start(&[]).await;
    let api = as_principal(&server, "admin");
    let arn = api.create("tenants", &machine(&[("Work", assuming("{% $states.input %}"))])).await;
    assert_eq!(api.closed(&api.start(&arn, "one", &json!(TYPO)).await).await["error"], "States.Permissions");
}

#[tokio::test]
async fn express_children_that_wait_outlast_the_timeout_and_end_with_their_run() {
    let deployment = deployment(Store::Sqlite).await;
    configure(&deployment, "[roles.test]\npolicy = 'test.json'");
    write_policy(&deployment, "test", &[allow("*", "*")]);
    let mut server = deployment.start(&[]).await;
    let rows = machine(&[("Rows", distributed("EXPRESS", assuming(TYPO)))]);
    let arn = server.api.create("rows", &with(rows, json!({"TimeoutSeconds": 1}))).await;
    let clock =
        server.api.create("clock", &machine(&[("Pause", json!({"Type": "Wait", "Seconds": 3}))])).await;

    let api = turn_on_access_control(&deployment, &mut server).await;
    let execution_arn = api.start(&arn, "one", &json!([1, 2])).await;
    api.closed(&api.start(&clock, "past-the-timeout", &json!({})).await).await;
    assert!(text(&api.describe(&execution_arn).await["cause"]).contains(TYPO_TABLE));
    let execution = json!({"executionArn": execution_arn});
    let run =
        json!({"mapRunArn": api.call("ListMapRuns", execution.clone()).await["mapRuns"][0]["mapRunArn"]});
    let described = async || api.call("DescribeMapRun", run.clone()).await;
    eventually("the children", || async {
        (described().await["executionCounts"]["running"] == 2).then_some(())
    })
    .await;
    api.call("StopExecution", execution).await;
    eventually("the run to end", || async { (described().await["status"] == "ABORTED").then_some(()) }).await;
    assert_eq!(described().await["executionCounts"]["aborted"], 2);
    assert_eq!(deployment.functions.call_count(), 0);
}

#[tokio::test]
async fn a_redrive_does_not_move_onto_one() {
    let deployment = deployment(Store::Sqlite).await;
    let mut server = deployment.start(&[]).await;
    let api = &server.api;
    let arn = api.create("m", &machine(&[("Work", task("work"))])).await;
    let execution_arn = api.start(&arn, "one", &json!({"fail": "Broken"})).await;
    api.closed(&execution_arn).await;
    api.call("UpdateStateMachine", json!({"stateMachineArn": arn, "roleArn": TYPO})).await;

    let api = turn_on_access_control(&deployment, &mut server).await;
    let request = json!({"executionArn": execution_arn, "fix": {"stateMachineArn": arn}});
    assert_eq!(outcome(&api, "Stepwell.RedriveOntoFix", request).await, DENIED);
    assert_eq!(api.describe(&execution_arn).await["status"], "FAILED");
}

#[tokio::test]
async fn run_keeps_to_the_role_and_needs_no_secret_of_a_caller() {
    let deployment = deployment(Store::Sqlite).await;
    deployment.write("work.json", machine(&[("Work", task("work"))]).to_string());
    write_policy(&deployment, "nothing", &[deny("*", "*")]);
    write_policy(&deployment, "all", &[allow("*", "*")]);
    configure(&deployment, "[roles.stepwell]\npolicy = 'nothing.json'\n[roles.free]\npolicy = 'all.json'");
    let run_as = |role: &[&str]| run(deployment.stepwell(&[&["run", "work.json"], role].concat()));
    run_as(&[]).await.assert_fails_saying(&["States.Permissions"]);

    configure(&deployment, "[[principals]]\nname = 'ci'\ntoken_env = 'UNSET'\npolicy = 'all.json'");
    run_as(&["--role", "team-typo"]).await.assert_fails_saying(&["[roles.team-typo]"]);
    assert_eq!(deployment.functions.call_count(), 0);
    run_as(&["--role", "free"]).await.success();
}
