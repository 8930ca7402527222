//! `eks:call` and `eks:runJob`, against scripted replies.

use serde_json::{Value, json};
use stepwell_integrations::Request;

use crate::server::{Script, reply};
use crate::support::*;

fn task(action: &str, mut parameters: Value) -> Request {
    let cluster =
        json!({"ClusterName": "c", "CertificateAuthority": "", "Endpoint": "https://c.eks.amazonaws.com"});
    parameters.as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
    service_request(action, parameters)
}

#[tokio::test]
async fn a_call_returns_the_response_or_fails_with_it() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let script =
        Script::Sequence(vec![reply(200, &[], r#"{"items":[]}"#), reply(401, &[], r#"{"code":401}"#)]);
    let (server, integrations) = scripted_aws(script).await;
    let listing =
        json!({"Method": "GET", "Path": "/api/v1/pods", "QueryParameters": {"labelSelector": ["a=b"]}});
    let call = || integrations.call(task("eks:call", listing.clone()));
    assert_eq!(
        returned(call().await),
        json!({"Headers": {"Content-Length": ["12"]}, "ResponseBody": {"items": []}, "StatusCode": 200, "StatusText": "OK"})
    );
    assert_eq!(server.only_request().target, "/api/v1/pods?labelSelector=a%3Db");
    assert_eq!(
        call().await,
        failure("EKS.401", r#"{"ResponseBody":{"code":401},"StatusCode":401,"StatusText":"Unauthorized"}"#)
    );
}

#[tokio::test]
async fn a_body_has_a_type_that_kubernetes_takes() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (server, integrations) = scripted_aws(Script::Echo).await;
    for (method, body, content_type) in [
        ("POST", json!({"kind": "Pod"}), "application/json"),
        ("PATCH", json!({"spec": {"suspend": null}}), "application/merge-patch+json"),
        ("PATCH", json!([{"op": "remove", "path": "/a"}]), "application/json-patch+json"),
    ] {
        let request = task("eks:call", json!({"Method": method, "Path": "/a", "RequestBody": body}));
        assert_eq!(returned(integrations.call(request).await)["ResponseBody"], body);
        assert_eq!(server.received().last().unwrap().headers["content-type"], content_type);
    }
}

#[tokio::test]
async fn a_job_is_created_followed_and_deleted() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let job = json!({"metadata": {"name": "pi", "uid": "1"}});
    let complete = json!({"metadata": job["metadata"], "status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    let pods = json!({"items": [{"metadata": {"name": "pi-1"}, "spec": {"containers": [{"name": "main"}, {"name": "side"}]}}]});
    let found = [&job, &job, &complete, &pods, &json!(3)].map(|body| reply(200, &[], body.to_string()));
    let script = [&found[..], &[reply(400, &[], "never started"), reply(200, &[], "{}")]].concat();
    let (server, integrations) = scripted_aws(Script::Sequence(script)).await;
    let logs = json!({"RetrieveLogs": true, "LogParameters": {"tailLines": ["1"]}});
    let request = task("eks:runJob.sync", json!({"Namespace": "maths", "Job": job, "LogOptions": logs}));
    let response = payload(&returned(integrations.call(request.clone()).await));
    assert_eq!(integrations.poll_job(&request, &response, OLD).await, None);
    let result = returned(integrations.poll_job(&request, &response, OLD).await.unwrap());
    let containers = &result["logs"]["pods"]["pi-1"]["containers"];
    assert_eq!([&containers["main"], &containers["side"]["error"]], [&json!({"log": 3}), &json!("EKS.400")]);
    integrations.cancel_job(&request, &response).await.unwrap();
    assert_eq!(
        request_lines(&server),
        [
            "POST /apis/batch/v1/namespaces/maths/jobs",
            "GET /apis/batch/v1/namespaces/maths/jobs/pi",
            "GET /apis/batch/v1/namespaces/maths/jobs/pi",
            "GET /api/v1/namespaces/maths/pods?labelSelector=job-name%3Dpi",
            "GET /api/v1/namespaces/maths/pods/pi-1/log?tailLines=1&container=main",
            "GET /api/v1/namespaces/maths/pods/pi-1/log?tailLines=1&container=side",
            "DELETE /apis/batch/v1/namespaces/maths/jobs/pi",
        ]
    );
    let received = server.received();
    assert_eq!(
        json_body(&received[6]),
        json!({"propagationPolicy": "Background", "preconditions": {"uid": "1"}})
    );
    assert!(received.iter().all(|call| call.headers["authorization"].starts_with("Bearer k8s-aws-v1.")));
}

#[tokio::test]
async fn a_job_that_is_gone_fails_even_if_another_has_its_name() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (request, response) =
        (task("eks:runJob.sync", json!({})), payload(&json!({"metadata": {"name": "pi", "uid": "1"}})));
    let other =
        json!({"metadata": {"uid": "2"}, "status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    for (script, error, cause) in [
        (reply(404, &[], ""), "EKS.404", "Not Found"),
        (replies(&[other]), "States.TaskFailed", "no longer has the job"),
        (reply(403, &[], ""), "States.Permissions", "may still be running"),
    ] {
        let (_, integrations) = scripted_aws(script).await;
        assert_fails(integrations.poll_job(&request, &response, OLD).await.unwrap(), error, cause);
    }
}
