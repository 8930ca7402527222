//! The REST protocols, which spread members over the path, the query, the headers and the body.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use stepwell_json::{Object, Value};

use super::xml_tree::Element;
use super::{Reply, Request, json, percent_encode, scalar, xml};
use crate::Operation;
use crate::model::{Kind, Place, Protocol};
use crate::slot::{Slot, items, plain_text, present_entries};
use crate::timestamp::TimeFormat;

pub fn write(operation: Operation<'_>, input: &Value, request: &mut Request) -> Result<(), String> {
    let (slot, uri) = (operation.input(), operation.model.http.request_uri.as_str());
    let (path, fixed_query) = uri.split_once('?').unwrap_or((uri, ""));
    request.path = path.to_owned();
    request.query.extend(fixed_query.split_terminator('&').map(str::to_owned));
    // A named member wins over the same name in a map.
    let is_taken = |place, wanted: &str| {
        slot.members_in(input).any(|(name, member, _)| {
            let is_named = member.member.location == place && member.kind() != Kind::Map;
            is_named && member.wire_name(name).eq_ignore_ascii_case(wanted)
        })
    };
    let mut body = Object::new();
    for (name, member, value) in slot.members_in(input) {
        let wire_name = member.wire_name(name);
        match member.member.location {
            Place::Uri => request.path = fill_label(&request.path, name, member, value)?,
            Place::Querystring if member.kind() == Kind::Map => present_entries(value)
                .filter(|(key, _)| !is_taken(Place::Querystring, key))
                .for_each(|(key, item)| write_query(request, key, member.item(), item)),
            Place::Querystring => write_query(request, wire_name, member, value),
            Place::Header => request.add_header(wire_name, &header_text(member, value))?,
            Place::Headers => present_entries(value)
                .map(|(key, item)| (format!("{}{key}", member.wire_name("")), plain_text(item)))
                .filter(|(header, _)| !is_taken(Place::Header, header))
                .try_for_each(|(header, text)| request.add_header(&header, &text))?,
            Place::Body | Place::StatusCode => drop(body.insert(Arc::clone(name), value.clone())),
        }
    }
    // These frame the request, so they must follow from its URL and its body.
    request.headers.remove("content-length");
    request.headers.remove("host");
    write_body(operation, body, request)
}

fn fill_label(path: &str, name: &str, slot: Slot<'_>, value: &Value) -> Result<String, String> {
    let text = scalar::write(slot, value, TimeFormat::Iso);
    let text = if slot.shape.last_segment_only { text.rsplit('/').next().unwrap_or_default() } else { &text };
    let label = slot.wire_name(name);
    let (greedy, single) = (format!("{{{label}+}}"), format!("{{{label}}}"));
    let encoded = percent_encode(text);
    let encoded = if path.contains(&greedy) { encoded.replace("%2F", "/") } else { encoded };
    // Either would lead to another operation or resource, however it were encoded.
    if encoded.is_empty() || encoded.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(format!(
            "The value for the field '{name}' must not be empty, or have '.' or '..' as a segment"
        ));
    }
    Ok(path.replace(&greedy, &encoded).replace(&single, &encoded))
}

fn write_query(request: &mut Request, name: &str, slot: Slot<'_>, value: &Value) {
    match slot.kind() {
        Kind::List => items(value).for_each(|item| write_query(request, name, slot.item(), item)),
        _ => request.add_query(name, &scalar::write(slot, value, TimeFormat::Iso)),
    }
}

fn header_text(slot: Slot<'_>, value: &Value) -> String {
    let item_text = |item| match header_text(slot.item(), item) {
        text if slot.item().kind() == Kind::String && text.contains([',', '"']) => {
            Value::from(text).to_string()
        }
        text => text,
    };
    match slot.kind() {
        Kind::List => items(value).map(item_text).collect::<Vec<_>>().join(", "),
        _ if slot.member.jsonvalue => BASE64_STANDARD.encode(plain_text(value)),
        _ => scalar::write(slot, value, TimeFormat::HttpDate),
    }
}

fn write_body(operation: Operation<'_>, body: Object, request: &mut Request) -> Result<(), String> {
    let (input, is_json) = (operation.input(), operation.service.metadata.protocol == Protocol::RestJson);
    let (slot, value) = match input.payload() {
        Some((name, payload)) => match body.get(name) {
            Some(value) => (payload, value.clone()),
            None if is_json && payload.kind() == Kind::Structure => (payload, Value::empty_object()),
            None => return Ok(()),
        },
        None if input.members().any(|(_, member)| member.member.location == Place::Body) => {
            (input, body.into())
        }
        None => return Ok(()),
    };
    match slot.kind() {
        Kind::Blob => {
            let bytes = BASE64_STANDARD.decode(plain_text(&value)).map_err(|error| error.to_string())?;
            request.set_body("application/octet-stream", bytes)
        }
        Kind::String => request.set_body("text/plain", plain_text(&value)),
        _ if is_json => request.set_body("application/json", json::write(slot, &value).to_string()),
        _ => request.set_body("application/xml", xml::write_document(slot, &value)),
    }
}

pub fn read(operation: Operation<'_>, reply: Reply<'_>) -> Result<Value, String> {
    let output = operation.output();
    // A reply has no URL, so what a request carries there is in its body.
    let is_in_body = |place| matches!(place, Place::Body | Place::Uri | Place::Querystring);
    let mut members = match output.payload() {
        Some((name, payload)) => Object::from([(Arc::clone(name), read_body(operation, payload, reply)?)]),
        None if output.members().any(|(_, member)| is_in_body(member.member.location)) => {
            read_body(operation, output, reply)?.as_object().cloned().unwrap_or_default()
        }
        None => Object::new(),
    };
    for (name, member) in output.members() {
        let value = match member.member.location {
            Place::StatusCode => i64::from(reply.status.as_u16()).into(),
            Place::Header => read_header(member, reply, member.wire_name(name))?,
            Place::Headers => {
                let prefix = member.wire_name("").to_ascii_lowercase();
                Value::object(reply.headers.keys().filter_map(|header| {
                    Some((
                        header.as_str().strip_prefix(&prefix)?,
                        joined_header(reply, header.as_str())?.into(),
                    ))
                }))
            }
            _ => continue,
        };
        members.insert(Arc::clone(name), value);
    }
    members.retain(|_, value| !value.is_null());
    Ok(members.into())
}

fn read_body(operation: Operation<'_>, slot: Slot<'_>, reply: Reply<'_>) -> Result<Value, String> {
    match slot.kind() {
        Kind::Blob if slot.is_streaming() || !reply.body.is_empty() => {
            Ok(BASE64_STANDARD.encode(reply.body).into())
        }
        _ if reply.text()?.is_empty() => Ok(Value::Null),
        Kind::String if !slot.shape.is_xml_root => Ok(Value::from(&*String::from_utf8_lossy(reply.body))),
        _ if operation.service.metadata.protocol == Protocol::RestJson => {
            json::read_text(slot, reply.text()?)
        }
        _ => xml::read(slot, &Element::parse(reply.text()?)?),
    }
}

fn joined_header(reply: Reply<'_>, name: &str) -> Option<String> {
    let values = reply.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    Some(values.collect::<Vec<_>>()).filter(|values| !values.is_empty()).map(|values| values.join(", "))
}

/// A header that cannot be read is left out: S3 gives back whatever `Expires` an object was stored with.
fn read_header(slot: Slot<'_>, reply: Reply<'_>, name: &str) -> Result<Value, String> {
    let Some(text) = joined_header(reply, name) else { return Ok(Value::Null) };
    Ok(match slot.kind() {
        Kind::List => {
            let items = split_list(&text, slot.item().kind() == Kind::Timestamp);
            items.iter().map(|item| scalar::read(slot.item(), item)).collect::<Result<Vec<_>, _>>()?.into()
        }
        _ if slot.member.jsonvalue => {
            let bytes =
                BASE64_STANDARD.decode(text).map_err(|_| format!("the header {name} is not Base64"))?;
            Value::from(&*String::from_utf8_lossy(&bytes))
        }
        _ => scalar::read(slot, &text).unwrap_or_default(),
    })
}

/// An item may be quoted, and an HTTP date has a comma of its own.
fn split_list(text: &str, has_dates: bool) -> Vec<String> {
    let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => item.extend(chars.next()),
            ',' if has_dates && item.chars().all(char::is_alphabetic) => item.push(c),
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            ' ' if !is_quoted && item.is_empty() => {}
            _ => item.push(c),
        }
    }
    items.extend((!text.is_empty()).then_some(item));
    items
}
