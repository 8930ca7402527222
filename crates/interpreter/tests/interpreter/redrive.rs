use serde_json::json;
use stepwell_interpreter::*;

use crate::fan_out::map_of_tasks;
use crate::harness::*;

fn failed_run() -> Run {
    Run::begin(block(json!({"A": {"Type": "Fail", "Error": "E"}})), json!({}))
}

#[test]
fn a_task_starts_afresh_with_its_variables_and_a_full_set_of_retries() {
    let fields = json!({"Retry": [{"ErrorEquals": ["E"], "MaxAttempts": 1}], "Assign": {"v": 2},
        "Parameters": {"v.$": "$v", "retry.$": "$$.State.RetryCount", "redrive.$": "$$.Execution.RedriveCount"}});
    let mut run = Run::begin(
        block(json!({"A": {"Type": "Pass", "Assign": {"v": 1}, "Next": "B"}, "B": task(fields)})),
        json!({}),
    );
    let old_call = run.call();
    run.finish(|call| failed(call, "E"));
    assert_eq!(run.redrive(), Verdict::Redriven { at: run.now });
    assert_eq!(
        run.history(11),
        "ExecutionFailed ExecutionRedriven LambdaFunctionScheduled LambdaFunctionStarted"
    );
    assert_eq!((run.error(), run.execution.standing().stopped_at), (None, None));
    assert_eq!(run.send(echoed(&old_call)), Verdict::Stale);
    run.send(failed(&run.call(), "E"));
    run.finish(echoed);
    assert_eq!(run.output(), json!({"v": 1, "retry": 1, "redrive": 1}));
}

#[test]
fn a_fail_state_is_entered_again() {
    let mut run = failed_run();
    run.redrive();
    assert_eq!(run.history(3), "ExecutionFailed ExecutionRedriven FailStateEntered ExecutionFailed");
}

#[test]
fn a_choice_is_evaluated_again() {
    let rule = json!({"Variable": "$$.Execution.RedriveTime", "IsPresent": true, "Next": "B"});
    let mut run = Run::begin(
        block(json!({"A": {"Type": "Choice", "Choices": [rule]}, "B": {"Type": "Succeed"}})),
        json!({}),
    );
    assert_eq!(run.status(), Status::Failed);
    run.redrive();
    assert_eq!(run.status(), Status::Succeeded);
}

#[test]
fn seconds_are_waited_again_but_a_past_timestamp_is_not() {
    for (fields, expected) in
        [(json!({"Seconds": 60}), 60 * SECOND), (json!({"Timestamp": "2027-01-15T08:01:00Z"}), 0)]
    {
        let mut run =
            Run::begin(block(json!({"A": with(json!({"Type": "Wait", "End": true}), fields)})), json!({}));
        run.send(Stimulus::Stop(Failure::default()));
        run.now += DAY;
        run.redrive();
        run.finish(echoed);
        assert_eq!((run.status(), run.now - STARTED_AT - DAY), (Status::Succeeded, expected));
    }
}

#[test]
fn the_machines_timeout_starts_again() {
    let mut run =
        Run::begin(with(block(json!({"A": task(json!({}))})), json!({"TimeoutSeconds": 30})), json!({}));
    for _ in 0..2 {
        assert_eq!((run.skip(), run.status()), (30 * SECOND, Status::TimedOut));
        run.redrive();
    }
}

#[test]
fn tolerated_failures_run_again_within_the_concurrency_limit() {
    let mut run = Run::begin(
        map_of_tasks(json!({"MaxConcurrency": 1, "ToleratedFailureCount": 1})),
        json!([0, 1, 2, 3]),
    );
    run.finish(|call| if call.parameters.text() == "1" { echoed(call) } else { failed(call, "E") });
    run.redrive();
    assert_eq!(run.calls().len(), 1);
    run.finish(echoed);
    assert_eq!((run.output(), run.sent()), (json!([0, 1, 2, 3]), vec!["0", "1", "2", "0", "2", "3"]));
}

#[test]
fn only_a_data_limit_runs_successful_iterations_again() {
    let cases = [
        (json!({}), "States.DataLimitExceeded", 4),
        (json!({"ResultSelector": {"at.$": "$$.Execution.RedriveTime"}}), "States.Runtime", 2),
    ];
    for (fields, error, calls) in cases {
        let mut run = Run::begin(map_of_tasks(fields), json!([0, 1]));
        run.finish(|call| returned(call, "x".repeat(150_000).into()));
        assert_eq!(run.error(), Some(error));
        run.redrive();
        run.finish(echoed);
        assert_eq!((run.status(), run.sent().len()), (Status::Succeeded, calls));
    }
}

#[test]
fn each_refusal_gives_its_reason() {
    let start = start(Kind::Standard, json!({}));
    let closed = |status, day: i64, event_count| Standing {
        status,
        stopped_at: Some(STARTED_AT + day * DAY),
        event_count,
        ..Standing::default()
    };
    let cases = [
        (Standing::default(), 0, Some("Execution is RUNNING and cannot be redriven")),
        (closed(Status::Succeeded, 0, 9), 0, Some("Execution is SUCCEEDED and cannot be redriven")),
        (closed(Status::Failed, 1, 24_998), 15, None),
        (closed(Status::Aborted, 1, 9), 16, Some("Execution redrivable period exceeded")),
        (closed(Status::TimedOut, 360, 9), 365, Some("Execution has exceeded the max execution time")),
        (
            closed(Status::Failed, 0, 24_999),
            0,
            Some("Execution has exceeded the maximum history event limit"),
        ),
    ];
    for (standing, day, expected) in cases {
        assert_eq!(standing.redrive_refusal(&start, STARTED_AT + day * DAY, Default::default()), expected);
    }
}

#[test]
fn two_redrives_at_once_start_one() {
    let verdicts = failed_run().turn(vec![Stimulus::Redrive { client_token: None }; 2]);
    assert!(matches!(verdicts[..], [Verdict::Redriven { .. }, Verdict::NotRedrivable(_)]), "{verdicts:?}");
}

#[test]
fn the_last_ten_client_tokens_are_remembered_for_fifteen_minutes() {
    let mut run = failed_run();
    let mut starts_a_redrive = |token: u32, minute: i64| {
        run.now = STARTED_AT + minute * 60 * SECOND;
        let before = run.execution.standing().redrive_count;
        assert!(matches!(
            run.send(Stimulus::Redrive { client_token: Some(token.to_string()) }),
            Verdict::Redriven { .. }
        ));
        run.execution.standing().redrive_count > before
    };
    assert!((0..=10).all(|token| starts_a_redrive(token, 0)));
    assert_eq!(
        [(1, 14), (0, 14), (10, 14), (10, 15)].map(|(token, minute)| starts_a_redrive(token, minute)),
        [false, true, false, true]
    );
}
