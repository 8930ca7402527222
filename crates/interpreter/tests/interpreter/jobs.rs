//! Polling and cancelling the job of a `.sync` task.

use serde_json::{Value, json};
use stepwell_interpreter::*;

use crate::harness::*;

fn submitted(fields: Value) -> Run {
    let state =
        task(json!({"Resource": "arn:aws:states:::glue:startJobRun.sync", "Parameters": {"JobName": "j"}}));
    let mut run = Run::begin(block(json!({"A": with(state, fields)})), json!({}));
    run.reloads = true;
    run.send(returned(&run.call(), json!({"JobRunId": "r-1"})));
    run
}

#[test]
fn polls_slow_down_and_write_no_event() {
    let mut run = submitted(json!({}));
    let mut times = vec![run.now];
    for _ in 0..30 {
        run.skip();
        times.push(run.now);
    }
    let intervals: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(intervals.is_sorted());
    assert_eq!((intervals[0], intervals[29]), (SECOND, 60 * SECOND));
    let [Effect::Call(call), polls @ ..] = &run.effects[..] else { panic!("{:?}", run.effects) };
    let names_the_job =
        |effect: &&Effect| matches!(effect, Effect::PollJob(job) if job.response.text().contains("r-1"));
    assert_eq!((polls.len(), polls.iter().filter(names_the_job).count()), (30, 30));
    for (poll, at) in polls.iter().zip(&times[1..]) {
        let Effect::PollJob(job) = poll else { continue };
        let (told, age) = (i64::try_from(job.age.as_millis()).unwrap(), at - times[0]);
        assert!((age.min(236 * SECOND) - SECOND / 10..=age).contains(&told), "{told} for {age}");
    }

    run.send(Stimulus::JobEnded { attempt: call.attempt, result: Ok(payload(json!("done"))) });
    assert_eq!(run.history(4), "TaskStarted TaskSubmitted TaskSucceeded TaskStateExited ExecutionSucceeded");
    assert_eq!(run.effects.len(), 31);
}

#[test]
fn a_timeout_or_a_stop_cancels_the_job_once() {
    let mut timed_out = submitted(json!({"TimeoutSeconds": 5}));
    while timed_out.status() == Status::Running {
        timed_out.skip();
    }
    assert_eq!((timed_out.error(), timed_out.now), (Some("States.Timeout"), STARTED_AT + 5 * SECOND));
    let mut stopped = submitted(json!({}));
    stopped.send(Stimulus::Stop(Failure::default()));
    for run in [timed_out, stopped] {
        assert_eq!(run.effects.iter().filter(|effect| matches!(effect, Effect::CancelJob(_))).count(), 1);
    }
}
