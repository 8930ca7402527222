//! Each state machine of each stack, with its settings.

use std::collections::{BTreeMap, HashSet};

use stepwell_json::Value;

use super::intrinsics::scalar_text;
use super::stacks::StackId;
use super::{Outcome, Resolver, at, members, text_at};
use crate::{Failure, Machine};

/// The properties that an import does not carry over.
const LEFT_OUT: [&str; 5] =
    ["Events", "Logging", "LoggingConfiguration", "EncryptionConfiguration", "AutoPublishAlias"];

/// What a machine's type and role are called.
struct Properties {
    machine_type: &'static str,
    role: &'static str,
}

impl Resolver<'_> {
    pub(super) fn add_machines(&mut self) {
        for stack in 0..self.stacks.len() {
            let template = self.stacks[stack].template.clone();
            for (id, resource) in members(template.get("Resources")) {
                let properties = match text_at(resource, &["Type"]) {
                    Some("AWS::StepFunctions::StateMachine") => {
                        Properties { machine_type: "StateMachineType", role: "RoleArn" }
                    }
                    Some("AWS::Serverless::StateMachine") => {
                        Properties { machine_type: "Type", role: "Role" }
                    }
                    None if id.starts_with("Fn::") => {
                        self.note(stack, id, "is not expanded, so no machine in it is imported");
                        continue;
                    }
                    _ => continue,
                };
                match self.machine(stack, id, resource, &properties) {
                    Ok(machine) => self.import.machines.extend(machine),
                    Err(reason) => {
                        self.import.failures.push(Failure { name: self.qualified(stack, id), reason })
                    }
                }
            }
        }
        self.refuse_repeated_names();
    }

    fn machine(
        &mut self,
        stack: StackId,
        id: &str,
        resource: &Value,
        properties: &Properties,
    ) -> Outcome<Option<Machine>> {
        if !self.is_deployed(stack, resource)? {
            self.note(stack, id, "is left out, since its Condition is false");
            return Ok(None);
        }
        let machine_type = self.property(stack, resource, properties.machine_type)?;
        let role = self.quietly(|resolver| resolver.property(stack, resource, properties.role))?;
        let is_known = |arn: &&str| arn.starts_with("arn:") && !arn.contains("${");
        let machine = Machine {
            name: self.resource_name(stack, id, resource)?,
            is_express: machine_type.as_ref().and_then(Value::as_str) == Some("EXPRESS"),
            definition: self.definition(stack, resource)?,
            role_arn: role.as_ref().and_then(Value::as_str).filter(is_known).map(str::to_owned),
            tags: self.tags(stack, resource)?,
        };
        let settings = LEFT_OUT.into_iter();
        let left_out: Vec<_> =
            settings.filter(|name| at(resource, &["Properties", name]).is_some()).collect();
        if !left_out.is_empty() {
            self.note(stack, id, &format!("is imported without its {}", left_out.join(" and ")));
        }
        Ok(Some(machine))
    }

    /// SAM has them as a map, and CloudFormation as a list. One that is unresolved is left out.
    fn tags(&mut self, stack: StackId, resource: &Value) -> Outcome<BTreeMap<String, String>> {
        let tags = self.property(stack, resource, "Tags")?;
        let listed = tags.as_ref().and_then(Value::as_array).unwrap_or_default().iter();
        let listed = listed.filter_map(|tag| Some((text_at(tag, &["Key"])?, tag.get("Value")?)));
        let mut texts = BTreeMap::new();
        for (key, value) in listed.chain(members(tags.as_ref())) {
            texts.insert(key.to_owned(), scalar_text(value)?);
        }
        texts.retain(|key, value| !key.contains("${") && !value.contains("${"));
        Ok(texts)
    }

    /// The second would replace the first when they are deployed.
    fn refuse_repeated_names(&mut self) {
        let mut names = HashSet::new();
        let repeated = self.import.machines.extract_if(.., |machine| !names.insert(machine.name.clone()));
        let reason = "an earlier machine has this name. Rename one with --parameter STACK/LOGICAL_ID=NAME";
        self.import
            .failures
            .extend(repeated.map(|machine| Failure { name: machine.name, reason: reason.to_owned() }));
    }

    fn note(&mut self, stack: StackId, id: &str, what: &str) {
        self.import.notes.push(format!("{} {what}", self.qualified(stack, id)));
    }
}
