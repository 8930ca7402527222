//! XML bodies.

use std::sync::Arc;

use quick_xml::escape::escape;
use stepwell_json::{Object, Value};

use super::scalar;
use super::xml_tree::Element;
use crate::model::{Kind, Namespace};
use crate::slot::{Slot, items, present_entries};
use crate::timestamp::TimeFormat;

pub fn write_document(slot: Slot<'_>, value: &Value) -> String {
    let name = slot.wire_name(slot.shape.location_name.as_deref().unwrap_or(&slot.member.shape));
    let mut xml = String::new();
    write_element(&mut xml, name, slot.namespace(), slot, value);
    xml
}

fn write_element(xml: &mut String, name: &str, namespace: Option<&Namespace>, slot: Slot<'_>, value: &Value) {
    xml.extend(["<", name]);
    match namespace {
        Some(Namespace::Prefixed { uri, prefix: Some(prefix) }) => {
            xml.extend([" xmlns:", prefix, "=\"", uri, "\""]);
        }
        Some(Namespace::Prefixed { uri, .. } | Namespace::Plain(uri)) => xml.extend([" xmlns=\"", uri, "\""]),
        None => {}
    }
    for (name, member, value) in slot.members_in(value).filter(|(_, member, _)| member.member.xml_attribute) {
        xml.extend([" ", member.wire_name(name), "=\"", &text(member, value), "\""]);
    }
    xml.push('>');
    match slot.kind() {
        Kind::Structure => {
            for (name, member, value) in slot.members_in(value) {
                let name = member.wire_name(name);
                if member.is_flattened() {
                    write_entries(xml, Some(name), member, value);
                } else if !member.member.xml_attribute {
                    write_element(xml, name, member.namespace(), member, value);
                }
            }
        }
        Kind::List | Kind::Map => write_entries(xml, None, slot, value),
        _ => xml.push_str(&text(slot, value)),
    }
    xml.extend(["</", name, ">"]);
}

/// The entries of a flattened list or map take its name.
fn write_entries(xml: &mut String, flattened_name: Option<&str>, slot: Slot<'_>, value: &Value) {
    let (key_slot, item_slot) = (slot.key(), slot.item());
    for item in items(value) {
        let namespace = flattened_name.and(slot.namespace()).or(item_slot.namespace());
        write_element(
            xml,
            flattened_name.unwrap_or(item_slot.wire_name("member")),
            namespace,
            item_slot,
            item,
        );
    }
    for (key, item) in present_entries(value) {
        let name = flattened_name.unwrap_or("entry");
        xml.extend(["<", name, ">"]);
        write_element(xml, key_slot.wire_name("key"), key_slot.namespace(), key_slot, &Value::from(&**key));
        write_element(xml, item_slot.wire_name("value"), item_slot.namespace(), item_slot, item);
        xml.extend(["</", name, ">"]);
    }
}

/// A parser would turn a bare carriage return into a line feed.
fn text(slot: Slot<'_>, value: &Value) -> String {
    escape(scalar::write(slot, value, TimeFormat::Iso)).replace('\r', "&#xD;")
}

pub fn read(slot: Slot<'_>, element: &Element) -> Result<Value, String> {
    match slot.kind() {
        Kind::Structure => {
            let mut members = Object::new();
            for (name, member) in slot.members() {
                let value = read_member(member.wire_name(name), member, element)?;
                members.extend(value.filter(|value| !value.is_null()).map(|value| (Arc::clone(name), value)));
            }
            Ok(members.into())
        }
        Kind::List | Kind::Map => read_entries(slot, element.children.iter()),
        _ => scalar::read(slot, &element.text),
    }
}

fn read_member(name: &str, slot: Slot<'_>, parent: &Element) -> Result<Option<Value>, String> {
    match parent.child(name) {
        _ if slot.member.xml_attribute => parent.attribute(name).map(|text| scalar::read(slot, text)),
        Some(_) if slot.is_flattened() => Some(read_entries(slot, parent.children(name))),
        child => child.map(|child| read(slot, child)),
    }
    .transpose()
}

fn read_entries<'a>(slot: Slot<'_>, elements: impl Iterator<Item = &'a Element>) -> Result<Value, String> {
    if slot.kind() == Kind::List {
        return elements.map(|item| read(slot.item(), item)).collect::<Result<Vec<_>, _>>().map(Value::from);
    }
    let mut map = Object::new();
    for entry in elements {
        let (key, item) = (slot.key().wire_name("key"), slot.item().wire_name("value"));
        if let (Some(key), Some(item)) = (entry.child(key), entry.child(item)) {
            map.insert(key.text.as_str().into(), read(slot.item(), item)?);
        }
    }
    Ok(map.into())
}
