//! SearchExecutions, and the reading of a filter.

use std::sync::Arc;

use stepwell_interpreter::Status;
use stepwell_proto::proto::*;
use stepwell_proto::timestamp;
use stepwell_store::Store;

use super::executions::wire_status;
use super::listing::{execution_item, version_and_alias};
use super::machines::type_not_supported;
use super::paging::Page;
use crate::caller::viewer_may;
use crate::catalog::{Catalog, MachineDocument, Stored};
use crate::express_history::{HISTORY_TAG, Keeping};
use crate::insights::Insights;
use crate::listing::{FIELDS_MAX, SEARCH_TAG, STATUSES, VALUE_BYTES_MAX, query_of};
use crate::search::{Found, Pages, Search, Searched};
use crate::{ApiError, ErrorKind, Identity, MachineArn, Result, check_name};

/// Which machines a filter that names none is about.
struct Scope {
    only_visible: bool,
    with_express: bool,
}

pub struct Searches {
    pub identity: Arc<Identity>,
    pub insights: Arc<Insights>,
    pub store: Arc<dyn Store>,
    pub catalog: Arc<Catalog>,
    pub pages: Arc<Pages>,
}

impl Searches {
    pub async fn search_executions(
        &self,
        request: SearchExecutionsRequest,
    ) -> Result<SearchExecutionsResponse> {
        let only_visible = request.only_visible();
        let filter = request.filter.unwrap_or_default();
        // A token is a place in time, so it holds while a window such as "the last hour" moves.
        let timeless = ExecutionFilter { since: None, until: None, ..filter.clone() };
        let listing = format!("search for {}", serde_json::json!(timeless));
        let page = Page::new(listing, request.max_results, request.next_token.as_deref())?;
        let search =
            self.read_filter_for(&filter, &STATUSES, Scope { only_visible, with_express: true }).await?;
        let result = self.pages.search(&search, page.after, page.size()).await?;
        Ok(SearchExecutionsResponse {
            executions: result.found.into_iter().map(|found| self.found_item(found)).collect(),
            next_token: result.next.map(|place| page.token_after(&place)),
            searched_to: result.next.map(|(date, _)| timestamp(date)),
        })
    }

    pub(super) fn found_item(&self, Found { record, facts }: Found) -> FoundExecution {
        FoundExecution {
            execution: Some(execution_item(&self.identity, record)),
            error: facts.error,
            state_names: facts.states,
            input_fields: facts.fields,
        }
    }

    /// A search among the Standard executions that have one of `statuses`.
    pub(super) async fn read_filter<'a>(
        &self,
        filter: &'a ExecutionFilter,
        statuses: &[Status],
    ) -> Result<Search<'a>> {
        self.read_filter_for(filter, statuses, Scope { only_visible: false, with_express: false }).await
    }

    async fn read_filter_for<'a>(
        &self,
        filter: &'a ExecutionFilter,
        statuses: &[Status],
        Scope { only_visible, with_express }: Scope,
    ) -> Result<Search<'a>> {
        filter.name_prefix.as_deref().map(check_name).transpose()?;
        if filter.input_fields.len() > FIELDS_MAX {
            return Err(ApiError::validation(format!("A filter may have at most {FIELDS_MAX} inputFields")));
        }
        if let Some((path, _)) = filter.input_fields.iter().find(|(_, value)| value.len() > VALUE_BYTES_MAX) {
            return Err(ApiError::validation(format!(
                "The value of '{path}' cannot be searched for: only values of up to {VALUE_BYTES_MAX} bytes are indexed"
            )));
        }
        let is_wanted =
            |status: &Status| [ExecutionStatus::Unspecified, wire_status(*status)].contains(&filter.status());
        let wanted: Vec<_> = statuses.iter().copied().filter(is_wanted).collect();
        if wanted.is_empty() {
            let names: Vec<_> = statuses.iter().map(|status| status.name()).collect();
            return Err(ApiError::validation(format!(
                "The filter's status must be one of {}",
                names.join(", ")
            )));
        }
        let (machines, (version, alias)): (Vec<_>, _) = match &filter.state_machine_arn {
            Some(arn) => {
                let MachineArn { name, qualifier } = self.identity.parse_machine(arn)?;
                let machine = self.catalog.machine(name, arn).await?;
                if machine.is_express && !with_express {
                    return Err(type_not_supported());
                }
                self.check_keeps_executions(&machine).await?;
                (Searched::new(&machine, filter).into_iter().collect(), version_and_alias(qualifier))
            }
            None => {
                let mut machines = self.catalog.all::<MachineDocument>().await?;
                if only_visible {
                    self.keep_searchable(&mut machines)?;
                }
                let searched = machines.iter().filter(|machine| with_express || !machine.is_express);
                (searched.filter_map(|machine| Searched::new(machine, filter)).collect(), (None, None))
            }
        };
        if machines.is_empty() && !filter.input_fields.is_empty() {
            let fields: Vec<_> = filter.input_fields.keys().map(String::as_str).collect();
            return Err(ApiError::validation(format!(
                "No state machine in this search declares '{}' in its '{SEARCH_TAG}' tag",
                fields.join(" ")
            )));
        }
        Ok(Search { filter, machines, statuses: wanted, version, alias })
    }

    /// "No executions" would be untrue of an Express machine that merely keeps none.
    async fn check_keeps_executions(&self, machine: &MachineDocument) -> Result<()> {
        if !machine.is_express
            || Keeping::of(&machine.tags).is_some()
            || !self.store.executions(&query_of(machine.id, &STATUSES, 1)).await?.is_empty()
        {
            return Ok(());
        }
        let (mut error, tag) = (type_not_supported(), HISTORY_TAG);
        error.message += &format!(". To keep its executions, tag it with '{tag}' = 'all' or 'failed'");
        Err(error)
    }

    /// Refuses a caller who may search none, for whom "no executions" would be untrue.
    fn keep_searchable(&self, machines: &mut Vec<Stored<MachineDocument>>) -> Result<()> {
        const ACTIONS: [&str; 2] = ["states:DescribeStateMachine", "states:SearchExecutions"];
        let has_any = !machines.is_empty();
        machines.retain(|machine| {
            let arn = self.identity.machine_arn(&machine.name);
            ACTIONS.into_iter().all(|action| viewer_may(action, &arn, &machine.tags))
        });
        if has_any && machines.is_empty() {
            let message = format!("No policy allows you {} on any state machine", ACTIONS.join(" and "));
            return Err(ApiError::new(ErrorKind::AccessDeniedException, message));
        }
        Ok(())
    }
}
