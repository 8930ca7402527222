//! The flags that raise AWS's limits.

use clap::builder::RangedU64ValueParser;
use clap::{Args, value_parser};
use stepwell_interpreter::{AWS_EVENTS_MAX, HIGHEST_EVENTS_MAX, SizeLimits};
use stepwell_json::{AWS_PAYLOAD_BYTES_MAX, HIGHEST_PAYLOAD_BYTES_MAX};

pub const HIGHEST_PAYLOAD_LIMIT: u64 = HIGHEST_PAYLOAD_BYTES_MAX as u64;

#[derive(Args)]
pub struct LimitArguments {
    /// The largest input, output or result, up to 16 MiB [default: the cluster's, or AWS's 262144]
    #[arg(long, env = "STEPWELL_MAX_PAYLOAD_BYTES", value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(AWS_PAYLOAD_BYTES_MAX as u64..=HIGHEST_PAYLOAD_LIMIT))]
    pub max_payload_bytes: Option<usize>,
    /// The longest Standard history, up to 1,000,000 events [default: the cluster's, or AWS's 25000]
    #[arg(long, env = "STEPWELL_MAX_HISTORY_EVENTS", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(i64::from(AWS_EVENTS_MAX)..=i64::from(HIGHEST_EVENTS_MAX)))]
    pub max_history_events: Option<u32>,
}

impl LimitArguments {
    /// For a command that has no cluster to take them from.
    pub fn stated_or_aws(&self) -> SizeLimits {
        SizeLimits {
            payload_bytes: self.max_payload_bytes.unwrap_or(AWS_PAYLOAD_BYTES_MAX),
            history_events: self.max_history_events.unwrap_or(AWS_EVENTS_MAX),
        }
    }
}
