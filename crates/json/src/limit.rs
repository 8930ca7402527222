//! How large a payload may be. The limit is one per process, since every layer that reads or builds
//! a payload needs it.

use std::sync::atomic::{AtomicUsize, Ordering};

/// AWS's limit on an input, output or result, as UTF-8 text.
pub const AWS_PAYLOAD_BYTES_MAX: usize = 256 * 1024;

/// As far as an operator can raise it.
pub const HIGHEST_PAYLOAD_BYTES_MAX: usize = 16 << 20;

static BYTES_MAX: AtomicUsize = AtomicUsize::new(AWS_PAYLOAD_BYTES_MAX);

pub fn payload_bytes_max() -> usize {
    BYTES_MAX.load(Ordering::Relaxed)
}

pub fn set_payload_limit(bytes: usize) {
    BYTES_MAX.store(bytes, Ordering::Relaxed);
}
