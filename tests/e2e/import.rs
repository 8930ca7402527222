//! `stepwell import`, from what the real CDK synthesises, from templates, and from an account.

use serde_json::{Value, json};
use stepwell_harness::{Deployment, Server, Store, output_of, run, text};

use crate::definitions::{machine, pass};
use crate::{deployment, serving};

const CDK_APP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cdk/app.mjs");

async fn import(deployment: &Deployment, arguments: &[&str]) -> (Option<i32>, Value) {
    let finished = run(deployment.stepwell(&[&["import", "--json"], arguments].concat())).await;
    (finished.exit_code, serde_json::from_str(&finished.stdout).expect(&finished.stderr))
}

fn read(deployment: &Deployment, name: &str) -> String {
    std::fs::read_to_string(deployment.folder().join("imported").join(name)).expect(name)
}

fn names(items: &Value) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| text(&item["name"])).collect()
}

/// Fills in the bindings, and deploys.
async fn serve_imported(deployment: &Deployment) -> Server {
    let filled =
        read(deployment, "stepwell.toml").replace("http://127.0.0.1:9000", deployment.functions.url());
    deployment.write("stepwell.toml", filled);
    let server = deployment.start(&[]).await;
    let mut script = deployment.command(deployment.folder().join("imported/deploy.sh"));
    script.args(["--server", &server.api.url().await]);
    run(script).await.success();
    server
}

#[tokio::test]
async fn a_cdk_app_runs_after_its_import() {
    let deployment = deployment(Store::Sqlite).await;
    let mut synth = deployment.command("node");
    synth.args([CDK_APP, "cdk.out"]);
    run(synth).await.success();
    let (exit_code, report) = import(&deployment, &["."]).await;
    assert_eq!((exit_code, names(&report["machines"]).len()), (Some(0), 4), "{report:#}");
    let config = read(&deployment, "stepwell.toml");
    for phrase in ["[functions.Shop-pack]", "[connections.", "# [buckets.shop-exports]", "sqs, for "] {
        assert!(config.contains(phrase), "no {phrase} in:\n{config}");
    }

    let server = serve_imported(&deployment).await;
    let (api, orders) = (&server.api, "arn:aws:states:eu-west-1:111122223333:stateMachine:orders");
    let order = json!({"id": 7});
    assert_eq!(output_of(&api.closed(&api.start(orders, "one", &order).await).await), order);
    assert_eq!(deployment.functions.nth_call(1).await.path, "/Shop-pack");
    let tags = api.call("ListTagsForResource", json!({"resourceArn": orders})).await;
    assert_eq!(tags["tags"], json!([{"key": "team", "value": "pay ments"}]));

    let machines = api.list("ListStateMachines", json!({}), "stateMachines").await;
    let refunds = machines.iter().find(|machine| machine["type"] == "EXPRESS").unwrap();
    let request = json!({"stateMachineArn": refunds["stateMachineArn"], "input": r#"{"amount": 5}"#});
    assert_eq!(
        output_of(&api.call("StartSyncExecution", request).await),
        json!({"amount": -5, "currency": "EUR"})
    );
}

const TEMPLATE: &str = r#"
Parameters:
  Stage: {Type: String, Default: dev}
  Zones: {Type: CommaDelimitedList, Default: "a, b"}
Mappings:
  Stages: {dev: {Seconds: 3}, prod: {Seconds: 30}}
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: !Sub "jobs-${Stage}"}}
  FromFile:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: from-file
      DefinitionUri: flows/wait.asl.json
      DefinitionSubstitutions: {Seconds: !FindInMap [Stages, !Ref Stage, Seconds]}
  FromText:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      StateMachineName: !Join ["-", [text, !Select [1, !Ref Zones]]]
      DefinitionString: !Sub
        - '{"StartAt": "A", "States": {"A": {"Type": "Pass", "End": true, "Result": ["${Queue.Arn}", "${FromFile}", "${Kind}", "${!Kept}", "${Far}"]}}}'
        - {Kind: !If [IsProd, real, trial], Far: !ImportValue other-stack-url}
  OnlyInProd:
    Type: AWS::StepFunctions::StateMachine
    Condition: IsProd
    Properties: {Definition: {StartAt: A, States: {A: {Type: Succeed}}}}
"#;

#[tokio::test]
async fn a_templates_functions_are_worked_out_however_it_was_saved() {
    let savers: [fn(&str) -> String; 2] =
        [str::to_owned, |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];
    for save in savers {
        let deployment = deployment(Store::Sqlite).await;
        deployment.write("app/template.yaml", save(TEMPLATE));
        let waiting = "{\"StartAt\": \"A\",\n\"States\": {\"A\": {\"Type\": \"Wait\", \"Seconds\": ${Seconds}, \"End\": true}}}";
        deployment.write("app/flows/wait.asl.json", save(waiting));
        let (exit_code, report) = import(&deployment, &["app", "--deny-unresolved"]).await;
        assert_eq!(names(&report["machines"]), ["from-file", "text-b"], "{report:#}");
        assert_eq!((exit_code, names(&report["unresolved"])), (Some(1), vec!["other-stack-url".to_owned()]));

        let given = ["app", "--force", "-p", "Stage=prod", "-p", "other-stack-url=there"];
        assert_eq!(names(&import(&deployment, &given).await.1["machines"]).len(), 3);
        let state =
            |name| serde_json::from_str::<Value>(&read(&deployment, name)).unwrap()["States"]["A"].take();
        assert_eq!(state("from-file.asl.json")["Seconds"], 30);
        let arns =
            ["sqs:us-east-1:123456789012:jobs-prod", "states:us-east-1:123456789012:stateMachine:from-file"]
                .map(|rest| format!("arn:aws:{rest}"));
        assert_eq!(state("text-b.asl.json")["Result"], json!([arns[0], arns[1], "real", "${Kept}", "there"]));
    }
}

#[tokio::test]
async fn an_import_harms_no_file_and_names_what_it_cannot_take() {
    let deployment = deployment(Store::Sqlite).await;
    let resource = |properties| json!({"Type": "AWS::Serverless::StateMachine", "Properties": properties});
    let tags = json!({"note": "it's $(touch ran)"});
    let key = json!({"Type": "CUSTOMER_MANAGED_KMS_KEY", "KmsKeyId": "alias/orders"});
    let resources = json!({
        "Good": resource(json!({"Name": "good", "Definition": machine(&[("A", pass(1))]), "Tags": tags, "EncryptionConfiguration": key})),
        "Missing": resource(json!({"DefinitionUri": "absent.json"})),
        "Circular": resource(json!({"Name": {"Fn::GetAtt": ["Circular", "Name"]}, "Definition": {}})),
    });
    deployment.write("template.json", json!({"Resources": resources}).to_string());
    deployment.write("imported/good.asl.json", "mine");
    deployment.write("imported/stepwell.toml", "# mine");
    run(deployment.stepwell(&["import", "template.json"]))
        .await
        .assert_fails_saying(&["good.asl.json", "--force"]);
    assert_eq!(read(&deployment, "good.asl.json"), "mine");

    let (exit_code, report) = import(&deployment, &["template.json", "--force"]).await;
    assert_eq!(
        (exit_code, names(&report["failures"])),
        (Some(1), vec!["Missing".to_owned(), "Circular".to_owned()])
    );
    assert_eq!(report["notes"][0], "Good is imported without its EncryptionConfiguration");
    assert_eq!(read(&deployment, "stepwell.toml"), "# mine");
    let server = deployment.start(&[]).await;
    let mut script = deployment.command(deployment.folder().join("imported/deploy.sh"));
    script.args(["--server", &server.api.url().await]);
    run(script).await;
    assert!(!deployment.folder().join("ran").exists());

    for (content, phrase) in [("Resources: [", "template.yaml"), ("Resources: {}", "no state machines")] {
        deployment.write("template.yaml", content);
        run(deployment.stepwell(&["import", "template.yaml"])).await.assert_fails_saying(&[phrase]);
    }
}

/// Another Stepwell stands in for the account.
#[tokio::test]
async fn an_accounts_machines_keep_their_arns_types_and_roles() {
    let (_account, source) = serving(Store::Sqlite, &["--account", "000000000000"]).await;
    let definition = machine(&[("Work", crate::definitions::task("charge"))]);
    let arns = [
        source.api.create("slow", &definition).await,
        source.api.create_of_type("EXPRESS", "quick", &definition).await,
    ];
    let deployment = deployment(Store::Sqlite).await;
    let mut command = deployment.client("stepwell", &source).await;
    command.args(["import", "--aws"]);
    run(command).await.success();

    let copy = serve_imported(&deployment).await;
    for arn in arns {
        let describe = async |server: &Server| {
            let machine = server.api.call("DescribeStateMachine", json!({"stateMachineArn": arn})).await;
            json!([
                machine["type"],
                machine["roleArn"],
                serde_json::from_str::<Value>(&text(&machine["definition"])).unwrap()
            ])
        };
        assert_eq!(describe(&copy).await, describe(&source).await);
    }
}
