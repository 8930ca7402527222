use stepwell_store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Trying again can help. A write may or may not have happened.
    #[error("{0}")]
    Unavailable(String),
    #[error("the node is full")]
    Overloaded,
    #[error("the entity is in quarantine")]
    Quarantined,
    /// Trying again would not help. An entity whose turn fails so is put in quarantine.
    #[error("{0}")]
    Broken(String),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unavailable(_) => Self::Unavailable(error.to_string()),
            StoreError::Refused(_) => Self::Broken(error.to_string()),
        }
    }
}
