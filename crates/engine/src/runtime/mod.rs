//! Carries executions forward: turns, commits, calls, timers and leases. It holds none of the API's rules.
//!
//! An execution that has something to do on this node has an actor ([`actor`]), which computes turns
//! and commits them one at a time. Any node may commit a turn; only the node that holds the
//! execution's lease makes its calls.

mod activities;
mod actor;
mod batches;
mod calls;
mod children;
mod chunks;
mod clock;
mod cluster;
mod entropy;
mod express_run;
mod footprints;
mod hints;
mod host;
mod jobs;
mod lanes;
mod lease;
mod listing;
pub mod map_runs;
mod memory;
mod owed;
mod own_calls;
mod quarantine;
mod registry;
mod reporting;
mod requests;
mod retention;
mod stored_jobs;
mod synchronous;
mod topics;
mod traces;
mod upkeep;
mod watching;
mod work;

pub use activities::{ActivityQueue, Reservation};
pub use batches::Batches;
pub(crate) use chunks::Joiner;
pub use clock::Clock;
pub use cluster::{NodeDescription, Stewardship};
pub use entropy::Entropy;
pub use footprints::{Footprints, without_large_tree};
pub use hints::Hints;
pub use host::HeavyWork;
pub use lanes::Lanes;
pub use lease::Lease;
pub use listing::{STATUSES, listed_name, status_code, status_of, summary_of};
pub use owed::Balance;
pub use registry::Actors;
pub use reporting::{Breakdown, LogQueue, Metrics, read_traceparent};
pub use requests::{NewExecution, patiently};
pub use traces::HttpTraces;
pub use watching::{Description, POLL_INTERVAL, Watch};
