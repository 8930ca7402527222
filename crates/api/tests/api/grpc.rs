use futures_util::stream;
use serde_json::json;
use stepwell_proto::proto::stepwell_service_client::StepwellServiceClient;
use stepwell_proto::proto::{self, history_event::Details};
use tonic::transport::Channel;
use tonic::{Code, Request};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_types::StatusExt;

use crate::server::{PREFIX, ROLE, Server, WAITING, passing};

async fn connect(server: &Server) -> Channel {
    Channel::from_shared(server.url.clone()).unwrap().connect().await.unwrap()
}

#[tokio::test]
async fn both_transports_show_the_same_execution() {
    let server = Server::start().await;
    let mut client = StepwellServiceClient::new(connect(&server).await);
    let create = proto::CreateStateMachineRequest {
        name: "m".into(),
        definition: passing(5),
        role_arn: ROLE.into(),
        ..Default::default()
    };
    let state_machine_arn = client.create_state_machine(create).await.unwrap().into_inner().state_machine_arn;
    let run = client.run_execution(proto::RunExecutionRequest { state_machine_arn, ..Default::default() });
    let execution = run.await.unwrap().into_inner().execution.unwrap();
    assert_eq!((execution.status(), execution.output()), (proto::ExecutionStatus::Succeeded, "5"));

    let request =
        proto::GetExecutionHistoryRequest { execution_arn: execution.execution_arn, ..Default::default() };
    let over_json = server.ok("GetExecutionHistory", json!(request)).await;
    let history = client.get_execution_history(request).await.unwrap().into_inner();
    assert_eq!(json!(history), over_json);
    assert_eq!(history.events[1].r#type(), proto::HistoryEventType::PassStateEntered);
    assert!(
        matches!(&history.events[1].details, Some(Details::StateEnteredEventDetails(state)) if state.name == "A")
    );
}

#[tokio::test]
async fn a_status_carries_the_name_that_aws_gives_the_error() {
    let server = Server::start().await;
    let mut client = StepwellServiceClient::new(connect(&server).await);
    let cases = [
        (format!("{PREFIX}stateMachine:absent"), 0, Code::NotFound, "StateMachineDoesNotExist"),
        ("absent".into(), 0, Code::InvalidArgument, "InvalidArn"),
        ("é".repeat(100_000), 0, Code::InvalidArgument, "ValidationException"),
        (format!("{PREFIX}stateMachine:absent"), 99, Code::InvalidArgument, "ValidationException"),
    ];
    for (state_machine_arn, included_data, code, name) in cases {
        let request = proto::DescribeStateMachineRequest { state_machine_arn, included_data };
        let status = client.describe_state_machine(request).await.unwrap_err();
        assert_eq!((status.code(), status.get_details_error_info().unwrap().reason.as_str()), (code, name));
    }
}

#[tokio::test]
async fn the_server_gives_up_at_the_deadline_and_the_execution_goes_on() {
    let server = Server::start().await;
    let machine = server.create("m", WAITING).await;
    server.start_execution(&machine, "slow").await;
    // A Channel has its own timer, which would hide whether the server has one.
    let connection = hyper_util::client::legacy::Client::builder(hyper_util::rt::TokioExecutor::new())
        .http2_only(true)
        .build_http();
    let mut client = StepwellServiceClient::with_origin(connection, server.url.parse().unwrap());
    let mut request = Request::new(proto::RunExecutionRequest {
        state_machine_arn: machine,
        name: Some("slow".into()),
        ..Default::default()
    });
    request.set_timeout(std::time::Duration::from_millis(100));
    assert_eq!(client.run_execution(request).await.unwrap_err().code(), Code::DeadlineExceeded);
    let described =
        server.ok("DescribeExecution", json!({"executionArn": format!("{PREFIX}execution:m:slow")}));
    assert_eq!(described.await["status"], "RUNNING");
}

#[tokio::test]
async fn reflection_lists_the_services() {
    let server = Server::start().await;
    let message_request = Some(MessageRequest::ListServices(String::new()));
    let questions = stream::iter([ServerReflectionRequest { message_request, ..Default::default() }]);
    let mut client = ServerReflectionClient::new(connect(&server).await);
    let answer = client.server_reflection_info(questions).await.unwrap().into_inner().message().await;
    let Some(MessageResponse::ListServicesResponse(list)) = answer.unwrap().unwrap().message_response else {
        panic!("not a list of services");
    };
    for name in ["stepwell.v1.StepwellService", "grpc.health.v1.Health"] {
        assert!(list.service.iter().any(|service| service.name == name), "{name}");
    }
}

#[tokio::test]
async fn a_watcher_of_health_sees_the_shutdown_and_does_not_delay_it() {
    let server = Server::start().await;
    let mut client = HealthClient::new(connect(&server).await);
    let mut statuses = client.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(statuses.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
    server.stop().await;
    assert_eq!(statuses.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
}
