//! A gRPC client for Stepwell.
//!
//! A [`Client`] starts an [`Execution`], which can be awaited or followed, and makes a [`Worker`] for an
//! activity. All of them reconnect by themselves.
//!
//! The types in [`proto`] are protobuf messages, and through serde they read and write AWS JSON 1.0.

mod backoff;
mod client;
mod error;
mod execution;
mod rpc;
mod task;
mod worker;

pub use client::Client;
pub use error::Error;
pub use execution::{Execution, History};
pub use rpc::Rpc;
pub use stepwell_proto::{Timestamp, proto, timestamp};
pub use task::Failure;
pub use worker::Worker;
