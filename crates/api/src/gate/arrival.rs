//! What a request's head says about it, before its body is read.

use axum::body::Body;
use axum::extract::Request;
use axum::http::Method;
use axum::response::Response;
use stepwell_access::{Origin, Record};
use stepwell_engine::ApiError;
use stepwell_proto::proto::OPERATIONS;

use crate::connections::Peer;
use crate::{aws_json, grpc};

#[derive(Clone)]
pub struct Arrival {
    pub operation: &'static str,
    pub origin: Origin,
    pub is_grpc: bool,
}

impl Arrival {
    /// The first layer to ask leaves it in the request, for the others.
    pub fn of(request: &mut Request) -> Self {
        if let Some(arrival) = request.extensions().get::<Self>() {
            return arrival.clone();
        }
        let path = request.uri().path();
        let is_grpc = request.method() == Method::POST && path != "/";
        let name = if is_grpc {
            path.rsplit('/').next()
        } else {
            request.headers().get("x-amz-target").and_then(|target| target.to_str().ok()?.rsplit('.').next())
        };
        let operation = match OPERATIONS.iter().find(|known| Some(**known) == name) {
            _ if path == "/metrics" => "GetMetrics",
            known => known.copied().unwrap_or("Other"),
        };
        let address = request.extensions().get().map(|Peer(address)| *address);
        let origin = if is_grpc { Origin::Grpc { address } } else { Origin::Json { address } };
        let arrival = Self { operation, origin, is_grpc };
        request.extensions_mut().insert(arrival.clone());
        arrival
    }

    /// In the protocol that the request came by.
    pub(super) fn refuse(&self, body: Body, error: ApiError) -> Response {
        if self.is_grpc { grpc::refuse(error) } else { aws_json::refuse(body, &error) }
    }

    /// For the audit log, of a request whose sender is not known.
    pub(super) fn record(&self, outcome: &'static str, reason: String) -> Record {
        let mut record = Record::new(None, self.origin.clone(), self.operation);
        (record.outcome, record.reason) = (outcome, Some(reason));
        record
    }
}
