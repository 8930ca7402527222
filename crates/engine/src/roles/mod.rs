//! What an execution's role lets it do.
//!
//! On a node that checks credentials, a role needs a table. Nothing new may use one that has none.
//! What is stored already must not fail for it, so its tasks wait, as they would for a permit, and
//! [`report`] tells the operator what to add.

mod permissions;
mod report;

use std::collections::BTreeSet;
use std::sync::Arc;

use stepwell_access::{Access, Need, Permissions, Rules, names_one_role};
use stepwell_asl::syntax::Part;
use stepwell_asl::{Machine, State, StateKind};
use stepwell_interpreter::{Call, Kind, Start};
use stepwell_runtime::{Clock, Lifecycle};
use stepwell_store::Store;

pub use self::permissions::{RunBuckets, role_for};
use self::report::RoleWatch;
pub use self::report::unlisted_role_problems;
use crate::catalog::Revision;
use crate::{ApiError, Catalog, Cluster, ErrorKind, Identity, Records, Result};

/// The roles that the tasks' `Credentials` name. One that is computed is known only when its task runs.
fn assumed_roles(machine: &Machine) -> BTreeSet<String> {
    let named = machine.states().iter().filter_map(|state| {
        let StateKind::Task(task) = &state.kind else { return None };
        let Part::Constant(credentials) = task.credentials.as_ref()?.root() else { return None };
        credentials.get("RoleArn")?.as_str()
    });
    named.filter(|arn| names_one_role(arn)).map(str::to_owned).collect()
}

/// A computed `RoleArn` can be any text. No table could mend that, so it is denied rather than awaited.
fn unlisted<'a>(rules: &Rules, own: &'a str, assumed: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let assumed = assumed.filter(|arn| names_one_role(arn));
    std::iter::once(own).chain(assumed).find(|arn| rules.lacks_table(arn))
}

fn advice(rules: &Rules, role: &str) -> String {
    format!(
        "role {role} has no table in stepwell.toml, so it grants nothing. Write its policy, allow sts:AssumeRole on it \
         to any role whose tasks have it in Credentials, and add:\n{}",
        rules.table_for(role)
    )
}

/// Which table a task lacks, whose `Credentials` give `assumed`.
fn unlisted_role_advice(rules: &Rules, start: &Start, assumed: Option<&str>) -> Option<String> {
    unlisted(rules, &start.role_arn, assumed.into_iter()).map(|role| advice(rules, role))
}

pub struct Roles {
    pub access: Arc<Access>,
    pub clock: Arc<Clock>,
    pub identity: Arc<Identity>,
    pub lifecycle: Arc<Lifecycle>,
    pub store: Arc<dyn Store>,
    pub catalog: Arc<Catalog>,
    pub cluster: Arc<Cluster>,
    pub records: Arc<Records>,
    pub watch: RoleWatch,
}

impl Roles {
    /// Refuses a definition and a role that are about to be stored or run.
    pub fn check_roles(&self, role_arn: Option<&str>, machine: &Machine) -> Result<()> {
        let rules = self.access.rules();
        if !rules.requires_role_tables() {
            return Ok(());
        }
        let assumed = assumed_roles(machine);
        let mut roles = role_arn.into_iter().chain(assumed.iter().map(String::as_str));
        roles.find(|arn| rules.lacks_table(arn)).map_or(Ok(()), |role| {
            Err(ApiError::new(ErrorKind::AccessDeniedException, format!("The {}", advice(&rules, role))))
        })
    }

    /// Whether a call, whose `Credentials` give `assumed`, must wait for a table. If so, that is reported.
    pub fn awaits_role(&self, start: &Start, assumed: Option<&str>) -> bool {
        // Nothing of it is stored, and its caller is better served by the denial.
        start.kind != Kind::SyncExpress && self.awaits_any(start, assumed)
    }

    /// The same for a task. A role that it computed, and could not assume even with a table, is denied at once.
    pub fn task_awaits_role(&self, revision: &Revision, start: &Start, assumed: Option<&str>) -> bool {
        let access = &self.access;
        let is_worth_waiting_for = |arn: &&str| {
            let need = Need::new("sts:AssumeRole", *arn).with_no_tags_known();
            Permissions::of(access, &start.role_arn, &start.execution_arn)
                .is_some_and(|own| own.role.check(&need).is_ok())
                || assumed_roles(&revision.machine).contains(*arn)
        };
        let unlisted = assumed.filter(|arn| access.rules().lacks_table(arn));
        self.awaits_role(start, unlisted.filter(is_worth_waiting_for))
    }

    /// An Express run cannot pause, so it does not begin until all of its roles have tables.
    pub fn express_awaits_role(&self, start: &Start, revision: &Revision) -> bool {
        self.access.rules().requires_role_tables()
            && revision.machine.resources().next().is_some()
            && self.awaits_any(start, assumed_roles(&revision.machine).iter().map(String::as_str))
    }

    /// Those of `calls` that need not wait for a table.
    pub fn sendable(&self, revision: &Revision, start: &Start, calls: &[Call]) -> Vec<Call> {
        let may_leave = |call: &&Call| !self.task_awaits_role(revision, start, call.role_arn.as_deref());
        calls.iter().filter(may_leave).cloned().collect()
    }

    fn awaits_any<'a>(&self, start: &'a Start, assumed: impl IntoIterator<Item = &'a str>) -> bool {
        let role = unlisted(&self.access.rules(), &start.role_arn, assumed.into_iter());
        role.inspect(|role| self.note_waiting(role, start.unlabelled_machine_name())).is_some()
    }

    /// For the description of an execution that is running.
    pub async fn why_waiting_for_role(&self, start: &Start) -> Result<Option<String>> {
        if !self.access.rules().requires_role_tables() {
            return Ok(None);
        }
        let (rules, revision) = (self.access.rules(), self.catalog.revision(start.revision).await?);
        let named = assumed_roles(&revision.machine);
        let role = unlisted(&rules, &start.role_arn, named.iter().map(String::as_str));
        let mut advice = role.map(|role| advice(&rules, role));
        let has_credentials =
            |state: &State| matches!(&state.kind, StateKind::Task(task) if task.credentials.is_some());
        if advice.is_none()
            && revision.machine.states().iter().any(has_credentials)
            && let Some(execution) = self.records.read_execution(start.id).await?
        {
            let calls = execution.next_calls();
            advice =
                calls.iter().find_map(|call| unlisted_role_advice(&rules, start, call.role_arn.as_deref()));
        }
        Ok(advice.map(|advice| format!("Its tasks wait, because the {advice}")))
    }
}
