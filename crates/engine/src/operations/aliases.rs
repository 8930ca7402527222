//! Aliases: names that route starts to one or two versions.

use stepwell_proto::limits::Violations;
use stepwell_proto::proto::*;
use stepwell_proto::{Timestamp, timestamp};

use super::machines::{Machines, refuse_if_deleting};
use super::paging::Page;
use crate::catalog::{Alias, MachineDocument, Route};
use crate::identity::is_digits;
use crate::{ApiError, ErrorKind, MachineArn, Qualifier, Result};

type RoutingItem = RoutingConfigurationListItem;

const ALIASES_MAX: usize = 100;

impl Machines {
    pub async fn create_state_machine_alias(
        &self,
        request: CreateStateMachineAliasRequest,
    ) -> Result<CreateStateMachineAliasResponse> {
        let CreateStateMachineAliasRequest { name, description, routing_configuration } = &request;
        check_alias_name(name)?;
        let (machine_name, routes) = self.read_routing(routing_configuration)?;
        let arn = self.identity.qualified_arn(machine_name, name);
        let created_at = self.catalog.edit(machine_name, |machine: &mut MachineDocument| {
            refuse_if_deleting(machine, &arn)?;
            check_versions_exist(machine, &routes, &arn)?;
            match machine.alias(name) {
                Some(same) if same.description == *description && same.routes == routes => return Ok(same.created_at),
                Some(_) => {
                    let message = "Failed to create alias because an alias with the same name and a different \
                                   routing configuration already exists.";
                    return Err(ApiError::new(ErrorKind::ConflictException, message));
                }
                None if machine.aliases.len() >= ALIASES_MAX => {
                    let message = format!("A state machine can have at most {ALIASES_MAX} aliases.");
                    return Err(ApiError::new(ErrorKind::ServiceQuotaExceededException, message));
                }
                None => {}
            }
            let created_at = self.clock.now().max(machine.aliases.last().map_or(0, |last| last.created_at + 1));
            let (name, description, routes) = (name.clone(), description.clone(), routes.clone());
            machine.aliases.push(Alias { name, description, routes, created_at, updated_at: created_at });
            Ok(created_at)
        });
        let creation_date = Some(timestamp(created_at.await?.ok_or_else(|| not_found(&arn))?));
        Ok(CreateStateMachineAliasResponse { state_machine_alias_arn: arn, creation_date })
    }

    pub async fn update_state_machine_alias(
        &self,
        request: UpdateStateMachineAliasRequest,
    ) -> Result<UpdateStateMachineAliasResponse> {
        let arn = &request.state_machine_alias_arn;
        let (machine_name, name) = self.parse_alias(arn)?;
        let routes = match &request.routing_configuration[..] {
            [] if request.description.is_none() => {
                let message = "Either the description or the routing configuration must be specified";
                return Err(ApiError::validation(message).with_reason("MISSING_REQUIRED_PARAMETER"));
            }
            [] => None,
            routing => match self.read_routing(routing)? {
                (routed, routes) if routed == machine_name => Some(routes),
                _ => return Err(foreign_versions(routing)),
            },
        };
        let updated_at = self.catalog.edit(machine_name, |machine: &mut MachineDocument| {
            refuse_if_deleting(machine, arn)?;
            check_versions_exist(machine, routes.as_deref().unwrap_or_default(), arn)?;
            let alias =
                machine.aliases.iter_mut().find(|alias| alias.name == name).ok_or_else(|| not_found(arn))?;
            let description = request.description.as_ref().or(alias.description.as_ref()).cloned();
            let routes = routes.as_ref().unwrap_or(&alias.routes).clone();
            if (&description, &routes) != (&alias.description, &alias.routes) {
                check_unchanged(alias, request.expected_update_date)?;
                let updated_at = self.clock.now().max(alias.updated_at + 1);
                (alias.description, alias.routes, alias.updated_at) = (description, routes, updated_at);
            }
            Ok(alias.updated_at)
        });
        let updated_at = updated_at.await?.ok_or_else(|| not_found(arn))?;
        Ok(UpdateStateMachineAliasResponse { update_date: Some(timestamp(updated_at)) })
    }

    pub async fn delete_state_machine_alias(
        &self,
        request: DeleteStateMachineAliasRequest,
    ) -> Result<DeleteStateMachineAliasResponse> {
        let (machine_name, name) = self.parse_alias(&request.state_machine_alias_arn)?;
        self.catalog
            .edit(machine_name, |machine: &mut MachineDocument| {
                if let Some(alias) = machine.alias(name) {
                    check_unchanged(alias, request.expected_update_date)?;
                }
                machine.aliases.retain(|alias| alias.name != name);
                Ok(())
            })
            .await?;
        Ok(DeleteStateMachineAliasResponse {})
    }

    pub async fn describe_state_machine_alias(
        &self,
        request: DescribeStateMachineAliasRequest,
    ) -> Result<DescribeStateMachineAliasResponse> {
        let arn = &request.state_machine_alias_arn;
        let (machine_name, name) = self.parse_alias(arn)?;
        let machine = self.catalog.document::<MachineDocument>(machine_name).await?;
        let alias = machine.as_ref().and_then(|machine| machine.alias(name)).ok_or_else(|| not_found(arn))?;
        let routing = alias.routes.iter().map(|route| RoutingItem {
            state_machine_version_arn: self.identity.qualified_arn(machine_name, route.version),
            weight: route.weight,
        });
        Ok(DescribeStateMachineAliasResponse {
            state_machine_alias_arn: arn.clone(),
            name: alias.name.clone(),
            description: alias.description.clone(),
            routing_configuration: routing.collect(),
            creation_date: Some(timestamp(alias.created_at)),
            update_date: Some(timestamp(alias.updated_at)),
        })
    }

    pub async fn list_state_machine_aliases(
        &self,
        request: ListStateMachineAliasesRequest,
    ) -> Result<ListStateMachineAliasesResponse> {
        let arn = &request.state_machine_arn;
        let MachineArn { name, qualifier } = self.identity.parse_machine(arn)?;
        let page =
            Page::new(format!("aliases of {arn}"), request.max_results, request.next_token.as_deref())?;
        let machine = self.catalog.machine(name, arn).await?;
        refuse_if_deleting(&machine, arn)?;
        let version = match qualifier {
            None => None,
            Some(Qualifier::Version(number)) if machine.versions.contains_key(&number) => Some(number),
            Some(_) => return Err(not_found(arn)),
        };
        let newer = machine.aliases.iter().filter(|alias| page.after < Some(alias.created_at));
        let wanted = newer.filter(|alias| version.is_none_or(|number| alias.routes_to(number)));
        let (aliases, next_token) = page.cut(wanted, |alias| alias.created_at);
        let items = aliases.into_iter().map(|alias| StateMachineAliasListItem {
            state_machine_alias_arn: self.identity.qualified_arn(name, &alias.name),
            creation_date: Some(timestamp(alias.created_at)),
        });
        Ok(ListStateMachineAliasesResponse { state_machine_aliases: items.collect(), next_token })
    }

    /// The names of the machine and of the alias.
    fn parse_alias<'a>(&self, arn: &'a str) -> Result<(&'a str, &'a str)> {
        match self.identity.parse_machine(arn)? {
            MachineArn { name, qualifier: Some(Qualifier::Alias(alias)) } => Ok((name, alias)),
            _ => Err(ApiError::validation(format!("Not the ARN of a state machine alias: '{arn}'"))),
        }
    }

    /// The name of the machine that a routing configuration is for, and its routes.
    fn read_routing<'a>(&self, routing: &'a [RoutingItem]) -> Result<(&'a str, Vec<Route>)> {
        let read =
            |item: &'a RoutingItem| match self.identity.parse_machine(&item.state_machine_version_arn)? {
                MachineArn { name, qualifier: Some(Qualifier::Version(version)) } => {
                    Ok((name, Route { version, weight: item.weight }))
                }
                _ => Err(bad_versions("state machine version ARNs", routing)),
            };
        let (name, routes) = match routing {
            [] => return Err(bad_length("greater than or equal to 1", routing)),
            [only] => read(only).map(|(name, route)| (name, vec![route]))?,
            [first, second] => match (read(first)?, read(second)?) {
                ((name, _), (other, _)) if name != other => return Err(foreign_versions(routing)),
                ((_, first), (_, second)) if first.version == second.version => {
                    return Err(bad_versions("distinct state machine version ARNs", routing));
                }
                ((name, first), (_, second)) => (name, vec![first, second]),
            },
            _ => return Err(bad_length("less than or equal to 2", routing)),
        };
        if routes.iter().map(|route| route.weight).sum::<i32>() != Route::WEIGHT_TOTAL {
            let weights = list(routing, |item| item.weight.to_string());
            return Err(bad_routing("Sum of routing configuration weights must equal 100", &weights));
        }
        Ok((name, routes))
    }
}

fn check_alias_name(name: &str) -> Result<(), Violations> {
    if is_digits(name) || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)) {
        return Err(Violations::of_pattern("name", name, r"^(?=.*[a-zA-Z_\-\.])[a-zA-Z0-9_\-\.]+$"));
    }
    Ok(())
}

fn check_unchanged(alias: &Alias, expected_update_date: Option<Timestamp>) -> Result<()> {
    if expected_update_date.is_some_and(|expected| expected != timestamp(alias.updated_at)) {
        refuse!(ConflictException, "The alias '{}' has changed since it was read.", alias.name);
    }
    Ok(())
}

fn check_versions_exist(machine: &MachineDocument, routes: &[Route], arn: &str) -> Result<()> {
    let do_exist = routes.iter().all(|route| machine.versions.contains_key(&route.version));
    if do_exist { Ok(()) } else { Err(not_found(arn)) }
}

fn not_found(arn: &str) -> ApiError {
    let message = "Request references a resource that does not exist.";
    ApiError::new(ErrorKind::ResourceNotFound, message).with_resource_name(arn)
}

fn bad_length(bound: &str, routing: &[RoutingItem]) -> ApiError {
    let items = list(routing, |RoutingItem { state_machine_version_arn: arn, weight }| {
        format!("RoutingConfigurationListItem(stateMachineVersionArn={arn}, weight={weight})")
    });
    Violations::of("routingConfiguration", items, &format!("Member must have length {bound}")).into()
}

fn foreign_versions(routing: &[RoutingItem]) -> ApiError {
    bad_versions("versions of the same state machine as the alias", routing)
}

fn bad_versions(expected: &str, routing: &[RoutingItem]) -> ApiError {
    let arns = list(routing, |item| item.state_machine_version_arn.clone());
    bad_routing(&format!("Routing configuration must contain {expected}"), &arns)
}

fn bad_routing(rule: &str, received: &str) -> ApiError {
    ApiError::validation(format!("{rule}. Received: {received}")).with_reason("INVALID_ROUTING_CONFIGURATION")
}

fn list(routing: &[RoutingItem], show: impl Fn(&RoutingItem) -> String) -> String {
    format!("[{}]", routing.iter().map(show).collect::<Vec<_>>().join(", "))
}
