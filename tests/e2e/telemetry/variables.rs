//! OpenTelemetry's standard variables.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use parking_lot::Mutex;
use prost::Message;
use serde_json::json;
use stepwell_harness::{Signal, Store};
use tokio::net::TcpListener;

use super::collector::attribute;
use crate::definitions::{machine, pass};
use crate::deployment;

const ENDPOINT: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "{url}");
const BOTH: &[&str] = &["/v1/metrics", "/v1/traces"];

struct Exported {
    /// One for each path, in their order.
    requests: Vec<(String, HeaderMap, Bytes)>,
    log: String,
}

impl Exported {
    fn paths(&self) -> Vec<&str> {
        self.requests.iter().map(|(path, ..)| path.as_str()).collect()
    }
}

/// What a node sends that runs one execution and stops. In a value, `{url}` is the collector's.
async fn exported(variables: &[(&str, &str)]) -> Exported {
    let (listener, received) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&received));
    let receive = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
        requests.lock().push((uri.path().to_owned(), headers, body));
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());

    let deployment = deployment(Store::Sqlite).await;
    let mut node = deployment.node(&[]);
    node.envs(variables.iter().map(|(name, value)| (name, value.replace("{url}", &url))));
    let mut server = deployment.start_command(node).await;
    let machine_arn = server.api.create_of_type("EXPRESS", "quick", &machine(&[("Done", pass(0))])).await;
    server.api.call("StartSyncExecution", json!({"stateMachineArn": machine_arn})).await;
    assert_eq!(server.api.probe("/metrics").await.unwrap(), 200);
    server.signal(Signal::TERM);
    server.exit_status().await;

    let mut requests = received.lock().clone();
    requests.sort_by(|left, right| left.0.cmp(&right.0));
    requests.dedup_by(|left, right| left.0 == right.0);
    Exported { requests, log: server.log() }
}

#[tokio::test]
async fn the_endpoint_turns_export_on_and_the_others_shape_it() {
    let exported = exported(&[
        ENDPOINT,
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b"),
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "x-key=traces"),
        ("OTEL_SERVICE_NAME", "flows"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=other,team=a%2Cb"),
        ("OTEL_COLLECTOR_SERVICE_PORT", "4318"),
    ])
    .await;
    assert_eq!(exported.paths(), BOTH);
    let [(_, of_metrics, _), (_, of_traces, spans)] = &exported.requests[..] else { unreachable!() };
    assert_eq!([&of_metrics["x-key"], &of_traces["x-key"]], ["a b", "traces"]);
    let spans = ExportTraceServiceRequest::decode(spans.clone()).unwrap();
    let resource = &spans.resource_spans[0].resource.as_ref().unwrap().attributes;
    assert_eq!(["service.name", "team"].map(|key| attribute(resource, key).unwrap()), ["flows", "a,b"]);
    assert!(!exported.log.contains("OTEL_"), "{}", exported.log);
}

#[tokio::test]
async fn each_signal_goes_where_it_is_sent() {
    let never = [("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"), ("OTEL_TRACES_SAMPLER_ARG", "0")];
    let cases: [(&[_], &[&str]); 8] = [
        (&[("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "{url}/spans")], &["/spans"]),
        (&[ENDPOINT, ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "{url}/counts")], &["/counts", "/v1/traces"]),
        (&[("STEPWELL_OTLP_ENDPOINT", "{url}"), ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "{url}/spans")], BOTH),
        (&[ENDPOINT, ("OTEL_METRICS_EXPORTER", "prometheus")], &["/v1/traces"]),
        (&[("STEPWELL_OTLP_ENDPOINT", "{url}"), ("OTEL_TRACES_EXPORTER", "none")], &["/v1/metrics"]),
        (&[("STEPWELL_OTLP_ENDPOINT", "{url}"), ("OTEL_SDK_DISABLED", "TRUE")], &[]),
        (&[ENDPOINT, never[0], never[1]], &["/v1/metrics"]),
        (&[ENDPOINT, never[0], never[1], ("STEPWELL_TRACE_RATIO", "1")], BOTH),
    ];
    for (variables, paths) in cases {
        assert_eq!(exported(variables).await.paths(), paths, "{variables:?}");
    }
}

#[tokio::test]
async fn one_that_cannot_be_followed_is_named_in_the_log() {
    let unfollowed = [
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", "hunter2"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Bearer hunter2"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "5s"),
        ("OTEL_METRICS_EXPORTER", "otlp, console"),
        ("OTEL_TRACES_SAMPLER", "xray"),
        ("OTEL_PROPAGATORS", "b3"),
    ];
    let exported = exported(&[&unfollowed[..], &[ENDPOINT]].concat()).await;
    assert_eq!(exported.paths(), ["/v1/metrics"]);
    for (name, _) in unfollowed {
        assert!(exported.log.contains(name), "no {name} in {}", exported.log);
    }
    assert!(!exported.log.contains("hunter2"));
}
