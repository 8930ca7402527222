//! Reads a task's parameters into the neutral form, and refuses them in AWS's words.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use stepwell_json::{Object, Value};

use super::Dialect;
use crate::Operation;
use crate::model::Kind;
use crate::slot::{Slot, items, plain_text};
use crate::timestamp::{TimeFormat, Timestamp};

impl Dialect {
    /// `token` is the operation's idempotency token, unless the parameters give one.
    pub fn read_input(
        self,
        operation: Operation<'_>,
        parameters: &Value,
        token: &str,
    ) -> Result<Value, String> {
        let slot = operation.input();
        let mut fields = parameters.as_object().cloned().ok_or("The parameters must be a JSON object")?;
        fields.retain(|_, field| !field.is_null());
        for (name, _) in slot.members().filter(|(_, member)| member.member.idempotency_token) {
            if !fields.keys().any(|key| key.eq_ignore_ascii_case(name)) {
                fields.insert(self.spell(name).into(), token.into());
            }
        }
        self.read_structure(slot, &fields)
    }

    fn read_structure(self, slot: Slot<'_>, fields: &Object) -> Result<Value, String> {
        let mut members = Object::new();
        for (key, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
            let (name, member) = self
                .member(slot, key)
                .ok_or_else(|| format!("The field '{key}' is not supported by Step Functions"))?;
            members.insert(Arc::clone(name), self.read(member, key, field, self.is_text(slot, name))?);
        }
        match slot.shape.required.iter().find(|name| !members.contains_key(&***name)) {
            Some(name) => Err(format!("The field '{}' is required but was missing", self.spell(name))),
            None => Ok(members.into()),
        }
    }

    fn read(self, slot: Slot<'_>, key: &str, value: &Value, is_text: bool) -> Result<Value, String> {
        let must_be = |what| format!("The value for the field '{key}' must be {what}");
        // A number or a flag may come as text, from an intrinsic function for example.
        let unquoted =
            || value.as_str().and_then(|text| stepwell_json::parse(text).ok()).unwrap_or(value.clone());
        let read_item = |slot: Slot<'_>, item: &Value| self.read(slot, key, item, is_text);
        match (slot.kind(), value) {
            (Kind::Structure, Value::Object(fields)) => self.read_structure(slot, fields),
            // DynamoDB's own integration takes a bare string as a string attribute, and an array as a set.
            (Kind::Structure, Value::String(_) | Value::Array(_))
                if self == Self::Optimized && &*slot.member.shape == "AttributeValue" =>
            {
                let member = if value.as_str().is_some() { "S" } else { "SS" };
                self.read_structure(slot, &Object::from([(member.into(), value.clone())]))
            }
            (Kind::List, Value::Array(_))
                if items(value).any(Value::is_null) && slot.item().kind() != Kind::Document =>
            {
                Err(must_be("an ARRAY with no null in it"))
            }
            // An optimized integration turns no value of a map, such as a job's parameters, into text.
            (Kind::Map, Value::Object(entries))
                if self == Self::Optimized
                    && slot.item().kind() == Kind::String
                    && let Some((name, _)) = entries
                        .iter()
                        .find(|(_, entry)| !matches!(entry, Value::String(_) | Value::Null)) =>
            {
                Err(format!("The value for the field '{name}' must be a STRING"))
            }
            (Kind::List, Value::Array(_)) | (Kind::Map, Value::Object(_)) => {
                slot.convert_items(value, read_item)
            }
            (Kind::Structure | Kind::Map, _) => Err(must_be("an OBJECT")),
            (Kind::List, _) => Err(must_be("an ARRAY")),
            (Kind::Document, _) | (Kind::String, Value::String(_)) => Ok(value.clone()),
            (Kind::String, _) => Ok(value.to_string().into()),
            (Kind::Boolean, _) => unquoted().as_bool().map(Value::from).ok_or_else(|| must_be("a BOOLEAN")),
            (Kind::Integer, _) => unquoted().as_i64().map(Value::from).ok_or_else(|| must_be("an INTEGER")),
            (Kind::Float, _) => {
                Some(unquoted()).filter(|number| number.as_f64().is_some()).ok_or_else(|| must_be("a NUMBER"))
            }
            (Kind::Timestamp, _) => match value.as_f64() {
                Some(millis) if self == Self::Optimized => Timestamp::from_millis(millis),
                _ => Timestamp::read(value),
            }
            .map(|time| time.write(TimeFormat::Seconds))
            .ok_or_else(|| must_be("a timestamp, such as 2030-01-31T12:00:00Z")),
            // AWS stores a string in an S3 object with its quotes.
            (Kind::Blob, _) if is_text && slot.is_streaming() => {
                Ok(BASE64_STANDARD.encode(value.to_string()).into())
            }
            (Kind::Blob, _) if is_text => Ok(BASE64_STANDARD.encode(plain_text(value)).into()),
            (Kind::Blob, Value::String(text)) if BASE64_STANDARD.decode(&**text).is_ok() => Ok(value.clone()),
            (Kind::Blob, _) => Err(must_be("Base64")),
        }
    }
}
