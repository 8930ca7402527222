use serde_json::{Value, json};
use stepwell_harness::{Signal, Store};

use crate::definitions::{machine, service, task, with};
use crate::deployment;

#[tokio::test]
async fn the_json_log_holds_no_payload_or_secret_at_any_level() {
    let deployment = deployment(Store::Postgres).await;
    let url = deployment.functions.url();
    let bindings = format!(
        "[functions.work]\nurl = '{url}/work'\n[connections.billing]\napi_key = {{ header = 'X-Key', value_env = 'KEY' }}\n"
    );
    deployment.write("stepwell.toml", bindings);
    let mut node = deployment.node(&["--log-format", "json", "--log", "trace"]);
    node.env("KEY", "hidden-key").env("AWS_SECRET_ACCESS_KEY", "hidden-aws-secret");
    let mut server = deployment.start_command(node).await;

    let keep = || json!({"Output": "{% $states.input %}"});
    let connection = json!({"ConnectionArn": "arn:aws:events:us-east-1:123456789012:connection/billing/1"});
    let fetch = json!({"ApiEndpoint": url, "Method": "POST", "RequestBody": "{% $states.input %}", "InvocationConfig": connection});
    let event = json!({"FunctionName": "work", "InvocationType": "Event", "Payload": {"fail": "Boom", "card": "hidden-card"}});
    let states = [
        ("Work", task("work")),
        ("Fetch", with(service("http:invoke", fetch), keep())),
        ("Event", with(service("lambda:invoke", event), keep())),
        ("Unbound", task("elsewhere")),
    ];
    let machine_arn = server.api.create("orders", &machine(&states)).await;
    server.api.closed(&server.api.start(&machine_arn, "one", &json!({"card": "hidden-card"})).await).await;
    deployment.functions.nth_call(3).await;
    server.signal(Signal::TERM);
    server.exit_status().await;

    let log = server.log();
    let leaks: Vec<_> = log.lines().filter(|line| line.contains("hidden-")).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
    let records = log.lines().filter(|line| !line.starts_with("Stepwell is listening"));
    let records: Vec<Value> = records.map(|line| serde_json::from_str(line).expect(line)).collect();
    let failure =
        records.iter().find(|record| record["message"] == "a function failed to handle an event").unwrap();
    assert_eq!([&failure["level"], &failure["function"], &failure["error"]], ["WARN", "work", "Boom"]);
}
