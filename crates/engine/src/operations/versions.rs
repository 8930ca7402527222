//! Versions: numbers given to revisions.

use stepwell_proto::proto::*;
use stepwell_proto::timestamp;

use super::machines::{Machines, refuse_if_deleting};
use super::paging::Page;
use crate::catalog::{MachineDocument, Version};
use crate::{ApiError, ErrorKind, MachineArn, Qualifier, Result};

const VERSIONS_MAX: usize = 1000;

/// What callers name the first revision, which has no id for them.
pub(super) const INITIAL_REVISION: &str = "INITIAL";

impl Machines {
    pub async fn publish_state_machine_version(
        &self,
        request: PublishStateMachineVersionRequest,
    ) -> Result<PublishStateMachineVersionResponse> {
        let arn = &request.state_machine_arn;
        let name = self.identity.unqualified_name(arn)?;
        loop {
            let stored = self.catalog.machine(name, arn).await?;
            refuse_if_deleting(&stored, arn)?;
            if let Some(expected) = &request.revision_id {
                let current =
                    self.catalog.revision(stored.revision).await?.document.public_id(stored.revision);
                check_revision(expected, current.as_deref().unwrap_or(INITIAL_REVISION))?;
            }
            let mut machine = stored.document.clone();
            let (number, created_at) = publish(&mut machine, request.description.clone(), self.clock.now())?;
            if self.catalog.replace(&stored, &machine, None).await? {
                return Ok(PublishStateMachineVersionResponse {
                    state_machine_version_arn: self.identity.qualified_arn(name, number),
                    creation_date: Some(timestamp(created_at)),
                });
            }
        }
    }

    pub async fn delete_state_machine_version(
        &self,
        request: DeleteStateMachineVersionRequest,
    ) -> Result<DeleteStateMachineVersionResponse> {
        let arn = &request.state_machine_version_arn;
        let MachineArn { name, qualifier: Some(Qualifier::Version(number)) } =
            self.identity.parse_machine(arn)?
        else {
            refuse!("Not the ARN of a state machine version: '{arn}'");
        };
        self.catalog
            .edit(name, |machine: &mut MachineDocument| {
                let holders = machine.aliases.iter().filter(|alias| alias.routes_to(number));
                let holders: Vec<_> = holders.map(|alias| alias.name.as_str()).collect();
                if !holders.is_empty() {
                    let message = format!(
                        "Version to be deleted must not be referenced by an alias. \
                     Current list of aliases referencing this version: [{}]",
                        holders.join(", ")
                    );
                    return Err(ApiError::new(ErrorKind::ConflictException, message));
                }
                machine.versions.remove(&number);
                Ok(())
            })
            .await?;
        Ok(DeleteStateMachineVersionResponse {})
    }

    pub async fn list_state_machine_versions(
        &self,
        request: ListStateMachineVersionsRequest,
    ) -> Result<ListStateMachineVersionsResponse> {
        let arn = &request.state_machine_arn;
        let name = self.identity.unqualified_name(arn)?;
        let page =
            Page::new(format!("versions of {arn}"), request.max_results, request.next_token.as_deref())?;
        let machine = self.catalog.machine(name, arn).await?;
        let older = machine.versions.range(..page.after.unwrap_or(u32::MAX)).rev();
        let (versions, next_token) = page.cut(older, |(number, _)| **number);
        let items = versions.into_iter().map(|(number, version)| StateMachineVersionListItem {
            state_machine_version_arn: self.identity.qualified_arn(name, number),
            creation_date: Some(timestamp(version.created_at)),
        });
        Ok(ListStateMachineVersionsResponse { state_machine_versions: items.collect(), next_token })
    }
}

/// The number and creation time of the current revision's version, which is made if there is none.
pub fn publish(machine: &mut MachineDocument, description: Option<String>, now: i64) -> Result<(u32, i64)> {
    if let Some((number, version)) = machine.current_version() {
        return Ok((number, version.created_at));
    }
    if machine.versions.len() >= VERSIONS_MAX {
        let message =
            format!("A state machine can have at most {VERSIONS_MAX} versions. Delete one that is unused.");
        return Err(ApiError::new(ErrorKind::ServiceQuotaExceededException, message));
    }
    machine.last_version += 1;
    let version = Version { revision: machine.revision, created_at: now, description };
    machine.versions.insert(machine.last_version, version);
    Ok((machine.last_version, now))
}

fn check_revision(expected: &str, current: &str) -> Result<()> {
    if expected == current {
        return Ok(());
    }
    let message = format!(
        "Failed to publish the State Machine version for revision {expected}. \
         The current State Machine revision is {current}."
    );
    Err(ApiError::new(ErrorKind::ConflictException, message))
}
