//! What a machine declares searchable. It does so in a tag, which leaves its definition valid for AWS.

use std::collections::BTreeMap;

use stepwell_json::Value;

use crate::{ApiError, Result};

pub const SEARCH_TAG: &str = "stepwell:search";
pub const FIELDS_MAX: usize = 8;
pub const VALUE_BYTES_MAX: usize = 256;

const CURRENT_STATE: &str = "@state";

/// The tag's value: paths such as `customer.id`, and perhaps `@state`, between spaces.
#[derive(Clone, Copy)]
pub struct Declaration<'a>(pub &'a str);

impl<'a> Declaration<'a> {
    pub fn check(self) -> Result<()> {
        let is_malformed = |path: &&str| path.starts_with('@') || path.split('.').any(str::is_empty);
        let problem = match self.fields().find(is_malformed) {
            Some(word) => format!("'{word}' is neither a path such as customer.id nor {CURRENT_STATE}"),
            None if self.fields().count() > FIELDS_MAX => format!("it may name at most {FIELDS_MAX} fields"),
            None => return Ok(()),
        };
        Err(ApiError::validation(format!("Invalid tag '{SEARCH_TAG}': {problem}")))
    }

    pub fn has_current_state(self) -> bool {
        self.0.split_whitespace().any(|word| word == CURRENT_STATE)
    }

    pub fn fields(self) -> impl Iterator<Item = &'a str> {
        self.0.split_whitespace().filter(|word| *word != CURRENT_STATE)
    }

    /// The fields that are numbers, booleans or short strings in this input.
    pub fn values_in(self, input: &Value) -> BTreeMap<String, String> {
        let text_at = |path: &str| {
            let value = path.split('.').try_fold(input, |value, key| value.get(key))?;
            let is_scalar = value.as_f64().is_some() || value.as_bool().is_some();
            let text = value.as_str().map(String::from).or_else(|| is_scalar.then(|| value.to_string()))?;
            (text.len() <= VALUE_BYTES_MAX).then(|| (path.to_owned(), text))
        };
        self.fields().filter_map(text_at).collect()
    }
}
