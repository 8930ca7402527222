//! A place for a value in a model: a member, together with its shape.

use std::sync::{Arc, LazyLock};

use stepwell_json::Value;

use crate::Service;
use crate::model::{Kind, Member, Namespace, Shape};
use crate::timestamp::TimeFormat;

/// The input or output of an operation that has none.
static NO_MEMBERS: LazyLock<Shape> = LazyLock::new(Shape::default);

#[derive(Clone, Copy)]
pub struct Slot<'a> {
    service: &'a Service,
    pub member: &'a Member,
    pub shape: &'a Shape,
}

impl<'a> Slot<'a> {
    pub fn new(service: &'a Service, member: &'a Member) -> Self {
        Self { service, member, shape: service.shapes.get(&member.shape).unwrap_or(&NO_MEMBERS) }
    }

    /// A member of this shape.
    pub fn of(self, member: &'a Member) -> Self {
        Self::new(self.service, member)
    }

    pub fn kind(self) -> Kind {
        if self.shape.document { Kind::Document } else { self.shape.kind }
    }

    pub fn members(self) -> impl Iterator<Item = (&'a Arc<str>, Self)> {
        self.shape.members.iter().map(move |(name, member)| (name, Self::new(self.service, member)))
    }

    /// The members that `value`, in the neutral form, sets.
    pub fn members_in(self, value: &'a Value) -> impl Iterator<Item = (&'a Arc<str>, Self, &'a Value)> {
        self.shape.members.iter().filter_map(move |(name, member)| {
            let value = value.get(name).filter(|value| !value.is_null())?;
            Some((name, Self::new(self.service, member), value))
        })
    }

    /// The member that is the whole body, in a REST protocol.
    pub fn payload(self) -> Option<(&'a Arc<str>, Self)> {
        let (name, member) = self.shape.members.get_key_value(self.shape.payload.as_deref()?)?;
        Some((name, Self::new(self.service, member)))
    }

    /// A list's item, or a map's value.
    pub fn item(self) -> Self {
        self.shape.item.as_deref().map_or(self, |item| Self::new(self.service, item))
    }

    pub fn key(self) -> Self {
        self.shape.key.as_deref().map_or(self, |key| Self::new(self.service, key))
    }

    pub fn wire_name(self, default: &'a str) -> &'a str {
        self.member.location_name.as_deref().unwrap_or(default)
    }

    /// Whether a list's or a map's entries have no element around them.
    pub fn is_flattened(self) -> bool {
        self.member.flattened || self.shape.flattened
    }

    pub fn is_streaming(self) -> bool {
        self.member.streaming || self.shape.streaming
    }

    pub fn time_format(self, default: TimeFormat) -> TimeFormat {
        self.member.timestamp_format.or(self.shape.timestamp_format).unwrap_or(default)
    }

    pub fn namespace(self) -> Option<&'a Namespace> {
        self.member.xml_namespace.as_deref().or(self.shape.xml_namespace.as_deref())
    }

    /// Converts each item of a list or value of a map. A `null` among them stays.
    pub fn convert_items<E>(
        self,
        value: &Value,
        mut convert: impl FnMut(Self, &Value) -> Result<Value, E>,
    ) -> Result<Value, E> {
        let slot = self.item();
        let mut convert = |item: &Value| if item.is_null() { Ok(Value::Null) } else { convert(slot, item) };
        Ok(match value {
            Value::Array(items) => items.iter().map(convert).collect::<Result<Vec<_>, _>>()?.into(),
            _ => {
                let entries = entries(value).map(|(key, item)| Ok((Arc::clone(key), convert(item)?)));
                Value::object(entries.collect::<Result<Vec<_>, _>>()?)
            }
        })
    }
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&Arc<str>, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Only JSON can carry a `null` in a map. Elsewhere it counts as absent.
pub fn present_entries(value: &Value) -> impl Iterator<Item = (&Arc<str>, &Value)> {
    entries(value).filter(|(_, item)| !item.is_null())
}

/// A string as it is, and any other value as JSON.
pub fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
