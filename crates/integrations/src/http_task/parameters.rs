//! An HTTP Task's parameters, and the request that they make together with a connection's.

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, RANGE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use stepwell_asl::{UnknownName, is_reserved_header};
use stepwell_json::Value;

use super::connection::Additions;
use super::form::{self, ArrayFormat};
use crate::outcome::Fault;
use crate::parameters::Parameters;
use crate::services::web;
use crate::transport::{HttpRequest, parse_url};

/// The names that the object at each path may have.
#[rustfmt::skip]
const FIELDS: [(&[&str], &[&str]); 5] = [
    (&[], &["ApiEndpoint", "Method", "InvocationConfig", "Authentication", "Headers", "QueryParameters",
            "RequestBody", "Transform"]),
    (&["InvocationConfig"], &["ConnectionArn"]),
    (&["Authentication"], &["ConnectionArn"]),
    (&["Transform"], &["RequestBodyEncoding", "RequestEncodingOptions"]),
    (&["Transform", "RequestEncodingOptions"], &["ArrayFormat"]),
];

/// Far below where a `HeaderMap` is full.
const HEADERS_MAX: usize = 1000;

const JSON: HeaderValue = HeaderValue::from_static("application/json; charset=UTF-8");
const TOO_BIG: &str = "must be under 1 MiB once it is URL-encoded";

pub fn unknown_parameters(parameters: &Value) -> impl Iterator<Item = UnknownName> {
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
    FIELDS.into_iter().flat_map(move |(path, known)| {
        let names =
            at(parameters, path).and_then(Value::as_object).into_iter().flat_map(|object| object.keys());
        let unknown = names.filter(|name| !known.contains(&&***name));
        unknown.map(move |name| UnknownName { path: owned(&[path, &[name]].concat()), known: owned(known) })
    })
}

fn at<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, name| value.get(name)).filter(|value| !value.is_null())
}

/// Its name and its id.
pub fn connection<'a>(parameters: Parameters<'a>) -> Result<(&'a str, &'a str), Fault> {
    let arn = |field| at(parameters.0.value(), &[field, "ConnectionArn"]);
    let arn = arn("InvocationConfig").or_else(|| arn("Authentication"));
    let arn = arn.ok_or_else(|| parameters.missing("InvocationConfig.ConnectionArn"))?;
    let path = arn.as_str().and_then(|arn| arn.strip_prefix("arn:")?.split_once(":connection/"));
    path.map(|(_, path)| path.split_once('/').unwrap_or((path, ""))).ok_or_else(|| {
        parameters
            .invalid("ConnectionArn", "must be arn:aws:events:<region>:<account>:connection/<name>/<id>")
    })
}

/// A request as the task alone gives it.
pub struct Draft<'a> {
    parameters: Parameters<'a>,
    method: Method,
    url: Url,
    headers: HeaderMap,
    /// Set if the body is URL-encoded.
    form: Option<ArrayFormat>,
    pub payload_bytes_max: usize,
}

impl<'a> Draft<'a> {
    pub fn read(
        parameters: Parameters<'a>,
        user_agent: &HeaderValue,
        payload_bytes_max: usize,
    ) -> Result<Self, Fault> {
        if let Some(UnknownName { path, .. }) = unknown_parameters(parameters.0.value()).next() {
            let field = path.join(".");
            return Err(
                parameters.unusable(format_args!("The field \"{field}\" is not supported by Step Functions"))
            );
        }
        let mut url = read_endpoint(parameters)?;
        let mut query = Vec::from_iter(url.query().map(str::to_owned));
        query.extend(read_query(parameters, payload_bytes_max)?);
        set_query(&mut url, &query);
        let mut headers = read_headers(parameters)?;
        headers.entry(USER_AGENT).or_insert_with(|| user_agent.clone());
        if let Ok(range) = HeaderValue::try_from(format!("bytes=0-{payload_bytes_max}")) {
            headers.entry(RANGE).or_insert(range);
        }
        Ok(Self {
            parameters,
            method: web::read_method(parameters)?,
            url,
            headers,
            form: read_form(parameters)?,
            payload_bytes_max,
        })
    }

    /// A header of the task's own stays.
    pub fn offer_headers(&mut self, headers: impl Iterator<Item = (HeaderName, HeaderValue)>) {
        for (name, value) in headers {
            self.headers.entry(name).or_insert(value);
        }
    }

    pub fn request(&self, additions: &Additions) -> Result<HttpRequest, Fault> {
        let (body, mut headers) = (self.body(&additions.body)?, self.headers.clone());
        if body.is_some() {
            headers.entry(CONTENT_TYPE).or_insert(self.form.map_or(JSON, |_| form::CONTENT_TYPE));
        } else if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            // The HTTP client leaves this out for an empty body, which some servers refuse.
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        headers.extend(additions.headers.clone());
        let url = with_query(self.url.clone(), &additions.query);
        Ok(HttpRequest { method: self.method.clone(), url, headers, body: body.unwrap_or_default().into() })
    }

    fn body(&self, added: &[(String, String)]) -> Result<Option<String>, Fault> {
        let invalid = |rule| self.parameters.invalid("RequestBody", rule);
        let mut members = match self.parameters.optional("RequestBody") {
            None if added.is_empty() || matches!(self.method, Method::GET | Method::HEAD) => return Ok(None),
            None => Default::default(),
            Some(Value::Object(members)) => (**members).clone(),
            Some(_) if !added.is_empty() => {
                return Err(invalid("must be an OBJECT, for the connection to add to"));
            }
            Some(Value::Array(_)) if self.form.is_some() => {
                return Err(invalid("must be an OBJECT to be URL_ENCODED"));
            }
            Some(other) => return Ok(Some(form::text(other).into_owned())),
        };
        members.extend(added.iter().map(|(name, value)| (name.as_str().into(), value.as_str().into())));
        Ok(Some(match self.form {
            Some(format) => form::pairs(&members, format, self.payload_bytes_max)
                .ok_or_else(|| invalid(TOO_BIG))?
                .join("&"),
            None => Value::from(members).to_string(),
        }))
    }
}

/// Replaces the pairs that have these names, and leaves the rest byte for byte.
pub fn with_query(mut url: Url, added: &[(String, String)]) -> Url {
    if !added.is_empty() {
        let is_replaced = |pair: &str| {
            let name = form_urlencoded::parse(pair.as_bytes()).next();
            name.is_none_or(|(name, _)| added.iter().any(|(added, _)| *added == name))
        };
        let kept = url.query().unwrap_or_default().split('&').filter(|pair| !is_replaced(pair));
        let added = added.iter().map(|(name, value)| form::pair(name, value));
        let pairs: Vec<_> = kept.map(str::to_owned).chain(added).collect();
        set_query(&mut url, &pairs);
    }
    url
}

fn set_query(url: &mut Url, pairs: &[String]) {
    url.set_query((!pairs.is_empty()).then(|| pairs.join("&")).as_deref());
}

/// Refuses what a URL parser would quietly turn into another host or path than the text seems to name.
fn read_endpoint(parameters: Parameters) -> Result<Url, Fault> {
    let invalid = |rule: &str| parameters.invalid("ApiEndpoint", rule);
    let text = parameters.required_text("ApiEndpoint")?;
    let before_query = text.split(['?', '#']).next().unwrap_or_default();
    let climbs =
        percent_decode_str(before_query.trim_end()).decode_utf8_lossy().split('/').any(|part| part == "..");
    if climbs || before_query.contains('\\') || text.contains(char::is_control) {
        return Err(invalid("must have no control character, and no backslash or '..' segment in its path"));
    }
    let mut url = parse_url(text).map_err(|rule| invalid(&rule))?;
    if has_credentials(&url) {
        return Err(invalid("must have no user or password: credentials come from the connection"));
    }
    url.set_fragment(None);
    Ok(url)
}

pub fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

fn read_query(parameters: Parameters, payload_bytes_max: usize) -> Result<Vec<String>, Fault> {
    let invalid = |rule| parameters.invalid("QueryParameters", rule);
    let Some(given) = parameters.optional("QueryParameters") else { return Ok(Vec::new()) };
    let (mut pairs, mut bytes) = (Vec::new(), 0);
    for part in given.as_array().unwrap_or(std::slice::from_ref(given)) {
        let more = match part {
            Value::Object(members) => form::pairs(members, ArrayFormat::Repeat, payload_bytes_max)
                .ok_or_else(|| invalid(TOO_BIG))?,
            Value::String(query) => form_urlencoded::parse(query.trim_start_matches('?').as_bytes())
                .map(|(name, value)| form::pair(&name, &value))
                .collect(),
            _ => return Err(invalid("must be an OBJECT, a query STRING, or an ARRAY of those")),
        };
        bytes += more.iter().map(String::len).sum::<usize>();
        if bytes > usize::from(u16::MAX) {
            return Err(invalid("must be under 64 KiB once it is URL-encoded"));
        }
        pairs.extend(more);
    }
    Ok(pairs)
}

fn read_headers(parameters: Parameters) -> Result<HeaderMap, Fault> {
    let invalid = |rule: &str| parameters.invalid("Headers", rule);
    let (given, mut headers) = (web::pairs(parameters, "Headers")?, HeaderMap::new());
    if given.len() > HEADERS_MAX {
        return Err(invalid(&format!("must have at most {HEADERS_MAX} values")));
    }
    for (name, value) in given {
        let key = HeaderName::try_from(name)
            .map_err(|_| invalid(&format!("has {name:?}, which is no header name")))?;
        if is_reserved_header("http", key.as_str()) {
            return Err(invalid(&format!("must not set {name}")));
        }
        let value = HeaderValue::try_from(value)
            .map_err(|_| invalid(&format!("has a line break or control character in {name}")))?;
        headers.append(key, value);
    }
    // A false length would let the end of the body pass for a second request.
    headers.remove(CONTENT_LENGTH);
    Ok(headers)
}

fn read_form(parameters: Parameters) -> Result<Option<ArrayFormat>, Fault> {
    let choice = |path| at(parameters.0.value(), path).map(form::text);
    let format = match choice(&["Transform", "RequestEncodingOptions", "ArrayFormat"][..]).as_deref() {
        None | Some("INDICES") => ArrayFormat::Indices,
        Some("REPEAT") => ArrayFormat::Repeat,
        Some("COMMAS") => ArrayFormat::Commas,
        Some("BRACKETS") => ArrayFormat::Brackets,
        Some(_) => {
            return Err(parameters.invalid("ArrayFormat", "must be INDICES, REPEAT, COMMAS or BRACKETS"));
        }
    };
    match choice(&["Transform", "RequestBodyEncoding"][..]).as_deref() {
        None | Some("NONE") => Ok(None),
        Some("URL_ENCODED") => Ok(Some(format)),
        Some(_) => Err(parameters.invalid("RequestBodyEncoding", "must be NONE or URL_ENCODED")),
    }
}
