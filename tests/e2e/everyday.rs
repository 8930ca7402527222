//! The commands that work against a server, beyond what their guide shows.

use serde_json::{Value, json};
use stepwell_harness::{Deployment, Finished, Server, Store, run};

use crate::definitions::{chain, machine, pass, task, with};
use crate::{deployment, serving};

pub async fn stepwell(deployment: &Deployment, server: &Server, arguments: &[&str]) -> Finished {
    let mut command = deployment.stepwell(arguments);
    command.env("STEPWELL_SERVER", server.api.url().await);
    run(command).await
}

#[tokio::test]
async fn deploy_says_what_changed_and_refuses_a_broken_file() {
    let (deployment, server) = serving(Store::Sqlite, &[]).await;
    for (output, expected) in [(1, "created"), (1, "unchanged"), (2, "updated")] {
        deployment.write("m.asl.json", format!("\u{feff}{:#}\r\n", machine(&[("A", pass(output))])));
        let printed = stepwell(&deployment, &server, &["deploy", "m.asl.json", "--json"]).await.success();
        assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["change"], expected);
    }
    deployment
        .write("m.asl.json", json!({"StartAt": "Absent", "States": {"A": {"Type": "Succeed"}}}).to_string());
    stepwell(&deployment, &server, &["deploy", "m.asl.json"]).await.assert_fails_saying(&["Absent"]);
    assert_eq!(stepwell(&deployment, &server, &["start", "m", "--follow"]).await.success(), "2\n");

    deployment.write("quick.json", machine(&[("A", pass(3))]).to_string());
    stepwell(&deployment, &server, &["deploy", "quick.json", "--express"]).await.success();
    assert_eq!(stepwell(&deployment, &server, &["start", "quick", "--follow"]).await.success(), "3\n");
}

#[tokio::test]
async fn a_history_shows_branches_attempts_and_redrives_and_no_control_characters() {
    let (deployment, server) = serving(Store::Sqlite, &["--wait-time-scale", "0"]).await;
    let retrying = json!({"Retry": [{"ErrorEquals": ["States.ALL"], "MaxAttempts": 1}]});
    let branches = [chain(&[("Pack", pass(1))]), chain(&[("Charge", with(task("work"), retrying))])];
    let api = &server.api;
    let machine_arn =
        api.create("m", &machine(&[("Both", json!({"Type": "Parallel", "Branches": branches}))])).await;
    api.closed(&api.start(&machine_arn, "one", &json!({"fail": "Declined\u{1b}[2J"})).await).await;
    let redriven = stepwell(&deployment, &server, &["redrive", "m/one", "--follow"]).await;
    assert_eq!(redriven.exit_code, Some(1));

    let tree = stepwell(&deployment, &server, &["history", "m/one"]).await.success();
    for phrase in [
        "m/one  failed",
        "Both  Parallel  failed",
        "Pack  Pass  succeeded",
        "Charge  Task  failed",
        "redrive 1",
    ] {
        assert!(tree.contains(phrase), "no {phrase:?} in:\n{tree}");
    }
    assert_eq!(tree.matches("attempt ").count(), 4, "{tree}");
    let search = stepwell(&deployment, &server, &["search"]).await.success();
    assert!(![tree, search, redriven.stderr].concat().contains('\u{1b}'));
}

#[tokio::test]
async fn lists_go_past_a_page_and_are_json_on_request() {
    let (deployment, server) = serving(Store::Sqlite, &[]).await;
    let machine_arn = server.api.create("m", &machine(&[("A", pass(1))])).await;
    for number in 0..60 {
        server.api.start(&machine_arn, &format!("n{number}"), &json!({})).await;
    }
    for (flags, count) in [(&[][..], 50), (&["--limit", "7"], 7), (&["--all"], 60)] {
        let listed = stepwell(&deployment, &server, &[&["list", "m", "--json"], flags].concat()).await;
        assert_eq!(listed.stderr.contains("--all"), count < 60);
        assert_eq!(serde_json::from_str::<Vec<Value>>(&listed.success()).unwrap().len(), count);
    }
    assert!(stepwell(&deployment, &server, &["status"]).await.success().contains("alive"));
    assert_eq!(
        stepwell(&deployment, &server, &["quarantine", "list", "--json"]).await.success().trim(),
        "[]"
    );
}

#[tokio::test]
async fn each_kind_of_trouble_has_its_exit_code() {
    let deployment = deployment(Store::Sqlite).await;
    deployment.write("all.json", r#"{"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}}"#);
    deployment.write(
        "stepwell.toml",
        "[[principals]]\nname = 'a'\naccess_key_id = 'test'\nsecret_access_key = 'test'\npolicy = 'all.json'",
    );
    let server = deployment.start(&[]).await;
    assert_eq!(stepwell(&deployment, &server, &["describe", "absent"]).await.exit_code, Some(5));
    assert_eq!(stepwell(&deployment, &server, &["search", "--since", "soon"]).await.exit_code, Some(2));

    let mut stranger = deployment.stepwell(&["list", "--server", &server.api.url().await]);
    stranger.env("STEPWELL_TOKEN", "wrong");
    assert_eq!(run(stranger).await.exit_code, Some(4));
    deployment.functions.set_down(true);
    assert_eq!(
        run(deployment.stepwell(&["list", "--server", deployment.functions.url()])).await.exit_code,
        Some(3)
    );
}

#[tokio::test]
async fn completions_and_help_need_no_server_and_no_valid_configuration() {
    let deployment = deployment(Store::Sqlite).await;
    for shell in ["bash", "zsh", "fish"] {
        assert!(run(deployment.stepwell(&["completions", shell])).await.success().contains("name-prefix"));
    }
    deployment.write("stepwell.toml", "listen = ");
    assert!(run(deployment.stepwell(&["dev", "--help"])).await.success().contains("--listen"));
}

#[tokio::test]
async fn a_history_blames_the_state_whose_failure_has_no_event() {
    let (deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let misplacing = |state| chain(&[("Guilty", with(state, json!({"ResultPath": "$.a"})))]);
    let cases = [json!({"Type": "Pass"}), task("work")].map(misplacing);
    let error = "States.ReferencePathConflict";
    for (index, branch) in cases.into_iter().enumerate() {
        let both = json!({
            "Type": "Parallel", "Branches": [chain(&[("Bystander", json!({"Type": "Wait", "Seconds": 600}))]), branch],
            "Catch": [{"ErrorEquals": ["States.ALL"], "Next": "Then"}],
        });
        let definition = chain(&[("Both", both), ("Then", json!({"Type": "Pass"}))]);
        api.closed(
            &api.start(&api.create(&format!("m{index}"), &definition).await, "one", &json!([1])).await,
        )
        .await;
        let tree = stepwell(&deployment, &server, &["history", &format!("m{index}/one")]).await.success();
        for words in
            [["Both", "caught", error], ["Guilty", "failed", error], ["Bystander", "Wait", "aborted"]]
        {
            assert!(
                tree.lines().any(|line| words.iter().all(|word| line.contains(word))),
                "{words:?}\n{tree}"
            );
        }
    }
}

#[tokio::test]
async fn an_input_file_may_be_as_large_as_the_payload_limit() {
    let limit = ["--max-payload-bytes", "4194304"];
    let (deployment, server) = serving(Store::Sqlite, &limit).await;
    let definition = machine(&[("Measure", pass("{% $length($states.input) %}"))]);
    server.api.create("m", &definition).await;
    deployment.write("m.json", definition.to_string());
    deployment.write("large.json", json!("x".repeat(2_000_000)).to_string());
    deployment.write(
        "m.test.yaml",
        "definition: m.json\ntests: [{name: large, inputFile: large.json, expect: {output: 2000000}}]",
    );
    for command in [&["start", "m", "--follow"][..], &["run", "m.json", limit[0], limit[1]]] {
        let arguments = [command, &["--input-file", "large.json"]].concat();
        assert_eq!(stepwell(&deployment, &server, &arguments).await.success(), "2000000\n");
    }
    stepwell(&deployment, &server, &["test", limit[0], limit[1]]).await.success();
    assert_eq!(stepwell(&deployment, &server, &["test", "--record", "m/absent"]).await.exit_code, Some(5));
}

#[tokio::test]
async fn deploy_can_be_held_to_a_revision() {
    let (deployment, server) = serving(Store::Sqlite, &[]).await;
    let url = server.api.url().await;
    let deploy = async |output: u32, flags: &[&str]| {
        deployment.write("m.json", machine(&[("A", pass(output))]).to_string());
        run(deployment.stepwell(&[&["deploy", "m.json", "--server", &url], flags].concat())).await
    };
    let if_first = ["--if-revision", "INITIAL"];
    assert_eq!(deploy(1, &if_first).await.exit_code, Some(5));
    deploy(1, &[]).await.success();
    deploy(2, &if_first).await.success();
    deploy(3, &if_first).await.assert_fails_saying(&["INITIAL"]);
    assert!(deploy(2, &[]).await.success().contains("unchanged"));
}
