//! Upgrading a loaded cluster from the last release to this tree, one node at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use stepwell_harness::{ROLE_ARN, Signal, eventually, run, until};
use tokio::time::sleep;

use super::checker::check;
use super::clients::Clients;
use super::cluster::{Cluster, LEASE};
use super::machines::Machine;

const NEW: &str = env!("CARGO_BIN_EXE_stepwell");

/// Stops a node as a supervisor would, starts `binary` in its place, and lets the cluster work for a while.
async fn replace(cluster: &Cluster, node: usize, binary: &str) {
    let mut server = cluster.nodes[node].lock().await;
    server.signal(Signal::TERM);
    assert!(server.exit_status().await.success());
    server.restart_as(cluster.node_command(binary, node)).await;
    sleep(LEASE * 2).await;
}

async fn describe(cluster: &Cluster) -> Value {
    cluster.apis[0].call("Stepwell.DescribeCluster", json!({})).await
}

/// The old release cannot compile this definition.
async fn create_with_new_syntax(cluster: &Cluster) -> Result<Value, String> {
    let definition =
        json!({"StartAt": "A", "States": {"A": {"Type": "Pass", "Parameters": [], "End": true}}});
    let request = json!({"name": "new-syntax", "definition": definition.to_string(), "roleArn": ROLE_ARN});
    cluster.apis[0].try_call("CreateStateMachine", request).await.map_err(|refusal| refusal.message)
}

/// `make upgrade-test` runs it.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the released binary"]
async fn a_loaded_cluster_rolls_from_the_last_release() {
    let old = crate::released_binary();
    let cluster = Arc::new(Cluster::start_on(&old).await);
    let (clients, is_over) =
        (Clients::start(&cluster, Duration::from_secs(90)).await, AtomicBool::new(false));
    let load = async {
        let mut dice = StdRng::seed_from_u64(1);
        while !is_over.load(Ordering::Relaxed) {
            clients.submit(*Machine::MIX.choose(&mut dice).unwrap(), &mut dice).await;
            sleep(Duration::from_millis(20)).await;
        }
    };
    let roll = async {
        sleep(LEASE * 2).await;
        let migrate = cluster.deployment.stepwell(&["migrate", "--database-url", &cluster.proxies[0].url()]);
        run(migrate).await.success();
        replace(&cluster, 0, NEW).await;
        replace(&cluster, 2, NEW).await;
        // An old node comes back from a crash, and a new one is rolled back, on the migrated schema.
        cluster.nodes[3].lock().await.restart().await;
        replace(&cluster, 2, &old).await;
        for node in [2, 1, 3] {
            replace(&cluster, node, NEW).await;
        }
        let mixed = describe(&cluster).await;
        assert_eq!(mixed["clusterVersion"], 1);
        assert!(mixed["problems"].to_string().contains("These run an older release"), "{mixed}");
        let refusal = create_with_new_syntax(&cluster).await.unwrap_err();
        assert!(refusal.contains("These run an older release"), "{refusal}");
        let tagging = json!({"resourceArn": Machine::Express.arn(), "tags": [{"key": "stepwell:history", "value": "failed"}]});
        assert_eq!(cluster.apis[0].refusal("TagResource", tagging).await, "ValidationException");

        let mut last = cluster.nodes[4].lock().await;
        last.signal(Signal::STOP);
        eventually("the version to rise", || async {
            (describe(&cluster).await["clusterVersion"] == 2).then_some(())
        })
        .await;
        create_with_new_syntax(&cluster).await.unwrap();
        sleep(LEASE * 2).await;
        last.signal(Signal::CONT);
        until("the database to refuse the old node", || last.log().contains("moved on to a newer release"))
            .await;
        sleep(LEASE * 2).await;
        assert_eq!(last.api.probe("/readyz").await.unwrap(), 503);
        let risen = describe(&cluster).await;
        assert!(risen["nodes"].as_array().unwrap().iter().all(|node| node["format"] == 2), "{risen}");
        run(cluster.node_command(&old, 4)).await.assert_fails_saying(&["Upgrade Stepwell"]);
        last.restart_as(cluster.node_command(NEW, 4)).await;
        sleep(LEASE * 2).await;
        is_over.store(true, Ordering::Relaxed);
    };
    tokio::join!(load, roll);
    clients.finish().await;
    let violations = check(&clients).await;
    assert!(
        violations.is_empty(),
        "{} violations: {:#?}",
        violations.len(),
        &violations[..violations.len().min(20)]
    );
}
