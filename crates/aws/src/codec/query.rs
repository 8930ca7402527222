//! The form that the query and ec2 protocols send.

use stepwell_json::Value;

use super::{percent_encode, scalar};
use crate::Operation;
use crate::dialect::capitalized;
use crate::model::{Kind, Protocol};
use crate::slot::{Slot, items, present_entries};
use crate::timestamp::TimeFormat;

struct Form {
    is_ec2: bool,
    text: String,
}

pub fn write(operation: Operation<'_>, input: &Value) -> String {
    let metadata = &operation.service.metadata;
    let text = format!("Action={}&Version={}", operation.name(), metadata.api_version);
    let mut form = Form { is_ec2: metadata.protocol == Protocol::Ec2, text };
    form.write_members("", operation.input(), input);
    form.text
}

impl Form {
    fn write_members(&mut self, prefix: &str, slot: Slot<'_>, value: &Value) {
        for (name, member, value) in slot.members_in(value) {
            let name = match &member.member.query_name {
                Some(name) if self.is_ec2 => name.to_string(),
                None if self.is_ec2 => capitalized(member.wire_name(name)),
                _ => member.wire_name(name).to_owned(),
            };
            self.write(&format!("{prefix}{name}"), member, value);
        }
    }

    fn write(&mut self, key: &str, slot: Slot<'_>, value: &Value) {
        let numbered = |entry_name: &str, number: usize, is_flat: bool| {
            if is_flat { format!("{key}.{number}") } else { format!("{key}.{entry_name}.{number}") }
        };
        match slot.kind() {
            Kind::Structure => self.write_members(&format!("{key}."), slot, value),
            Kind::List if !self.is_ec2 && items(value).next().is_none() => self.add(key, ""),
            Kind::List => {
                let is_flat = self.is_ec2 || slot.is_flattened();
                for (number, item) in (1..).zip(items(value)) {
                    self.write(
                        &numbered(slot.item().wire_name("member"), number, is_flat),
                        slot.item(),
                        item,
                    );
                }
            }
            Kind::Map => {
                for (number, (name, item)) in (1..).zip(present_entries(value)) {
                    let entry = numbered("entry", number, slot.is_flattened());
                    self.add(&format!("{entry}.{}", slot.key().wire_name("key")), name);
                    self.write(&format!("{entry}.{}", slot.item().wire_name("value")), slot.item(), item);
                }
            }
            _ => self.add(key, &scalar::write(slot, value, TimeFormat::Iso)),
        }
    }

    fn add(&mut self, key: &str, text: &str) {
        self.text.extend(["&", key, "=", &percent_encode(text)]);
    }
}
