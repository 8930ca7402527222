//! The stored forms of a machine's and an activity's settings.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Logging {
    pub level: LogLevel,
    pub include_execution_data: bool,
    /// AWS describes an empty list differently from none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destinations: Option<Vec<LogDestination>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum LogLevel {
    All,
    Error,
    Fatal,
    #[default]
    Off,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogDestination {
    #[serde(rename = "cloudWatchLogsLogGroup", skip_serializing_if = "Option::is_none")]
    pub group: Option<LogGroup>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogGroup {
    #[serde(rename = "logGroupArn", skip_serializing_if = "Option::is_none")]
    pub arn: Option<String>,
}

impl Logging {
    /// The name of the group that records go to. `None` if the level is `OFF`.
    pub fn group(&self) -> Option<&str> {
        let destination = self.destinations.as_ref()?.first().filter(|_| self.level != LogLevel::Off)?;
        destination.group.as_ref()?.arn.as_ref()?.split_once(":log-group:")?.1.split(':').next()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracing {
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
pub enum Encryption {
    #[default]
    AwsOwnedKey,
    CustomerManagedKmsKey {
        kms_key_id: String,
        kms_data_key_reuse_period_seconds: i32,
    },
}
