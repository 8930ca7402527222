//! The HTTP headers that a task may not set, as AWS's guide lists them.

const PREFIXES: [&str; 3] = ["x-forwarded-", "x-amz-", "x-amzn-"];

#[rustfmt::skip]
const OF_HTTP_TASKS: &[&str] = &[
    "a-im", "accept-charset", "accept-datetime", "accept-encoding", "authorization", "cache-control",
    "connection", "content-encoding", "content-md5", "date", "expect", "forwarded", "from", "host",
    "http2-settings", "if-match", "if-modified-since", "if-none-match", "if-range", "if-unmodified-since",
    "max-forwards", "origin", "pragma", "proxy-authorization", "referer", "server", "te", "trailer",
    "transfer-encoding", "upgrade", "via", "warning",
];

#[rustfmt::skip]
const OF_API_GATEWAY: &[&str] = &[
    "authorization", "connection", "content-md5", "expect", "host", "max-forwards", "proxy-authenticate",
    "server", "te", "trailer", "transfer-encoding", "upgrade", "via", "www-authenticate",
];

/// `service` is an optimized integration's, and `name` is in lower case.
pub fn is_reserved_header(service: &str, name: &str) -> bool {
    let names = match service {
        "http" => OF_HTTP_TASKS,
        "apigateway" => OF_API_GATEWAY,
        _ => return false,
    };
    names.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
