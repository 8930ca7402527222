//! Counts a reply among the node's transfers until the last of it has been written.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::response::Response;
use http_body_util::BodyExt;

use super::Link;
use crate::transfers::{PATIENCE, Transfer, time_for};

/// What hyper keeps for a part of a reply, besides its bytes.
const PART_WEIGHT: usize = 1 << 10;

/// hyper drops this when it has written the bytes.
struct Unsent {
    data: Bytes,
    _transfer: Transfer,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

/// A stream has no deadline, since not reading is how its client holds it back.
pub(super) fn watch(response: Response, link: Arc<Link>, is_stream: bool, is_shared: bool) -> Response {
    let unsent = move |data: Bytes| {
        let time_allowed = (!is_stream).then(|| PATIENCE + time_for(data.len()));
        let bytes = PART_WEIGHT + if is_shared { 0 } else { data.len() };
        Bytes::from_owner(Unsent { _transfer: link.transfer(bytes, time_allowed), data })
    };
    response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&unsent))))
}
