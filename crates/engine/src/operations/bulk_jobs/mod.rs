//! Redriving or stopping in bulk. A job is one document, which any worker carries forward.

mod document;
mod matches;
mod plans;
mod worker;

use std::cmp::Reverse;
use std::time::Duration;

use sha2::{Digest, Sha256};
use stepwell_interpreter::Failure;
use stepwell_proto::limits::Limited;
use stepwell_proto::proto::{self, BulkAction, BulkJobStatus, ExecutionFilter, ExecutionStatus};
use stepwell_proto::timestamp;
use uuid::{Builder, Uuid};

use self::document::{Job, Position, Unfinished};
use self::matches::matches_gone;
use super::executions::check_client_token;
use super::paging::Page;
use crate::catalog::{Stored, to_bytes};
use crate::runtime::patiently;
use crate::{ApiError, Caller, Engine, ErrorKind};

/// The format that brought plans, and jobs that store their matches.
const STORED_MATCHES_FORMAT: i32 = 2;

const RATE_DEFAULT: f64 = 10.0;
const RATE_MIN: f64 = 0.001;

const RUNNING_MAX: usize = 100;
/// A new job removes the oldest that have ended, beyond so many.
const KEPT_MAX: usize = 1000;

const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(50);

impl Engine {
    pub async fn start_bulk_job(
        &self,
        request: proto::StartBulkJobRequest,
    ) -> Result<proto::StartBulkJobResponse, ApiError> {
        request.check_limits()?;
        check_client_token(request.client_token())?;
        let is_planned = request.plan_id.is_some();
        let mut job = self.new_job(request).await?;
        let id = &job.shown.job_id.clone();
        loop {
            if let Some(earlier) = self.document::<Job>(id).await? {
                if !is_repeat(&earlier, &job) {
                    let message = "The clientToken or the plan was used for another bulk job";
                    return Err(ApiError::new(ErrorKind::ConflictException, message));
                }
                return Ok(proto::StartBulkJobResponse { job: Some(earlier.shown.clone()) });
            }
            self.make_room_for_job().await?;
            // First, so that workers find the job if this node dies.
            if let Some(filter) = job.shown.filter.as_ref().filter(|_| is_planned) {
                let counts = self.take_plan(id, job.shown.action, filter).await?;
                job.set_counts(counts);
            } else {
                self.put_uncached(id, None, &Unfinished { created_at: job.started_at, plan: None }).await?;
            }
            if self.put_uncached(id, None, &job).await? {
                self.work_on_job(id.clone());
                return Ok(proto::StartBulkJobResponse { job: Some(job.shown) });
            }
        }
    }

    pub async fn describe_bulk_job(
        &self,
        request: proto::DescribeBulkJobRequest,
    ) -> Result<proto::DescribeBulkJobResponse, ApiError> {
        request.check_limits()?;
        Ok(proto::DescribeBulkJobResponse { job: Some(self.job(&request.job_id).await?.shown) })
    }

    pub async fn list_bulk_jobs(
        &self,
        request: proto::ListBulkJobsRequest,
    ) -> Result<proto::ListBulkJobsResponse, ApiError> {
        request.check_limits()?;
        let page = Page::new("bulk jobs".into(), request.max_results, request.next_token.as_deref())?;
        let mut jobs = self.jobs().await?;
        jobs.retain(|job| page.after.as_ref().is_none_or(|after| place_of(job) < *after));
        let (jobs, next_token) = page.cut(jobs, place_of);
        let items = jobs.into_iter().map(|job| proto::BulkJob { refusals: Vec::new(), ..job.document.shown });
        Ok(proto::ListBulkJobsResponse { jobs: items.collect(), next_token })
    }

    /// Answers once the job acts on no more executions.
    pub async fn cancel_bulk_job(
        &self,
        request: proto::CancelBulkJobRequest,
    ) -> Result<proto::CancelBulkJobResponse, ApiError> {
        request.check_limits()?;
        let id = self.job(&request.job_id).await?.shown.job_id;
        let cancel = |job: &mut Job| {
            job.is_cancelled |= job.is_running();
            if job.is_running() && job.batch.is_empty() {
                job.end(BulkJobStatus::Cancelled, self.clock.now());
            }
            Ok(())
        };
        patiently(async {
            self.edit_document(&id, cancel).await?;
            loop {
                let job = self.job(&id).await?;
                if !job.is_running() {
                    return Ok(proto::CancelBulkJobResponse { job: Some(job.shown) });
                }
                tokio::time::sleep(CANCEL_POLL_INTERVAL).await;
            }
        })
        .await
    }

    async fn new_job(&self, request: proto::StartBulkJobRequest) -> Result<Job, ApiError> {
        let (action, rate) = (request.action(), request.rate.unwrap_or(RATE_DEFAULT));
        let includes_aborted = request.include_aborted();
        let proto::StartBulkJobRequest {
            filter,
            onto_state_machine_arn,
            error,
            cause,
            client_token,
            plan_id,
            ..
        } = request;
        let refuse = |message: &str| Err(ApiError::validation(message));
        let filter = required(filter)?;
        if rate < RATE_MIN {
            return refuse(&format!("The rate must be at least {RATE_MIN} executions a second"));
        }
        let failure = Failure { error, cause };
        if action == BulkAction::Redrive && failure != Failure::default() {
            return refuse("error and cause can be set only with STOP");
        }
        if includes_aborted && action != BulkAction::Redrive {
            return refuse("includeAborted can be set only with REDRIVE");
        }
        let excludes_aborted = action == BulkAction::Redrive
            && filter.status() == ExecutionStatus::Unspecified
            && !includes_aborted;
        if excludes_aborted {
            let what = "A bulk redrive with neither a status nor includeAborted";
            self.require_format(STORED_MATCHES_FORMAT, what).await?;
        }
        let stores_matches = self.may_write_format(STORED_MATCHES_FORMAT);
        let destination = match (onto_state_machine_arn.clone(), &filter.state_machine_arn) {
            (None, _) => None,
            (Some(onto), Some(arn)) if action == BulkAction::Redrive => {
                Some(self.destination(self.identity().parse_machine(arn)?.name, onto).await?)
            }
            _ => return refuse("ontoStateMachineArn needs REDRIVE, and a filter with a stateMachineArn"),
        };
        let (now, requested_by) =
            (self.clock.now(), Caller::current().principal.map(|name| name.to_string()));
        let id = match (plan_id, client_token) {
            (Some(plan_id), _) => plan_id.parse().map_err(|_| matches_gone())?,
            (None, Some(token)) => id_for(&requested_by, &token),
            (None, None) => self.entropy.uuid(),
        };
        let shown = proto::BulkJob {
            job_id: id.to_string(),
            status: BulkJobStatus::Running.into(),
            action: action.into(),
            filter: Some(filter),
            rate,
            onto_state_machine_arn,
            requested_by,
            start_date: Some(timestamp(now)),
            skipped_count: stores_matches.then_some(0),
            excludes_aborted: excludes_aborted.then_some(true),
            ..Default::default()
        };
        let position = stores_matches.then(Position::default);
        let job = Job { shown, position, started_at: now, destination, failure, ..Job::default() };
        self.read_filter(&job.filter(), job.statuses()).await?;
        Ok(job)
    }

    async fn make_room_for_job(&self) -> Result<(), ApiError> {
        let (running, ended): (Vec<_>, Vec<_>) =
            self.jobs().await?.into_iter().partition(|job| job.is_running());
        if running.len() >= RUNNING_MAX {
            let message = format!("At most {RUNNING_MAX} bulk jobs can run at once");
            return Err(ApiError::new(ErrorKind::ServiceQuotaExceededException, message));
        }
        for job in ended.iter().skip(KEPT_MAX) {
            self.delete_document(job).await?;
        }
        Ok(())
    }

    /// Newest first.
    async fn jobs(&self) -> Result<Vec<Stored<Job>>, ApiError> {
        let mut jobs = self.all_documents().await?;
        jobs.sort_by_cached_key(|job| Reverse(place_of(job)));
        Ok(jobs)
    }

    async fn job(&self, id: &str) -> Result<Job, ApiError> {
        let missing = || ApiError::resource_not_found(id);
        let name = id.parse::<Uuid>().map_err(|_| missing())?.to_string();
        Ok(self.document::<Job>(&name).await?.ok_or_else(missing)?.document.clone())
    }
}

fn required(filter: Option<ExecutionFilter>) -> Result<ExecutionFilter, ApiError> {
    filter.ok_or_else(|| ApiError::validation("A bulk job needs a filter. An empty one takes every machine"))
}

fn place_of(job: &Stored<Job>) -> (i64, String) {
    (job.started_at, job.name.clone())
}

fn id_for(principal: &Option<String>, client_token: &str) -> Uuid {
    let digest: [u8; 32] = Sha256::digest(to_bytes(&(principal, client_token))).into();
    Builder::from_random_bytes(std::array::from_fn(|index| digest[index])).into_uuid()
}

fn is_repeat(earlier: &Job, job: &Job) -> bool {
    let request = |Job { shown, failure, .. }: &Job| {
        to_bytes(&(
            shown.action,
            &shown.filter,
            shown.excludes_aborted,
            shown.rate,
            &shown.onto_state_machine_arn,
            failure,
        ))
    };
    request(earlier) == request(job)
}
