//! Traces: a span for an execution, and one for each state that it visits.
//!
//! A span may end on another node than it began on, months later. So no span is kept in memory: its
//! ids follow from the execution's, and the node that commits its end exports it whole.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{
    SpanContext, SpanId, SpanKind, Status as SpanStatus, TraceContextExt, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{Context, InstrumentationScope, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SpanData;
use sha2::{Digest, Sha256};
use stepwell_interpreter::{Standing, Start, Status, Visit, VisitEnding, VisitId};

use crate::Traces;

/// Version 00 takes 55. A later one may append fields.
const TRACEPARENT_BYTES_MAX: usize = 128;

/// `None` if it is malformed, which the standard says to ignore.
pub fn read_traceparent(text: &str) -> Option<SpanContext> {
    let headers = (text.len() <= TRACEPARENT_BYTES_MAX)
        .then(|| HashMap::from([("traceparent".to_owned(), text.to_owned())]))?;
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    Some(context.span().span_context().clone()).filter(SpanContext::is_valid)
}

pub struct Spans {
    pub traces: Option<Traces>,
}

impl Spans {
    /// What a call made in this visit passes on. A node that exports no spans passes on what it was given.
    pub fn traceparent(&self, start: &Start, visit: VisitId) -> Option<String> {
        let Some(trace) = self.trace_of(start) else { return start.traceparent.clone() };
        Some(format!("00-{}-{}-{:02x}", trace.trace_id(), span_id(start, visit), trace.trace_flags()))
    }

    /// The caller's span; or, with no span id, a trace of the execution's own. Every node finds the same.
    fn trace_of(&self, start: &Start) -> Option<SpanContext> {
        let ratio = self.traces.as_ref()?.ratio;
        start.traceparent.as_deref().and_then(read_traceparent).or_else(|| {
            let draw = u64::from_be_bytes(span_id(start, VisitId::default()).to_bytes());
            let flags =
                TraceFlags::default().with_sampled(((draw >> 11) as f64) < ratio * (1_u64 << 53) as f64);
            let id = TraceId::from_bytes(start.id.into_bytes());
            Some(SpanContext::new(id, SpanId::INVALID, flags, false, TraceState::NONE))
        })
    }

    pub fn trace_visits(&self, start: &Start, visits: &[Visit]) {
        let trace = visits.first().and_then(|_| self.trace_of(start));
        let Some(trace) = trace.filter(SpanContext::is_sampled) else { return };
        for visit in visits {
            let mut span = span(&trace, start, visit.id, &visit.name, visit.began_at..visit.ended_at);
            span.parent_span_id = span_id(start, visit.parent);
            span.attributes.push(KeyValue::new("stepwell.state.type", visit.state_type));
            span.attributes.push(KeyValue::new("stepwell.state.retries", i64::from(visit.retries)));
            span.attributes
                .extend(visit.index.map(|index| KeyValue::new("stepwell.state.index", i64::from(index))));
            match &visit.ending {
                VisitEnding::Succeeded => {}
                VisitEnding::Failed(error) => mark_failed(&mut span, error.as_deref().unwrap_or("FAILED")),
                VisitEnding::Aborted => mark_failed(&mut span, "ABORTED"),
            }
            self.export(span);
        }
    }

    /// Each redrive has a span of its own, in the same trace.
    pub fn trace_execution(&self, start: &Start, closed: &Standing) {
        let Some(trace) = self.trace_of(start).filter(SpanContext::is_sampled) else { return };
        let began_at = closed.redriven_at.unwrap_or(start.started_at);
        let ended_at = closed.stopped_at.unwrap_or(began_at);
        let mut span = span(&trace, start, closed.visit(0), &start.machine_name, began_at..ended_at);
        (span.parent_span_id, span.parent_span_is_remote) = (trace.span_id(), trace.is_remote());
        span.span_kind = SpanKind::Server;
        span.attributes.push(KeyValue::new("stepwell.execution.status", closed.status.name()));
        span.attributes
            .push(KeyValue::new("stepwell.execution.redrive_count", i64::from(closed.redrive_count)));
        if closed.status != Status::Succeeded {
            mark_failed(&mut span, closed.failure.error.as_deref().unwrap_or(closed.status.name()));
        }
        self.export(span);
    }

    fn export(&self, span: SpanData) {
        if let Some(traces) = &self.traces {
            traces.processor.on_end(span);
        }
    }
}

fn span_id(start: &Start, VisitId { redrive_count, entered_event }: VisitId) -> SpanId {
    let digest = Sha256::new()
        .chain_update(start.id)
        .chain_update(redrive_count.to_be_bytes())
        .chain_update(entered_event.to_be_bytes())
        .finalize();
    SpanId::from_bytes(std::array::from_fn(|index| digest[index]))
}

fn span(trace: &SpanContext, start: &Start, visit: VisitId, name: &str, times: Range<i64>) -> SpanData {
    let id = span_id(start, visit);
    SpanData {
        span_context: SpanContext::new(trace.trace_id(), id, TraceFlags::SAMPLED, false, TraceState::NONE),
        parent_span_id: SpanId::INVALID,
        parent_span_is_remote: false,
        span_kind: SpanKind::Internal,
        name: name.to_owned().into(),
        start_time: system_time(times.start),
        end_time: system_time(times.end),
        attributes: vec![KeyValue::new("stepwell.execution.arn", start.execution_arn.clone())],
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        status: SpanStatus::Unset,
        instrumentation_scope: InstrumentationScope::builder("stepwell").build(),
    }
}

/// With the error's name alone: a cause may hold data.
fn mark_failed(span: &mut SpanData, error: &str) {
    let error = &error[..error.floor_char_boundary(256)];
    span.attributes.push(KeyValue::new("error.type", error.to_owned()));
    span.status = SpanStatus::error(error.to_owned());
}

fn system_time(milliseconds: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(milliseconds.max(0).unsigned_abs())
}
