//! Each API operation, and the runtime that carries executions forward.
//!
//! The store, the targets of tasks and the random seed are parameters, and time is tokio's, set by
//! the store's clock. A simulation can therefore replay a whole run.

pub mod authorization;
mod caller;
mod catalog;
mod cluster;
mod config;
mod error;
mod express_history;
mod identity;
mod insights;
mod node;
mod operations;
mod queues;
mod runtime;
mod search;
mod targets;

pub use authorization::unlisted_role_problems;
pub use caller::Caller;
pub use cluster::{JoinError, StatedSettings, cluster_identity};
pub use config::{Config, ExecutionLogs, Role, StatusEvents, Traces};
pub use error::{ApiError, ErrorKind};
pub use identity::{Identity, IdentityError, MachineArn, Qualifier, check_name};
pub use node::Engine;
pub use targets::Targets;
