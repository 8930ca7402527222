//! Values share subtrees, so a small definition can describe an enormous one. Whatever walks or
//! builds a value pays from an allowance, which bounds both time and memory.

use std::hash::{DefaultHasher, Hash, Hasher};

use stepwell_json::{Number, Value};

use super::{Environment, QueryError};

/// Enough to walk the densest payload that AWS allows 16 times.
const STEPS_MAX: usize = 2 * 1024 * 1024;
const BYTES_PER_STEP: usize = 16;

/// What one field of a state may still spend. A step visits or makes one node.
pub(super) struct Work {
    steps_left: usize,
}

impl Work {
    pub fn allowed_in(environment: &dyn Environment) -> Self {
        Self { steps_left: STEPS_MAX.max(2 * environment.payload_bytes_max()) }
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), QueryError> {
        self.steps_left = self
            .steps_left
            .checked_sub(steps)
            .ok_or_else(|| QueryError::too_large("The field reads or builds too much data."))?;
        Ok(())
    }

    pub fn spend_on_text(&mut self, text: &str) -> Result<(), QueryError> {
        self.spend(1 + text.len() / BYTES_PER_STEP)
    }

    /// Pays for making an object, whose table takes several times an array's memory.
    pub fn spend_on_object(&mut self, member_count: usize) -> Result<(), QueryError> {
        self.spend(8 + 2 * member_count)
    }

    /// Pays for one node, without its children.
    pub fn visit(&mut self, value: &Value) -> Result<(), QueryError> {
        match value {
            Value::String(text) | Value::Number(Number::Huge(text)) => self.spend_on_text(text),
            _ => self.spend(1),
        }
    }

    /// Pays for a whole value.
    pub fn weigh(&mut self, value: &Value) -> Result<(), QueryError> {
        self.visit(value)?;
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.weigh(item)),
            Value::Object(members) => members.iter().try_for_each(|(key, member)| {
                self.spend_on_text(key)?;
                self.weigh(member)
            }),
            _ => Ok(()),
        }
    }

    pub fn equal(&mut self, left: &Value, right: &Value) -> Result<bool, QueryError> {
        match (left, right) {
            (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
                self.spend(1)?;
                for (left, right) in left.iter().zip(right.iter()) {
                    if !self.equal(left, right)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Value::Object(left), Value::Object(right)) if left.len() == right.len() => {
                self.spend(1)?;
                for (key, left) in left.iter() {
                    self.spend_on_text(key)?;
                    match right.get(key) {
                        Some(right) if self.equal(left, right)? => {}
                        _ => return Ok(false),
                    }
                }
                Ok(true)
            }
            (Value::Number(_), Value::Number(_)) => {
                self.visit(left)?;
                self.visit(right)?;
                Ok(left == right)
            }
            _ => self.visit(left).map(|()| left == right),
        }
    }

    pub fn contains<'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a Value>,
        wanted: &Value,
    ) -> Result<bool, QueryError> {
        for item in items {
            if self.equal(item, wanted)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A hash that equal values share, if their numbers are of the same kinds: `1` and `1.0` differ in it.
    pub fn fingerprint(&mut self, value: &Value) -> Result<u64, QueryError> {
        self.visit(value)?;
        let mut hasher = DefaultHasher::new();
        std::mem::discriminant(value).hash(&mut hasher);
        match value {
            Value::Null => {}
            Value::Bool(flag) => flag.hash(&mut hasher),
            Value::Number(number) => {
                (std::mem::discriminant(number), number.as_f64().to_bits()).hash(&mut hasher);
            }
            Value::String(text) => text.hash(&mut hasher),
            Value::Array(items) => {
                for item in items.iter() {
                    self.fingerprint(item)?.hash(&mut hasher);
                }
            }
            Value::Object(members) => {
                let mut in_any_order = 0;
                for (key, member) in members.iter() {
                    self.spend_on_text(key)?;
                    let mut member_hasher = DefaultHasher::new();
                    (key, self.fingerprint(member)?).hash(&mut member_hasher);
                    in_any_order ^= member_hasher.finish();
                }
                in_any_order.hash(&mut hasher);
            }
        }
        Ok(hasher.finish())
    }
}
