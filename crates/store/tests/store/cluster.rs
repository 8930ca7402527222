//! What is the cluster's.

use stepwell_store::{ClusterRecord, FORMAT};

use crate::support::*;

pub async fn settings_are_swapped_and_come_with_heartbeats(store: Subject) {
    assert_eq!(store.cluster().await.unwrap(), ClusterRecord::created_by(FORMAT));
    assert!(!store.put_cluster_settings(Some(b"other"), b"lost").await.unwrap());
    assert!(store.put_cluster_settings(None, b"first").await.unwrap());
    assert!(!store.put_cluster_settings(None, b"lost").await.unwrap());
    assert_eq!(store.register(1, 60_000, b"").await.unwrap().cluster.settings.unwrap(), b"first");

    assert!(store.put_cluster_settings(Some(b"first"), b"second").await.unwrap());
    let cluster = store.heartbeat(1, 60_000).await.unwrap().unwrap().cluster;
    assert_eq!(
        cluster,
        ClusterRecord { settings: Some(b"second".into()), ..ClusterRecord::created_by(FORMAT) }
    );
}

pub async fn a_node_can_be_described_anew(store: Subject) {
    store.register(1, 60_000, b"before").await.unwrap();
    for node in [1, 2] {
        store.describe_node(node, b"after").await.unwrap();
    }
    let nodes = store.nodes().await.unwrap();
    assert_eq!(
        nodes.iter().map(|node| (node.id, &node.description[..])).collect::<Vec<_>>(),
        [(1, &b"after"[..])]
    );
}
