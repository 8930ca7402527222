//! What each operation needs of its caller, and its record in the audit log.
//!
//! Both transports, and tasks that call Step Functions, reach an operation through [`Engine::perform`].

mod resources;
mod rules;
mod tasks;
mod tokens;
mod unlisted_roles;
mod visibility;

use std::any::Any;
use std::sync::Arc;

use stepwell_access::{Access, Denial, Key, Need, Origin, Principal, Record};
use stepwell_proto::proto;

use self::resources::Resources;
use self::rules::Effect;
pub use self::rules::{MetricsRequest, Rule};
pub(crate) use self::tasks::RunBuckets;
pub(crate) use self::unlisted_roles::RoleWatch;
pub use self::unlisted_roles::unlisted_role_problems;
use self::visibility::VIEWER;
pub(crate) use self::visibility::viewer_may;
use crate::catalog::{ActivityDocument, Document, MachineDocument, Tags};
use crate::identity::split_resource;
use crate::{ApiError, Engine, ErrorKind};

pub struct Requester {
    pub access: Arc<Access>,
    /// Unset on a node that checks no credentials.
    pub principal: Option<Arc<Principal>>,
    pub origin: Origin,
}

impl Requester {
    fn record(&self, operation: &'static str) -> Record {
        Record::new(self.principal.as_deref(), self.origin.clone(), operation)
    }
}

/// A change that has been allowed. Dropping it writes the record, so a caller that leaves is on it too.
pub struct Pass<'a> {
    requester: &'a Requester,
    record: Option<Record>,
}

impl Pass<'_> {
    pub(crate) fn close(&mut self, outcome: Result<Option<&str>, &ApiError>) {
        let Some(record) = &mut self.record else { return };
        match outcome {
            Ok(started) => (record.outcome, record.started) = ("ok", started.map(str::to_owned)),
            Err(error) => (record.outcome, record.reason) = ("error", Some(error.kind.to_string())),
        }
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if let Some(record) = self.record.take() {
            self.requester.access.audit.add(record);
        }
    }
}

impl Engine {
    /// Runs an operation if its requester may. `target` is its name, with or without its service's.
    pub async fn perform<
        Request: Rule,
        Reply: Any + Send,
        Running: Future<Output = Result<Reply, ApiError>>,
    >(
        &self,
        requester: &Requester,
        target: &'static str,
        request: Request,
        operation: impl FnOnce(Request) -> Running,
    ) -> Result<Reply, ApiError> {
        let mut pass = self.admit(requester, target, &request).await?;
        let mut answer = VIEWER.scope(requester.principal.clone(), operation(request)).await;
        pass.close(answer.as_ref().map(|reply| started_by(reply)));
        if let (Ok(reply), Some(principal)) = (&mut answer, &requester.principal)
            && let Some(page) = (reply as &mut (dyn Any + Send)).downcast_mut()
        {
            Box::pin(self.hide_jobs_of_others(principal, page)).await?;
        }
        answer
    }

    /// Refuses a request that its requester may not make.
    pub async fn admit<'a>(
        &self,
        requester: &'a Requester,
        target: &'static str,
        request: &dyn Rule,
    ) -> Result<Pass<'a>, ApiError> {
        let is_watched = requester.principal.is_some()
            || requester.access.audit.has_file()
            || requester.access.rules().checks_credentials();
        let record =
            if is_watched { Box::pin(self.examine(requester, target, request)).await? } else { None };
        Ok(Pass { requester, record })
    }

    /// Gives the record that awaits the operation's outcome, if any does.
    async fn examine(
        &self,
        requester: &Requester,
        target: &'static str,
        request: &dyn Rule,
    ) -> Result<Option<Record>, ApiError> {
        let operation = target.rsplit('.').next().unwrap_or(target);
        let job = match request.job_id() {
            Some(id) => self.filter_of_job(id).await?,
            None => None,
        };
        let mut needs =
            request.needs(&Resources { identity: self.identity(), rules: &requester.access.rules(), job });
        if let Some(principal) = &requester.principal {
            if let (Some(token), [need]) = (request.task_token(), &mut needs[..]) {
                *need = self.narrow_to_task(principal, need.clone(), token).await?;
            }
            for need in &needs {
                let Err(mut denial) = self.judge(principal, need).await? else { continue };
                requester.access.audit.add(requester.record(operation).denied(&denial));
                if request.job_id().is_some() {
                    denial.resource = "the bulk job's state machine".into();
                }
                return Err(ApiError::new(ErrorKind::AccessDeniedException, denial.to_string()));
            }
        }
        let record = || needs.first().map(|need| requester.record(operation).about(need));
        Ok(match request.effect() {
            Effect::None => None,
            Effect::Change => record(),
            Effect::LongChange => {
                if let Some(mut record) = record() {
                    record.outcome = "allowed";
                    requester.access.audit.add(record);
                }
                None
            }
        })
    }

    async fn judge(&self, principal: &Principal, need: &Need) -> Result<Result<(), Denial>, ApiError> {
        if !principal.reads_resource_tags() {
            return Ok(principal.check(need));
        }
        let with = |tags: Tags| {
            tags.into_iter()
                .fold(need.clone(), |need, (key, value)| need.with(Key::resource_tag(&key), [value]))
        };
        if principal.check(&with(self.tags_of(&need.resource, false).await?)).is_ok() {
            return Ok(Ok(()));
        }
        // A refusal needs a fresh read.
        Ok(principal.check(&with(self.tags_of(&need.resource, true).await?)))
    }

    /// An execution and a Map Run have their machine's.
    async fn tags_of(&self, arn: &str, is_fresh: bool) -> Result<Tags, ApiError> {
        let Ok((resource_type, path)) = split_resource(arn) else { return Ok(Tags::new()) };
        let name = path.split([':', '/']).next().unwrap_or(path);
        if crate::check_name(name).is_err() {
            Ok(Tags::new())
        } else if resource_type == "activity" {
            self.tags_in(name, is_fresh, |activity: &ActivityDocument| &activity.tags).await
        } else {
            self.tags_in(name, is_fresh, |machine: &MachineDocument| &machine.tags).await
        }
    }

    async fn tags_in<T: Document>(
        &self,
        name: &str,
        is_fresh: bool,
        tags: fn(&T) -> &Tags,
    ) -> Result<Tags, ApiError> {
        let stored = if is_fresh { self.document::<T>(name).await } else { self.cached_document(name).await };
        Ok(stored?.map(|stored| tags(&stored.document).clone()).unwrap_or_default())
    }

    async fn filter_of_job(&self, id: &str) -> Result<Option<proto::ExecutionFilter>, ApiError> {
        match self.describe_bulk_job(proto::DescribeBulkJobRequest { job_id: id.to_owned() }).await {
            Ok(described) => Ok(described.job.and_then(|job| job.filter)),
            Err(error) if error.kind == ErrorKind::ServiceUnavailable => Err(error),
            Err(_) => Ok(None),
        }
    }

    async fn hide_jobs_of_others(
        &self,
        principal: &Principal,
        page: &mut proto::ListBulkJobsResponse,
    ) -> Result<(), ApiError> {
        for job in std::mem::take(&mut page.jobs) {
            let need = resources::filtered(self.identity(), "states:DescribeBulkJob", job.filter.as_ref());
            if self.judge(principal, &need).await?.is_ok() {
                page.jobs.push(job);
            }
        }
        Ok(())
    }
}

fn started_by(reply: &dyn Any) -> Option<&str> {
    let job = || Some(&reply.downcast_ref::<proto::StartBulkJobResponse>()?.job.as_ref()?.job_id);
    let execution = reply.downcast_ref::<proto::StartExecutionResponse>().map(|reply| &reply.execution_arn);
    execution.or_else(job).map(String::as_str)
}
