//! The resources that AWS's policy templates name for the optimized integrations, so that a role which
//! was written for AWS works here. Allowing these is enough, but a `Deny` anywhere in the service refuses:
//! they may not be all that a call touches.

use stepwell_asl::Pattern;
use stepwell_json::Value;

use super::{Home, text, texts};
use crate::Request;

/// A service, some of its operations, and their resources. `{member}` is a member of the request.
#[rustfmt::skip]
const RESOURCES: &[(&str, &str, &[&str])] = &[
    ("batch", "SubmitJob", &["job-queue/{jobQueue}", "job-definition/{jobDefinition}"]),
    ("batch", "TerminateJob", &["job/{jobId}"]),
    ("bedrock", "InvokeModel", &["foundation-model/{modelId}"]),
    ("bedrock", "CreateModelCustomizationJob",
        &["foundation-model/{baseModelIdentifier}", "model-customization-job/*", "custom-model/*"]),
    ("bedrock", "GetModelCustomizationJob StopModelCustomizationJob", &["model-customization-job/{jobIdentifier}"]),
    ("bedrock-agentcore", "InvokeHarness", &["harness/{harnessArn}"]),
    ("databrew", "StartJobRun ListJobRuns StopJobRun", &["job/{Name}"]),
    ("ecs", "RunTask", &["task-definition/{taskDefinition}"]),
    ("eks", "DescribeCluster DeleteCluster", &["cluster/{name}"]),
    ("eks", "CreateNodegroup CreateFargateProfile", &["cluster/{clusterName}"]),
    ("eks", "DescribeNodegroup DeleteNodegroup", &["nodegroup/{clusterName}/{nodegroupName}/*"]),
    ("eks", "DescribeFargateProfile DeleteFargateProfile", &["fargateprofile/{clusterName}/{fargateProfileName}/*"]),
    ("elasticmapreduce", "AddJobFlowSteps", &["cluster/{JobFlowId}"]),
    ("elasticmapreduce", "SetTerminationProtection TerminateJobFlows", &["cluster/{JobFlowIds}"]),
    ("elasticmapreduce", "CancelSteps DescribeCluster DescribeStep ListInstanceFleets ListInstanceGroups \
                          ModifyInstanceFleet ModifyInstanceGroups", &["cluster/{ClusterId}"]),
    ("emr-containers", "DescribeVirtualCluster DeleteVirtualCluster", &["/virtualclusters/{id}"]),
    ("emr-containers", "StartJobRun", &["/virtualclusters/{virtualClusterId}"]),
    ("emr-containers", "DescribeJobRun CancelJobRun", &["/virtualclusters/{virtualClusterId}/jobruns/{id}"]),
    ("emr-serverless", "CreateApplication", &["/*"]),
    ("emr-serverless", "GetApplication StartApplication StopApplication DeleteApplication StartJobRun",
        &["/applications/{applicationId}"]),
    ("emr-serverless", "GetJobRun CancelJobRun", &["/applications/{applicationId}/jobruns/{jobRunId}"]),
    ("mediaconvert", "CreateJob", &["queues/*", "jobTemplates/*", "presets/*"]),
    ("mediaconvert", "GetJob CancelJob", &["jobs/{Id}"]),
    ("sagemaker", "CreateEndpoint UpdateEndpoint", &["endpoint/{EndpointName}", "endpoint-config/{EndpointConfigName}"]),
    ("sagemaker", "CreateEndpointConfig", &["endpoint-config/{EndpointConfigName}"]),
    ("sagemaker", "CreateModel", &["model/{ModelName}"]),
    ("sagemaker", "CreateHyperParameterTuningJob DescribeHyperParameterTuningJob StopHyperParameterTuningJob",
        &["hyper-parameter-tuning-job/{HyperParameterTuningJobName}"]),
    ("sagemaker", "CreateLabelingJob DescribeLabelingJob StopLabelingJob", &["labeling-job/{LabelingJobName}"]),
    ("sagemaker", "CreateProcessingJob DescribeProcessingJob StopProcessingJob", &["processing-job/{ProcessingJobName}"]),
    ("sagemaker", "CreateTrainingJob DescribeTrainingJob StopTrainingJob", &["training-job/{TrainingJobName}"]),
    ("sagemaker", "CreateTransformJob DescribeTransformJob StopTransformJob", &["transform-job/{TransformJobName}"]),
];

/// Empty if the operation has no entry, or the request lacks a member that the entry names.
pub fn arns(home: Home<'_>, service: &str, operation: &str, input: &Value, task: &Request) -> Vec<String> {
    let is_entry = |entry: &&(&str, &str, _)| {
        entry.0 == service && entry.1.split_whitespace().any(|listed| listed == operation)
    };
    let resources: Vec<Vec<String>> = match RESOURCES.iter().find(is_entry) {
        Some((.., templates)) => templates.iter().map(|template| expand(template, input)).collect(),
        None if service == "athena" => {
            vec![Vec::from_iter(workgroup(operation, input, task).map(|name| format!("workgroup/{name}")))]
        }
        None => Vec::new(),
    };
    if resources.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    resources.concat().into_iter().map(|resource| arn(home, service, resource)).collect()
}

/// A member may hold a name, an ARN, or a list of either.
fn expand(template: &str, input: &Value) -> Vec<String> {
    let label = template.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let Some((before, (member, after))) = label else { return vec![template.to_owned()] };
    let fill = |name: &str| {
        if name.starts_with("arn:") && after.is_empty() {
            return vec![name.to_owned()];
        }
        expand(after, input).iter().map(|after| format!("{before}{name}{after}")).collect()
    };
    texts(input, member).flat_map(fill).collect()
}

fn arn(home: Home<'_>, service: &str, resource: String) -> String {
    // ECS takes a family with no revision to mean the latest, whichever that is.
    let lacks_revision =
        service == "ecs" && resource.rsplit('/').next().is_some_and(|name| !name.contains(':'));
    let resource = if lacks_revision { resource + ":*" } else { resource };
    if resource.starts_with("arn:") {
        return resource;
    }
    let account = if resource.starts_with("foundation-model/") { "" } else { home.account };
    Home { account, ..home }.arn(service, &resource)
}

/// A query's id does not show its workgroup, so that is known only of a query that the task itself starts.
fn workgroup<'a>(operation: &str, input: &'a Value, task: &'a Request) -> Option<&'a str> {
    let of_start = |parameters: &'a Value| Some(text(parameters, "WorkGroup").unwrap_or("primary"));
    match operation {
        "StartQueryExecution" => of_start(input),
        _ if task.resource.pattern == Pattern::Job => of_start(task.parameters.value()),
        "GetQueryExecution" | "GetQueryResults" | "StopQueryExecution" => Some("*"),
        _ => None,
    }
}
