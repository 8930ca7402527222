//! An HTTP server that plays every function, and AWS too, and records what it is sent.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::waiting::in_time;

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub headers: HeaderMap,
    pub payload: Value,
}

impl Call {
    /// Of a call to AWS in its JSON protocol.
    pub fn operation(&self) -> Option<&str> {
        self.headers.get("x-amz-target")?.to_str().ok()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_else(|| panic!("no {name}: {self:?}"))
    }
}

/// Answers each call with its payload, byte for byte. These members of the payload change that:
///
/// - `"gate": NAME` holds the call until the test [opens](Self::open) that gate;
/// - `"sleepMs": N` delays the answer;
/// - `"fail": NAME` answers with that error.
#[derive(Clone)]
pub struct Functions {
    url: Arc<str>,
    calls: watch::Sender<Vec<Call>>,
    open_gates: watch::Sender<HashSet<String>>,
    held_operations: watch::Sender<HashSet<String>>,
    is_down: watch::Sender<bool>,
}

impl Functions {
    /// Serves for as long as the test's runtime lasts.
    pub async fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("bind a loopback port");
        let url = format!("http://{}", listener.local_addr().expect("read a bound address")).into();
        let (calls, open_gates, held_operations, is_down) = Default::default();
        let functions = Self { url, calls, open_gates, held_operations, is_down };
        let routes = Router::new().fallback(answer).with_state(functions.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        functions
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn open(&self, gate: &str) {
        self.open_gates.send_modify(|gates| _ = gates.insert(gate.into()));
    }

    /// Holds calls to an AWS operation, such as `AWSGlue.StartJobRun`, at a gate of that name.
    pub fn hold(&self, operation: &str) {
        self.held_operations.send_modify(|operations| _ = operations.insert(operation.into()));
    }

    /// While it is down, it records each call and answers 503.
    pub fn set_down(&self, is_down: bool) {
        self.is_down.send_replace(is_down);
    }

    /// In order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.calls.borrow().clone()
    }

    /// Waits for a call, and gives up all that are recorded: for runs too long to keep them.
    pub async fn take_calls(&self) -> Vec<Call> {
        _ = self.calls.subscribe().wait_for(|calls| !calls.is_empty()).await;
        self.calls.send_replace(Vec::new())
    }

    pub fn call_count(&self) -> usize {
        self.calls.borrow().len()
    }

    /// The calls whose payload has this member.
    pub fn calls_with(&self, member: &str, value: &str) -> Vec<Call> {
        self.calls.borrow().iter().filter(|call| call.payload[member] == value).cloned().collect()
    }

    /// Returns as soon as the calls so far satisfy the condition.
    pub async fn until(&self, what: &str, holds: impl Fn(&[Call]) -> bool) {
        let mut calls = self.calls.subscribe();
        in_time(what, calls.wait_for(|calls| holds(calls))).await.expect("the sender is in self");
    }

    /// Waits for the call that is `index`th to arrive, counting from 0.
    pub async fn nth_call(&self, index: usize) -> Call {
        self.until(&format!("call {index}"), |calls| calls.len() > index).await;
        self.calls.borrow()[index].clone()
    }
}

async fn answer(
    State(functions): State<Functions>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, String) {
    let payload: Value = serde_json::from_str(&body).unwrap_or_default();
    let call = Call { path: uri.path().into(), headers, payload: payload.clone() };
    let held =
        call.operation().and_then(|operation| functions.held_operations.borrow().get(operation).cloned());
    functions.calls.send_modify(|calls| calls.push(call));
    if *functions.is_down.borrow() {
        return (StatusCode::SERVICE_UNAVAILABLE, String::new());
    }
    if let Some(gate) = payload["gate"].as_str().or(held.as_deref()) {
        _ = functions.open_gates.subscribe().wait_for(|gates| gates.contains(gate)).await;
    }
    if let Some(milliseconds) = payload["sleepMs"].as_u64() {
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
    }
    match payload["fail"].as_str() {
        Some(error) => (
            StatusCode::INTERNAL_SERVER_ERROR,
            json!({"errorType": error, "errorMessage": "as asked"}).to_string(),
        ),
        None => (StatusCode::OK, body),
    }
}
