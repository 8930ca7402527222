//! The pure core, with no server around it: `cargo bench -p stepwell-interpreter`.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/interpreter/harness.rs"]
mod harness;

use std::sync::Arc;

use divan::Bencher;
use serde_json::json;
use stepwell_asl::{Environment, Path};
use stepwell_interpreter::{Execution, Kind, Settings, Status};
use stepwell_json::Value;
use stepwell_jsonata::{Budget, EvaluationError, Expression, Scope};

use self::harness::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    divan::main();
}

fn order(lines: usize) -> serde_json::Value {
    let lines: Vec<_> =
        (0..lines).map(|index| json!({"sku": format!("SKU-{index}"), "price": index})).collect();
    json!({"id": "A-1001", "customer": {"name": "A customer"}, "lines": lines})
}

/// Runs to the end, saving every turn and echoing every call.
fn run(bencher: Bencher, states: serde_json::Value, input: serde_json::Value) {
    let (machine, start) = (machine(&block(states)), Arc::new(start(Kind::Standard, input)));
    let mut host = TestHost::default();
    bencher.bench_local(|| {
        let mut execution = Execution::new(Arc::clone(&machine), Arc::clone(&start));
        while execution.deadline().is_some() {
            let results = execution.calls_out().iter().map(echoed).collect();
            let turn = execution.turn(results, STARTED_AT, Settings::default(), &mut host);
            divan::black_box(execution.save(&turn.events));
        }
        assert_eq!(execution.standing().status, Status::Succeeded);
    });
}

#[divan::bench]
fn three_tasks(bencher: Bencher) {
    let call = || task(json!({}));
    run(bencher, json!({"A": then(call(), "B"), "B": then(call(), "C"), "C": call()}), order(3));
}

#[divan::bench(args = [100, 1000])]
fn map_of_tasks(bencher: Bencher, items: usize) {
    let processor = block(json!({"B": task(json!({}))}));
    run(
        bencher,
        json!({"A": {"Type": "Map", "ItemsPath": "$.lines", "ItemProcessor": processor, "End": true}}),
        order(items),
    );
}

#[divan::bench(args = ["$.customer.name", "$.lines[*].price", "$.lines[?(@.price > 50)].sku", "$..sku"])]
fn path(bencher: Bencher, text: &str) {
    let (path, input) = (Path::parse(text).unwrap(), Value::from(order(100)));
    bencher.bench_local(|| path.select(&input, &mut Input(Value::Null)).unwrap());
}

#[divan::bench(args = [
    "$states.input.customer.name",
    "$merge([$states.input, {'paid': true}])",
    "$sum($states.input.lines.price)",
    "$states.input.lines[price > 50].sku",
])]
fn jsonata(bencher: Bencher, text: &str) {
    let (expression, mut input) = (Expression::parse(text).unwrap(), Input(order(100).into()));
    bencher.bench_local(|| input.evaluate(&expression).unwrap().unwrap());
}

/// All that a query can see.
struct Input(Value);

impl Scope for Input {
    fn variable(&mut self, _: &str) -> Option<Value> {
        None
    }

    fn states(&mut self, _: &str) -> Option<Value> {
        Some(self.0.clone())
    }

    fn now(&self) -> i64 {
        STARTED_AT
    }

    fn random(&mut self) -> u64 {
        0
    }
}

impl Environment for Input {
    fn payload_bytes_max(&self) -> usize {
        stepwell_json::AWS_PAYLOAD_BYTES_MAX
    }

    fn context(&mut self) -> Value {
        Value::Null
    }

    fn variable(&mut self, _: &str) -> Option<Value> {
        None
    }

    fn random(&mut self) -> u64 {
        0
    }

    fn evaluate(&mut self, expression: &Expression) -> Result<Option<Value>, EvaluationError> {
        expression.evaluate(self, Budget::QUICK)
    }
}
