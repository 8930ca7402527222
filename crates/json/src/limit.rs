//! How large a payload may be.

/// AWS's limit on an input, output or result, as UTF-8 text.
pub const AWS_PAYLOAD_BYTES_MAX: usize = 256 * 1024;

/// As far as an operator can raise it.
pub const HIGHEST_PAYLOAD_BYTES_MAX: usize = 16 << 20;
