//! Reading from an AWS account, with the SDKs' credentials and endpoints. Nothing there is changed.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use miette::{IntoDiagnostic, Result, bail, miette};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stepwell_import::{Failure, Import, Machine, S3Location};
use stepwell_integrations::{Config, Integrations};
use stepwell_proto::proto::{
    DescribeStateMachineResponse, ListStateMachinesResponse, ListTagsForResourceResponse,
    StateMachineListItem, StateMachineType,
};

use crate::commands::remote::terminal::plain;

/// AWS allows only a few of these calls a second.
const THROTTLED_PAUSES_MILLIS: [u64; 6] = [250, 500, 1000, 2000, 4000, 8000];

pub struct Account {
    aws: Integrations,
    region: String,
}

impl Account {
    pub fn new(region: &str) -> Result<Self> {
        let aws = Integrations::new(Config { region: region.to_owned(), ..Config::default() });
        Ok(Self { aws: aws.into_diagnostic()?, region: region.to_owned() })
    }

    /// Every machine, if `names` is empty.
    pub async fn import(&self, names: &[String]) -> Result<Import> {
        let mut listed =
            self.list().await.map_err(|report| miette!("cannot list the state machines: {report}"))?;
        if let Some(missing) = names.iter().find(|name| !listed.iter().any(|machine| machine.name == **name))
        {
            bail!("the account has no state machine {missing:?} in {}", self.region);
        }
        listed.retain(|machine| names.is_empty() || names.contains(&machine.name));

        let mut import = Import { region: self.region.clone(), ..Import::default() };
        if let Some(first) = listed.first() {
            let mut fields = first.state_machine_arn.split(':').skip(3).map(str::to_owned);
            (import.region, import.account) = fields.next().zip(fields.next()).unwrap_or_default();
        }
        for machine in listed {
            match self.machine(&machine, &mut import.notes).await {
                Ok(machine) => import.machines.push(machine),
                Err(report) => {
                    import.failures.push(Failure { name: machine.name, reason: report.to_string() })
                }
            }
        }
        Ok(import)
    }

    async fn list(&self) -> Result<Vec<StateMachineListItem>> {
        let (mut machines, mut request) = (Vec::new(), json!({}));
        loop {
            let page: ListStateMachinesResponse =
                self.call("sfn", "ListStateMachines", request.clone()).await?;
            machines.extend(page.state_machines);
            let Some(token) = page.next_token else { return Ok(machines) };
            request["nextToken"] = token.into();
        }
    }

    async fn machine(&self, listed: &StateMachineListItem, notes: &mut Vec<String>) -> Result<Machine> {
        let (name, arn) = (&listed.name, &listed.state_machine_arn);
        let machine: DescribeStateMachineResponse =
            self.call("sfn", "DescribeStateMachine", json!({"stateMachineArn": arn})).await?;
        let tags = self.call("sfn", "ListTagsForResource", json!({"resourceArn": arn})).await;
        let tags: ListTagsForResourceResponse = tags.unwrap_or_else(|report| {
            notes.push(format!("{name} is imported without its tags: {report}"));
            ListTagsForResourceResponse::default()
        });
        if machine
            .logging_configuration
            .as_ref()
            .is_some_and(|logging| logging.destinations.as_ref().is_some_and(|to| !to.items.is_empty()))
        {
            notes.push(format!("{name} is imported without its LoggingConfiguration"));
        }
        if machine.encryption_configuration.as_ref().is_some_and(|encryption| encryption.kms_key_id.is_some())
        {
            notes.push(format!("{name} is imported without its EncryptionConfiguration"));
        }
        Ok(Machine {
            name: name.clone(),
            is_express: machine.r#type() == StateMachineType::Express,
            definition: stepwell_json::parse(&machine.definition)
                .map_err(|error| miette!("its definition is not JSON: {error}"))?,
            role_arn: Some(machine.role_arn),
            tags: tags.tags.into_iter().map(|tag| (tag.key, tag.value)).collect(),
        })
    }

    pub async fn object(&self, location: &S3Location) -> Result<String> {
        let mut request = json!({"Bucket": location.bucket, "Key": location.key});
        if let Some(version) = &location.version {
            request["VersionId"] = version.as_str().into();
        }
        let object: Value = self.call("s3", "GetObject", request).await?;
        let bytes = BASE64_STANDARD.decode(object["Body"].as_str().unwrap_or_default()).into_diagnostic()?;
        String::from_utf8(bytes).map_err(|_| miette!("it is not UTF-8 text"))
    }

    async fn call<Reply: DeserializeOwned>(
        &self,
        service: &str,
        operation: &str,
        request: Value,
    ) -> Result<Reply> {
        let request = request.into();
        let mut pauses = THROTTLED_PAUSES_MILLIS.into_iter();
        loop {
            match (self.aws.call_operation(service, operation, &request).await, pauses.next()) {
                (Ok(reply), _) => return serde_json::from_str(&reply.to_string()).into_diagnostic(),
                (Err(error), Some(pause)) if error.code.as_deref() == Some("ThrottlingException") => {
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                }
                (Err(error), _) => bail!("{}", plain(&error.to_string())),
            }
        }
    }
}
