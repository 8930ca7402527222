//! Reads a connection's secrets, and takes them out of what a server sends back.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use stepwell_json::Value;

use super::config::Setting;
use super::form;

/// A shorter value would match ordinary text.
const REDACTED_BYTES_MIN: usize = 6;

/// Each secret in each spelling that a server is likely to repeat it in, longest first.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        if secret.len() < REDACTED_BYTES_MIN {
            return;
        }
        let quoted = Value::from(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_url = form::encode(secret).to_string();
        let in_form = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        self.0.extend([secret.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/"), in_url, in_form]);
        self.0.sort_by(|left, right| (Reverse(left.len()), left).cmp(&(Reverse(right.len()), right)));
        self.0.dedup();
    }

    pub fn read(&mut self, variable: &str) -> Result<String, String> {
        // A secret that comes from a file often keeps the file's last line break.
        let value = std::env::var(variable).unwrap_or_default().trim_end_matches(['\r', '\n']).to_owned();
        if value.is_empty() {
            return Err(format!(
                "set the environment variable {variable}, which is missing, empty or not text"
            ));
        }
        self.add(&value);
        Ok(value)
    }

    pub fn read_all(&mut self, settings: BTreeMap<String, Setting>) -> Result<Vec<(String, String)>, String> {
        let read = |(name, setting)| match setting {
            Setting::Plain(value) => Ok((name, value)),
            Setting::Secret { value_env } => Ok((name, self.read(&value_env)?)),
        };
        settings.into_iter().map(read).collect()
    }

    /// The value of an `Authorization` header.
    pub fn basic(&mut self, username: &str, password: &str) -> String {
        let encoded = BASE64_STANDARD.encode(format!("{username}:{password}"));
        self.add(&encoded);
        format!("Basic {encoded}")
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub fn redact(&self, text: &str) -> String {
        let redacted = self.redact_spellings(text);
        if self.0.is_empty() || !redacted.contains("\\u") {
            return redacted;
        }
        // JSON may escape any character: .NET writes `+` as `\u002B`. Written again, it has a spelling that we know.
        match stepwell_json::parse(&redacted).map(|json| json.to_string()) {
            Ok(rewritten) if self.are_in(&rewritten) => self.redact_spellings(&rewritten),
            _ => redacted,
        }
    }

    fn redact_spellings(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }
}
