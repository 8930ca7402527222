//! A function behind a URL: the payload is posted to it.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use reqwest::Url;
use stepwell_json::TooBig;

use super::plain_http::PlainHttp;
use super::{excerpt, read_result};
use crate::Request;
use crate::lambda::{self, FUNCTION_ERROR_HEADER, FunctionOutput, Invocation};
use crate::outcome::Fault;
use crate::transport::{HttpReply, HttpRequest, SendError, Transport, parse_url};

pub struct UrlTarget {
    url: Url,
    /// `None` for HTTPS.
    plain: Option<Box<PlainHttp>>,
}

/// What matters of an HTTP reply.
pub struct Answer {
    pub status: StatusCode,
    pub is_function_error: bool,
    pub body: Vec<u8>,
}

impl UrlTarget {
    pub fn new(url: &str) -> Result<Self, String> {
        let url = parse_url(url).map_err(|problem| format!("`url` {problem}"))?;
        Ok(Self { plain: (url.scheme() == "http").then(|| Box::new(PlainHttp::new(&url))), url })
    }

    pub async fn post(
        &self,
        invocation: &Invocation<'_>,
        request: &Request,
        transport: &Transport,
    ) -> Result<FunctionOutput, Fault> {
        let body = &invocation.payload;
        let answer = match &self.plain {
            Some(plain) => plain.post(request, body).await,
            None => Box::pin(self.post_securely(request, body.clone(), transport)).await,
        };
        match answer {
            Ok(answer) => read_reply(&answer, invocation.name()),
            Err(SendError::TooBig) => Err(TooBig::Size(request.payload_bytes_max).into()),
            Err(SendError::Network(problem)) => Err(lambda::client_error(format!(
                "Unable to execute HTTP request: {problem}. Check that the service at {} is running; the \
                 function '{}' is bound to it.",
                self.url.origin().ascii_serialization(),
                invocation.name(),
            ))),
        }
    }

    async fn post_securely(
        &self,
        request: &Request,
        body: Bytes,
        transport: &Transport,
    ) -> Result<Answer, SendError> {
        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        headers.extend(request.context_headers(true));
        let post = HttpRequest { method: Method::POST, url: self.url.clone(), headers, body };
        let HttpReply { status, headers, body } = transport.send(post, request.payload_bytes_max).await?;
        Ok(Answer { status, is_function_error: headers.contains_key(FUNCTION_ERROR_HEADER), body })
    }
}

fn read_reply(reply: &Answer, function_name: &str) -> Result<FunctionOutput, Fault> {
    if reply.status.is_success() && !reply.is_function_error {
        return Ok(read_result(&reply.body));
    }
    FunctionOutput::error_reply(&reply.body).ok_or_else(|| {
        // The usual Retry for Lambda covers the first two names, so they go to passing conditions only.
        let error = match reply.status {
            StatusCode::TOO_MANY_REQUESTS => "Lambda.TooManyRequestsException",
            StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT => {
                "Lambda.ServiceException"
            }
            StatusCode::NOT_FOUND => "Lambda.ResourceNotFoundException",
            _ => "Lambda.Unknown",
        };
        let (status, body) = (reply.status, excerpt(&reply.body));
        Fault::failed(
            error,
            format!("The URL bound to the function '{function_name}' answered {status}: {body}"),
        )
    })
}
