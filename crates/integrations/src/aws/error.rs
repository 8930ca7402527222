//! Why a call to AWS gave no result, and what Step Functions calls that.

use serde::Deserialize;
use stepwell_aws::{Service, ServiceError};
use stepwell_json::{Payload, TooBig};

use crate::outcome::Fault;
use crate::parameters::Parameters;

#[derive(Clone, Debug)]
pub enum CallError {
    /// What is wrong with the parameters. Nothing was sent.
    Invalid(String),
    /// A failure on our side of the call, or on the way.
    Client(String),
    Service(Box<ServiceError>),
    /// For a result of this many bytes at most.
    TooBig(usize),
    /// An error with a name of its own.
    Task(Fault),
}

/// The failure of [`crate::Integrations::call_operation`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{message}", code.iter().map(|code| format!("{code}: ")).collect::<String>())]
pub struct OperationError {
    /// The service's code for the error, such as `ResourceNotFoundException`, if it sent one.
    pub code: Option<String>,
    pub message: String,
}

/// An optimized integration names its errors after the classes of the AWS SDK for Java, version 1.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorNames {
    /// Starts each name: `DynamoDB`.
    pub prefix: String,
    /// The Java client, which a cause names: `AmazonDynamoDBv2`.
    client: String,
    /// The class of errors that the model lacks, if it is not named after the client.
    base: Option<String>,
    /// Errors that the model has gained for newer operations, and that version 1 has no class for.
    #[serde(default)]
    classless: Vec<String>,
}

impl CallError {
    pub fn into_optimized_fault(self, names: &ErrorNames, parameters: &Payload) -> Fault {
        self.into_fault(&names.prefix, parameters, |error| {
            let shape = error.shape.as_ref().filter(|shape| !names.classless.contains(shape));
            let class = shape.or(names.base.as_ref()).unwrap_or(&names.client);
            let cause = format!(
                "{} (Service: {}; Status Code: {}; Error Code: {}; Request ID: {}; Proxy: null)",
                error.message,
                names.client,
                error.status,
                error.former_code.as_ref().or(error.code.as_ref()).map_or("null", String::as_str),
                error.request_id.as_deref().unwrap_or("null"),
            );
            (format!("{}Exception", class.trim_end_matches("Exception").trim_end_matches("Fault")), cause)
        })
    }

    /// An `aws-sdk:` task names its errors after version 2.
    pub fn into_sdk_fault(self, service: &Service, parameters: &Payload) -> Fault {
        let prefix = service.error_prefix();
        self.into_fault(prefix, parameters, |error| {
            let cause = format!(
                "{} (Service: {prefix}, Status Code: {}, Request ID: {}{}) (SDK Attempt Count: 1)",
                error.message,
                error.status,
                error.request_id.as_deref().unwrap_or("null"),
                error
                    .extended_request_id
                    .map(|id| format!(", Extended Request ID: {id}"))
                    .unwrap_or_default(),
            );
            (error.sdk_class.unwrap_or_else(|| format!("{prefix}Exception")), cause)
        })
    }

    fn into_fault(
        self,
        prefix: &str,
        parameters: &Payload,
        class_and_cause: impl FnOnce(ServiceError) -> (String, String),
    ) -> Fault {
        match self {
            Self::Invalid(problem) => Parameters(parameters).unusable(problem),
            Self::Client(cause) => Fault::client(prefix, cause),
            Self::Service(error) => {
                let (class, cause) = class_and_cause(*error);
                Fault::failed(format!("{prefix}.{class}"), cause)
            }
            Self::TooBig(bytes_max) => TooBig::Size(bytes_max).into(),
            Self::Task(fault) => fault,
        }
    }
}

impl From<Fault> for CallError {
    fn from(fault: Fault) -> Self {
        Self::Task(fault)
    }
}

impl From<CallError> for OperationError {
    fn from(error: CallError) -> Self {
        let (code, message) = match error {
            CallError::Service(error) => (error.code, format!("{} (status {})", error.message, error.status)),
            CallError::Task(Fault::Failed { error, cause }) => (Some(error), cause.unwrap_or_default()),
            CallError::Invalid(message)
            | CallError::Client(message)
            | CallError::Task(Fault::Unusable(message)) => (None, message),
            CallError::TooBig(_) | CallError::Task(Fault::ResultTooBig(_)) => {
                (None, "The reply is too big.".to_owned())
            }
        };
        Self { code, message }
    }
}
