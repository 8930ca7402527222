//! The table of optimized integrations, in `optimized.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use stepwell_asl::Pattern;

use super::adapters::Adapter;
use super::template::Template;
use crate::aws::ErrorNames;

pub static TABLE: LazyLock<BTreeMap<String, Integration>> =
    LazyLock::new(|| toml::from_str(include_str!("optimized.toml")).expect("the tests load this table"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Integration {
    /// The service's name in an `aws-sdk:` resource, if that differs.
    pub model: Option<String>,
    pub errors: ErrorNames,
    pub actions: BTreeMap<String, Action>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Action {
    /// The service that has the operation, if it is not the integration's.
    pub model: Option<String>,
    /// The operation, if it is not named like the action.
    pub operation: Option<String>,
    /// Whether it takes `.waitForTaskToken`.
    pub callback: bool,
    /// Parameters that the operation does not have.
    pub own_parameters: Vec<String>,
    /// Added to the operation's parameters.
    pub parameters: Template,
    /// Added to the response, in place of the members that it reads from there.
    pub result: Template,
    /// Code for what the table cannot say.
    pub adapter: Option<Adapter>,
    pub job: Option<Job>,
    /// Another action, whose job this one's is like.
    pub job_like: Option<String>,
}

/// How `.sync` follows what the action starts.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Job {
    /// Added to the parameters that start it.
    pub marks: Template,
    /// The parameters of `poll`, and of `cancel` unless `cancel_id` is set.
    pub id: Template,
    pub poll: String,
    /// If `poll` lists many jobs, the member by which the response and an item of the list name this one.
    pub listed_by: Option<String>,
    /// What creates a cluster or the like has none: undoing that would destroy what others may use already.
    pub cancel: Option<String>,
    pub cancel_id: Option<Template>,
    /// The part of `poll`'s output that describes the job, which is the task's result.
    pub description: String,
    /// The result is an object with the description under this key.
    pub described_as: Option<String>,
    /// Added to the result.
    pub adds: Template,
    /// Within the description.
    pub status: String,
    pub succeeded: Vec<String>,
    pub failed: Vec<String>,
    /// It has succeeded once `poll` finds nothing.
    pub deletes: bool,
}

impl Integration {
    pub fn job<'a>(&'a self, action: &'a Action) -> Option<&'a Job> {
        action.job_like.as_ref().and_then(|name| self.actions.get(name)).unwrap_or(action).job.as_ref()
    }

    pub fn offers(&self, action: &Action, pattern: Pattern) -> bool {
        match pattern {
            Pattern::Response => true,
            Pattern::Callback => action.callback,
            Pattern::Job | Pattern::ParsedJob => {
                self.job(action).is_some() || action.adapter == Some(Adapter::KubernetesJob)
            }
        }
    }
}

/// A service's name in an `aws-sdk:` resource, from its name in either kind of resource.
pub fn model_name(service: &str) -> &str {
    TABLE.get(service).and_then(|integration| integration.model.as_deref()).unwrap_or(service)
}
