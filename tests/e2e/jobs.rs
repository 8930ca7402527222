//! `.sync` tasks on moto. Athena's queries stand for all jobs in the ways that one can end.

use serde_json::{Value, json};
use stepwell_harness::{Api, Call, Functions, Moto, ROLE_ARN, Store, eventually, history, output_of, text};

use crate::definitions::{call_aws, chain, machine, service, with};
use crate::{SHORT_LEASE, deployment, serving};

on_both_stores!(
    a_job_is_followed_across_a_crash_and_cancelled_with_its_task,
    a_cancellation_outlives_its_node_and_an_outage,
);

const QUERIES: &str = "athena::execution";

fn query() -> Value {
    service("athena:startQueryExecution.sync", json!({"QueryString": "SELECT 1"}))
}

async fn start(api: &Api, name: &str, state: Value) -> String {
    api.start(&api.create(name, &machine(&[("Work", state)])).await, name, &json!({})).await
}

/// The parameters that name the query which an execution has started.
async fn submitted(api: &Api, execution_arn: &str) -> Value {
    let event = api.event(execution_arn, "TaskSubmitted").await;
    let response: Value = serde_json::from_str(&text(&event["taskSubmittedEventDetails"]["output"])).unwrap();
    json!({"QueryExecutionId": response["QueryExecutionId"]})
}

async fn call_athena(api: &Api, action: &str, arguments: &Value) -> Value {
    call_aws(api, &format!("athena:{action}"), arguments.clone()).await
}

async fn await_cancellation(api: &Api, id: &Value) {
    eventually("the query to be cancelled", || async {
        let description = call_athena(api, "getQueryExecution", id).await;
        (description["QueryExecution"]["Status"]["State"] == "CANCELLED").then_some(())
    })
    .await;
}

async fn a_job_is_followed_across_a_crash_and_cancelled_with_its_task(store: Store) {
    let deployment = deployment(store).await;
    let moto = Moto::start(&deployment).await;
    moto.set_transition(QUERIES, json!({"progression": "time", "seconds": 86_400})).await;
    let mut server =
        moto.start_server(&deployment, if store == Store::Postgres { SHORT_LEASE } else { &[] }).await;
    let api = &server.api.clone();

    let [survivor, failing, stopped] = [
        start(api, "survivor", query()).await,
        start(api, "failing", query()).await,
        start(api, "stopped", query()).await,
    ];
    let ids =
        [submitted(api, &survivor).await, submitted(api, &failing).await, submitted(api, &stopped).await];
    server.restart().await;

    call_athena(api, "stopQueryExecution", &ids[1]).await;
    let failed = api.closed(&failing).await;
    assert_eq!(failed["error"], "States.TaskFailed");
    let description: Value = serde_json::from_str(&text(&failed["cause"])).unwrap();
    assert_eq!(description["QueryExecution"]["Status"]["State"], "CANCELLED");

    api.call("StopExecution", json!({"executionArn": stopped})).await;
    await_cancellation(api, &ids[2]).await;

    let timed_out = start(api, "timed-out", with(query(), json!({"TimeoutSeconds": 3}))).await;
    await_cancellation(api, &submitted(api, &timed_out).await).await;
    assert_eq!(api.closed(&timed_out).await["error"], "States.Timeout");

    // The sibling fails only once the job is known, when the test stops the sibling's own job.
    let branches = [chain(&[("Left", query())]), chain(&[("Right", query())])];
    let parallel = start(api, "parallel", json!({"Type": "Parallel", "Branches": branches})).await;
    let first = submitted(api, &parallel).await;
    eventually("both jobs", || async {
        (history::count(&api.history(&parallel).await, "TaskSubmitted") == 2).then_some(())
    })
    .await;
    call_athena(api, "stopQueryExecution", &first).await;
    let started = call_athena(api, "listQueryExecutions", &json!({})).await["QueryExecutionIds"]
        .as_array()
        .unwrap()
        .clone();
    assert_eq!(started.len(), 6, "no job is started twice");
    for id in started.iter().filter(|id| **id != ids[0]["QueryExecutionId"]) {
        await_cancellation(api, &json!({"QueryExecutionId": id})).await;
    }

    moto.set_transition(QUERIES, json!({"progression": "immediate"})).await;
    let result = output_of(&api.closed(&survivor).await);
    assert_eq!(result["QueryExecution"]["QueryExecutionId"], ids[0]["QueryExecutionId"]);
    let events = api.history(&survivor).await;
    history::assert_complete(&events);
    assert_eq!(events.len(), 8, "polls write no events");
}

#[tokio::test]
async fn other_services_jobs_end_with_their_descriptions() {
    let deployment = deployment(Store::Sqlite).await;
    let moto = Moto::start(&deployment).await;
    let server = moto.start_server(&deployment, &[]).await;
    let last = |member: &str| format!("{{% $states.input.{member} %}}");
    let project = json!({
        "Name": "app", "ServiceRole": "arn:aws:iam::123456789012:role/service-role/test",
        "Source": {"Type": "S3", "Location": "code/app.zip"}, "Artifacts": {"Type": "NO_ARTIFACTS"},
        "Environment": {"Type": "LINUX_CONTAINER", "Image": "builder", "ComputeType": "BUILD_GENERAL1_SMALL"},
    });
    let training = json!({
        "TrainingJobName": "fit", "RoleArn": ROLE_ARN, "AlgorithmSpecification": {"TrainingInputMode": "File"},
        "OutputDataConfig": {"S3OutputPath": "s3://models/fit"},
    });
    let instances = json!({
        "InstanceCount": 1, "MasterInstanceType": "m5.large", "SlaveInstanceType": "m5.large",
        "KeepJobFlowAliveWhenNoSteps": true,
    });
    let provider = json!({"Type": "EKS", "Id": "cluster", "Info": {"EksInfo": {"Namespace": "jobs"}}});
    let application = json!({"ApplicationId": last("ApplicationId")});
    let workflows = [
        (
            vec![
                ("aws-sdk:codebuild:createProject", project),
                ("codebuild:startBuild.sync", json!({"ProjectName": "app"})),
            ],
            "/Build/BuildStatus",
            "SUCCEEDED",
        ),
        (vec![("sagemaker:createTrainingJob.sync", training)], "/TrainingJobStatus", "Completed"),
        (
            vec![
                ("elasticmapreduce:createCluster.sync", json!({"Name": "spark", "Instances": instances})),
                ("elasticmapreduce:terminateCluster.sync", json!({"ClusterId": last("ClusterId")})),
            ],
            "/Cluster/Status/State",
            "TERMINATED",
        ),
        (
            vec![
                (
                    "emr-containers:createVirtualCluster",
                    json!({"Name": "jobs", "ContainerProvider": provider}),
                ),
                ("emr-containers:deleteVirtualCluster.sync", json!({"Id": last("Id")})),
            ],
            "/State",
            "TERMINATED",
        ),
        (
            vec![
                (
                    "emr-serverless:createApplication.sync",
                    json!({"ReleaseLabel": "emr-6.6.0", "Type": "SPARK"}),
                ),
                ("emr-serverless:startApplication.sync", application.clone()),
                ("emr-serverless:startJobRun.sync", with(application, json!({"ExecutionRoleArn": ROLE_ARN}))),
            ],
            "/State",
            "SUCCESS",
        ),
    ];
    let mut started = Vec::new();
    for (number, (calls, ..)) in workflows.iter().enumerate() {
        let states: Vec<_> =
            calls.iter().map(|(action, arguments)| (*action, service(action, arguments.clone()))).collect();
        let machine_arn = server.api.create(&format!("jobs-{number}"), &machine(&states)).await;
        let execution_arn = server.api.start(&machine_arn, "one", &json!({})).await;
        // moto is not thread-safe, and loads a service on its first call.
        server.api.event(&execution_arn, "TaskSubmitted").await;
        started.push(execution_arn);
    }
    for (execution_arn, (_, pointer, status)) in started.iter().zip(workflows) {
        let description = output_of(&server.api.closed(execution_arn).await);
        assert_eq!(description.pointer(pointer), Some(&json!(status)), "{description}");
    }
}

const START: &str = "AWSGlue.StartJobRun";
const CANCEL: &str = "AWSGlue.BatchStopJobRun";

/// A job that never ends. The test's functions play Glue, and their echo of the request names the run.
pub fn endless_job() -> Value {
    service("glue:startJobRun.sync", json!({"JobName": "load", "JobRunId": "run-1"}))
}

pub async fn await_cancellations(functions: &Functions, count: usize) {
    let is_for_the_job =
        |call: &&Call| call.operation() == Some(CANCEL) && call.payload["JobRunIds"] == json!(["run-1"]);
    functions.until("a cancellation", |calls| calls.iter().filter(is_for_the_job).count() >= count).await;
}

async fn a_cancellation_outlives_its_node_and_an_outage(store: Store) {
    let (deployment, mut server) = serving(store, SHORT_LEASE).await;
    let functions = &deployment.functions;
    functions.hold(CANCEL);
    let execution_arn = start(&server.api, "stopped", endless_job()).await;
    server.api.event(&execution_arn, "TaskSubmitted").await;
    server.api.call("StopExecution", json!({"executionArn": execution_arn})).await;
    await_cancellations(functions, 1).await;

    functions.set_down(true);
    server.restart().await;
    await_cancellations(functions, 3).await;
}

#[tokio::test]
async fn a_job_is_cancelled_if_another_node_stops_its_execution_while_it_starts() {
    let (deployment, front) = serving(Store::Postgres, &["--role", "api"]).await;
    let _worker = deployment.start(&["--role", "worker"]).await;
    let functions = &deployment.functions;
    functions.hold(START);
    let execution_arn = start(&front.api, "stopped", endless_job()).await;
    functions.nth_call(0).await;
    front.api.call("StopExecution", json!({"executionArn": execution_arn})).await;
    functions.open(START);
    await_cancellations(functions, 1).await;
}

#[tokio::test]
async fn long_calls_to_a_service_hold_up_no_poll_or_cancellation() {
    let (deployment, server) = serving(Store::Sqlite, &["--call-concurrency", "1"]).await;
    let (api, functions) = (&server.api, &deployment.functions);
    let execution_arn = start(api, "running", endless_job()).await;
    api.event(&execution_arn, "TaskSubmitted").await;
    functions.hold(START);
    let starting_arn = start(api, "starting", endless_job()).await;
    let is_polled_behind_a_start = |calls: &[Call]| {
        let mut operations = calls.iter().skip(1).filter_map(|call| call.operation());
        operations.any(|operation| operation == START)
            && operations.any(|operation| operation == "AWSGlue.GetJobRun")
    };
    functions.until("a poll", is_polled_behind_a_start).await;
    api.call("StopExecution", json!({"executionArn": execution_arn})).await;
    await_cancellations(functions, 1).await;
    assert_eq!(api.describe(&starting_arn).await["status"], "RUNNING", "the long call ended first");
}
