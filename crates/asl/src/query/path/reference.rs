use std::sync::Arc;

use stepwell_json::Value;

use super::select::position;
use super::{Path, Root, Step};
use crate::query::QueryError;
use crate::query::error::quote;

/// A `ResultPath`: it names one place in a state's input.
#[derive(Debug)]
pub struct ReferencePath(Path);

impl ReferencePath {
    pub fn parse(text: &str) -> Option<Self> {
        Path::parse(text).filter(|path| matches!(path.root, Root::Input) && path.is_reference()).map(Self)
    }

    pub(crate) fn identity() -> Self {
        Self(Path::identity())
    }

    pub fn text(&self) -> &str {
        self.0.text()
    }

    pub fn as_path(&self) -> &Path {
        &self.0
    }

    pub fn is_identity(&self) -> bool {
        self.0.is_identity()
    }

    /// `target` with `result` put at this path. Only the nodes along the path are copied.
    pub fn insert(&self, target: &Value, result: Value) -> Result<Value, QueryError> {
        let mut output = target.clone();
        let place = self.0.steps.iter().try_fold(&mut output, enter).ok_or_else(|| {
            QueryError::conflict(format!(
                "Unable to apply ReferencePath {} to input {}",
                self.text(),
                quote(target)
            ))
        })?;
        *place = result;
        Ok(output)
    }
}

fn enter<'a>(node: &'a mut Value, step: &Step) -> Option<&'a mut Value> {
    match (node, step) {
        (Value::Object(members), Step::Name(name)) => {
            Some(Arc::make_mut(members).entry(Arc::clone(name)).or_insert_with(Value::empty_object))
        }
        (Value::Array(items), Step::Index(index)) => {
            let position = position(*index, items.len())?;
            Arc::make_mut(items).get_mut(position)
        }
        _ => None,
    }
}
