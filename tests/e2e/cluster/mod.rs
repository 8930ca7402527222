//! Several nodes on one Postgres, and Postgres as it is really run.

mod memory;
mod overload;
mod postgres;
mod quarantine;
mod redis;
mod roles;

use stepwell_harness::{Api, eventually};

async fn until_readiness_is(api: &Api, status: u16) {
    eventually("/readyz", || async { (api.probe("/readyz").await.ok() == Some(status)).then_some(()) }).await;
}
