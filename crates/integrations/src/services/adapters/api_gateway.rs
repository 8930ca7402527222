//! `apigateway:invoke`.

use std::time::SystemTime;

use http::Method;
use reqwest::Url;
use stepwell_aws::Endpoint;
use stepwell_json::Value;

use super::web;
use crate::Request;
use crate::aws::{CallError, Client};
use crate::outcome::Fault;
use crate::parameters::Parameters;

/// Gives the variable `AWS_ENDPOINT_URL_EXECUTE_API` its name.
const SERVICE_ID: &str = "Execute API";

const RESERVED_HEADERS: [&str; 12] = [
    "authorization",
    "connection",
    "content-length",
    "content-md5",
    "expect",
    "host",
    "max-forwards",
    "proxy-authenticate",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub async fn invoke(client: &Client, task: &Request) -> Result<Value, CallError> {
    let parameters = Parameters(&task.parameters);
    let host = parameters.required_text("ApiEndpoint")?;
    let not_an_api = || parameters.invalid("ApiEndpoint", "must be <id>.execute-api.<region>.amazonaws.com");
    let region = region_of(host).ok_or_else(not_an_api)?;

    let parts = [parameters.optional_text("Stage")?, parameters.optional_text("Path")?];
    let path =
        parts.into_iter().flatten().map(|part| part.trim_start_matches('/')).collect::<Vec<_>>().join("/");
    let mut request = web::read_request(parameters, &path, read_body(parameters)?.as_ref())?;
    let (api, method) = (host.split('.').next().unwrap_or_default(), &request.method);
    let decoded = percent_encoding::percent_decode_str(&request.path).decode_utf8_lossy();
    let mut segments = decoded.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | "."));
    let (stage, rest) = (segments.next().unwrap_or_default(), segments.collect::<Vec<_>>().join("/"));
    task.check(|home| [home.api_route(region, &format!("{api}/{stage}/{method}/{rest}"))])?;
    for (name, text) in web::pairs(parameters, "Headers")? {
        let name = name.to_ascii_lowercase();
        if RESERVED_HEADERS.contains(&&*name) || name.starts_with("x-amz") || name.starts_with("x-forwarded")
        {
            return Err(parameters.invalid("Headers", &format!("must not set {name}")).into());
        }
        if name == "content-type" {
            request.headers.remove(&name);
        }
        request.add_header(&name, &text).map_err(CallError::Invalid)?;
    }

    let url = match client.custom_endpoint(SERVICE_ID).await? {
        // An emulator tells its APIs apart by this header.
        Some(url) => request.add_header("host", host).map(|()| url).map_err(CallError::Invalid)?,
        None => Url::parse(&format!("https://{host}")).map_err(|_| not_an_api())?,
    };
    let credentials = match parameters.optional_text("AuthType")? {
        None | Some("NO_AUTH") => None,
        Some("IAM_ROLE" | "RESOURCE_POLICY") => Some(client.credentials(task.role()).await?),
        Some(_) => {
            return Err(parameters
                .invalid("AuthType", "must be NO_AUTH, IAM_ROLE or RESOURCE_POLICY")
                .into());
        }
    };
    let endpoint = Endpoint {
        url,
        signing_name: "execute-api".into(),
        signing_region: region.into(),
        signs_like_s3: false,
    };
    let request = endpoint.sign(request, credentials, SystemTime::now()).map_err(CallError::Client)?;
    let reply = client.send(None, SERVICE_ID, request, task.payload_bytes_max).await?;
    if !reply.status.is_success() {
        let error = format!("ApiGateway.{}", reply.status.as_u16());
        return Err(Fault::failed(error, String::from_utf8_lossy(&reply.body)).into());
    }
    web::result(&reply)
}

fn read_body(parameters: Parameters) -> Result<Option<Value>, Fault> {
    let keeps_nulls = match parameters.optional("AllowNullValues") {
        None => false,
        Some(flag) => {
            flag.as_bool().ok_or_else(|| parameters.invalid("AllowNullValues", "must be a BOOLEAN"))?
        }
    };
    // AWS's own example gives a GET the body `{}`, which an API behind CloudFront would refuse.
    let takes_body = matches!(web::read_method(parameters)?, Method::POST | Method::PUT | Method::PATCH);
    let body =
        parameters.optional("RequestBody").filter(|body| takes_body || **body != Value::empty_object());
    Ok(body.map(|body| if keeps_nulls { body.clone() } else { without_nulls(body) }))
}

/// Only such a host may be given a request that is signed.
fn region_of(host: &str) -> Option<&str> {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let name = host.strip_suffix(".cn").unwrap_or(host).strip_suffix(".amazonaws.com")?;
    let (id, region) = name.split_once(".execute-api.")?;
    (is_label(id) && is_label(region)).then_some(region)
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect::<Vec<_>>().into(),
        Value::Object(members) => {
            let kept = members.iter().filter(|(_, member)| !member.is_null());
            Value::object(kept.map(|(key, member)| (key.clone(), without_nulls(member))))
        }
        _ => value.clone(),
    }
}
