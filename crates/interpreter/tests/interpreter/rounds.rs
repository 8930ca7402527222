//! The order in which branches and iterations take their turns, and what a failure does to it.

use serde_json::{Value, json};

use crate::harness::*;

fn parallel(branches: &[Value]) -> Value {
    json!({"Type": "Parallel", "Branches": branches.iter().cloned().map(block).collect::<Value>(), "End": true})
}

fn nap() -> Value {
    json!({"Type": "Wait", "Seconds": 9, "End": true})
}

fn fail() -> Value {
    json!({"Type": "Fail", "Error": "E"})
}

fn pass(next: &str) -> Value {
    json!({"Type": "Pass", "Next": next})
}

fn finished(state: Value, input: Value) -> Run {
    let mut run = Run::begin(block(json!({"Top": state})), input);
    run.finish(echoed);
    run
}

#[test]
fn branches_take_one_state_each_in_the_order_of_their_indexes() {
    let slow_start = json!({"A1": pass("A2"), "A2": then(nap(), "A3"), "A3": {"Type": "Succeed"}});
    let run = finished(
        parallel(&[slow_start, json!({"B1": then(nap(), "B2"), "B2": {"Type": "Succeed"}})]),
        json!({}),
    );
    let name = |event: &stepwell_interpreter::Event| {
        event.to_aws_json(false)["stateEnteredEventDetails"]["name"].as_str().map(str::to_owned)
    };
    assert_eq!(run.events.iter().filter_map(name).collect::<Vec<_>>(), ["Top", "A1", "B1", "A2", "A3", "B2"]);
}

#[test]
fn a_failure_cuts_the_round_short_at_any_depth() {
    let run = finished(parallel(&[json!({"A": fail()}), json!({"B": nap()})]), json!({}));
    assert_eq!(run.history(4), "FailStateEntered ParallelStateFailed ExecutionFailed");

    let busy = json!({"B1": pass("B2"), "B2": pass("B3"), "B3": nap()});
    let run = finished(parallel(&[json!({"Inner": parallel(&[json!({"A": fail()})])}), busy]), json!({}));
    assert_eq!(run.history(8), "FailStateEntered<5 ParallelStateFailed ParallelStateFailed ExecutionFailed");
}

#[test]
fn only_iterations_inside_a_state_are_aborted_and_before_the_failure_is_told() {
    let route = json!({"Type": "Choice", "Choices": [{"Variable": "$", "NumericEquals": 1, "Next": "No"}], "Default": "Nap"});
    let processor = block(json!({"Route": route, "Nap": nap(), "No": fail()}));
    let run = finished(json!({"Type": "Map", "ItemProcessor": processor, "End": true}), json!([0, 1, 2]));
    assert!(
        run.history(4).starts_with("MapIterationStarted MapIterationStarted<3 MapIterationStarted<3 Choice")
    );
    assert_eq!(
        run.history(13),
        "WaitStateEntered<8 FailStateEntered<10 MapIterationAborted WaitStateAborted<14 MapIterationFailed<14 \
         MapStateFailed<14 ExecutionFailed"
    );
}

#[test]
fn a_retried_parallel_starts_again_and_fails_only_at_the_end() {
    let retry = json!({"Retry": [{"ErrorEquals": ["E"], "MaxAttempts": 1}]});
    assert_eq!(
        finished(with(parallel(&[json!({"A": fail()})]), retry), json!({})).history(3),
        "ParallelStateStarted FailStateEntered ParallelStateStarted FailStateEntered ParallelStateFailed ExecutionFailed"
    );
}
