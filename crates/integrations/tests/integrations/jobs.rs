//! Polling and cancelling the jobs of `.sync` tasks, against scripted replies.

use serde_json::{Value, json};
use stepwell_aws::{Dialect, Strictness};
use stepwell_integrations::{Outcome, Request};

use crate::server::{Script, reply};
use crate::support::*;

async fn poll(request: &Request, response: Value, script: Script) -> Option<Outcome> {
    scripted_aws(script).await.1.poll_job(request, &payload(&response), YOUNG).await
}

/// The smallest value that has `leaf` at `path`.
fn nested(path: &str, leaf: Value) -> Value {
    let wrap = |inner, step: &str| if step == "0" { json!([inner]) } else { json!({step: inner}) };
    path.rsplit('/').filter(|step| !step.is_empty()).fold(leaf, wrap)
}

/// The table's paths are only strings, so nothing else would notice one that leads nowhere.
#[test]
fn every_entry_of_the_table_fits_its_models() {
    let table: Value = toml::from_str(include_str!("../../src/services/optimized.toml")).unwrap();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    for (name, integration) in table.as_object().unwrap() {
        for (action_name, action) in integration["actions"].as_object().unwrap() {
            let model = action["model"].as_str().or(integration["model"].as_str()).unwrap_or(name);
            let operation = |name: &str| stepwell_aws::service(model).unwrap().operation(name);
            let (what, job) = (format!("{name}:{action_name}"), &action["job"]);
            let is_plain_http =
                ["api-gateway", "kubernetes-call", "kubernetes-job"].contains(&&*text(&action["adapter"]));
            let start = operation(action["operation"].as_str().unwrap_or(action_name));
            assert_eq!(start.is_none(), is_plain_http, "{what}");
            if job["id"].is_null() {
                continue;
            }
            let cancel = job.get("cancel").map(|cancel| (cancel, job.get("cancel_id").unwrap_or(&job["id"])));
            for (name, id) in [(&job["poll"], &job["id"])].into_iter().chain(cancel) {
                let input =
                    Dialect::Optimized.read_input(operation(&text(name)).unwrap(), &id.clone().into(), "");
                assert!(input.is_ok(), "{what}: {input:?}");
                let members =
                    id.as_object().unwrap().values().map(|member| text(member.get(0).unwrap_or(member)));
                for path in
                    members.filter(|_| action["result"].is_null() && action["own_parameters"].is_null())
                {
                    let output = path.strip_prefix("/Response").map(|path| nested(path, json!(1)).into());
                    let checked = output.map(|output| {
                        Dialect::Optimized.check_output(
                            start.unwrap(),
                            [],
                            &output,
                            Strictness::PresentFields,
                        )
                    });
                    assert!(checked.is_none_or(|checked| checked.is_err()), "{what}: no string at {path}");
                    let input = path.strip_prefix("/Parameters").map(|path| nested(path, json!("id")).into());
                    assert!(
                        input.is_none_or(|input| Dialect::Optimized
                            .unknown_members(start.unwrap(), &input, 1)
                            .is_empty()),
                        "{what}: {path}"
                    );
                }
            }
            let check = |status: &Value| {
                let output = nested(&(text(&job["description"]) + &text(&job["status"])), status.clone());
                let poll = operation(&text(&job["poll"])).unwrap();
                Dialect::Optimized.check_output(poll, [], &output.into(), Strictness::PresentFields)
            };
            assert!(check(&json!(1)).is_err(), "{what}: the status is not in the model");
            for status in
                [&job["succeeded"], &job["failed"]].into_iter().filter_map(Value::as_array).flatten()
            {
                assert_eq!(check(status), Ok(()), "{what}: {status}");
            }
        }
    }
}

#[tokio::test]
async fn a_poll_ends_the_task_only_on_a_lasting_answer() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let request = service_request("batch:submitJob.sync", "{}");
    let poll = |script| poll(&request, json!({"JobId": "j"}), script);
    let status = |status| replies(&[json!({"jobs": [{"status": status, "createdAt": 5}]})]);
    let error = |status, code| reply(status, &[("x-amzn-ErrorType", code)], "{}");
    for script in [
        status("RUNNING"),
        replies(&[json!({"jobs": []})]),
        error(429, "TooManyRequestsException"),
        error(403, "ExpiredToken"),
        reply(404, &[], ""),
        Script::HangUp,
    ] {
        assert_eq!(poll(script).await, None);
    }
    assert_eq!(
        returned(poll(status("SUCCEEDED")).await.unwrap()),
        json!({"CreatedAt": 5, "Status": "SUCCEEDED"})
    );
    assert_eq!(
        poll(status("FAILED")).await,
        Some(failure("States.TaskFailed", r#"{"CreatedAt":5,"Status":"FAILED"}"#))
    );
    assert_fails(
        poll(error(403, "AccessDeniedException")).await.unwrap(),
        "States.Permissions",
        "may still be running",
    );
}

#[tokio::test]
async fn a_deletion_has_succeeded_once_nothing_is_found() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let gone = || reply(404, &[("x-amzn-ErrorType", "ResourceNotFoundException")], "{}");
    for (action, parameters, result) in [
        ("eks:deleteCluster.sync", json!({"Name": "c"}), json!({})),
        (
            "emr-serverless:deleteApplication.sync",
            json!({"ApplicationId": "a"}),
            json!({"ApplicationId": "a"}),
        ),
    ] {
        assert_eq!(
            returned(poll(&service_request(action, parameters), json!({}), gone()).await.unwrap()),
            result
        );
    }
}

#[tokio::test]
async fn an_ecs_task_is_marked_judged_by_its_exit_codes_and_stopped() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let stopped = |code| json!({"tasks": [{"lastStatus": "STOPPED", "createdAt": 1.5, "containers": [{"exitCode": code}]}]});
    let (server, integrations) =
        scripted_aws(replies(&[json!({"tasks": [{"taskArn": "t"}]}), stopped(0), stopped(1)])).await;
    let request = service_request("ecs:runTask.sync", json!({"Cluster": "c", "TaskDefinition": "d"}));
    let response = payload(&returned(integrations.call(request.clone()).await));
    assert_eq!(returned(integrations.poll_job(&request, &response, OLD).await.unwrap())["CreatedAt"], 1500);
    assert_fails(
        integrations.poll_job(&request, &response, OLD).await.unwrap(),
        "States.TaskFailed",
        r#""ExitCode":1"#,
    );
    integrations.cancel_job(&request, &response).await.unwrap();
    let bodies: Vec<_> = server.received().iter().map(json_body).collect();
    assert_eq!(bodies[0]["startedBy"], "AWS Step Functions");
    assert_eq!(bodies[2..], [json!({"cluster": "c", "tasks": ["t"]}), json!({"cluster": "c", "task": "t"})]);
}

#[tokio::test]
async fn an_ecs_task_succeeds_only_if_every_container_exits_with_0() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let request = service_request("ecs:runTask.sync", "{}");
    for containers in [json!([{"name": "app"}]), json!([{"exitCode": 0}, {"name": "app"}]), json!([])] {
        let task = json!({"lastStatus": "STOPPED", "stopCode": "SpotInterruption", "containers": containers});
        let script = replies(&[json!({"tasks": [task]})]);
        let outcome = poll(&request, json!({"Tasks": [{"TaskArn": "t"}]}), script).await;
        assert_fails(outcome.unwrap(), "States.TaskFailed", "SpotInterruption");
    }
}

#[tokio::test]
async fn all_the_ecs_tasks_of_one_call_are_followed_and_stopped() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let task = |status, code| json!({"tasks": [{"lastStatus": status, "containers": [{"exitCode": code}]}]});
    let (server, integrations) = scripted_aws(replies(&[
        task("STOPPED", 0),
        task("RUNNING", 0),
        task("STOPPED", 0),
        task("STOPPED", 7),
    ]))
    .await;
    let request = service_request("ecs:runTask.sync", r#"{"Count": 2}"#);
    let response = payload(&json!({"Tasks": [{"TaskArn": "a"}, {"TaskArn": "b"}]}));
    assert_eq!(integrations.poll_job(&request, &response, OLD).await, None);
    let outcome = integrations.poll_job(&request, &response, OLD).await.unwrap();
    assert_fails(outcome, "States.TaskFailed", r#""ExitCode":7"#);
    integrations.cancel_job(&request, &response).await.unwrap();
    let bodies: Vec<_> = server.received().iter().map(json_body).collect();
    assert_eq!(bodies[4..], [json!({"task": "a"}), json!({"task": "b"})]);
}

#[tokio::test]
async fn a_job_that_vanishes_fails_its_task_after_a_grace() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let parameters = json!({"Name": "n", "JobName": "n", "TrainingJobName": "n", "ClusterId": "c"});
    let response = payload(&json!({
        "JobId": "lost", "Tasks": [{"TaskArn": "lost"}], "Build": {"Id": "lost"}, "BuildBatch": {"Id": "lost"},
        "RunId": "lost", "JobRunId": "lost", "QueryExecutionId": "lost", "StepId": "lost",
    }));
    let empty = |body: Value| (replies(&[body]), "States.TaskFailed");
    let refused = |code, error| (reply(400, &[("x-amzn-ErrorType", code)], r#"{"message": "lost"}"#), error);
    for (action, (script, error)) in [
        ("batch:submitJob", empty(json!({"jobs": []}))),
        ("ecs:runTask", empty(json!({"tasks": [], "failures": [{"reason": "MISSING"}]}))),
        ("codebuild:startBuild", empty(json!({"builds": [], "buildsNotFound": ["lost"]}))),
        ("codebuild:retryBuildBatch", empty(json!({"buildBatches": []}))),
        ("databrew:startJobRun", empty(json!({"JobRuns": [{"RunId": "other", "State": "SUCCEEDED"}]}))),
        ("glue:startJobRun", refused("EntityNotFoundException", "Glue.EntityNotFoundException")),
        ("eks:createCluster", refused("ResourceNotFoundException", "EKS.ResourceNotFoundException")),
        ("athena:startQueryExecution", refused("InvalidRequestException", "Athena.InvalidRequestException")),
        ("elasticmapreduce:addStep", refused("InvalidRequestException", "EMR.InvalidRequestException")),
        ("sagemaker:createTrainingJob", refused("ValidationException", "SageMaker.AmazonSageMakerException")),
    ] {
        let (_, integrations) = scripted_aws(script).await;
        let request = service_request(&format!("{action}.sync"), &parameters);
        assert_eq!(integrations.poll_job(&request, &response, YOUNG).await, None, "{action}");
        assert_fails(integrations.poll_job(&request, &response, OLD).await.expect(action), error, "lost");
    }
}

#[tokio::test]
async fn a_task_that_ends_early_destroys_nothing_that_it_created() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (server, integrations) = scripted_aws(replies(&[json!({})])).await;
    let names = json!({"Name": "c", "ClusterName": "c", "NodegroupName": "n", "FargateProfileName": "f"});
    for action in [
        "eks:createCluster",
        "eks:createNodegroup",
        "eks:createFargateProfile",
        "elasticmapreduce:createCluster",
        "emr-serverless:createApplication",
    ] {
        let request = service_request(&format!("{action}.sync"), &names);
        let response = payload(&json!({"ClusterId": "c", "ApplicationId": "a"}));
        integrations.cancel_job(&request, &response).await.unwrap();
    }
    assert_eq!(request_lines(&server), [""; 0]);
}

#[tokio::test]
async fn a_databrew_run_is_found_among_its_jobs_runs_and_stopped() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (server, integrations) = scripted_aws(replies(&[
        json!({"RunId": "mine"}),
        json!({"JobRuns": [{"RunId": "other", "State": "FAILED"}], "NextToken": "more"}),
        json!({"JobRuns": [{"RunId": "mine", "State": "SUCCEEDED", "StartedOn": 2}], "NextToken": "unread"}),
    ]))
    .await;
    let request = service_request("databrew:startJobRun.sync", r#"{"Name": "clean"}"#);
    let response = payload(&returned(integrations.call(request.clone()).await));
    assert_eq!(
        returned(integrations.poll_job(&request, &response, OLD).await.unwrap()),
        json!({"RunId": "mine", "StartedOn": 2000, "State": "SUCCEEDED"})
    );
    integrations.cancel_job(&request, &response).await.unwrap();
    assert_eq!(
        request_lines(&server),
        [
            "POST /jobs/clean/startJobRun",
            "GET /jobs/clean/jobRuns?maxResults=100",
            "GET /jobs/clean/jobRuns?maxResults=100&nextToken=more",
            "POST /jobs/clean/jobRun/mine/stopJobRun",
        ]
    );
}

#[tokio::test]
async fn a_mediaconvert_job_is_tagged_followed_and_cancelled() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let job = |status| reply(200, &[], json!({"job": {"id": "7", "status": status}}).to_string());
    let error = |status, code| reply(status, &[("x-amzn-ErrorType", code)], "{}");
    let statuses = ["SUBMITTED", "PROGRESSING", "COMPLETE", "ERROR"].map(job);
    let errors = [error(403, "ForbiddenException"), error(404, "NotFoundException")];
    let (server, integrations) = scripted_aws(Script::Sequence([&statuses[..], &errors].concat())).await;
    let settings = json!({"Inputs": [{"FileInput": "s3://films/a.mov"}]});
    let parameters = json!({"Role": "r", "Settings": settings, "Tags": {"Team": "films"}});
    let request = service_request("mediaconvert:createJob.sync", parameters);
    let response = payload(&returned(integrations.call(request.clone()).await));
    let poll = || integrations.poll_job(&request, &response, OLD);
    assert_eq!(poll().await, None);
    assert_eq!(returned(poll().await.unwrap()), json!({"Job": {"Id": "7", "Status": "COMPLETE"}}));
    assert_fails(poll().await.unwrap(), "States.TaskFailed", "ERROR");
    assert_fails(poll().await.unwrap(), "States.Permissions", "may still be running");
    integrations.cancel_job(&request, &response).await.expect("a job that is gone needs no cancelling");
    assert_eq!(
        json_body(&server.received()[0]),
        json!({
            "clientRequestToken": KEY, "role": "r", "settings": {"inputs": [{"fileInput": "s3://films/a.mov"}]},
            "tags": {"Team": "films", "ManagedByService": "AWSStepFunctions"},
        })
    );
    assert_eq!(request_lines(&server)[4..], ["GET /2017-08-29/jobs/7", "DELETE /2017-08-29/jobs/7"]);
}

#[tokio::test]
async fn a_models_customization_is_followed_and_stopped_by_its_arn() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (server, integrations) =
        scripted_aws(replies(&[json!({"jobArn": "arn:job/7"}), json!({"status": "Completed"})])).await;
    let parameters = json!({
        "JobName": "j", "CustomModelName": "m", "RoleArn": "r", "BaseModelIdentifier": "b",
        "TrainingDataConfig": {"S3Uri": "s3://b/in"}, "OutputDataConfig": {"S3Uri": "s3://b/out"},
    });
    let request = service_request("bedrock:createModelCustomizationJob.sync", parameters);
    let response = payload(&returned(integrations.call(request.clone()).await));
    let result = returned(integrations.poll_job(&request, &response, OLD).await.unwrap());
    assert_eq!(result, json!({"Status": "Completed"}));
    integrations.cancel_job(&request, &response).await.unwrap();
    let job = "/model-customization-jobs/arn%3Ajob%2F7";
    assert_eq!(request_lines(&server)[1..], [format!("GET {job}"), format!("POST {job}/stop")]);
}
