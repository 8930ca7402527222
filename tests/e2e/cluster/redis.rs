//! Two nodes that know only one member each of a real Redis Cluster.

use std::time::Duration;

use stepwell_store::{Redis, Signals};
use stepwell_testing::Service;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

const PATIENCE: Duration = Duration::from_secs(60);

fn through(member: &Service) -> Redis {
    Redis::new(&format!("redis://127.0.0.1:{}", member.port()), None).unwrap()
}

/// A Redis that is slow to connect counts as down for a moment.
async fn take_token(node: &Redis, bucket: &str) -> bool {
    let answer = async {
        loop {
            match node.take_token(bucket, Duration::from_hours(1), 5).await {
                Some(is_taken) => return is_taken,
                None => sleep(Duration::from_millis(100)).await,
            }
        }
    };
    timeout(PATIENCE, answer).await.expect("Redis never answered")
}

#[tokio::test]
async fn a_redis_cluster_shares_rate_limits_and_carries_wake_ups() {
    let members = Service::redis_cluster();
    let (one, other) = (through(&members[0]), through(&members[1]));

    for number in 0..12 {
        let bucket = format!("Operation{number}");
        assert!(take_token(&one, &bucket).await);
        while take_token(&one, &bucket).await {}
        assert!(!take_token(&other, &bucket).await);
    }
    assert!(members.iter().all(|member| member.redis_command(&["KEYS", "*"]).contains("Operation")));

    let heard = Notify::new();
    let receive = |text: &str| _ = (text == "wake").then(|| heard.notify_one());
    let sending = async {
        loop {
            one.send("wake").await.unwrap();
            sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        outcome = timeout(PATIENCE, heard.notified()) => outcome.expect("no wake-up came"),
        _ = async { tokio::join!(other.listen(&receive), sending) } => unreachable!(),
    }
}
