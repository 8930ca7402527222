//! What the operator tells Stepwell about the targets of tasks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use stepwell_objects::BucketBinding;

#[derive(Clone, Debug)]
pub struct Config {
    pub region: String,
    pub bindings: Bindings,
    /// Where commands run.
    pub base_dir: PathBuf,
    /// URLs by service, named as in a `Resource` (`lambda`, `sqs`). They beat `AWS_ENDPOINT_URL*`.
    pub endpoints: BTreeMap<String, String>,
    /// Step Functions Local's mock file.
    pub mock_file: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            region: "us-east-1".to_owned(),
            bindings: Bindings::default(),
            base_dir: PathBuf::from("."),
            endpoints: BTreeMap::new(),
            mock_file: None,
        }
    }
}

/// The tables of `stepwell.toml` that stand in for AWS resources.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bindings {
    pub buckets: BTreeMap<String, BucketBinding>,
    pub functions: BTreeMap<String, FunctionBinding>,
    pub connections: BTreeMap<String, crate::http_task::ConnectionBinding>,
}

/// A `[functions.<name>]` table, which has either `url` or `command`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FunctionBinding {
    pub url: Option<String>,
    pub command: Option<Vec<String>>,
    /// Variables for `command`.
    pub environment: BTreeMap<String, crate::http_task::Setting>,
    pub idempotent: bool,
    pub concurrency: Option<usize>,
    pub timeout_seconds: Option<u32>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SetupError {
    #[error("[functions.{name}]: {problem}")]
    Binding { name: String, problem: String },
    #[error("[connections.{name}]: {problem}")]
    Connection { name: String, problem: String },
    #[error("[buckets.{name}]: {problem}")]
    Bucket { name: String, problem: String },
    #[error("the endpoint for {service} {problem}")]
    Endpoint { service: String, problem: String },
    #[error("{0:?} is not a region name, such as us-east-1")]
    Region(String),
    #[error("the mock file {} cannot be used: {problem}", path.display())]
    MockFile { path: PathBuf, problem: String },
}
