use std::path::Path;
use std::time::Duration;

use stepwell_tester::{FileReport, Tester};

/// `FUNCTION` in a file stands for this.
const FUNCTION: &str = "arn:aws:lambda:us-east-1:123456789012:function:work";

pub fn tester() -> Tester {
    let read =
        |path: &Path| std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()));
    Tester::new(read, Duration::from_secs(600), Default::default())
}

/// Runs the first of the files.
pub fn run_files(tester: &mut Tester, files: &[(&str, &str)]) -> FileReport {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text.replace("FUNCTION", FUNCTION)).unwrap();
    }
    tester.run_file(&folder.path().join(files[0].0), &|_| true)
}

/// All that a report holds against its file.
pub fn complaints(report: FileReport) -> String {
    let tests = match report.tests {
        Ok(tests) => tests,
        Err(error) => return error,
    };
    assert!(!tests.is_empty());
    let findings =
        tests.iter().flat_map(|test| test.findings.iter().map(|found| format!("{}: {found}\n", test.name)));
    findings.collect()
}

/// `states` starts with `A`, in JSONata. `test` is the members of one test, which is on line 3.
pub fn outcome(states: &str, test: &str) -> String {
    let definition =
        format!("{{QueryLanguage: JSONata, StartAt: A, States: {{{}}}}}", states.replace('\n', " "));
    let file = format!("definition: flow.yaml\ntests:\n- {{name: t, {}}}", test.replace('\n', " "));
    complaints(run_files(&mut tester(), &[("a.test.yaml", &file), ("flow.yaml", &definition)]))
}

#[track_caller]
pub fn passes(states: &str, test: &str) {
    assert_eq!(outcome(states, test), "", "{test}");
}

#[track_caller]
pub fn fails(states: &str, test: &str, phrase: &str) {
    let said = outcome(states, test);
    assert!(said.contains(phrase), "no {phrase:?} for {test} in:\n{said}");
}

pub const TASK: &str = "A: {Type: Task, Resource: 'FUNCTION', End: true}";
pub const RETRIED: &str = "A: {Type: Task, Resource: 'FUNCTION', TimeoutSeconds: 10, End: true,
    Retry: [{ErrorEquals: [States.ALL], IntervalSeconds: 2, MaxAttempts: 3}]}";

/// A Map called `A` over its input, with these fields, whose items go through the retried task `Work`.
pub fn map(fields: &str, config: &str) -> String {
    format!(
        "A: {{Type: Map, End: true, {fields} ItemProcessor: {{ProcessorConfig: {{{config}}}, StartAt: Work, States: {{
            Work: {{Type: Task, Resource: 'FUNCTION', End: true, Retry: [{{ErrorEquals: [Busy]}}]}}}}}}}}"
    )
}
