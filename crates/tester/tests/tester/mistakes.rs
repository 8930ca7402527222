use crate::support::*;

#[test]
fn a_mistake_is_named_and_placed() {
    for (test, phrase) in [
        ("expcet: {}", "a.test.yaml:3:13: unknown key `expcet`. Did you mean `expect`?"),
        ("mocks: {a: {return: 1}}", "a.test.yaml:3:21: unknown state `a`. Did you mean `A`?"),
        ("mocks: {A: {retrun: 1}}", "a.test.yaml:3:25: unknown key `retrun`. Did you mean `return`?"),
        ("expect: {path: [Nope]}", "a.test.yaml:3:29: unknown state `Nope`"),
        ("expect: {states: {Nope: {calls: 0}}}", "unknown state `Nope`"),
        ("input: {n: 1}", "a.test.yaml:3:4: `A` has no mock, and was called with {\"n\":1}"),
        ("mocks: {A: {after: 1s}}", "needs one of return, payload"),
        ("mocks: {A: {return: 1, throw: E}}", "`throw` cannot go with `return`"),
        ("mocks: {A: {return: 1, cause: E}}", "`cause` goes with `throw`"),
        ("mocks: {A: {return: 1, after: soon}}", "`after` must be a duration"),
        ("mocks: {A: {return: 1, after: -1}}", "`after` must be a duration"),
        ("mocks: {A: {return: 1, after: 1e300}}", "`after` must be a duration"),
        ("mocks: {A: {return: 1, item: 0}}", "`A` is in none"),
        ("mocks: {A: {return: 1, heartbeats: 1s}}", "no task token"),
        ("mocks: {A: {hang: false}}", "`hang` must be true"),
        ("expect: {output: 1, error: E}", "does not succeed has no output"),
        ("expect: {status: SUCCEEDED, error: E}", "succeeds has no `error`"),
        ("expect: {status: FAILD}", "Did you mean `FAILED`?"),
        ("testCase: Happy", "needs a `mockFile`"),
        ("inputFile: absent.json", "absent.json"),
    ] {
        fails(TASK, test, phrase);
    }
    fails("A: {Type: Succeed}", "mocks: {A: {return: 1}}", "`A` is a Succeed state");
    fails("A: {Type: Pass, Next: B}", "", "flow.yaml:1:");
}

#[test]
fn a_wait_that_nothing_ends_fails_even_a_test_of_timeouts() {
    for expect in ["", "expect: {error: States.Timeout}"] {
        fails(TASK, &format!("mocks: {{A: {{hang: true}}}}, {expect}"), "3:21: nothing ends the wait of `A`");
    }
    passes(TASK, "mocks: {A: {hang: true}}, expect: {status: TIMED_OUT, elapsed: 365d}");
    let activity = "A: {Type: Task, Resource: 'arn:aws:states:us-east-1:123456789012:activity:a', HeartbeatSeconds: 9, End: true}";
    fails(activity, "mocks: {A: {hang: true, heartbeats: 1s}}", "nothing has ended this wait");
}

#[test]
fn an_endless_loop_is_named() {
    for first in ["Type: Pass", "Type: Wait, Seconds: 86400"] {
        let states = format!(
            "A: {{{first}, Next: B}}, B: {{Type: Choice, Choices: [{{Condition: false, Next: C}}], Default: A}}, C: {{Type: Succeed}}"
        );
        fails(&states, "", "times: is that a loop with no exit?");
    }
}

#[test]
fn an_express_loop_is_ended_in_real_time() {
    let file = "type: EXPRESS\ntests: [{name: t}]\ndefinition: {StartAt: A, States: {A: {Type: Pass, Next: B}, C: {Type: Succeed},
        B: {Type: Choice, Choices: [{Variable: $.x, IsPresent: true, Next: C}], Default: A}}}";
    let read = |path: &std::path::Path| Ok(std::fs::read_to_string(path).unwrap());
    let mut tester = stepwell_tester::Tester::new(read, std::time::Duration::ZERO, Default::default());
    let said = complaints(run_files(&mut tester, &[("a.test.yaml", file)]));
    assert!(said.contains("seconds of real time") && said.contains("a loop with no exit"), "{said}");
}
