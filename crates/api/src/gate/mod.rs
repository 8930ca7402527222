//! The one layer in front of JSON, gRPC and the metrics: it admits a request, learns who sent it, and
//! counts it. What that caller may do is decided once the request is decoded.

mod browsers;
mod counting;
mod intake;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use http_body_util::BodyExt;
use stepwell_access::{Access, Credentials, Origin, Record, Rejection, Rules};
use stepwell_client::proto::OPERATIONS;
use stepwell_engine::authorization::Requester;
use stepwell_engine::{ApiError, Caller, ErrorKind};
use tokio::sync::OwnedSemaphorePermit;

use self::counting::Requests;
use self::intake::{Intake, whole_messages};
use crate::connections::Peer;
use crate::transfers::Transfers;
use crate::{Admission, aws_json, grpc};

pub struct Gate {
    admission: Admission,
    transfers: Transfers,
    access: Arc<Access>,
    takes_any_host: bool,
    requests: Requests,
}

/// Who made a request. Every handler behind the gate finds it among the request's extensions.
pub struct Visitor {
    pub requester: Requester,
    rules: Arc<Rules>,
    expires_at: Option<SystemTime>,
}

impl Visitor {
    /// Returns once the token has expired or the rules have changed, which must end a stream.
    pub async fn outstayed(&self) -> ApiError {
        let left = |end: SystemTime| end.duration_since(SystemTime::now()).unwrap_or_default();
        _ = tokio::time::timeout(self.expires_at.map_or(Duration::MAX, left), self.rules.retired()).await;
        ApiError::new(
            ErrorKind::ServiceUnavailable,
            "The credentials must be checked again. Open a new stream",
        )
    }
}

/// A request's place in the audit log and the metrics.
struct Arrival {
    operation: &'static str,
    origin: Origin,
    is_grpc: bool,
}

impl Arrival {
    fn of(head: &Parts) -> Self {
        let is_grpc = head.method == Method::POST && head.uri.path() != "/";
        let name = if is_grpc {
            head.uri.path().rsplit('/').next()
        } else {
            head.headers.get("x-amz-target").and_then(|target| target.to_str().ok()?.rsplit('.').next())
        };
        let operation = match OPERATIONS.iter().find(|known| Some(**known) == name) {
            _ if head.uri.path() == "/metrics" => "GetMetrics",
            known => known.copied().unwrap_or("Other"),
        };
        let address = head.extensions.get().map(|Peer(address)| *address);
        Self {
            operation,
            origin: if is_grpc { Origin::Grpc { address } } else { Origin::Json { address } },
            is_grpc,
        }
    }
}

pub async fn pass(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let (mut head, mut body) = request.into_parts();
    let arrival = Arrival::of(&head);
    let response =
        if !gate.access.rules().checks_credentials() && browsers::is_foreign(&head, gate.takes_any_host) {
            let mut record = Record::new(None, arrival.origin.clone(), arrival.operation);
            (record.outcome, record.reason) = ("denied", Some("it came from another site's page".into()));
            gate.access.audit.add_of_stranger(record);
            let mut response =
                refuse(&arrival, body, ApiError::new(ErrorKind::AccessDeniedException, browsers::REFUSAL));
            if !arrival.is_grpc {
                *response.status_mut() = StatusCode::FORBIDDEN;
            }
            response
        } else {
            match gate.let_in(&arrival, &head, &mut body).await {
                Ok((visitor, room)) => {
                    let principal =
                        visitor.requester.principal.as_ref().map(|principal| Arc::clone(&principal.name));
                    let traceparent = head.headers.get("traceparent").and_then(|value| value.to_str().ok());
                    let caller = Caller { principal, traceparent: traceparent.map(str::to_owned) };
                    head.extensions.insert(Arc::new(visitor));
                    let response = caller.scope(next.run(Request::from_parts(head, body))).await;
                    // A stream keeps its room to its end.
                    let keep_room = move |frame| {
                        let _room = &room;
                        frame
                    };
                    if arrival.is_grpc {
                        response.map(|body| Body::new(body.map_frame(keep_room)))
                    } else {
                        response
                    }
                }
                Err(error) => refuse(&arrival, body, error),
            }
        };
    gate.requests.count(arrival.operation, arrival.is_grpc, &response);
    response
}

fn refuse(arrival: &Arrival, body: Body, error: ApiError) -> Response {
    if arrival.is_grpc { grpc::refuse(error) } else { aws_json::refuse(body, &error) }
}

impl Gate {
    pub fn new(
        admission: Admission,
        transfers: Transfers,
        access: Arc<Access>,
        takes_any_host: bool,
    ) -> Self {
        Self { admission, transfers, access, takes_any_host, requests: Requests::new() }
    }

    /// Room and the rate limit come last, so that strangers and stalled senders cannot use them up.
    async fn let_in(
        &self,
        arrival: &Arrival,
        head: &Parts,
        body: &mut Body,
    ) -> Result<(Visitor, OwnedSemaphorePermit), ApiError> {
        let (rules, mut intake) = (self.access.rules(), Intake::begin(&self.transfers));
        let reject = |rejection| self.reject(arrival, &rejection);
        let mut credentials = None;
        if rules.checks_credentials() {
            let checked = intake.wait_for(rules.credentials(head, SystemTime::now())).await;
            credentials = Some(checked.unwrap_or(Err(Rejection::IssuerUnavailable)).map_err(reject)?);
        }
        // A stream's messages never end, so its signature is that of an empty body.
        let mut content = Bytes::new();
        if grpc::streams_requests(head.uri.path()) {
            *body = whole_messages(self.transfers.clone(), std::mem::take(body));
        } else {
            content = intake.read_body(body, arrival.is_grpc).await?;
            *body = content.clone().into();
        }
        drop(intake);
        let (principal, expires_at) = match credentials {
            None => (None, None),
            Some(Credentials::Token { principal, expires_at }) => (Some(principal), expires_at),
            Some(Credentials::Signature(signature)) => {
                (Some(signature.verify(&content).map_err(reject)?), None)
            }
        };
        let room = self.admission.take_room(arrival.operation, content.len())?;
        self.admission.keep_to_rate(arrival.operation).await?;
        let requester =
            Requester { access: Arc::clone(&self.access), principal, origin: arrival.origin.clone() };
        Ok((Visitor { requester, rules, expires_at }, room))
    }

    fn reject(&self, arrival: &Arrival, rejection: &Rejection) -> ApiError {
        let kind = match rejection {
            Rejection::Missing => ErrorKind::MissingAuthenticationTokenException,
            Rejection::Unrecognized(_) => ErrorKind::UnrecognizedClientException,
            Rejection::Expired => ErrorKind::ExpiredTokenException,
            Rejection::Incomplete(_) => ErrorKind::IncompleteSignatureException,
            Rejection::BadSignature { .. } => ErrorKind::InvalidSignatureException,
            Rejection::IssuerUnavailable => ErrorKind::ServiceUnavailable,
        };
        let mut record = Record::new(None, arrival.origin.clone(), arrival.operation);
        (record.outcome, record.reason) = ("unauthenticated", Some(rejection.to_string()));
        if let Rejection::BadSignature { principal, .. } = rejection {
            record.principal = Some(Arc::clone(principal));
        }
        self.access.audit.add_of_stranger(record);
        ApiError::new(kind, rejection.to_string())
    }
}
