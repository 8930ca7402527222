//! Names for the attempts of a task.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// One try at one Task state. Unique within an execution, across retries and redrives.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[cbor(transparent)]
pub struct AttemptId(#[n(0)] pub u32);

/// Lets its holder answer one attempt.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TaskToken {
    pub execution: Uuid,
    pub attempt: AttemptId,
    pub(crate) secret: Uuid,
}

/// The first byte of a token. It also keeps the text from starting with a dash, which a command
/// line would take for a flag.
const VERSION: u8 = 0;

impl TaskToken {
    /// Whether the text has a token's length and alphabet, as one with a few characters changed has.
    pub fn is_lookalike(text: &str) -> bool {
        let bytes = 1 + 2 * size_of::<Uuid>() + size_of::<AttemptId>();
        base64::encoded_len(bytes, false) == Some(text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_+/".contains(&byte))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a task token")]
pub struct MalformedToken;

impl fmt::Display for TaskToken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attempt = self.attempt.0.to_be_bytes();
        let bytes = [&[VERSION][..], self.execution.as_bytes(), &attempt, self.secret.as_bytes()].concat();
        formatter.write_str(&URL_SAFE_NO_PAD.encode(bytes))
    }
}

/// Leaves out the secret, so that it reaches no log.
impl fmt::Debug for TaskToken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "TaskToken({}, {})", self.execution, self.attempt.0)
    }
}

impl FromStr for TaskToken {
    type Err = MalformedToken;

    fn from_str(text: &str) -> Result<Self, MalformedToken> {
        let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| MalformedToken)?;
        let rest = bytes.strip_prefix(&[VERSION]).ok_or(MalformedToken)?;
        let (execution, rest) = rest.split_first_chunk().ok_or(MalformedToken)?;
        let (attempt, secret) = rest.split_first_chunk().ok_or(MalformedToken)?;
        Ok(Self {
            execution: Uuid::from_bytes(*execution),
            attempt: AttemptId(u32::from_be_bytes(*attempt)),
            secret: Uuid::from_slice(secret).map_err(|_| MalformedToken)?,
        })
    }
}

impl From<TaskToken> for String {
    fn from(token: TaskToken) -> Self {
        token.to_string()
    }
}

impl TryFrom<String> for TaskToken {
    type Error = MalformedToken;

    fn try_from(text: String) -> Result<Self, MalformedToken> {
        text.parse()
    }
}
