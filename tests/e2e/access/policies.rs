//! Policies against real machines: resources, qualifiers and tags.

use serde_json::{Value, json};
use stepwell_harness::{ROLE_ARN, text};

use super::{STATES, add_principal, allow, as_principal, deny, guarded, outcome};
use crate::definitions::{machine, pass, with};

const DENIED: &str = "AccessDeniedException";

fn failing() -> Value {
    json!({"StartAt": "Fail", "States": {"Fail": {"Type": "Fail"}}})
}

fn when(statement: Value, condition: Value) -> Value {
    with(statement, json!({"Condition": condition}))
}

#[tokio::test]
async fn a_policy_for_redrive_alone_allows_exactly_that() {
    let deployment = guarded().await;
    let executions = "arn:aws:states:us-east-2:123456789012:execution:myStateMachine:*";
    add_principal(&deployment, "support", &[allow("states:RedriveExecution", executions)]);
    let server = deployment.start(&["--region", "us-east-2"]).await;
    let (admin, support) = (as_principal(&server, "admin"), as_principal(&server, "support"));
    let mut requests = Vec::new();
    for name in ["myStateMachine", "myStateMachine2"] {
        let arn = admin.start(&admin.create(name, &failing()).await, "one", &json!({})).await;
        requests.push(json!({"executionArn": arn}));
    }
    assert_eq!(outcome(&support, "RedriveExecution", requests[0].clone()).await, "ok");
    assert_eq!(outcome(&support, "RedriveExecution", requests[1].clone()).await, DENIED);
    for operation in ["DescribeExecution", "StopExecution", "Stepwell.RedriveOntoFix", "Stepwell.PlanRedrive"]
    {
        assert_eq!(outcome(&support, operation, requests[0].clone()).await, DENIED);
    }
}

#[tokio::test]
async fn a_qualifier_narrows_a_machine_to_an_alias() {
    let deployment = guarded().await;
    let arn = format!("{STATES}:stateMachine:orders");
    let only_live = json!({"ForAnyValue:StringEquals": {"states:StateMachineQualifier": "live"}});
    add_principal(&deployment, "shop", &[when(allow("states:StartExecution", arn.as_str()), only_live)]);
    let server = deployment.start(&[]).await;
    let admin = as_principal(&server, "admin");
    admin.create("orders", &machine(&[("A", pass(1))])).await;
    admin.call("PublishStateMachineVersion", json!({"stateMachineArn": arn})).await;
    let routes = json!([{"stateMachineVersionArn": format!("{arn}:1"), "weight": 100}]);
    admin.call("CreateStateMachineAlias", json!({"name": "live", "routingConfiguration": routes})).await;
    for (suffix, expected) in [(":live", "ok"), (":1", DENIED), ("", DENIED)] {
        let request = json!({"stateMachineArn": format!("{arn}{suffix}")});
        assert_eq!(
            outcome(&as_principal(&server, "shop"), "StartExecution", request).await,
            expected,
            "{suffix}"
        );
    }
}

#[tokio::test]
async fn creating_with_tags_needs_the_right_to_tag() {
    let deployment = guarded().await;
    add_principal(&deployment, "maker", &[allow("*", "*"), deny("states:TagResource", "*")]);
    let server = deployment.start(&[]).await;
    let machine = json!({"name": "m", "definition": failing().to_string(), "roleArn": ROLE_ARN});
    for (operation, request) in [("CreateStateMachine", machine), ("CreateActivity", json!({"name": "a"}))] {
        let tagged = with(request.clone(), json!({"tags": [{"key": "team", "value": "red"}]}));
        assert_eq!(outcome(&as_principal(&server, "maker"), operation, tagged).await, DENIED);
        assert_eq!(outcome(&as_principal(&server, "maker"), operation, request).await, "ok");
    }
}

#[tokio::test]
async fn tags_keep_teams_apart() {
    let deployment = guarded().await;
    let statements = [
        when(
            allow("states:CreateStateMachine", "*"),
            json!({"StringEquals": {"aws:RequestTag/team": "red"}}),
        ),
        when(allow("states:*", "*"), json!({"StringEquals": {"aws:ResourceTag/team": "red"}})),
        when(deny("states:UntagResource", "*"), json!({"ForAnyValue:StringEquals": {"aws:TagKeys": "team"}})),
        allow("iam:PassRole", ROLE_ARN),
    ];
    add_principal(&deployment, "red", &statements);
    let server = deployment.start(&[]).await;
    let (admin, red) = (as_principal(&server, "admin"), as_principal(&server, "red"));
    let tags = |team: &str| json!([{"key": "team", "value": team}]);
    let creation = |team| json!({"name": team, "definition": failing().to_string(), "roleArn": ROLE_ARN, "tags": tags(team)});
    assert_eq!(outcome(&red, "CreateStateMachine", creation("blue")).await, DENIED);
    let own = text(&red.call("CreateStateMachine", creation("red")).await["stateMachineArn"]);
    let other = text(&admin.call("CreateStateMachine", creation("blue")).await["stateMachineArn"]);

    let own_execution = red.start(&own, "one", &json!({})).await;
    assert_eq!(red.closed(&own_execution).await["status"], "FAILED");
    let others_execution = json!({"executionArn": admin.start(&other, "one", &json!({})).await});
    assert_eq!(outcome(&red, "DescribeExecution", others_execution.clone()).await, DENIED);
    assert_eq!(
        outcome(&red, "UntagResource", json!({"resourceArn": own, "tagKeys": ["team"]})).await,
        DENIED
    );
    assert_eq!(
        outcome(&red, "Stepwell.SearchExecutions", json!({"filter": {"stateMachineArn": own}})).await,
        "ok"
    );
    assert_eq!(outcome(&red, "Stepwell.SearchExecutions", json!({})).await, DENIED);

    admin.call("TagResource", json!({"resourceArn": other, "tags": tags("red")})).await;
    assert_eq!(outcome(&red, "DescribeExecution", others_execution).await, "ok");
}

#[tokio::test]
async fn bulk_jobs_reach_and_show_only_what_the_caller_may() {
    let deployment = guarded().await;
    let own = [format!("{STATES}:stateMachine:own"), format!("{STATES}:execution:own:*")];
    add_principal(&deployment, "team", &[allow("states:*", json!(own)), allow("states:ListBulkJobs", "*")]);
    let server = deployment.start(&[]).await;
    let (admin, team) = (as_principal(&server, "admin"), as_principal(&server, "team"));
    let job = |arn: Option<String>| json!({"action": "REDRIVE", "filter": {"stateMachineArn": arn}});
    let (own, other) = (admin.create("own", &failing()).await, admin.create("other", &failing()).await);
    assert_eq!(outcome(&team, "Stepwell.StartBulkJob", job(None)).await, DENIED);
    let theirs = admin.call("Stepwell.StartBulkJob", job(Some(other))).await;
    let ours = team.call("Stepwell.StartBulkJob", job(Some(own))).await;
    assert_eq!(ours["job"]["requestedBy"], "team");

    let listed = team.list("Stepwell.ListBulkJobs", json!({}), "jobs").await;
    assert_eq!(listed.iter().map(|job| &job["jobId"]).collect::<Vec<_>>(), [&ours["job"]["jobId"]]);
    assert_eq!(
        outcome(&team, "Stepwell.CancelBulkJob", json!({"jobId": theirs["job"]["jobId"]})).await,
        DENIED
    );
}

#[tokio::test]
async fn a_team_lists_and_searches_what_it_may_describe() {
    let deployment = guarded().await;
    let named = ["stateMachine", "activity"].map(|kind| format!("{STATES}:{kind}:*-ours"));
    let tagged = when(allow("states:*", "*"), json!({"StringEquals": {"aws:ResourceTag/team": "red"}}));
    add_principal(&deployment, "team", &[allow("states:*", json!(named)), tagged]);
    add_principal(&deployment, "reader", &[allow("states:Describe*", "*")]);
    let server = deployment.start(&[]).await;
    let (admin, team) = (as_principal(&server, "admin"), as_principal(&server, "team"));
    for name in ["a", "b", "c-ours", "d", "e", "f-tagged", "g"] {
        let arn = admin.create(name, &failing()).await;
        admin.closed(&admin.start(&arn, name, &json!({})).await).await;
        admin.call("CreateActivity", json!({"name": name})).await;
    }
    let tags = json!([{"key": "team", "value": "red"}]);
    admin
        .call("TagResource", json!({"resourceArn": format!("{STATES}:stateMachine:f-tagged"), "tags": tags}))
        .await;

    let visible = json!({"onlyVisible": true, "maxResults": 1});
    let lists = [
        ("ListStateMachines", "stateMachines", "/name", vec!["c-ours", "f-tagged"]),
        ("ListActivities", "activities", "/name", vec!["c-ours"]),
        ("Stepwell.SearchExecutions", "executions", "/execution/name", vec!["f-tagged", "c-ours"]),
        ("Stepwell.ListQueues", "queues", "/name", vec!["c-ours"]),
        ("Stepwell.ListBulkJobs", "jobs", "/jobId", vec![]),
    ];
    for (operation, member, name, expected) in lists {
        assert_eq!(outcome(&team, operation, json!({})).await, DENIED);
        let items = team.list(operation, visible.clone(), member).await;
        assert_eq!(items.iter().map(|item| text(item.pointer(name).unwrap())).collect::<Vec<_>>(), expected);
    }
    let others =
        json!({"onlyVisible": true, "filter": {"stateMachineArn": format!("{STATES}:stateMachine:a")}});
    assert_eq!(outcome(&team, "Stepwell.SearchExecutions", others).await, DENIED);
    assert_eq!(outcome(&as_principal(&server, "reader"), "Stepwell.SearchExecutions", visible).await, DENIED);
    let failed_examples = async |api: &stepwell_harness::Api| {
        let request = json!({"stateMachineArn": format!("{STATES}:stateMachine:c-ours")});
        api.call("Stepwell.DescribeInsights", request).await["failed"].as_array().unwrap().len()
    };
    assert_eq!(
        [failed_examples(&team).await, failed_examples(&as_principal(&server, "reader")).await],
        [1, 0]
    );

    let url = server.api.url().await;
    for name in ["list", "search"] {
        let mut command = deployment.stepwell(&[name, "--server", &url]);
        command.env("STEPWELL_TOKEN", "team-token");
        let printed = stepwell_harness::run(command).await.success();
        assert!(printed.contains("c-ours") && printed.trim().lines().count() == 3, "{printed}");
    }
}
