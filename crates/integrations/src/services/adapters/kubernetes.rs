//! `eks:call` and `eks:runJob`, which speak to a cluster's own Kubernetes API.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, StatusCode};
use reqwest::Certificate;
use stepwell_access::Need;
use stepwell_aws::{Endpoint, Location};
use stepwell_json::{Object, Value};

use super::web;
use crate::Request;
use crate::aws::{self, CallError, Client};
use crate::outcome::Fault;
use crate::parameters::Parameters;
use crate::services::jobs::{JobState, denied_poll, vanished};
use crate::services::template::{find, items, merge};
use crate::transport::{HttpReply, Transport, parse_url};

const TOKEN_LIFETIME: Duration = Duration::from_secs(60);
const UID: &str = "/metadata/uid";

struct Cluster<'a> {
    client: &'a Client,
    parameters: Parameters<'a>,
    endpoint: Endpoint,
    transport: Transport,
    authorization: String,
    payload_bytes_max: usize,
}

pub async fn call(client: &Client, task: &Request) -> Result<Value, CallError> {
    let parameters = Parameters(&task.parameters);
    let mut request =
        web::read_request(parameters, parameters.required_text("Path")?, parameters.optional("RequestBody"))?;
    if request.method == Method::PATCH {
        // Kubernetes refuses plain JSON here. These two kinds of patch work on every resource.
        let patch_type = if request.body.trim_ascii_start().starts_with(b"[") {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static(patch_type));
    }
    web::result(&successful(Cluster::new(client, task).await?.send(request).await?)?)
}

pub async fn create_job(client: &Client, task: &Request) -> Result<Value, CallError> {
    let cluster = Cluster::new(client, task).await?;
    let path = format!("/apis/batch/v1/{}/jobs", cluster.namespace()?);
    let request = web::new_request(Method::POST, &path, Some(cluster.parameters.required("Job")?))?;
    web::parsed(&successful(cluster.send(request).await?)?.body)
}

/// `created` is the job as it was created.
pub async fn look(client: &Client, task: &Request, created: &Value) -> Result<JobState, CallError> {
    let cluster = Cluster::new(client, task).await?;
    let reply = cluster.get(&cluster.job_path(created)?, &[]).await?;
    let job = match reply.status {
        StatusCode::FORBIDDEN => return Err(denied_poll(&String::from_utf8_lossy(&reply.body)).into()),
        StatusCode::NOT_FOUND => return Ok(JobState::Missing(refusal(&reply))),
        _ => web::parsed(&successful(reply)?.body)?,
    };
    // Once a job is deleted, another can take its name.
    if text(&job, UID) != text(created, UID) {
        return Ok(JobState::Missing(vanished(&text(created, "/metadata/name").into())));
    }
    let is = |kind: &str| {
        items(&job, "/status/conditions")
            .iter()
            .any(|condition| text(condition, "/type") == kind && text(condition, "/status") == "True")
    };
    if !is("Complete") && !is("Failed") {
        return Ok(JobState::Running);
    }
    let options = cluster.parameters.optional("LogOptions").unwrap_or(&Value::Null);
    let mut result = job.clone();
    if options.get("RetrieveLogs").and_then(Value::as_bool) == Some(true) {
        // As on AWS, logs are a best effort: the job's outcome does not depend on them.
        let logs =
            cluster.logs(text(created, "/metadata/name"), options).await.unwrap_or_else(in_place_of_log);
        result = merge(&job, &Value::object([("logs", logs)]));
    }
    Ok(if is("Complete") { JobState::Succeeded(result) } else { JobState::Failed(result) })
}

pub async fn delete_job(client: &Client, task: &Request, created: &Value) -> Result<(), CallError> {
    let cluster = Cluster::new(client, task).await?;
    let options = Value::object([
        // Otherwise the job's pods run on.
        ("propagationPolicy", "Background".into()),
        ("preconditions", Value::object(find(created, UID).map(|uid| ("uid", uid.clone())))),
    ]);
    let request = web::new_request(Method::DELETE, &cluster.job_path(created)?, Some(&options))?;
    let reply = cluster.send(request).await?;
    match reply.status {
        // The job is gone, and in a conflict its name is another's.
        StatusCode::NOT_FOUND | StatusCode::CONFLICT => Ok(()),
        _ => Ok(successful(reply).map(drop)?),
    }
}

impl<'a> Cluster<'a> {
    async fn new(client: &'a Client, task: &'a Request) -> Result<Self, CallError> {
        let parameters = Parameters(&task.parameters);
        let cluster = format!("cluster/{}", parameters.required_text("ClusterName")?);
        task.check(|home| [Need::new("eks:AccessKubernetesApi", home.arn("eks", &cluster))])?;
        let url = parse_url(parameters.required_text("Endpoint")?)
            .map_err(|rule| parameters.invalid("Endpoint", &rule))?;
        let pem = BASE64_STANDARD.decode(parameters.required_text("CertificateAuthority")?).ok();
        let roots = pem.and_then(|pem| Certificate::from_pem_bundle(&pem).ok());
        let roots =
            roots.ok_or_else(|| parameters.invalid("CertificateAuthority", "must be PEM in Base64"))?;

        // EKS takes a signed request for the caller's identity as a token, and sends it to STS.
        let identity = aws::find_operation("sts", "GetCallerIdentity")?;
        let mut request = stepwell_aws::Request::new(Method::GET);
        request.query.push("Action=GetCallerIdentity&Version=2011-06-15".to_owned());
        request
            .add_header("x-k8s-aws-id", parameters.required_text("ClusterName")?)
            .map_err(CallError::Invalid)?;
        let sts = identity.endpoint(&Value::Null, Location { region: &client.region, custom: None });
        let sts = sts.map_err(CallError::Client)?;
        let credentials = client.credentials(task.role()).await?;
        let signed = sts
            .presign(request, credentials, SystemTime::now(), TOKEN_LIFETIME)
            .map_err(CallError::Client)?;
        let authorization = format!("Bearer k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(signed.as_str()));

        // The token stands for Stepwell's identity, so a workflow cannot have it sent just anywhere.
        let url = match client.custom_endpoint("Kubernetes").await? {
            Some(custom) => custom,
            None if url.scheme() == "https" && url.domain().is_some_and(is_eks_host) => url,
            None => {
                return Err(parameters
                    .invalid("Endpoint", "must be the https:// endpoint of an EKS cluster")
                    .into());
            }
        };
        Ok(Self {
            client,
            parameters,
            endpoint: Endpoint { url, ..sts },
            transport: Transport::trusting(roots),
            authorization,
            payload_bytes_max: task.payload_bytes_max,
        })
    }

    async fn send(&self, mut request: stepwell_aws::Request) -> Result<HttpReply, CallError> {
        request.add_header("authorization", &self.authorization).map_err(CallError::Client)?;
        let request = self.endpoint.sign(request, None, SystemTime::now()).map_err(CallError::Client)?;
        self.client.send(Some(&self.transport), "Kubernetes", request, self.payload_bytes_max).await
    }

    async fn get(&self, path: &str, query: &[(&str, String)]) -> Result<HttpReply, CallError> {
        let mut request = web::new_request(Method::GET, path, None)?;
        query.iter().for_each(|(name, text)| request.add_query(name, text));
        self.send(request).await
    }

    fn namespace(&self) -> Result<String, Fault> {
        let name = self.parameters.optional_text("Namespace")?.unwrap_or("default");
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_name
            .then(|| format!("namespaces/{name}"))
            .ok_or_else(|| self.parameters.invalid("Namespace", "must be a name"))
    }

    fn job_path(&self, job: &Value) -> Result<String, CallError> {
        match text(job, "/metadata/name") {
            "" => Err(CallError::Invalid("The cluster gave the job no name".to_owned())),
            name => Ok(format!("/apis/batch/v1/{}/jobs/{name}", self.namespace()?)),
        }
    }

    async fn logs(&self, job_name: &str, options: &Value) -> Result<Value, CallError> {
        let path = format!("/api/v1/{}/pods", self.namespace()?);
        let listing = self.get(&path, &[("labelSelector", format!("job-name={job_name}"))]).await?;
        let listing = web::parsed(&successful(listing)?.body)?;
        let mut pods = Object::new();
        for pod in items(&listing, "/items") {
            let (pod_name, mut containers) = (text(pod, "/metadata/name"), Object::new());
            for name in items(pod, "/spec/containers").iter().map(|container| text(container, "/name")) {
                let log = self.log(&format!("{path}/{pod_name}/log"), name, options).await;
                containers.insert(name.into(), log.unwrap_or_else(in_place_of_log));
            }
            pods.insert(pod_name.into(), Value::object([("containers", containers.into())]));
        }
        Ok(Value::object([("pods", pods.into())]))
    }

    async fn log(&self, path: &str, container: &str, options: &Value) -> Result<Value, CallError> {
        let mut query = web::pairs_in(options.get("LogParameters").unwrap_or(&Value::Null));
        query.push(("container", container.to_owned()));
        let reply = successful(self.get(path, &query).await?)?;
        // `limitBytes` may cut a log inside a character.
        let log = String::from_utf8_lossy(&reply.body);
        let is_raw = options.get("RawLogs").and_then(Value::as_bool) == Some(true);
        Ok(Value::object([("log", if is_raw { Value::from(&*log) } else { web::json_or_text(&log)? })]))
    }
}

fn in_place_of_log(error: CallError) -> Value {
    let aws::OperationError { code, message } = error.into();
    let error = code.unwrap_or_else(|| "EKS.SdkClientException".to_owned());
    Value::object([("error", error.into()), ("cause", message.into())])
}

fn successful(reply: HttpReply) -> Result<HttpReply, Fault> {
    if reply.status.is_success() { Ok(reply) } else { Err(refusal(&reply)) }
}

fn refusal(reply: &HttpReply) -> Fault {
    let body = String::from_utf8_lossy(&reply.body);
    let cause = Value::object([
        ("ResponseBody", stepwell_json::parse(&body).unwrap_or_else(|_| Value::from(&*body))),
        ("StatusCode", i64::from(reply.status.as_u16()).into()),
        ("StatusText", reply.status.canonical_reason().unwrap_or_default().into()),
    ]);
    Fault::failed(format!("EKS.{}", reply.status.as_u16()), cause.to_string())
}

fn is_eks_host(host: &str) -> bool {
    [".eks.amazonaws.com", ".eks.amazonaws.com.cn", ".api.aws"].iter().any(|suffix| host.ends_with(suffix))
}

fn text<'a>(value: &'a Value, path: &str) -> &'a str {
    find(value, path).and_then(Value::as_str).unwrap_or_default()
}
