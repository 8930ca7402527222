//! Clients that stall, as they send or as they read, and the others that must not notice.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::Request;
use futures_util::future::join_all;
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};

use crate::server::{Server, passing};

const MIB: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(90);
const INVALID_ARGUMENT: &str = "3";
const RESOURCE_EXHAUSTED: &str = "8";

fn head(operation: &str, framing: &str) -> String {
    format!(
        "POST / HTTP/1.1\r\nHost: localhost\r\nX-Amz-Target: AWSStepFunctions.{operation}\r\n{framing}\r\n\r\n"
    )
}

/// The connection has a small window, so that the server is left with what it does not read.
async fn send(server: &Server, bytes: impl AsRef<[u8]>) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut stream = socket.connect(server.url["http://".len()..].parse().unwrap()).await.unwrap();
    _ = stream.write_all(bytes.as_ref()).await;
    stream
}

/// What the server sends before it closes the connection.
async fn last_words(mut stream: TcpStream) -> String {
    let mut words = Vec::new();
    _ = timeout(PATIENCE, stream.read_to_end(&mut words)).await.expect("the connection stayed open");
    String::from_utf8(words).unwrap()
}

/// Sends `sent` bytes of a gRPC message of 4 MiB, and returns the status that ends the call.
async fn stall_in_a_message(server: &Server, method: &str, sent: usize) -> String {
    let start = Bytes::from([&[0, 0, 0x40, 0, 0], &vec![0; sent][..]].concat());
    let body = Body::from_stream(stream::iter([Ok::<_, Infallible>(start)]).chain(stream::pending()));
    grpc_status(server, method, body).await
}

async fn grpc_status(server: &Server, method: &str, body: Body) -> String {
    let request = Request::post(format!("{}/stepwell.v1.StepwellService/{method}", server.url));
    let client = Client::builder(TokioExecutor::new()).http2_only(true).build_http();
    let call = async {
        let response = client.request(request.header("content-type", "application/grpc").body(body).unwrap());
        let (head, body) = response.await.unwrap().into_parts();
        let status = match head.headers.get("grpc-status") {
            Some(status) => status.clone(),
            None => body.collect().await.unwrap().trailers().unwrap()["grpc-status"].clone(),
        };
        status.to_str().unwrap().to_owned()
    };
    timeout(PATIENCE, call).await.expect("the call stayed open")
}

async fn assert_serves_others(server: &Server) {
    server.ok("ListActivities", json!({})).await;
    server.ok("ListActivities", json!({"padding": "x".repeat(3 * MIB)})).await;
}

#[tokio::test]
async fn a_body_that_is_only_declared_takes_no_room() {
    let server = Server::start().await;
    let head = head("ListActivities", &format!("Expect: 100-continue\r\nContent-Length: {}", 4 * MIB));
    let mut stalled = Vec::new();
    for _ in 0..100 {
        let (mut stream, mut status) = (send(&server, &head).await, [0; 12]);
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 100");
        stalled.push(stream);
    }
    assert_serves_others(&server).await;
}

#[tokio::test]
async fn bodies_that_lack_their_last_byte_make_way_for_others() {
    let chunked = head("ListActivities", "Transfer-Encoding: chunked") + "400000\r\n";
    for head in [head("ListActivities", &format!("Content-Length: {}", 4 * MIB)), chunked] {
        let (server, request) = (Server::start().await, head + &" ".repeat(4 * MIB - 1));
        let mut stalled = join_all((0..70).map(|_| send(&server, &request))).await;
        assert_serves_others(&server).await;
        let replies = stalled.iter_mut().map(async |stream| {
            let mut reply = Vec::new();
            while !reply.ends_with(b"}") && stream.read_buf(&mut reply).await.unwrap() > 0 {}
            String::from_utf8(reply).unwrap()
        });
        let first = timeout(PATIENCE, FuturesUnordered::from_iter(replies).next()).await.unwrap().unwrap();
        assert!(first.contains("ThrottlingException"), "{first}");
    }
}

#[tokio::test]
async fn so_do_grpc_messages() {
    for method in ["ListActivities", "ServeActivity"] {
        let server = Server::start().await;
        let mut stalled: FuturesUnordered<_> =
            (0..70).map(|_| stall_in_a_message(&server, method, 4 * MIB - 1)).collect();
        assert_eq!(stalled.next().await.unwrap(), RESOURCE_EXHAUSTED);
        assert_serves_others(&server).await;
    }
}

#[tokio::test]
async fn a_message_that_claims_gigabytes_is_refused_at_once() {
    let server = Server::start().await;
    for method in ["ListActivities", "ServeActivity"] {
        assert_eq!(grpc_status(&server, method, b"\0\xff\xff\xff\xff"[..].into()).await, INVALID_ARGUMENT);
    }
}

#[tokio::test]
async fn every_part_of_a_request_has_a_deadline_and_an_idle_connection_has_none() {
    let server = Server::start().await;
    let whole = head("ListActivities", "Content-Length: 2") + "{}";
    let mut idle = send(&server, &whole).await;
    let stall = async |start: String| last_words(send(&server, start).await).await;
    let trickle = async {
        let mut stream = send(&server, head("ListActivities", "Content-Length: 1000")).await;
        for _ in 0..PATIENCE.as_secs() {
            sleep(Duration::from_secs(1)).await;
            if stream.write_all(b" ").await.is_err() {
                return;
            }
        }
        panic!("a trickle was let go on");
    };
    let (body, unary, streamed, ..) = tokio::join!(
        stall(head("ListActivities", "Content-Length: 2") + "{"),
        stall_in_a_message(&server, "ListActivities", 1),
        stall_in_a_message(&server, "ServeActivity", 1),
        stall("PRI * HTTP".into()),
        stall("POST / HTTP/1.1\r\nHost: local".into()),
        trickle,
    );
    assert!(body.contains("did not arrive in time"), "{body}");
    assert_eq!([unary, streamed], [INVALID_ARGUMENT; 2]);

    idle.write_all(head("ListActivities", "Connection: close").as_bytes()).await.unwrap();
    assert_eq!(last_words(idle).await.matches("200 OK").count(), 2);
}

#[tokio::test]
async fn a_client_that_reads_no_reply_is_dropped() {
    let server = Server::start().await;
    let body = json!({"stateMachineArn": server.create("m", &passing("x".repeat(50_000))).await}).to_string();
    let request = head("DescribeStateMachine", &format!("Content-Length: {}", body.len())) + &body;
    let mut stream = send(&server, "").await;
    // The replies fill the sockets' buffers, and then so do the requests.
    let asking = async { while stream.write_all(request.as_bytes()).await.is_ok() {} };
    // HTTP/2 holds a reply back with a window of its own, and goes on answering pings.
    let sipping = async {
        let mut builder = Client::builder(TokioExecutor::new());
        let client = builder.http2_only(true).http2_initial_stream_window_size(16).build_http();
        let request =
            Request::post(&server.url).header("x-amz-target", "AWSStepFunctions.DescribeStateMachine");
        let mut reply = client.request(request.body(Body::from(body.clone())).unwrap()).await.unwrap();
        while reply.frame().await.expect("the whole reply came").is_ok() {
            sleep(Duration::from_millis(200)).await;
        }
    };
    timeout(PATIENCE, async { tokio::join!(asking, sipping) }).await.expect("a connection stayed open");
    assert_serves_others(&server).await;
}
