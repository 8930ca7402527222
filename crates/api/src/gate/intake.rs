//! Reads a request's body, or the next message of a stream, as one of the node's transfers.

use std::sync::Arc;

use axum::BoxError;
use axum::body::{Body, Bytes, HttpBody};
use futures_util::stream;
use http_body_util::BodyExt;
use stepwell_engine::ApiError;
use tokio_util::bytes::BytesMut;
use tokio_util::sync::CancellationToken;

use crate::admission::{REQUEST_WEIGHT_MIN, throttled};
use crate::aws_json::unreadable;
use crate::grpc;
use crate::transfers::{PATIENCE, Transfer, Transfers};

/// Before each gRPC message: a flag, and its length.
const MESSAGE_PREFIX_BYTES: usize = 5;

/// Gives the largest payload that the cluster takes now.
pub type PayloadLimit = Arc<dyn Fn() -> usize + Send + Sync>;

/// Room for the largest definition or payload, with the escapes that JSON adds to it.
fn request_bytes_max(payload_limit: &PayloadLimit) -> usize {
    4 * payload_limit().max(1 << 20)
}

pub struct Intake {
    transfer: Transfer,
    cut_off: CancellationToken,
}

impl Intake {
    pub fn begin(transfers: &Transfers) -> Self {
        let cut_off = CancellationToken::new();
        Self { transfer: transfers.begin(REQUEST_WEIGHT_MIN, Some(PATIENCE), cut_off.clone()), cut_off }
    }

    pub async fn wait_for<T>(&self, work: impl Future<Output = T>) -> Result<T, ApiError> {
        self.cut_off.run_until_cancelled(work).await.ok_or_else(|| {
            if self.transfer.is_late() {
                ApiError::validation("The request body did not arrive in time")
            } else {
                throttled()
            }
        })
    }

    pub async fn read_body(
        &mut self,
        body: &mut Body,
        is_grpc: bool,
        limit: &PayloadLimit,
    ) -> Result<Bytes, ApiError> {
        let bytes_max = request_bytes_max(limit) + if is_grpc { MESSAGE_PREFIX_BYTES } else { 0 };
        // Nothing is set aside for what is only promised.
        let mut received = BytesMut::new();
        while received.len() as u64 + body.size_hint().lower().min(u32::MAX.into()) <= bytes_max as u64 {
            let Some(data) = self.wait_for(next_data(body)).await?.map_err(unreadable)? else {
                // The decoder would set aside whatever length a message claims.
                if is_grpc && !received.is_empty() && message_bytes(&received) != Some(received.len()) {
                    return Err(unreadable("it is not one whole gRPC message"));
                }
                return Ok(received.freeze());
            };
            self.transfer.grow(data.len());
            received.extend_from_slice(&data);
        }
        Err(too_large(limit))
    }
}

/// A gRPC stream that hands on only whole messages. It may be silent between them for any time.
pub fn whole_messages(transfers: Transfers, limit: PayloadLimit, body: Body) -> Body {
    let state = (transfers, limit, body, BytesMut::new());
    Body::from_stream(stream::try_unfold(state, |(transfers, limit, mut body, mut received)| async move {
        let mut intake = None;
        let bytes = loop {
            match message_bytes(&received) {
                Some(bytes) if bytes > MESSAGE_PREFIX_BYTES + request_bytes_max(&limit) => {
                    return Err(grpc::status_of(too_large(&limit)).into());
                }
                Some(bytes) if bytes <= received.len() => break bytes,
                _ => {}
            }
            let data = if received.is_empty() {
                next_data(&mut body).await?
            } else {
                let intake = intake.get_or_insert_with(|| {
                    let mut intake = Intake::begin(&transfers);
                    intake.transfer.grow(received.len());
                    intake
                });
                let data = intake.wait_for(next_data(&mut body)).await.map_err(grpc::status_of)??;
                intake.transfer.grow(data.as_ref().map_or(0, Bytes::len));
                data
            };
            match data {
                Some(data) => received.extend_from_slice(&data),
                None if received.is_empty() => return Ok::<_, BoxError>(None),
                None => return Err("the stream ends inside a message".into()),
            }
        };
        let message = received.split_to(bytes).freeze();
        // An idle stream must not keep the buffer of its largest message.
        let rest = if received.is_empty() { BytesMut::new() } else { received };
        Ok(Some((message, (transfers, limit, body, rest))))
    }))
}

fn too_large(limit: &PayloadLimit) -> ApiError {
    ApiError::validation(format!("The request body is larger than {} bytes", request_bytes_max(limit)))
}

fn message_bytes(received: &[u8]) -> Option<usize> {
    let [_, length @ ..] = *received.first_chunk::<MESSAGE_PREFIX_BYTES>()?;
    Some(MESSAGE_PREFIX_BYTES + u32::from_be_bytes(length) as usize)
}

/// `None` at the end, which trailers mark too.
async fn next_data(body: &mut Body) -> Result<Option<Bytes>, axum::Error> {
    Ok(body.frame().await.transpose()?.and_then(|frame| frame.into_data().ok()))
}
