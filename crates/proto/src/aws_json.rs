//! How each kind of field reads and writes as AWS JSON 1.0. The build script attaches these functions
//! to the generated types. On reading, `null` means unset.

use std::fmt;
use std::marker::PhantomData;

use prost_types::Timestamp;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use crate::time;

/// How the error for a name outside an enum begins. AWS counts that as a broken limit, not as bad JSON.
pub const NOT_IN_ENUM: &str = "Member must satisfy enum value set";

/// A protobuf enum whose values, apart from the unspecified one, have names at AWS.
pub trait AwsEnum {
    const NAMES: &[(i32, &str)];

    fn aws_name(number: i32) -> Option<&'static str> {
        Self::NAMES.iter().find(|(known, _)| *known == number).map(|(_, name)| *name)
    }
}

pub(crate) fn not_in_enum<E: AwsEnum>() -> String {
    let names: Vec<_> = E::NAMES.iter().map(|(_, name)| *name).collect();
    format!("{NOT_IN_ENUM}: [{}]", names.join(", "))
}

pub(crate) fn is_unspecified(number: &i32) -> bool {
    *number == 0
}

pub(crate) fn write_enum<E: AwsEnum, S: Serializer>(number: &i32, serializer: S) -> Result<S::Ok, S::Error> {
    E::aws_name(*number).ok_or_else(|| ser::Error::custom(not_in_enum::<E>()))?.serialize(serializer)
}

pub(crate) fn read_enum<'de, E: AwsEnum, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    let Some(name) = Option::<String>::deserialize(deserializer)? else { return Ok(0) };
    let found = E::NAMES.iter().find(|(_, known)| *known == name);
    found.map(|(number, _)| *number).ok_or_else(|| de::Error::custom(not_in_enum::<E>()))
}

pub(crate) fn write_timestamp<S: Serializer>(
    at: &Option<Timestamp>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    at.map(|at| time::millis(&at) as f64 / 1000.0).serialize(serializer)
}

pub(crate) fn read_timestamp<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Timestamp>, D::Error> {
    let seconds = Option::<f64>::deserialize(deserializer)?;
    Ok(seconds.map(|seconds| time::timestamp((seconds * 1000.0).round() as i64)))
}

pub(crate) fn read_or_default<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    T: Deserialize<'de> + Default,
    D: Deserializer<'de>,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub(crate) fn read_object<'de, T, D>(deserializer: D) -> Result<Option<T>, D::Error>
where
    T: Deserialize<'de>,
    D: Deserializer<'de>,
{
    Ok(Option::deserialize(deserializer)?.map(|Object(message)| message))
}

pub(crate) fn read_objects<'de, T, D>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    T: Deserialize<'de>,
    D: Deserializer<'de>,
{
    let objects: Vec<Object<T>> = read_or_default(deserializer)?;
    Ok(objects.into_iter().map(|Object(message)| message).collect())
}

/// Reads a message from a JSON object only; left to itself, serde also fills a struct from an array.
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor(PhantomData)).map(Self)
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(members))
    }
}
