//! Whole histories and outputs. A task fails if its input is "bad", and otherwise echoes it.

use serde_json::{Value, json};
use stepwell_interpreter::Failure;

use crate::harness::*;

fn run(states: Value, input: Value) -> Run {
    let mut run = Run::begin(block(states), input);
    run.finish(|call| if call.parameters.text() == "\"bad\"" { failed(call, "Bad") } else { echoed(call) });
    run
}

#[test]
fn events_point_back_as_on_aws() {
    let pass = json!({"Type": "Pass", "End": true});
    let nap = json!({"Type": "Wait", "Seconds": 9, "End": true});
    let cases = [
        (
            json!({"A": {"Type": "Wait", "Seconds": 5, "Next": "B"}, "B": {"Type": "Succeed"}}),
            json!({}),
            "WaitStateEntered WaitStateExited SucceedStateEntered SucceedStateExited ExecutionSucceeded",
        ),
        (
            json!({"A": task(json!({"Catch": [{"ErrorEquals": ["Bad"], "Next": "B"}]})), "B": {"Type": "Fail"}}),
            json!("bad"),
            "TaskStateEntered LambdaFunctionScheduled LambdaFunctionStarted LambdaFunctionFailed TaskStateExited \
             FailStateEntered ExecutionFailed",
        ),
        (
            json!({"A": {"Type": "Map", "MaxConcurrency": 1, "ItemProcessor": block(json!({"B": pass})), "End": true}}),
            json!([1, 2]),
            "MapStateEntered MapStateStarted MapIterationStarted PassStateEntered PassStateExited MapIterationSucceeded \
             MapIterationStarted<6 PassStateEntered PassStateExited MapIterationSucceeded MapStateSucceeded \
             MapStateExited<11 ExecutionSucceeded",
        ),
        (
            json!({"A": {"Type": "Map", "ItemProcessor": block(json!({"B": pass})), "End": true}}),
            json!([]),
            "MapStateEntered MapStateStarted MapStateSucceeded MapStateExited<3 ExecutionSucceeded",
        ),
        (
            json!({"A": {"Type": "Parallel", "End": true,
                "Branches": [block(json!({"B": task(json!({}))})), block(json!({"C": nap}))]}}),
            json!("bad"),
            "ParallelStateEntered ParallelStateStarted TaskStateEntered LambdaFunctionScheduled WaitStateEntered<3 \
             LambdaFunctionStarted<5 LambdaFunctionFailed TaskStateAborted WaitStateAborted<8 ParallelStateFailed<8 \
             ExecutionFailed",
        ),
        (
            json!({"A": {"Type": "Map", "ItemProcessor": block(json!({"B": task(json!({}))})), "End": true}}),
            json!(["bad", 2]),
            "MapStateEntered MapStateStarted MapIterationStarted MapIterationStarted<3 TaskStateEntered<4 \
             LambdaFunctionScheduled TaskStateEntered<5 LambdaFunctionScheduled LambdaFunctionStarted<7 \
             LambdaFunctionStarted<9 LambdaFunctionFailed<10 TaskStateAborted MapIterationAborted<12 TaskStateAborted<12 \
             MapIterationFailed<12 MapStateFailed<12 ExecutionFailed",
        ),
        (
            json!({"A": {"Type": "Parallel", "End": true, "Catch": [{"ErrorEquals": ["States.ALL"], "Next": "C"}],
                "Branches": [block(json!({"B": {"Type": "Pass", "InputPath": "$.absent", "End": true}}))]}, "C": pass}),
            json!({}),
            "ParallelStateEntered ParallelStateStarted PassStateEntered ExecutionFailed",
        ),
        (
            json!({"A": {"Type": "Map", "QueryLanguage": "JSONata", "ItemSelector": {"n": "{% $absent %}"},
                "ItemProcessor": block(json!({"B": pass})), "End": true}}),
            json!([1, 2]),
            "MapStateEntered MapStateStarted EvaluationFailed MapStateFailed ExecutionFailed",
        ),
    ];
    for (states, input, expected) in cases {
        assert_eq!(run(states.clone(), input).history(2), expected, "{states}");
    }
}

#[test]
fn data_flows_through_every_field_in_order() {
    let catch_all = |fields| json!([with(json!({"ErrorEquals": ["States.ALL"], "Next": "B"}), fields)]);
    let cases = [
        (
            json!({"A": task(json!({"InputPath": "$.a", "Parameters": {"p.$": "$.n"}, "ResultSelector": {"s.$": "$.p"},
                "ResultPath": "$.a.r", "OutputPath": "$.a"}))}),
            json!({"a": {"n": 1}, "b": 2}),
            json!({"n": 1, "r": {"s": 1}}),
        ),
        (json!({"A": task(json!({"InputPath": null}))}), json!([1]), json!({})),
        (json!({"A": task(json!({"Parameters": {"x": 1}, "ResultPath": null}))}), json!([1]), json!([1])),
        (
            json!({"A": task(json!({"InputPath": "$.x", "Assign": {"v": "skipped"},
                    "Catch": catch_all(json!({"ResultPath": "$.e", "Assign": {"v.$": "$.Error"}}))})),
                "B": {"Type": "Pass", "Parameters": {"v.$": "$v", "e.$": "$.e"}, "End": true}}),
            json!({"x": "bad"}),
            json!({"v": "Bad", "e": {"Error": "Bad", "Cause": "why"}}),
        ),
        (
            json!({"A": {"Type": "Pass", "Assign": {"x": 1, "y": 2}, "Next": "B"},
                "B": {"Type": "Pass", "Assign": {"x.$": "$y", "y.$": "$x"}, "Next": "C"},
                "C": {"Type": "Map", "ItemSelector": {"i.$": "$$.Map.Item.Index", "y.$": "$y"}, "End": true,
                    "ItemProcessor": block(json!({
                        "D": then(task(json!({"Assign": {"own.$": "$.i"}})), "E"),
                        "E": {"Type": "Pass", "Parameters": {"x.$": "$x", "y.$": "$.y", "own.$": "$own"}, "End": true}}))}}),
            json!(["a", "b"]),
            json!([{"x": 2, "y": 1, "own": 0}, {"x": 2, "y": 1, "own": 1}]),
        ),
        (
            json!({"A": task(json!({"QueryLanguage": "JSONata", "Arguments": {"n": "{% $states.input + 1 %}"},
                "Output": "{% [$states.input, $states.result.n, $states.context.State.RetryCount] %}"}))}),
            json!(4),
            json!([4, 5, 0]),
        ),
        (
            json!({"A": task(json!({"QueryLanguage": "JSONata", "Output": "{% $absent %}",
                    "Catch": catch_all(json!({"Output": "{% $states.errorOutput.Error %}"}))})),
                "B": {"Type": "Succeed"}}),
            json!({}),
            json!("States.QueryEvaluationError"),
        ),
        (
            json!({"A": {"Type": "Wait", "Seconds": 2, "Next": "B"}, "B": {"Type": "Pass", "End": true,
                "Parameters": {"start.$": "$$.Execution.StartTime", "state.$": "$$.State"}}}),
            json!({}),
            json!({"start": "2027-01-15T08:00:00Z", "state": {"Name": "B", "EnteredTime": "2027-01-15T08:00:02Z"}}),
        ),
    ];
    for (states, input, expected) in cases {
        assert_eq!(run(states.clone(), input).output(), expected, "{states}");
    }
}

#[test]
fn bad_data_fails_with_the_right_error() {
    let map = |fields| {
        with(
            json!({"Type": "Map", "ItemProcessor": block(json!({"B": {"Type": "Succeed"}})), "End": true}),
            fields,
        )
    };

    let cases = [
        (
            json!({"Type": "Pass", "ResultPath": "$.a.b", "End": true}),
            json!({"a": 1}),
            "States.ReferencePathConflict",
        ),
        (
            json!({"Type": "Pass", "ResultPath": "$.a", "End": true}),
            json!([]),
            "States.ReferencePathConflict",
        ),
        (json!({"Type": "Fail", "ErrorPath": "$"}), json!(1), "States.Runtime"),
        (json!({"Type": "Wait", "SecondsPath": "$", "End": true}), json!(i64::MAX), "States.Runtime"),
        (task(json!({"TimeoutSecondsPath": "$"})), json!(0), "States.Runtime"),
        (
            task(json!({"QueryLanguage": "JSONata", "TimeoutSeconds": "{% 'x' %}"})),
            json!({}),
            "States.QueryEvaluationError",
        ),
        (task(json!({"Credentials": {"RoleArn.$": "$"}})), json!(3), "States.Runtime"),
        (map(json!({})), json!({}), "States.Runtime"),
        (
            map(json!({"ItemsPath": "$.a", "MaxConcurrencyPath": "$.n"})),
            json!({"a": [], "n": -1}),
            "States.Runtime",
        ),
    ];
    for (state, input, expected) in cases {
        assert_eq!(run(json!({"A": state}), input).error(), Some(expected), "{state}");
    }
}

#[test]
fn some_faults_of_the_data_pass_every_catcher() {
    let choice =
        |test: &str| json!({"Type": "Choice", "Choices": [{"Variable": "$", test: true, "Next": "D"}]});
    let pass = |parameters| json!({"Type": "Pass", "Parameters": parameters, "Next": "D"});
    let map = json!({"Type": "Map", "ItemsPath": "$.lines", "ItemProcessor": block(json!({"E": {"Type": "Succeed"}})), "Next": "D"});
    for (state, input, error, cause) in [
        (choice("IsString"), json!(1), "States.Runtime", "An error occurred"),
        (choice("IsNull"), json!(null), "States.Runtime", "An error occurred"),
        (
            pass(json!({"n.$": "States.MathAdd($, 1)"})),
            json!(i32::MAX),
            "States.Runtime",
            "An error occurred",
        ),
        (
            pass(json!({"a.$": "$", "b.$": "$"})),
            json!("x".repeat(150_000)),
            "States.DataLimitExceeded",
            "The state",
        ),
        (map, json!({}), "States.ReferencePathConflict", "Unable to apply step \"lines\""),
    ] {
        let catchers = [error, "States.ALL"].map(|name| json!({"ErrorEquals": [name], "Next": "C"}));
        let branch = block(json!({"B": state, "D": {"Type": "Succeed"}}));
        let parallel = json!({"Type": "Parallel", "Branches": [branch], "Catch": catchers, "End": true});
        let run = run(json!({"A": parallel, "C": {"Type": "Succeed"}}), input);
        assert_eq!((run.error(), run.history(5).as_str()), (Some(error), "ExecutionFailed"), "{state}");
        assert!(run.execution.standing().failure.cause.as_ref().unwrap().starts_with(cause), "{state}");
    }
}

#[test]
fn a_machine_timeout_names_its_error_only_in_its_event() {
    let nap = block(json!({"A": {"Type": "Wait", "Seconds": 9, "End": true}}));
    let mut run = Run::begin(with(nap, json!({"TimeoutSeconds": 2})), json!({}));
    run.skip();
    assert_eq!((run.history(2).as_str(), run.error()), ("WaitStateEntered ExecutionTimedOut<0", None));
    assert_eq!(
        run.events[2].to_aws_json(true)["executionTimedOutEventDetails"],
        json!({"error": "States.Timeout"})
    );
}

#[test]
fn an_execution_of_a_deleted_machine_fails_at_its_next_transition() {
    let mut run = Run::begin(block(json!({"A": {"Type": "Wait", "Seconds": 9, "End": true}})), json!({}));
    run.reloads = false;
    run.execution.note_machine_deleted();
    run.turn(Vec::new());
    assert_eq!(run.skip(), 9 * SECOND);
    assert_eq!(run.history(2), "WaitStateEntered ExecutionFailed");
    let expected = Failure::new("States.Runtime", "State machine orders has been deleted");
    assert_eq!(run.execution.standing().failure, expected);
}

#[test]
fn an_event_has_its_data_only_on_request() {
    let role = "arn:aws:iam::123456789012:role/other";
    let fields = json!({"Resource": "arn:aws:states:::aws-sdk:s3:listBuckets", "Parameters": {}, "TimeoutSeconds": 7,
        "Credentials": {"RoleArn": role}, "Assign": {"v": "text"}});
    let run = run(json!({"A": task(fields)}), json!({}));
    assert_eq!(
        run.events[2].to_aws_json(true),
        json!({"timestamp": 1_800_000_000.0, "type": "TaskScheduled", "id": 3, "previousEventId": 2,
            "taskScheduledEventDetails": {"resourceType": "aws-sdk:s3", "resource": "listBuckets", "region": "us-east-1",
                "parameters": "{}", "timeoutInSeconds": 7, "taskCredentials": {"roleArn": role}}})
    );
    let exited = |include| run.events[5].to_aws_json(include)["stateExitedEventDetails"].take();
    assert_eq!(exited(true)["assignedVariables"], json!({"v": "\"text\""}));
    assert_eq!(exited(false), json!({"name": "A"}));
}
