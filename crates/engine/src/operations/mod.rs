//! The API's operations, a file per subject. AWS's rules are here, and none are in the runtime.
//!
//! Each operation first checks its request against the limits in the proto files.

mod activities;
mod activity_stream;
mod aliases;
mod bulk_jobs;
mod callbacks;
mod caller;
mod checks;
mod cluster;
mod definitions;
mod executions;
mod fixes;
mod history;
mod history_poll;
mod history_stream;
mod insights;
mod listing;
mod log_reader;
mod machines;
mod map_runs;
mod paging;
mod payloads;
mod problems;
mod quarantine;
mod queues;
mod search;
mod settings;
mod starts;
mod state_texts;
mod tags;
mod test_state;
mod versions;
mod visits;
