//! The seam between the engine and whatever its tasks call.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use stepwell_asl::Resource;
use stepwell_integrations::{
    EventDestination, Integrations, LogRecord, LogStream, OperationError, Outcome, Request, Route, Setback,
};
use stepwell_interpreter::{Call, Start};
use stepwell_json::{Payload, Value};
use stepwell_objects::Buckets;

use crate::Result;

#[async_trait]
pub trait Targets: Send + Sync {
    fn route(&self, resource: &Resource, parameters: &Payload) -> Route;

    async fn call(&self, request: Request) -> Outcome;

    /// `None` while the job that `response` names has not ended. It is at least `age` old.
    async fn poll_job(&self, _request: &Request, _response: &Payload, _age: Duration) -> Option<Outcome> {
        None
    }

    async fn cancel_job(&self, _request: &Request, _response: &Payload) -> Result<(), Setback> {
        Ok(())
    }

    /// Whether [`Self::call`] only accepts this, and leaves the engine to deliver it.
    fn is_event(&self, _resource: &Resource, _parameters: &Payload) -> bool {
        false
    }

    async fn deliver_event(&self, _request: &Request) -> Result<(), Setback> {
        Ok(())
    }

    fn bound_functions(&self) -> Vec<String> {
        Vec::new()
    }

    /// Where Map Runs read their items and write their results.
    fn buckets(&self) -> Arc<Buckets> {
        Arc::new(Buckets::new(None))
    }

    /// Whether the resource is a Step Functions operation for the engine to answer itself.
    fn is_own_call(&self, _resource: &Resource) -> bool {
        false
    }

    /// The task's whole result, if the execution's test case mocks this call.
    fn mocked(&self, _start: &Start, _call: &Call, _payload_bytes_max: usize) -> Option<Outcome> {
        None
    }

    fn has_test_case(&self, _machine: &str, _case: &str) -> bool {
        false
    }

    /// Says for each event whether it arrived. One that it says nothing of is sent again.
    async fn send_events(&self, _: &EventDestination, _: &[Value]) -> Vec<Result<(), OperationError>> {
        Vec::new()
    }

    async fn write_logs(&self, _stream: LogStream<'_>, _records: &[LogRecord]) -> Result<(), OperationError> {
        Ok(())
    }

    async fn has_log_group(&self, _group: &str) -> Result<bool, OperationError> {
        Ok(true)
    }
}

#[async_trait]
impl Targets for Integrations {
    fn route(&self, resource: &Resource, parameters: &Payload) -> Route {
        self.route(resource, parameters)
    }

    async fn call(&self, request: Request) -> Outcome {
        self.call(request).await
    }

    async fn poll_job(&self, request: &Request, response: &Payload, age: Duration) -> Option<Outcome> {
        self.poll_job(request, response, age).await
    }

    async fn cancel_job(&self, request: &Request, response: &Payload) -> Result<(), Setback> {
        self.cancel_job(request, response).await
    }

    fn is_event(&self, resource: &Resource, parameters: &Payload) -> bool {
        self.is_event(resource, parameters)
    }

    async fn deliver_event(&self, request: &Request) -> Result<(), Setback> {
        self.deliver_event(request).await
    }

    fn bound_functions(&self) -> Vec<String> {
        self.bound_functions().map(String::from).collect()
    }

    fn buckets(&self) -> Arc<Buckets> {
        self.buckets()
    }

    fn is_own_call(&self, resource: &Resource) -> bool {
        self.is_own_call(resource)
    }

    fn mocked(&self, start: &Start, call: &Call, payload_bytes_max: usize) -> Option<Outcome> {
        let (machine, case) = (start.unlabelled_machine_name(), start.test_case.as_deref()?);
        self.mocked(machine, case, &call.state, call.invocation, &call.resource, payload_bytes_max)
    }

    fn has_test_case(&self, machine: &str, case: &str) -> bool {
        self.has_test_case(machine, case)
    }

    async fn send_events(&self, to: &EventDestination, events: &[Value]) -> Vec<Result<(), OperationError>> {
        self.send_events(to, events).await
    }

    async fn write_logs(&self, stream: LogStream<'_>, records: &[LogRecord]) -> Result<(), OperationError> {
        self.write_logs(stream, records).await
    }

    async fn has_log_group(&self, group: &str) -> Result<bool, OperationError> {
        self.has_log_group(group).await
    }
}
