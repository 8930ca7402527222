//! The cluster's region and account, which the first node decides.

use stepwell_interpreter::read_start;
use stepwell_runtime::from_bytes;
use stepwell_store::{FORMAT, Resource, Store};

use super::JoinError;
use super::settings::ClusterSettings;
use crate::catalog::{Document, MachineDocument};
use crate::listing::{STATUSES, query_of};
use crate::records::Joiner;
use crate::{ApiError, Identity, Result, StatedSettings};

const MACHINES_PER_PAGE: u32 = 200;

/// The identity that a node must take in this cluster. `own` is the one that it would take in a new one:
/// what of it was not `stated` yields. Nothing is recorded until the node is launched.
pub async fn cluster_identity(
    store: &dyn Store,
    own: &Identity,
    stated: &StatedSettings,
) -> Result<Identity, JoinError> {
    let record = store.cluster().await?;
    let in_use = match ClusterSettings::read(&record)? {
        Some(ClusterSettings { region, account, .. }) => {
            vec![Identity::new(&region, &account).map_err(ApiError::internal)?]
        }
        None if record.first_version < FORMAT => identities_of_executions(store).await?,
        None => Vec::new(),
    };
    let check = |used: &Identity| {
        agree("region", used.region(), own.region(), stated.region.as_deref())?;
        agree("account", used.account(), own.account(), stated.account.as_deref())
    };
    let is_stated = stated.region.is_some() || stated.account.is_some();
    let Some(newest) = in_use.first() else {
        if record.first_version < FORMAT && !is_stated {
            let (region, account) = (own.region(), own.account());
            tracing::warn!(
                region,
                account,
                "no stored execution shows the cluster's identity, so this node's is recorded"
            );
        }
        return Ok(own.clone());
    };
    let chosen = in_use.iter().find(|used| is_stated && check(used).is_ok()).unwrap_or(newest);
    check(chosen)?;
    if (chosen.region(), chosen.account()) != (own.region(), own.account()) {
        tracing::info!(region = chosen.region(), account = chosen.account(), "taking the cluster's identity");
    }
    Ok(chosen.clone())
}

pub fn agree(setting: &'static str, recorded: &str, own: &str, given: Option<&str>) -> Result<(), JoinError> {
    let Some(given) = given.filter(|given| *given != recorded && own != recorded) else { return Ok(()) };
    Err(JoinError::Contrary { setting, recorded: recorded.into(), given: given.into() })
}

/// Format 1 recorded no identity, but each execution has its ARN. Gives that of each machine's latest,
/// newest first, from the first page of machines that has any.
async fn identities_of_executions(store: &dyn Store) -> Result<Vec<Identity>> {
    let mut after = String::new();
    loop {
        let machines = store.resources(MachineDocument::KIND, &after, MACHINES_PER_PAGE).await?;
        let found = identities_of_latest(store, &machines).await?;
        match machines.last() {
            Some(last) if found.is_empty() => after.clone_from(&last.name),
            _ => return Ok(found),
        }
    }
}

async fn identities_of_latest(store: &dyn Store, machines: &[Resource]) -> Result<Vec<Identity>> {
    let mut found = Vec::new();
    for machine in machines {
        let query = query_of(from_bytes::<MachineDocument>(&machine.body)?.id, &STATUSES, 1);
        let Some(latest) = store.executions(&query).await?.pop() else { continue };
        let Some((_, mut entry)) = store.log(latest.id, 0, false, 1).await?.pop() else { continue };
        Joiner::new(latest.id).join(store, &mut entry).await?;
        let Ok(start) = read_start(&entry) else { continue };
        if let [_, _, _, region, account, ..] = start.execution_arn.split(':').collect::<Vec<_>>()[..] {
            found.extend(Identity::new(region, account).map(|identity| (start.started_at, identity)));
        }
    }
    found.sort_by_key(|(started_at, _)| std::cmp::Reverse(*started_at));
    Ok(found.into_iter().map(|(_, identity)| identity).collect())
}
