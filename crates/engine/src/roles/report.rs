//! Finds the roles that lack a table, for `migrate`, the log and `status`.
//!
//! Most are in the stored machines. A computed role, or that of an execution whose machine has been
//! updated since, is seen only by the node that holds its task back, which leaves a note for the others.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use stepwell_access::Rules;

use stepwell_runtime::from_bytes;
use stepwell_store::Store;
use uuid::Uuid;

use super::{Roles, advice, assumed_roles};
use crate::Result;
use crate::catalog::{Document, MachineDocument, RevisionDocument, machine_type};

const PAGE: u32 = 1000;
const MACHINES_NAMED_MAX: usize = 5;

/// A waiting task is looked at again within about a minute, which renews its note.
const NOTE_INTERVAL_MS: i64 = 60_000;
const NOTE_LIFE_MS: i64 = 5 * NOTE_INTERVAL_MS;

/// Bounds, since role ARNs can come from input.
const NOTES_MAX: usize = 100;
const ROLE_BYTES_MAX: usize = 256;

/// Named by the role's ARN.
#[derive(Serialize, Deserialize)]
struct WaitingNote {
    machine: String,
    seen_at: i64,
}

impl Document for WaitingNote {
    const KIND: &'static str = "unlisted-role";
}

#[derive(Default)]
pub struct RoleWatch {
    /// Revisions never change, so each is read once.
    roles_by_revision: tokio::sync::Mutex<HashMap<Uuid, BTreeSet<String>>>,
    noted_at: Mutex<HashMap<String, i64>>,
}

/// Machines' names, by the role that they lack.
type Users = BTreeMap<String, BTreeSet<String>>;

/// A sentence, with the lines to add, for each role of a stored machine that has no table.
pub async fn unlisted_role_problems(store: &dyn Store, rules: &Rules) -> Result<Vec<String>> {
    Ok(problems(rules, RoleWatch::default().stored_users(store, rules).await?))
}

fn problems(rules: &Rules, users: Users) -> Vec<String> {
    users.iter().map(|(role, machines)| problem(rules, role, machines)).collect()
}

fn problem(rules: &Rules, role: &str, machines: &BTreeSet<String>) -> String {
    let mut names = Vec::from_iter(machines.iter().take(MACHINES_NAMED_MAX).cloned()).join(", ");
    if machines.len() > MACHINES_NAMED_MAX {
        names += &format!(" and {} more", machines.len() - MACHINES_NAMED_MAX);
    }
    format!("The tasks of {names} wait, because the {}", advice(rules, role))
}

impl RoleWatch {
    async fn stored_users(&self, store: &dyn Store, rules: &Rules) -> Result<Users> {
        let (mut users, mut after) = (Users::new(), String::new());
        if !rules.requires_role_tables() {
            return Ok(users);
        }
        let (mut known, mut in_use) = (self.roles_by_revision.lock().await, BTreeSet::new());
        loop {
            let page = store.resources(MachineDocument::KIND, &after, PAGE).await?;
            let Some(last) = page.last() else { break };
            after.clone_from(&last.name);
            for resource in &page {
                let Ok(machine) = from_bytes::<MachineDocument>(&resource.body) else { continue };
                let mut revisions = Vec::from_iter(machine.versions.values().map(|version| version.revision));
                revisions.push(machine.revision);
                for id in revisions {
                    in_use.insert(id);
                    let roles = match known.entry(id) {
                        Entry::Occupied(entry) => entry.into_mut(),
                        Entry::Vacant(entry) => entry.insert(roles_of(store, id).await?),
                    };
                    for role in roles.iter().filter(|role| rules.lacks_table(role)) {
                        users.entry(role.clone()).or_default().insert(resource.name.clone());
                    }
                }
            }
        }
        known.retain(|id, _| in_use.contains(id));
        Ok(users)
    }
}

async fn roles_of(store: &dyn Store, revision: Uuid) -> Result<BTreeSet<String>> {
    // One that cannot be read must not hide the problems of the rest.
    let document = store.revision(revision).await?.and_then(|stored| from_bytes(&stored.body).ok());
    let Some(RevisionDocument { definition, role_arn, is_express, .. }) = document else {
        return Ok(BTreeSet::new());
    };

    let machine = stepwell_asl::compile(&definition, machine_type(is_express)).machine;
    Ok(machine.iter().flat_map(assumed_roles).chain([role_arn]).collect())
}

impl Roles {
    pub async fn role_problems(&self) -> Result<Vec<String>> {
        let rules = self.access.rules();
        let mut users = self.watch.stored_users(&*self.store, &rules).await?;
        for note in self.catalog.documents::<WaitingNote>("", PAGE).await? {
            if note.seen_at + NOTE_LIFE_MS < self.clock.now() {
                self.catalog.delete(&note).await?;
            } else if rules.lacks_table(&note.name) {
                users.entry(note.name).or_default().insert(note.document.machine);
            }
        }
        Ok(problems(&rules, users))
    }

    /// Logs the problems, and returns when the rules have changed.
    pub async fn watch_roles(&self) -> Result<()> {
        let rules = self.access.rules();
        if rules.requires_role_tables() {
            match self.role_problems().await {
                Ok(problems) => problems.iter().for_each(|problem| tracing::warn!("{problem}")),
                Err(error) => tracing::warn!(%error, "cannot look for roles that have no table"),
            }
        }
        rules.retired().await;
        Ok(())
    }

    pub fn note_waiting(&self, role: &str, machine: &str) {
        let now = self.clock.now();
        let mut noted_at = self.watch.noted_at.lock();
        noted_at.retain(|_, at| now < *at + NOTE_INTERVAL_MS);
        if noted_at.len() >= NOTES_MAX || role.len() > ROLE_BYTES_MAX || noted_at.contains_key(role) {
            return;
        }
        noted_at.insert(role.to_owned(), now);
        drop(noted_at);
        tracing::warn!("{}", problem(&self.access.rules(), role, &BTreeSet::from([machine.to_owned()])));
        if self.cluster.may_write_format(2) {
            let (catalog, role) = (Arc::clone(&self.catalog), role.to_owned());
            let note = WaitingNote { machine: machine.to_owned(), seen_at: now };
            self.lifecycle.spawn(async move { catalog.overwrite(&role, &note).await });
        }
    }
}
