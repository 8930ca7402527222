//! How long things take, and which errors are retried or caught.

use serde_json::{Value, json};
use stepwell_interpreter::{Kind, Status};

use crate::harness::*;

/// The delay after each error, for as long as the task is retried.
fn delays(retriers: Value, errors: &[&str]) -> Vec<i64> {
    let mut run = Run::begin(block(json!({"A": task(json!({"Retry": retriers}))})), json!({}));
    let retry = |error: &&str| {
        run.send(failed(&run.call(), error));
        (run.status() == Status::Running).then(|| if run.calls().is_empty() { run.skip() } else { 0 })
    };
    errors.iter().map_while(retry).collect()
}

#[test]
fn retry_delays_grow_up_to_their_cap() {
    let cases: [(Value, &[i64]); 6] = [
        (json!({"BackoffRate": 1.5, "MaxAttempts": 4}), &[1000, 1000, 2000, 3000]),
        (json!({"IntervalSeconds": 0, "BackoffRate": 3e38, "MaxAttempts": 12}), &[0; 12]),
        (json!({}), &[1000, 2000, 4000]),
        (json!({"MaxAttempts": 0}), &[]),
        (json!({"IntervalSeconds": 3, "BackoffRate": 1.5, "MaxAttempts": 3}), &[3000, 4000, 6000]),
        (
            json!({"IntervalSeconds": 2, "BackoffRate": 1e30, "MaxDelaySeconds": 5, "MaxAttempts": 4}),
            &[2000, 5000, 5000, 5000],
        ),
    ];
    for (fields, expected) in cases {
        assert_eq!(
            delays(json!([with(json!({"ErrorEquals": ["E"]}), fields.clone())]), &["E"; 13]),
            expected,
            "{fields}"
        );
    }
}

#[test]
fn each_retrier_counts_alone_and_a_spent_one_yields_to_no_other() {
    let retriers = json!([{"ErrorEquals": ["A", "B"], "MaxAttempts": 2}, {"ErrorEquals": ["States.ALL"], "IntervalSeconds": 10}]);
    assert_eq!(delays(retriers, &["A", "C", "B", "C", "A", "C"]), [1000, 10_000, 2000, 20_000]);
}

#[test]
fn full_jitter_spreads_delays_below_the_cap() {
    let retrier = json!({"ErrorEquals": ["E"], "IntervalSeconds": 50, "MaxDelaySeconds": 10, "MaxAttempts": 200, "JitterStrategy": "FULL"});
    let delays = delays(json!([retrier]), &["E"; 200]);
    assert!(delays.iter().all(|delay| (0..=10_000).contains(delay) && delay % SECOND == 0));
    assert!((70..130).contains(&delays.iter().filter(|delay| **delay < 5000).count()), "{delays:?}");
}

#[test]
fn wildcards_match_by_where_the_error_arose() {
    let fail = json!({"Type": "Fail", "Error": "E"});
    let slow = |fields| {
        task(with(
            json!({"Resource": "arn:aws:states:::sqs:sendMessage.waitForTaskToken",
        "Parameters": {"QueueUrl": "q", "MessageBody": "m"}}),
            fields,
        ))
    };
    let oversized = json!({"Type": "Pass", "Parameters": {"a.$": "$", "b.$": "$"}, "End": true});
    let names = [
        "States.ALL",
        "States.TaskFailed",
        "States.Timeout",
        "States.HeartbeatTimeout",
        "States.DataLimitExceeded",
    ];
    let cases = [
        (task(json!({})), [true, true, false, false, false]),
        (fail, [true, false, false, false, false]),
        (slow(json!({"TimeoutSeconds": 5})), [true, false, true, false, false]),
        (slow(json!({"HeartbeatSeconds": 5})), [true, false, true, true, false]),
        (oversized, [false; 5]),
    ];
    for (state, expected) in cases {
        let is_caught = |name| {
            let parallel = json!({"Type": "Parallel", "Branches": [block(json!({"B": state}))], "End": true,
                "Catch": [{"ErrorEquals": [name], "Next": "C"}]});
            let mut run = Run::begin(
                block(json!({"A": parallel, "C": {"Type": "Succeed"}})),
                json!("x".repeat(150_000)),
            );
            run.finish(|call| if call.resource.arn == FUNCTION { failed(call, "E") } else { echoed(call) });
            run.status() == Status::Succeeded
        };
        assert_eq!(names.map(is_caught), expected, "{state}");
    }
}

#[test]
fn waits_last_as_long_as_they_say() {
    let cases = [
        (json!({"Seconds": 300 * 86_400}), 1.0, 300 * DAY),
        (json!({"SecondsPath": "$.n"}), 1.0, 7 * SECOND),
        (json!({"SecondsPath": "$.text"}), 1.0, 3 * SECOND),
        (json!({"TimestampPath": "$.due"}), 1.0, 5 * SECOND),
        (json!({"Seconds": 10}), 0.25, 2500),
        (json!({"Timestamp": "2027-01-15T09:01:00.999+01:00"}), 1.0, 60 * SECOND),
        (json!({"Timestamp": "2001-01-01T00:00:00Z"}), 1.0, 0),
        (json!({"QueryLanguage": "JSONata", "Seconds": "{% $states.input.n * 2 %}"}), 1.0, 14 * SECOND),
    ];
    for (fields, scale, expected) in cases {
        let definition = block(json!({"A": with(json!({"Type": "Wait", "End": true}), fields)}));
        let mut run = Run::new(
            &definition,
            start(Kind::Standard, json!({"n": 7, "text": "3", "due": "2027-01-15T08:00:05z"})),
        );
        run.settings.wait_time_scale = scale;
        run.finish(echoed);
        assert_eq!((run.status(), run.now - STARTED_AT), (Status::Succeeded, expected), "{definition}");
    }
}

#[test]
fn an_error_output_always_has_both_members() {
    let cases = [
        (json!({"Type": "Fail"}), json!({"Error": null, "Cause": null})),
        (json!({"Type": "Fail", "Error": "E"}), json!({"Error": "E", "Cause": null})),
        (task(json!({"TimeoutSeconds": 1})), json!({"Error": "States.Timeout", "Cause": ""})),
    ];
    for (state, expected) in cases {
        let parallel = json!({"Type": "Parallel", "Branches": [block(json!({"B": state}))], "End": true,
            "Catch": [{"ErrorEquals": ["States.ALL"], "Next": "C"}]});
        let mut run = Run::begin(block(json!({"A": parallel, "C": {"Type": "Succeed"}})), json!({}));
        run.now += SECOND;
        run.settle();
        assert_eq!(run.output(), expected);
    }
}
