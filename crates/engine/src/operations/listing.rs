//! The lists that page through the store: machines, activities and executions.

use stepwell_proto::proto::*;
use stepwell_proto::timestamp;
use stepwell_store::{ExecutionQuery, ExecutionRecord};

use super::activities::Activities;
use super::executions::{Descriptions, wire_status};
use super::machines::{Machines, type_not_supported, type_of};
use super::paging::Page;
use crate::caller::viewer_may;
use crate::catalog::{ActivityDocument, Document, MachineDocument, Stored};
use crate::listing::{STATUSES, status_code, status_of};
use crate::{ApiError, Catalog, Identity, MachineArn, Qualifier, Result};

/// Once a list has passed over what its caller may not see, it reads on in steps of this many.
const SIFTED_PER_READ: u32 = 1000;

impl Machines {
    pub async fn list_state_machines(
        &self,
        request: ListStateMachinesRequest,
    ) -> Result<ListStateMachinesResponse> {
        let shows_all = !request.only_visible();
        let is_shown = |machine: &Stored<MachineDocument>| {
            let arn = self.identity.machine_arn(&machine.name);
            shows_all || viewer_may("states:DescribeStateMachine", &arn, &machine.tags)
        };
        let (machines, next_token) =
            page_of(&self.catalog, request.max_results, request.next_token, is_shown).await?;
        let items = machines.into_iter().map(|machine| StateMachineListItem {
            state_machine_arn: self.identity.machine_arn(&machine.name),
            r#type: type_of(&machine).into(),
            creation_date: Some(timestamp(machine.created_at)),
            name: machine.name,
        });
        Ok(ListStateMachinesResponse { state_machines: items.collect(), next_token })
    }
}

impl Activities {
    pub async fn list_activities(&self, request: ListActivitiesRequest) -> Result<ListActivitiesResponse> {
        let shows_all = !request.only_visible();
        let is_shown = |activity: &Stored<ActivityDocument>| {
            let arn = self.identity.activity_arn(&activity.name);
            shows_all || viewer_may("states:DescribeActivity", &arn, &activity.tags)
        };
        let (activities, next_token) =
            page_of(&self.catalog, request.max_results, request.next_token, is_shown).await?;
        let items = activities.into_iter().map(|activity| ActivityListItem {
            activity_arn: self.identity.activity_arn(&activity.name),
            creation_date: Some(timestamp(activity.created_at)),
            name: activity.name,
        });
        Ok(ListActivitiesResponse { activities: items.collect(), next_token })
    }
}

impl Descriptions {
    pub async fn list_executions(&self, request: ListExecutionsRequest) -> Result<ListExecutionsResponse> {
        if let (None, Some(arn)) = (&request.state_machine_arn, &request.map_run_arn) {
            return self.list_children(arn, &request).await;
        }
        let arn = listed_machine(&request)?;
        let MachineArn { name, qualifier } = self.identity.parse_machine(arn)?;
        let filter = request.status_filter();
        let listing = format!("{} executions of {arn}", filter.as_str_name());
        let page = Page::new(listing, request.max_results, request.next_token.as_deref())?;
        let machine = self.catalog.machine(name, arn).await?;
        if machine.is_express {
            return Err(type_not_supported());
        }
        let (version, alias) = version_and_alias(qualifier);
        let alias = alias.map(String::from);
        let is_wanted = |status: &_| filter == ExecutionStatus::Unspecified || filter == wire_status(*status);
        let statuses = STATUSES.into_iter().filter(is_wanted).map(status_code).collect();
        let (before, limit) = (page.after, page.fetch_limit());
        let query = ExecutionQuery { machine: machine.id, statuses, version, alias, before, limit };
        let records = self.store.executions(&query).await?;
        let (records, next_token) = page.cut(records, ExecutionRecord::place);
        let executions = records.into_iter().map(|record| execution_item(&self.identity, record)).collect();
        Ok(ListExecutionsResponse { executions, next_token })
    }
}

async fn page_of<T: Document>(
    catalog: &Catalog,
    max_results: i32,
    token: Option<String>,
    is_shown: impl Fn(&Stored<T>) -> bool,
) -> Result<(Vec<Stored<T>>, Option<String>)> {
    let page = Page::<String>::new(T::KIND.into(), max_results, token.as_deref())?;
    let (mut after, mut limit) = (page.after.clone().unwrap_or_default(), page.fetch_limit());
    let mut shown = Vec::new();
    while shown.len() <= page.size() {
        let read = catalog.documents::<T>(&after, limit).await?;
        let next = read.get(limit as usize - 1).map(|last| last.name.clone());
        shown.extend(read.into_iter().filter(&is_shown));
        let Some(next) = next else { break };
        (after, limit) = (next, SIFTED_PER_READ);
    }
    Ok(page.cut(shown, |stored| stored.name.clone()))
}

pub(super) fn execution_item(identity: &Identity, record: ExecutionRecord) -> ExecutionListItem {
    let ExecutionRecord { version, alias, summary, .. } = record;
    let machine = &summary.machine_name;
    let (name, execution_arn) = match summary.name.split_once(':') {
        Some((name, id)) => (name, identity.express_arn(machine, name, id)),
        None => (summary.name.as_str(), identity.execution_arn(machine, &summary.name)),
    };
    ExecutionListItem {
        execution_arn,
        state_machine_arn: identity.machine_arn(machine),
        state_machine_version_arn: version.map(|number| identity.qualified_arn(machine, number)),
        state_machine_alias_arn: alias.map(|alias| identity.qualified_arn(machine, alias)),
        status: wire_status(status_of(&summary)).into(),
        start_date: Some(timestamp(summary.started_at)),
        stop_date: summary.stopped_at.map(timestamp),
        redrive_count: Some(summary.redrive_count),
        redrive_date: summary.redriven_at.map(timestamp),
        name: name.to_owned(),
        map_run_arn: None,
        item_count: None,
    }
}

/// What an execution must be listed under to count as started through this.
pub(super) fn version_and_alias(qualifier: Option<Qualifier<'_>>) -> (Option<i32>, Option<&str>) {
    match qualifier {
        None => (None, None),
        Some(Qualifier::Version(number)) => (Some(number.cast_signed()), None),
        Some(Qualifier::Alias(alias)) => (None, Some(alias)),
    }
}

fn listed_machine(request: &ListExecutionsRequest) -> Result<&str> {
    let has_map_run_filter = request.status_filter() == ExecutionStatus::PendingRedrive
        || request.redrive_filter() != RedriveFilter::Unspecified;
    match (&request.state_machine_arn, &request.map_run_arn) {
        (Some(_), None) if has_map_run_filter => Err(ApiError::validation(
            "redriveFilter and the status PENDING_REDRIVE can be used only with mapRunArn",
        )),
        (Some(arn), None) => Ok(arn),
        (_, Some(_)) => {
            Err(ApiError::validation("Only one of stateMachineArn and mapRunArn can be specified"))
        }
        (None, None) => {
            let message = "Either stateMachineArn or mapRunArn must be specified";
            Err(ApiError::validation(message).with_reason("MISSING_REQUIRED_PARAMETER"))
        }
    }
}
