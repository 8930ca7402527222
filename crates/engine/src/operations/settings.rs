//! AWS's rules for the role and for the logging and encryption settings. Each function returns its
//! setting with the defaults filled in, so that equal settings compare equal.

use std::time::Duration;

use stepwell_client::proto::{EncryptionConfiguration, EncryptionType, LogLevel, LoggingConfiguration};

use crate::catalog::RevisionDocument;
use crate::runtime::log_group;
use crate::{ApiError, Engine, ErrorKind, ExecutionLogs};

const KEY_REUSE_SECONDS_DEFAULT: i32 = 300;
const LOG_GROUP_PATIENCE: Duration = Duration::from_secs(5);

pub(super) fn role(arn: String) -> Result<String, ApiError> {
    let problem = match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "iam", _, _, resource] if resource.starts_with("role/") => return Ok(arn),
        ["arn", ..] => "Not the ARN of an IAM role",
        _ => "Invalid ARN prefix",
    };
    Err(ApiError::about(ErrorKind::InvalidArn, format_args!("{problem}: {arn}")))
}

pub(super) fn logging(mut logging: LoggingConfiguration) -> Result<LoggingConfiguration, ApiError> {
    if logging.level() == LogLevel::Unspecified {
        logging.set_level(LogLevel::Off);
    }
    let problem = match logging.destinations.as_ref().map_or(&[][..], |list| &list.items) {
        [] | [_] if logging.level() == LogLevel::Off => return Ok(logging),
        [only] => {
            match only.cloud_watch_logs_log_group.as_ref().and_then(|group| group.log_group_arn.as_ref()) {
                Some(arn) if arn.starts_with("arn:") && arn.contains(":log-group:") => {
                    if arn.ends_with(":*") {
                        return Ok(logging);
                    }
                    "Log Group ARN must be provided with '*' qualifier."
                }
                _ => "The Log Destination must be the ARN of a log group.",
            }
        }
        _ => "Must specify exactly one Log Destination.",
    };
    Err(invalid_logging(problem))
}

fn invalid_logging(problem: &str) -> ApiError {
    ApiError::new(ErrorKind::InvalidLoggingConfiguration, format!("Invalid Logging Configuration: {problem}"))
}

impl Engine {
    /// Refuses a group only if CloudWatch Logs says that there is none, so that an outage blocks no deployment.
    pub(super) async fn check_log_group(
        &self,
        revision: &RevisionDocument,
        machine_arn: &str,
    ) -> Result<(), ApiError> {
        let goes_to_cloudwatch = self.config.execution_logs == ExecutionLogs::CloudWatch;
        let Some(group) = log_group(&revision.logging).filter(|_| goes_to_cloudwatch) else { return Ok(()) };
        self.check_log_access(&revision.role_arn, machine_arn, group)?;
        let error = match tokio::time::timeout(LOG_GROUP_PATIENCE, self.targets.has_log_group(group)).await {
            Ok(Ok(true)) => return Ok(()),
            Ok(Ok(false)) => return Err(invalid_logging("Log Destination not found.")),
            Ok(Err(error)) => error.to_string(),
            Err(late) => late.to_string(),
        };
        tracing::warn!(
            group,
            error,
            "cannot check a log group; with no CloudWatch Logs, set --execution-logs node"
        );
        Ok(())
    }
}

pub(super) fn encryption(
    mut encryption: EncryptionConfiguration,
) -> Result<EncryptionConfiguration, ApiError> {
    let has_key = encryption.kms_key_id.is_some();
    let problem = match encryption.r#type() {
        EncryptionType::CustomerManagedKmsKey if has_key => {
            encryption.kms_data_key_reuse_period_seconds.get_or_insert(KEY_REUSE_SECONDS_DEFAULT);
            return Ok(encryption);
        }
        EncryptionType::CustomerManagedKmsKey => "Must set kmsKeyId when type is CUSTOMER_MANAGED_KMS_KEY.",
        _ if has_key || encryption.kms_data_key_reuse_period_seconds.is_some() => {
            "Must not set kmsKeyId or kmsDataKeyReusePeriodSeconds when type is AWS_OWNED_KEY."
        }
        _ => return Ok(EncryptionConfiguration { r#type: EncryptionType::AwsOwnedKey.into(), ..encryption }),
    };
    let message = format!("Invalid Encryption Configuration: {problem}");
    Err(ApiError::new(ErrorKind::InvalidEncryptionConfiguration, message))
}
