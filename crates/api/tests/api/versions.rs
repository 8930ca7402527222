use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::server::{Server, column, passing};

/// A machine whose versions 1 to `count` output their own numbers.
async fn with_versions(server: &Server, count: u32) -> String {
    let machine = server.create("m", &passing(0)).await;
    for number in 1..=count {
        let update = json!({"stateMachineArn": machine, "definition": passing(number), "publish": true});
        let updated = server.ok("UpdateStateMachine", update).await;
        assert_eq!(updated["stateMachineVersionArn"], format!("{machine}:{number}"));
    }
    machine
}

fn alias(name: &str, machine: &str, weights: &[(u32, u32)]) -> Value {
    let route = |(version, weight): &(u32, u32)| json!({"stateMachineVersionArn": format!("{machine}:{version}"), "weight": weight});
    json!({"name": name, "routingConfiguration": weights.iter().map(route).collect::<Vec<_>>()})
}

#[tokio::test]
async fn a_revision_is_published_once_and_a_number_is_never_reused() {
    let server = Server::start().await;
    let machine = with_versions(&server, 0).await;
    let publish = json!({"stateMachineArn": machine, "revisionId": "INITIAL"});
    let replies = join_all((0..8).map(|_| server.ok("PublishStateMachineVersion", publish.clone()))).await;
    assert!(replies.iter().all(|reply| reply["stateMachineVersionArn"] == format!("{machine}:1")));

    server.ok("DeleteStateMachineVersion", replies[0].clone()).await;
    let again = server.ok("PublishStateMachineVersion", publish.clone()).await;
    assert_eq!(again["stateMachineVersionArn"], format!("{machine}:2"));

    server.ok("UpdateStateMachine", json!({"stateMachineArn": machine, "definition": passing(9)})).await;
    let stale = server.call("PublishStateMachineVersion", publish).await;
    assert_eq!((stale.status, stale.error_name()), (409, "ConflictException"));
    assert_eq!(server.run(&format!("{machine}:2")).await["output"], "0");
    assert_eq!(server.run(&machine).await["output"], "9");
}

#[tokio::test]
async fn an_alias_routes_by_weight() {
    let server = Server::start().await;
    let machine = with_versions(&server, 2).await;
    let live = format!("{machine}:live");
    let outputs = async || {
        let runs = join_all((0..40).map(|_| server.run(&live))).await;
        assert!(runs.iter().all(|run| run["stateMachineAliasArn"] == live));
        let outputs: BTreeSet<_> =
            runs.iter().map(|run| run["output"].as_str().unwrap().to_owned()).collect();
        Vec::from_iter(outputs)
    };
    server.ok("CreateStateMachineAlias", alias("live", &machine, &[(1, 0), (2, 100)])).await;
    assert_eq!(outputs().await, ["2"]);
    let mut update = alias("", &machine, &[(1, 50), (2, 50)]);
    update["stateMachineAliasArn"] = json!(live);
    server.ok("UpdateStateMachineAlias", update).await;
    assert_eq!(outputs().await, ["1", "2"]);

    server.run(&machine).await;
    let listed = server.ok("ListExecutions", json!({"stateMachineArn": live})).await;
    assert_eq!(column(&listed["executions"], "name").len(), 80);
}

#[tokio::test]
async fn an_alias_holds_on_to_its_versions() {
    let server = Server::start().await;
    let machine = with_versions(&server, 2).await;
    let second = server.ok("CreateStateMachineAlias", alias("z", &machine, &[(2, 100)])).await;
    let first = server.ok("CreateStateMachineAlias", alias("a", &machine, &[(1, 100)])).await;
    let list = async |arn: &str| {
        server.ok("ListStateMachineAliases", json!({"stateMachineArn": arn})).await["stateMachineAliases"]
            .take()
    };
    assert_eq!(list(&machine).await, json!([second, first]));
    assert_eq!(list(&format!("{machine}:1")).await, json!([first]));

    let version = json!({"stateMachineVersionArn": format!("{machine}:1")});
    assert_eq!(server.error("DeleteStateMachineVersion", version.clone()).await, "ConflictException");
    server.ok("DeleteStateMachineAlias", first).await;
    server.ok("DeleteStateMachineVersion", version).await;
    assert_eq!(
        server.error("CreateStateMachineAlias", alias("a", &machine, &[(1, 100)])).await,
        "ResourceNotFound"
    );
}

#[tokio::test]
async fn bad_routing_and_too_many_aliases_are_refused() {
    let server = Server::start().await;
    let machine = with_versions(&server, 2).await;
    let mut two_machines = alias("a", &machine, &[(1, 50), (2, 50)]);
    two_machines["routingConfiguration"][1]["stateMachineVersionArn"] = json!(format!("{machine}other:1"));
    for request in [
        two_machines,
        alias("a", &machine, &[]),
        alias("a", &machine, &[(1, 99)]),
        alias("a", &machine, &[(1, 50), (1, 50)]),
        alias("12", &machine, &[(1, 100)]),
    ] {
        assert_eq!(
            server.error("CreateStateMachineAlias", request.clone()).await,
            "ValidationException",
            "{request}"
        );
    }

    for index in 0..100 {
        server.ok("CreateStateMachineAlias", alias(&format!("a{index}"), &machine, &[(1, 100)])).await;
    }
    let refused = server.call("CreateStateMachineAlias", alias("more", &machine, &[(1, 100)])).await;
    assert_eq!((refused.status, refused.error_name()), (402, "ServiceQuotaExceededException"));
}

#[tokio::test]
async fn an_alias_is_changed_or_deleted_only_as_it_was_read() {
    let server = Server::start().await;
    let machine = with_versions(&server, 3).await;
    let created = server.ok("CreateStateMachineAlias", alias("live", &machine, &[(2, 100)])).await;
    let route_to = |version, read_at: &Value| {
        let mut request = alias("", &machine, &[(version, 100)]);
        request["stateMachineAliasArn"] = created["stateMachineAliasArn"].clone();
        request["expectedUpdateDate"] = read_at.clone();
        request
    };
    let rollback = route_to(1, &created["creationDate"]);
    let rolled_back = server.ok("UpdateStateMachineAlias", rollback.clone()).await;
    assert_eq!(server.ok("UpdateStateMachineAlias", rollback).await, rolled_back, "a repeat is harmless");

    for operation in ["UpdateStateMachineAlias", "DeleteStateMachineAlias"] {
        assert_eq!(server.error(operation, route_to(3, &created["creationDate"])).await, "ConflictException");
    }
    assert_eq!(server.run(&format!("{machine}:live")).await["output"], "1");
    server.ok("DeleteStateMachineAlias", route_to(3, &rolled_back["updateDate"])).await;
    assert_eq!(server.error("DescribeStateMachineAlias", created).await, "ResourceNotFound");
}

#[tokio::test]
async fn a_tag_is_changed_or_removed_only_as_it_was_read() {
    let server = Server::start().await;
    let machine = with_versions(&server, 0).await;
    let tags = |key, value| json!([{"key": key, "value": value}]);
    let set = |tags, seen| json!({"resourceArn": machine, "tags": tags, "expected": {"tags": seen}});
    let remove = |seen| json!({"resourceArn": machine, "tagKeys": ["team"], "expected": {"tags": seen}});
    server.ok("TagResource", set(tags("team", "shop"), json!([]))).await;
    server.ok("TagResource", set(tags("tier", "1"), json!([]))).await;

    for stale in [json!([]), tags("team", "bank")] {
        let refused = server.error("TagResource", set(tags("team", "post"), stale.clone())).await;
        assert_eq!(refused, "ConflictException");
        assert_eq!(server.error("UntagResource", remove(stale)).await, "ConflictException");
    }
    server.ok("UntagResource", remove(tags("team", "shop"))).await;
    let left = server.ok("ListTagsForResource", json!({"resourceArn": machine})).await;
    assert_eq!(left["tags"], tags("tier", "1"));
}

#[tokio::test]
async fn of_updates_that_expect_one_revision_only_one_is_made() {
    let server = Server::start().await;
    let machine = with_versions(&server, 0).await;
    let update = |number: usize, expected: &Value| json!({"stateMachineArn": machine, "definition": passing(number), "expectedRevisionId": expected, "publish": true});
    let initial = json!("INITIAL");
    let replies =
        join_all((1..=8).map(|number| server.call("UpdateStateMachine", update(number, &initial)))).await;
    assert_eq!(replies.iter().filter(|reply| reply.error_name() == "ConflictException").count(), 7);
    let winner = replies.iter().position(|reply| reply.status == 200).unwrap();
    assert_eq!(server.run(&machine).await["output"], (winner + 1).to_string());

    let made = &replies[winner].body;
    assert_eq!(
        &server.ok("UpdateStateMachine", update(winner + 1, &initial)).await,
        made,
        "a repeat is harmless"
    );
    let next = server.ok("UpdateStateMachine", update(9, &made["revisionId"])).await;
    assert_eq!(next["stateMachineVersionArn"], format!("{machine}:2"));
}
