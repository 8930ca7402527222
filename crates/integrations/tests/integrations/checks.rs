//! What is refused when a machine is created, and when TestState is given a mock.

use serde_json::{Value, json};
use stepwell_asl::{MachineType, compile, compile_checked};
use stepwell_aws::Dialect;
use stepwell_integrations::{ServiceRules, Strictness, check_mock};

use crate::support::resource;

fn definition(action: &str, parameters: &Value) -> String {
    let state = json!({"Type": "Task", "Resource": format!("arn:aws:states:::{action}"), "Parameters": parameters, "End": true});
    json!({"StartAt": "A", "States": {"A": state}}).to_string()
}

fn problems(definition: &str) -> Vec<String> {
    let compiled = compile_checked(definition, MachineType::Standard, &ServiceRules);
    compiled.diagnostics.iter().map(ToString::to_string).collect()
}

#[test]
fn an_unknown_name_is_refused_with_the_nearest_one_but_still_loads() {
    for (action, parameters, ending) in [
        ("aws-sdk:dynamdb:getItem", json!({}), "Did you mean 'dynamodb'? at /States/A/Resource"),
        ("aws-sdk:s3:getObjet", json!({}), "Did you mean 'getObject'? at /States/A/Resource"),
        ("aws-sdk:s3:GetObject", json!({}), "Did you mean 'getObject'? at /States/A/Resource"),
        ("aws-sdk:s3:selectObjectContent", json!({}), "in this region. at /States/A/Resource"),
        ("glue:startJobrun", json!({}), "Did you mean 'startJobRun'? at /States/A/Resource"),
        ("sagemakr:createModel", json!({}), "Did you mean 'sagemaker'? at /States/A/Resource"),
        ("lambda:invoke.sync", json!({}), "in this region. at /States/A/Resource"),
        (
            "aws-sdk:s3:getObject",
            json!({"bucket.$": "$.b"}),
            "Did you mean 'Bucket'? at /States/A/Parameters",
        ),
        (
            "aws-sdk:ec2:describeVpcs",
            json!({"Filters": [{"Valus": []}]}),
            "Did you mean 'Values'? at /States/A/Parameters",
        ),
        (
            "dynamodb:getItem",
            json!({"Key": {"id": {"BOL": true}}}),
            "Did you mean 'BOOL'? at /States/A/Parameters",
        ),
        (
            "elasticmapreduce:addStep",
            json!({"Step": {"Nam": "n"}}),
            "Did you mean 'Name'? at /States/A/Parameters",
        ),
        ("apigateway:invoke", json!({"Methd": "GET"}), "Did you mean 'Method'? at /States/A/Parameters"),
    ] {
        let definition = definition(action, &parameters);
        let found = problems(&definition);
        assert!(matches!(&found[..], [problem] if problem.ends_with(ending)), "{action}: {found:?}");
        assert!(compile(&definition, MachineType::Standard).machine.is_some(), "{action}");
    }
}

#[test]
fn data_and_computed_parts_are_not_taken_for_names() {
    for (action, parameters) in [
        ("aws-sdk:rds:describeDBInstances", json!({"DbInstanceIdentifier": "a"})),
        ("aws-sdk:dynamodb:putItem", json!({"Item": {"lower": {"Nul": true}, "other.$": "$.x"}})),
        ("sqs:sendMessage", json!({"MessageBody": {"any": {"thing": 1}}})),
        ("lambda:invoke", json!({"Payload": {"any": 1}})),
        ("elasticmapreduce:addStep.sync", json!({"ClusterId": "c", "Step.$": "$.step"})),
        ("eks:runJob.sync", json!({"Job": {"kind": "Job"}})),
    ] {
        assert_eq!(problems(&definition(action, &parameters)), [""; 0], "{action}");
    }
}

#[test]
fn an_optimized_integration_takes_only_strings_in_a_map_of_them() {
    let operation = stepwell_aws::service("batch").unwrap().operation("SubmitJob").unwrap();
    let job =
        |page| json!({"JobName": "j", "JobQueue": "q", "JobDefinition": "d", "Parameters": {"page": page}});
    let read = |page| Dialect::Optimized.read_input(operation, &job(page).into(), "token").map(drop);
    assert_eq!(read(json!("12")), Ok(()));
    assert_eq!(read(json!(12)), Err("The value for the field 'page' must be a STRING".into()));
}

#[test]
fn a_mock_is_checked_against_what_the_task_would_return() {
    use Strictness::{PresentFields, RequiredFields};
    let child = json!({"Output": {"parsed": true}});
    for (action, result, strictness, problem) in [
        (
            "aws-sdk:sts:assumeRole",
            json!({"Credentials": {}}),
            RequiredFields,
            Some("Required field 'AccessKeyId' is missing"),
        ),
        ("aws-sdk:sts:assumeRole", json!({"Credentials": {}, "Other": 1}), PresentFields, None),
        ("glue:startJobRun", json!({"JobRunState": "LOST"}), RequiredFields, None),
        (
            "glue:startJobRun.sync",
            json!({"JobRunState": "LOST"}),
            PresentFields,
            Some("Field 'JobRunState' is not an expected value"),
        ),
        (
            "batch:submitJob.sync",
            json!({"Attempts": {}}),
            PresentFields,
            Some("Field 'Attempts' must be an array"),
        ),
        ("states:startExecution.sync", child.clone(), PresentFields, Some("Field 'Output' must be a string")),
        ("states:startExecution.sync:2", child, PresentFields, None),
        ("lambda:invoke", json!({"Payload": {"any": 1}}), RequiredFields, None),
        ("sqs:sendMessage.waitForTaskToken", json!({"MessageId": 1}), RequiredFields, None),
    ] {
        let verdict =
            check_mock(&resource(&format!("arn:aws:states:::{action}")), &result.into(), strictness);
        assert_eq!(verdict.err().as_deref(), problem, "{action}");
    }
}
