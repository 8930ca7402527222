//! What the database records of the cluster as a whole.

/// The stored forms that this release reads and writes. A release that adds one takes the next number.
pub const FORMAT: i32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterRecord {
    /// The newest format that may be written. The database refuses the nodes of an older one.
    pub version: i32,
    /// The format of the release that created the database.
    pub first_version: i32,
    /// `None` until the first node records them.
    pub settings: Option<Vec<u8>>,
}

impl ClusterRecord {
    pub fn created_by(format: i32) -> Self {
        Self { version: format, first_version: format, settings: None }
    }
}

impl Default for ClusterRecord {
    fn default() -> Self {
        Self::created_by(FORMAT)
    }
}
