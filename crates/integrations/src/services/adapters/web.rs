//! What the integrations that make a plain HTTP call share: API Gateway's, EKS's and the HTTP Task.

use http::Method;
use stepwell_aws::Request;
use stepwell_json::{TooBig, Value};

use crate::aws::{self, CallError};
use crate::outcome::Fault;
use crate::parameters::Parameters;
use crate::transport::HttpReply;

const METHODS: [Method; 7] =
    [Method::GET, Method::POST, Method::PUT, Method::DELETE, Method::PATCH, Method::HEAD, Method::OPTIONS];

/// Reads `Method` and `QueryParameters`. `path` may be percent-encoded already.
pub fn read_request(parameters: Parameters, path: &str, body: Option<&Value>) -> Result<Request, CallError> {
    let mut request = new_request(read_method(parameters)?, path, body)?;
    for (name, text) in pairs(parameters, "QueryParameters")? {
        request.add_query(name, &text);
    }
    Ok(request)
}

pub fn read_method(parameters: Parameters) -> Result<Method, Fault> {
    let name = parameters.required_text("Method")?;
    let method = METHODS.into_iter().find(|method| method == name);
    method.ok_or_else(|| parameters.invalid("Method", "must be an HTTP method, such as GET"))
}

pub fn new_request(method: Method, path: &str, body: Option<&Value>) -> Result<Request, CallError> {
    let decoded = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    if decoded.split(['/', '\\']).any(|segment| segment == "..") || path.contains(char::is_control) {
        return Err(CallError::Invalid(
            "The path must have no control character, and no '..' as a segment".to_owned(),
        ));
    }
    let mut request = Request { path: format!("/{}", path.trim_start_matches('/')), ..Request::new(method) };
    if let Some(body) = body {
        request.set_body("application/json", text(body)).map_err(CallError::Invalid)?;
    }
    Ok(request)
}

/// The names and values in an object whose members are each a value or a list of them.
pub fn pairs<'a>(parameters: Parameters<'a>, field: &str) -> Result<Vec<(&'a str, String)>, Fault> {
    let Some(value) = parameters.optional(field) else { return Ok(Vec::new()) };
    value.as_object().map(|_| pairs_in(value)).ok_or_else(|| parameters.invalid(field, "must be an OBJECT"))
}

/// A `null` counts as absent.
pub fn pairs_in<'a>(object: &'a Value) -> Vec<(&'a str, String)> {
    let values = |value: &'a Value| value.as_array().unwrap_or(std::slice::from_ref(value));
    let members = object.as_object().into_iter().flatten();
    let pairs = members.flat_map(|(name, value)| values(value).iter().map(|value| (&**name, value)));
    pairs.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, text(value))).collect()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The JSON that a text holds, or else the text.
pub fn json_or_text(text: &str) -> Result<Value, Fault> {
    match stepwell_json::parse(text) {
        Err(error) if error.is_too_deep => Err(TooBig::Depth.into()),
        parsed => Ok(parsed.unwrap_or_else(|_| text.into())),
    }
}

pub fn parsed(body: &[u8]) -> Result<Value, CallError> {
    let text =
        str::from_utf8(body).map_err(|error| aws::unreadable(format!("it is not UTF-8 text: {error}")))?;
    Ok(json_or_text(text)?)
}

pub fn result(reply: &HttpReply) -> Result<Value, CallError> {
    Ok(Value::object([
        ("Headers", Value::object(aws::headers(reply).map(|(name, values)| (name, values.into())))),
        ("ResponseBody", parsed(&reply.body)?),
        ("StatusCode", i64::from(reply.status.as_u16()).into()),
        ("StatusText", reply.status.canonical_reason().unwrap_or_default().into()),
    ]))
}
