//! The files in `deploy/`: Compose, systemd, the alert rules and the dashboard.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use stepwell_harness::{Deployment, Server, Store, eventually, output_of, run, text};
use stepwell_testing::Service;

use crate::definitions::{child, machine, pass, service, task};
use crate::helm::{DRAIN_SECONDS, ROOT, create_with_default_role, items, tool};
use crate::{deployment, serving};

const SECRETS: [(&str, &str); 4] = [
    ("POSTGRES_PASSWORD", "the-password-of-the-database"),
    ("ADMIN_TOKEN", "the-token-of-the-admin"),
    ("ADMIN_SECRET_ACCESS_KEY", "the-secret-key-of-the-admin"),
    ("MONITOR_TOKEN", "the-token-of-the-monitor"),
];

fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).expect(path)
}

async fn assert_runs_workflows_for_the_admin(server: &Server) {
    let refusal = server.api.refusal("ListStateMachines", json!({})).await;
    assert_eq!(refusal, "MissingAuthenticationTokenException");
    let admin = server.api.with_token(SECRETS[1].1);
    let hello = create_with_default_role(&admin, "hello", &machine(&[("Greet", pass("hello"))])).await;
    let parent =
        create_with_default_role(&admin, "parent", &machine(&[("Start", child(&hello, ".sync:2"))])).await;
    let deleting = service("aws-sdk:sfn:deleteStateMachine", json!({"StateMachineArn": hello}));
    let deleter = create_with_default_role(&admin, "deleter", &machine(&[("Delete", deleting)])).await;
    let api = server.api.with_keys("STEPWELLADMIN", SECRETS[2].1);
    assert_eq!(
        api.closed(&api.start(&deleter, "one", &json!({})).await).await["error"],
        "States.Permissions"
    );
    assert_eq!(output_of(&api.closed(&api.start(&parent, "one", &json!({})).await).await)["Output"], "hello");
}

#[test]
fn the_chart_has_the_same_policies() {
    for name in ["admin", "monitor", "default-role"] {
        assert_eq!(
            read(&format!("deploy/config/{name}.json")),
            read(&format!("helm/stepwell/policies/{name}.json"))
        );
    }
}

#[tokio::test]
async fn the_compose_file_starts_a_node() {
    let (deployment, redis) = (deployment(Store::Postgres).await, Service::redis());
    let compose = |env_file: String| {
        deployment.write("secrets", env_file);
        let mut command = tool(&deployment, "docker-compose", "docker-compose");
        let file = format!("{ROOT}/deploy/compose.yaml");
        command.args(["--file", &file, "--env-file", "secrets", "config", "--format", "json"]);
        run(command)
    };
    compose(String::new()).await.assert_fails_saying(&["set it in deploy/.env"]);
    let project = compose(SECRETS.map(|(name, value)| format!("{name}={value}\n")).concat()).await.success();
    let service = &serde_json::from_str::<Value>(&project).unwrap()["services"]["stepwell"];

    let (minutes, _) = service["stop_grace_period"].as_str().unwrap().split_once('m').unwrap();
    assert!(minutes.parse::<u64>().unwrap() * 60 > DRAIN_SECONDS);

    let volume = &service["volumes"][0];
    let in_container = |arguments: &[Value]| {
        let mut command = deployment.command("stepwell");
        command.args(arguments.iter().map(text));
        for (name, value) in service["environment"].as_object().unwrap() {
            let value = text(value)
                .replace(&text(&volume["target"]), &text(&volume["source"]))
                .replace(
                    "postgresql://stepwell@postgres:5432/stepwell",
                    deployment.database_url.as_ref().unwrap(),
                )
                .replace("redis:6379", &format!("127.0.0.1:{}", redis.port()));
            command.env(name, value);
        }
        command
    };
    let server = deployment.start_command(in_container(items(&service["command"]))).await;
    assert_runs_workflows_for_the_admin(&server).await;
    let mut health_check = in_container(&items(&service["healthcheck"]["test"])[2..]);
    health_check.env("STEPWELL_SERVER", server.api.url().await);
    run(health_check).await.success();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_systemd_unit_is_valid_and_starts_a_node() {
    let deployment = deployment(Store::Postgres).await;
    let unit = read("deploy/systemd/stepwell.service")
        .replace("/usr/local/bin/stepwell", env!("CARGO_BIN_EXE_stepwell"))
        .replace("/etc/stepwell/", &format!("{}/deploy/config/", fs::canonicalize(ROOT).unwrap().display()));
    deployment.write("stepwell.service", &unit);
    let mut verify = deployment.command("systemd-analyze");
    verify.args(["verify", "./stepwell.service"]);
    let verdict = run(verify).await;
    // An unknown key is only a warning.
    assert!(!verdict.stderr.contains("stepwell.service"), "{}", verdict.stderr);
    verdict.success();

    let minutes = unit.lines().find_map(|line| line.strip_prefix("TimeoutStopSec=")?.strip_suffix("min"));
    assert!(minutes.unwrap().parse::<u64>().unwrap() * 60 > DRAIN_SECONDS);

    let words: Vec<_> =
        unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap().split(' ').collect();
    let mut command = deployment.stepwell(&words[1..]);
    command.envs(SECRETS).env("STEPWELL_DATABASE_URL", deployment.database_url.as_ref().unwrap());
    assert_runs_workflows_for_the_admin(&deployment.start_command(command).await).await;
}

fn promtool(deployment: &Deployment, verb: &str, file: &str) -> Command {
    let mut command = tool(deployment, "prometheus", "promtool");
    command.args([verb, "rules", file]);
    command
}

fn alerts() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(&read("deploy/prometheus/alerts.yaml")).unwrap();
    items(&file["groups"]).iter().flat_map(|group| items(&group["rules"])).cloned().collect()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("deploy/grafana/dashboard.json")).unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    targets.map(|target| text(&target["expr"]).replace("$__rate_interval", "1m")).collect()
}

#[tokio::test]
async fn promtool_accepts_the_alerts_and_the_dashboards_queries() {
    let deployment = deployment(Store::Sqlite).await;
    run(promtool(&deployment, "check", &format!("{ROOT}/deploy/prometheus/alerts.yaml"))).await.success();
    run(promtool(&deployment, "test", &format!("{ROOT}/deploy/prometheus/alerts.test.yaml"))).await.success();

    let as_rule = |(index, query)| json!({"record": format!("query_{index}"), "expr": query});
    let rules: Vec<_> = dashboard_queries().into_iter().enumerate().map(as_rule).collect();
    assert!(!rules.is_empty());
    deployment.write("queries.json", json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string());
    run(promtool(&deployment, "check", "queries.json")).await.success();
}

#[test]
fn each_alert_has_a_test_and_a_section_in_the_guide() {
    let (guide, tests) = (read("docs/operations.md"), read("deploy/prometheus/alerts.test.yaml"));
    let names: BTreeSet<_> = alerts().iter().map(|alert| text(&alert["alert"])).collect();
    let headings = guide.lines().filter_map(|line| line.strip_prefix("### Stepwell"));
    assert_eq!(headings.map(|rest| format!("Stepwell{rest}")).collect::<BTreeSet<_>>(), names);
    for name in names {
        assert!(tests.contains(&format!("alertname: {name}\n")), "{name} has no test");
        assert!(
            tests.contains(&format!("docs/operations.md#{}\n", name.to_lowercase())),
            "{name} links elsewhere"
        );
    }
}

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect()
}

async fn metrics(server: &Server) -> String {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    http.get(server.api.url().await + "/metrics").send().await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn nodes_export_each_metric_and_label_that_is_queried() {
    let (deployment, api_node) = serving(Store::Postgres, &["--role", "api"]).await;
    let worker = deployment.start(&["--role", "worker"]).await;
    let api = &api_node.api;
    let definition = machine(&[("Pause", json!({"Type": "Wait", "Seconds": 1})), ("Work", task("work"))]);
    output_of(&api.closed(&api.start(&api.create("busy", &definition).await, "one", &json!({})).await).await);
    let of_worker = eventually("the worker's figures", || async {
        Some(metrics(&worker).await).filter(|metrics| {
            ["stepwell_backlog", "stepwell_machine_closed_total", "stepwell_queue_waiting"]
                .iter()
                .all(|name| words(metrics).contains(name))
        })
    })
    .await;
    let of_api_node = metrics(&api_node).await;
    assert!(
        !words(&of_api_node).contains("stepwell_backlog"),
        "StepwellNoWorker tells workers by this metric"
    );

    let samples: Vec<_> =
        of_worker.lines().chain(of_api_node.lines()).filter(|line| !line.starts_with('#')).collect();
    for query in alerts().iter().map(|alert| text(&alert["expr"])).chain(dashboard_queries()) {
        let (names, mut exported) = (words(&query), BTreeSet::new());
        for metric in names.iter().filter(|name| name.starts_with("stepwell_")) {
            let sample = samples.iter().find(|sample| words(sample).contains(metric));
            exported.extend(words(sample.unwrap_or_else(|| panic!("no node exports {metric}"))));
        }
        let labels = [
            "function",
            "kind",
            "le",
            "machine",
            "name",
            "state",
            "operation",
            "outcome",
            "service",
            "status",
            "type",
        ];
        for label in labels.iter().filter(|label| names.contains(*label)) {
            assert!(exported.contains(label), "no {label} for {query}");
        }
    }
}
