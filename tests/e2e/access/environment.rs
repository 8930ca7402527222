//! What a bound command finds in its environment.

use serde_json::json;
use stepwell_harness::output_of;

use super::{add_principal, allow, as_principal, configure, guarded, until_listing_gives};
use crate::definitions::{machine, task};

#[tokio::test]
async fn a_command_gets_none_of_stepwells_settings_or_secrets() {
    let deployment = guarded().await;
    let principal =
        |name: &str, secret| format!("[[principals]]\nname = '{name}'\npolicy = 'admin.json'\n{secret}");
    configure(
        &deployment,
        "[roles.'*']\npolicy = 'admin.json'
         [connections.api]\napi_key = { header = 'X-Key', value_env = 'API_KEY' }
         [functions.other]\ncommand = ['true']\nenvironment.KEY.value_env = 'OTHER_KEY'
         [functions.print]\ncommand = ['sh', '-c', 'env > printed']
         environment = { PGHOST = 'given-host', PGPASSWORD.value_env = 'APP_PASSWORD' }",
    );
    let without_principals = std::fs::read_to_string(deployment.folder().join("stepwell.toml")).unwrap();
    configure(
        &deployment,
        &principal("signer", "access_key_id = 'signer'\nsecret_access_key_env = 'SIGNER'"),
    );
    let withheld = [
        "STEPWELL_DATABASE_URL",
        "STEPWELL_TOKEN",
        "OTEL_EXPORTER_OTLP_HEADERS",
        "PGUSER",
        "PGSSLKEY",
        "SQS_ENDPOINT",
        "API_KEY",
        "OTHER_KEY",
        "SIGNER",
        "LATER",
    ];
    let mut node = deployment.node(&[]);
    node.envs(withheld.map(|name| (name, format!("http://127.0.0.1:9/withheld={name}"))));
    node.envs([("APP_PASSWORD", "given-password"), ("PGP_KEY", "inherited")]);
    let server = deployment.start_command(node).await;

    // One secret leaves the file, and another joins it.
    deployment.write("stepwell.toml", without_principals + &principal("later", "token_env = 'LATER'"));
    add_principal(&deployment, "last", &[allow("*", "*")]);
    let api = as_principal(&server, "last");
    until_listing_gives(&api, "ok").await;

    let machine_arn = api.create("print", &machine(&[("Print", task("print"))])).await;
    output_of(&api.closed(&api.start(&machine_arn, "one", &json!({})).await).await);
    let printed = std::fs::read_to_string(deployment.folder().join("printed")).unwrap();
    assert!(!printed.contains("withheld") && !printed.contains("APP_PASSWORD"), "{printed}");
    for start in [
        "PGHOST=given-host",
        "PGPASSWORD=given-password",
        "PGP_KEY=inherited",
        "AWS_ACCESS_KEY_ID=",
        "STEPWELL_IDEMPOTENCY_KEY=",
    ] {
        assert!(printed.lines().any(|line| line.starts_with(start)), "no {start} in {printed}");
    }
}
