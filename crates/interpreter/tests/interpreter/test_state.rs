use serde_json::{Value, json};
use stepwell_interpreter::test_state::{self, Checkpoint, Mock, Refusal, Report, Test, TestStatus};
use stepwell_interpreter::{Failure, Kind};

use crate::harness::*;

/// Tests state "A", which may go on to "B". A real call is echoed.
fn test(state: Value, input: Value, test: Test) -> Result<Report, Refusal> {
    let before = json!({"Type": "Choice", "Choices": [{"Variable": "$", "IsNull": true, "Next": "B"}], "Default": "A"});
    let definition = block(json!({"Before": before, "A": state, "B": {"Type": "Fail"}}));
    let mut run = Run::new(&definition, start(Kind::SyncExpress, input));
    run.reloads = false;
    run.execution = test_state::prepare(
        run.machine.clone(),
        run.execution.start().clone(),
        Test { state_name: "A".into(), ..test },
        stepwell_json::AWS_PAYLOAD_BYTES_MAX,
    )?;
    run.finish(echoed);
    Ok(test_state::report(&run.execution).unwrap())
}

fn mock_result(text: &str) -> Test {
    Test { mock: Some(Mock::Result(text.into())), ..Test::default() }
}

#[test]
fn every_step_of_the_data_is_shown() {
    let fields = json!({"InputPath": "$.a", "Parameters": {"p.$": "$v"}, "ResultSelector": {"s.$": "$.p"}, "ResultPath": "$.a", "Assign": {"w": 3}});
    let given = Test { variables: Some(r#"{"v": 2}"#.into()), ..Test::default() };
    let report = test(then(task(fields), "B"), json!({"a": 1}), given).unwrap();
    assert_eq!((report.status, report.next_state.as_deref()), (TestStatus::Succeeded, Some("B")));
    let expected = [
        (Checkpoint::Input, r#"{"a":1}"#),
        (Checkpoint::AfterInputPath, "1"),
        (Checkpoint::AfterParameters, r#"{"p":2}"#),
        (Checkpoint::Result, r#"{"p":2}"#),
        (Checkpoint::AfterResultSelector, r#"{"s":2}"#),
        (Checkpoint::AfterResultPath, r#"{"a":{"s":2}}"#),
        (Checkpoint::Variables, r#"{"v":2,"w":3}"#),
    ];
    assert_eq!(
        report.inspection.data,
        expected.map(|(checkpoint, text)| (checkpoint, text.to_owned())).into()
    );
}

#[test]
fn an_error_is_retriable_then_caught_or_else_final() {
    let state = task(
        json!({"Retry": [{"ErrorEquals": ["E"], "IntervalSeconds": 5}], "Catch": [{"ErrorEquals": ["E"], "Next": "B"}]}),
    );
    let cases = [
        ("E", 2, TestStatus::Retriable, Some(20)),
        ("E", 3, TestStatus::CaughtError, None),
        ("F", 0, TestStatus::Failed, None),
    ];
    for (error, retrier_retry_count, status, backoff) in cases {
        let failure = Failure::new(error, "why");
        let given = Test { mock: Some(Mock::Error(failure.clone())), retrier_retry_count, ..Test::default() };
        let report = test(state.clone(), json!({}), given).unwrap();
        assert_eq!(
            (report.status, report.failure, report.inspection.retry_backoff_seconds),
            (status, failure, backoff)
        );
    }
}

#[test]
fn a_mocked_map_selects_its_items_and_applies_its_tolerance() {
    let map = json!({"Type": "Map", "ItemProcessor": block(json!({"C": task(json!({}))})), "End": true,
        "ItemSelector": {"i.$": "$$.Map.Item.Index"}, "ToleratedFailureCount": 1});
    for (failures, status) in [(1, TestStatus::Succeeded), (2, TestStatus::Failed)] {
        let given = Test { map_iteration_failure_count: Some(failures), ..mock_result("[1, 2]") };
        let report = test(map.clone(), json!(["a", "b"]), given).unwrap();
        assert_eq!(
            (report.status, &*report.inspection.data[&Checkpoint::AfterItemSelector]),
            (status, r#"[{"i":0},{"i":1}]"#)
        );
    }
}

#[test]
fn a_request_that_does_not_suit_its_state_is_refused() {
    let with_context = |text: &str| Test { context: Some(text.into()), ..mock_result("{}") };
    let job = task(json!({"Resource": "arn:aws:states:::glue:startJobRun.sync"}));
    let cases = [
        (json!({"Type": "Wait", "Seconds": 1, "End": true}), mock_result("{}"), "'Wait' is not supported"),
        (job, Test::default(), "without a mock"),
        (
            task(json!({})),
            Test { map_iteration_failure_count: Some(0), ..Test::default() },
            "a mock is not specified",
        ),
        (task(json!({})), mock_result("{"), "valid JSON"),
        (
            task(json!({})),
            with_context(r#"{"State": {"RetryCount": "1"}}"#),
            "State.RetryCount must be an integer",
        ),
        (task(json!({})), with_context("[]"), "must be a JSON object"),
        (task(json!({})), Test { mock: None, ..with_context("{}") }, "only with a mock"),
        (task(json!({})), Test { variables: Some("3".into()), ..Test::default() }, "must be a JSON object"),
    ];
    for (state, given, expected) in cases {
        let refusal = test(state, json!({}), given).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}
