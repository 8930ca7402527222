//! The permissions that a role gives to tasks, to log delivery and to Map Runs.

use std::sync::Arc;

use stepwell_access::{Access, Need, Permissions};
use stepwell_integrations::{BucketGuard, NOT_PERMITTED};
use stepwell_interpreter::map_run::Plan;
use stepwell_interpreter::{Call, Failure, Start};
use stepwell_objects::Buckets;

use super::Roles;
use crate::{ApiError, ErrorKind, Result, Targets};

/// `None` if the call's role is not limited. Fails if a role has no table, or the task may not assume the
/// one in its `Credentials`.
pub fn role_for(access: &Arc<Access>, start: &Start, call: &Call) -> Result<Option<Permissions>, Failure> {
    if let Some(advice) = super::unlisted_role_advice(&access.rules(), start, call.role_arn.as_deref()) {
        return Err(Failure::new(NOT_PERMITTED, format!("The {advice}")));
    }
    let execution = &start.execution_arn;
    let own = Permissions::of(access, &start.role_arn, execution);
    let Some(assumed) = &call.role_arn else { return Ok(own) };
    Permissions::assuming(own, access, assumed, execution)
        .map_err(|denial| Failure::new(NOT_PERMITTED, denial.to_string()))
}

impl Roles {
    /// AWS asks for a log delivery, which takes no resource. Writing to the one group is enough here.
    pub fn check_log_access(&self, role_arn: &str, machine_arn: &str, group: &str) -> Result<()> {
        let Some(Permissions { role, .. }) = Permissions::of(&self.access, role_arn, machine_arn) else {
            return Ok(());
        };
        let (partition, region, account) =
            (self.identity.partition(), self.identity.region(), self.identity.account());
        let streams = format!("arn:{partition}:logs:{region}:{account}:log-group:{group}:*");
        let needs = [Need::new("logs:CreateLogDelivery", "*"), Need::on_each("logs:PutLogEvents", streams)];
        if needs.into_iter().any(|need| role.check(&need.with_no_tags_known()).is_ok()) {
            return Ok(());
        }
        let message = "The state machine IAM Role is not authorized to access the Log Destination";
        Err(ApiError::new(ErrorKind::AccessDeniedException, message))
    }
}

#[derive(Clone)]
pub struct RunBuckets {
    pub buckets: Arc<Buckets>,
    guard: Arc<BucketGuard>,
}

impl RunBuckets {
    pub fn new(access: &Arc<Access>, targets: &dyn Targets, plan: &Plan) -> Self {
        let permissions = Permissions::of(access, &plan.child.role_arn, &plan.parent_arn);
        let guard = Arc::new(BucketGuard::new(permissions, &plan.child.machine_arn));
        Self { buckets: Arc::new(targets.buckets().guarded_by(Arc::clone(&guard) as _)), guard }
    }

    /// The state's failure for a problem with a bucket: `error`, unless the role was the cause.
    pub fn failure(&self, error: &str, problem: String) -> Failure {
        match self.guard.denial() {
            Some(denial) => Failure::new(NOT_PERMITTED, denial.to_string()),
            None => Failure::new(error, problem),
        }
    }
}
