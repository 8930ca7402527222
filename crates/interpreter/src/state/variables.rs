//! Workflow variables. Each belongs to the frame that assigned it, and is stored by itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use minicbor::{Decode, Encode};
use stepwell_json::Payload;

use super::{Changes, Key};
use crate::stored::{Table, tabled};

#[derive(Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Table>")]
pub struct Variable {
    #[n(0)]
    pub frame: Key,
    #[cbor(n(1), with = "tabled")]
    pub name: Arc<str>,
    #[cbor(n(2), with = "tabled")]
    pub value: Payload,
}

#[derive(Default)]
pub struct Variables {
    variables: BTreeMap<Key, Variable>,
    scopes: BTreeMap<Key, BTreeMap<Arc<str>, Key>>,
    bytes: usize,
    pub changes: Changes,
}

impl Variables {
    pub fn get(&self, key: Key) -> Option<&Variable> {
        self.variables.get(&key)
    }

    fn key(&self, frame: Key, name: &str) -> Option<Key> {
        self.scopes.get(&frame)?.get(name).copied()
    }

    /// Looks in that frame only.
    pub fn value(&self, frame: Key, name: &str) -> Option<&Payload> {
        Some(&self.get(self.key(frame, name)?)?.value)
    }

    pub fn assign(&mut self, variable: Variable, new_key: impl FnOnce() -> Key) {
        let key = self.key(variable.frame, &variable.name).unwrap_or_else(new_key);
        self.changes.write(key);
        self.insert(key, variable);
    }

    pub fn insert(&mut self, key: Key, variable: Variable) {
        self.bytes += variable.value.text().len();
        self.scopes.entry(variable.frame).or_default().insert(Arc::clone(&variable.name), key);
        self.bytes -= self.variables.insert(key, variable).map_or(0, |old| old.value.text().len());
    }

    pub fn remove_scope(&mut self, frame: Key) {
        for key in self.scopes.remove(&frame).unwrap_or_default().into_values() {
            self.bytes -= self.variables.remove(&key).map_or(0, |old| old.value.text().len());
            self.changes.delete(key);
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &Payload> {
        self.variables.values().map(|variable| &variable.value)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// What all variables would take after these assignments.
    pub fn bytes_with(&self, frame: Key, assignments: &[(Arc<str>, Payload)]) -> usize {
        assignments.iter().fold(self.bytes, |bytes, (name, value)| {
            bytes + value.text().len() - self.value(frame, name).map_or(0, |old| old.text().len())
        })
    }
}
