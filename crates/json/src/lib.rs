//! JSON values that are cheap to share and keep their numbers and key order.
//!
//! A workflow hands the same data from state to state, so [`Value`] clones in constant time, and a
//! [`Payload`] keeps the text it arrived as beside the tree that paths read.

mod limit;
mod parse;
mod payload;
mod value;
mod write;

pub use limit::{AWS_PAYLOAD_BYTES_MAX, HIGHEST_PAYLOAD_BYTES_MAX};
pub use parse::{ParseError, parse};
pub use payload::Payload;
pub use value::{Number, Object, Value};
pub use write::{TooBig, to_text};

/// How many arrays and objects may enclose a value. Code that walks a [`Value`] recurses, so a tree
/// is checked against this when it is parsed and whenever it becomes a [`Payload`].
pub const DEPTH_MAX: usize = 256;
