//! What goes wrong, and when.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use stepwell_harness::{CommitFault, Signal};
use tokio::sync::RwLock;
use tokio::task::{JoinSet, block_in_place};
use tokio::time::{sleep, timeout};

use super::clients::Clients;
use super::cluster::{API_NODES, Cluster, Database, LEASE, NODES};
use super::machines::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Fault {
    KillApiNode,
    KillWorker,
    FreezeApiNode,
    FreezeWorker,
    TerminateWorker,
    CutBeforeCommit,
    CutAfterCommit,
    LateCommit,
    Delay,
    Partition,
    RedisLoss,
    PostgresCrash,
    PostgresFailover,
}

use Fault::*;

const FAULTS_AT_ONCE: usize = 2;

/// Submits the jobs, with the faults spread evenly among them so that each meets a busy cluster.
/// Every kind comes once before any comes again. Returns how often each struck.
pub async fn storm(
    cluster: &Arc<Cluster>,
    clients: &Clients,
    dice: &mut StdRng,
    jobs: usize,
    faults: usize,
) -> BTreeMap<Fault, usize> {
    let (mut deck, mut running, mut struck) = (Vec::new(), JoinSet::new(), Vec::new());
    let database_is_up = Arc::new(RwLock::new(()));
    for number in 0..faults {
        if running.len() == FAULTS_AT_ONCE {
            struck.extend(running.join_next().await.unwrap().unwrap());
        }
        if deck.is_empty() {
            deck.extend_from_slice(Fault::value_variants());
            deck.shuffle(dice);
        }
        let fault = deck.pop().unwrap();
        let node = dice.random_range(match fault {
            KillApiNode | FreezeApiNode => 0..API_NODES,
            KillWorker | FreezeWorker | TerminateWorker => API_NODES..NODES,
            _ => 0..NODES,
        });
        let (length, share) =
            (LEASE.mul_f64(dice.random()), jobs * number / faults..jobs * (number + 1) / faults);
        for job in share.clone() {
            clients.submit(*Machine::MIX.choose(dice).unwrap(), dice).await;
            if job == share.start + share.len() / 2 {
                running.spawn(inflict(Arc::clone(cluster), Arc::clone(&database_is_up), fault, node, length));
            }
            // In a short run, this leaves some jobs for after the fault.
            if share.len() < 50 {
                sleep(Duration::from_millis(25)).await;
            }
        }
    }
    struck.extend(running.join_all().await.into_iter().flatten());
    struck.into_iter().fold(BTreeMap::new(), |mut counts, fault| {
        *counts.entry(fault).or_default() += 1;
        counts
    })
}

/// `None` if the fault waited for a commit, and none came.
async fn inflict(
    cluster: Arc<Cluster>,
    database_is_up: Arc<RwLock<()>>,
    fault: Fault,
    node: usize,
    length: Duration,
) -> Option<Fault> {
    let proxy = &cluster.proxies[node];
    let strike = async |at_commit| timeout(LEASE, proxy.strike(at_commit)).await.ok();
    match fault {
        KillApiNode | KillWorker | TerminateWorker => {
            let mut server = cluster.nodes[node].lock().await;
            if fault == TerminateWorker {
                server.signal(Signal::TERM);
                assert!(server.exit_status().await.success());
            }
            server.kill();
            sleep(length / 2).await;
            // A node that finds no database at its start says so and exits.
            let _is_up = database_is_up.read().await;
            server.restart().await;
        }
        FreezeApiNode | FreezeWorker => {
            let mut server = cluster.nodes[node].lock().await;
            server.signal(Signal::STOP);
            sleep(LEASE + length).await;
            server.signal(Signal::CONT);
        }
        CutBeforeCommit => strike(CommitFault::RequestLost).await?,
        CutAfterCommit => strike(CommitFault::ReplyLost).await?,
        LateCommit => strike(CommitFault::LandsLate(length / 10)).await?,
        Delay => {
            proxy.set_delay(length / 10);
            sleep(LEASE).await;
            proxy.set_delay(Duration::ZERO);
        }
        Partition => {
            proxy.set_silent(true);
            sleep(LEASE + length).await;
            proxy.set_silent(false);
        }
        RedisLoss => {
            let mut redis = cluster.redis.lock().await;
            redis.kill();
            sleep(length).await;
            block_in_place(|| redis.restart());
        }
        PostgresCrash | PostgresFailover => {
            let (_is_down, mut database) = (database_is_up.write().await, cluster.database.lock().await);
            let Database { primary, standby } = &mut *database;
            block_in_place(|| primary.crash());
            sleep(length).await;
            block_in_place(|| {
                if fault == PostgresCrash {
                    primary.recover();
                    cluster.point_to(primary);
                    standby.follow(primary);
                } else {
                    standby.promote();
                    cluster.point_to(standby);
                    std::mem::swap(primary, standby);
                    *standby = primary.start_standby();
                }
            });
        }
    }
    Some(fault)
}
