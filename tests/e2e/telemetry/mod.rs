//! Traces, metrics and logs, as a collector and Prometheus get them.

mod collector;
mod logs;
mod metrics;
mod traces;
mod variables;
