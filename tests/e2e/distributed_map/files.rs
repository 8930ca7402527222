//! Items from buckets, and results to them.

use std::fs;

use serde_json::{Value, json};
use stepwell_harness::{Moto, Store, output_of, run, text};

use super::{
    KINDS, bind_bucket, csv_reader, each, exported, map_run_arn, map_state, pass, read_json, start, work,
    writer,
};
use crate::definitions::with;
use crate::deployment;

on_both_stores!(each_attempt_writes_its_own_folder, a_key_cannot_leave_the_folder);

/// The second child fails until it has been redriven, and the third has not started by then.
async fn each_attempt_writes_its_own_folder(store: Store) {
    let deployment = deployment(store).await;
    bind_bucket(&deployment, "n\n1\n2\n3\n");
    let server = deployment.start(&[]).await;
    let api = &server.api;
    let arguments = "{% $states.input.n = '2' and $states.context.Execution.RedriveCount = 0 ? {'fail': 'Bad'} : [$states.input.n, 0] %}";
    let child = with(work(), json!({"QueryLanguage": "JSONata", "Arguments": arguments}));
    for (kind, transformation) in KINDS.into_iter().zip(["NONE", "FLATTEN"]) {
        let fields = json!({"MaxConcurrency": 1, "ItemReader": csv_reader("rows.csv"), "ResultWriter": writer("out", transformation, "JSON")});
        let execution = start(api, kind, map_state(kind, child.clone(), fields), json!({})).await;
        assert_eq!(api.closed(&execution).await["error"], "States.ExceedToleratedFailureThreshold");
        let run = map_run_arn(api, &execution).await;
        let folder = format!("out/{}", run.rsplit(':').next().unwrap());
        let first = read_json(&deployment, &format!("{folder}/manifest.json"));
        assert_eq!((&first["DestinationBucket"], &first["MapRunArn"]), (&json!("files"), &json!(run)));
        let [failed, pending] = ["FAILED", "PENDING"].map(|group| exported(&deployment, &first, group));
        assert_eq!(
            (each(&failed, "Error"), each(&pending, "Input")),
            (json!(["Bad"]), json!([r#"{"n":"3"}"#]))
        );

        // A redrive goes on with the items that it has.
        deployment.write("files/rows.csv", "n\n9\n");
        api.call("RedriveExecution", json!({"executionArn": execution})).await;
        let key = format!("{folder}/Redrive-1/manifest.json");
        assert_eq!(
            output_of(&api.closed(&execution).await),
            json!({"MapRunArn": run, "ResultWriterDetails": {"Bucket": "files", "Key": key}})
        );
        let second = read_json(&deployment, &key);
        let files = &second["ResultFiles"];
        assert_eq!(
            json!([each(files["SUCCEEDED"].as_array().unwrap(), "Key"), files["FAILED"], files["PENDING"]]),
            json!([
                [format!("{folder}/SUCCEEDED_0.json"), format!("{folder}/Redrive-1/SUCCEEDED_0.json")],
                [],
                []
            ])
        );
        let succeeded = exported(&deployment, &second, "SUCCEEDED");
        if transformation == "NONE" {
            assert_eq!(each(&succeeded, "Output"), json!([r#"["1",0]"#, r#"["2",0]"#, r#"["3",0]"#]));
        } else {
            assert_eq!(json!(succeeded), json!(["1", 0, "2", 0, "3", 0]));
        }
        deployment.write("files/rows.csv", "n\n1\n2\n3\n");
    }
}

async fn a_key_cannot_leave_the_folder(store: Store) {
    let deployment = deployment(store).await;
    bind_bucket(&deployment, "n\n1\n");
    deployment.write("private/rows.csv", "n\nsecret\n");
    std::os::unix::fs::symlink("../private", deployment.folder().join("files/link")).unwrap();
    let server = deployment.start(&[]).await;
    for (name, way_out) in [("dots", "../private"), ("link", "link")] {
        let reading = json!({"ItemReader": csv_reader(&format!("{way_out}/rows.csv"))});
        let writing = json!({"ResultWriter": writer(way_out, "NONE", "JSON")});
        for (fields, error) in [(reading, "ItemReaderFailed"), (writing, "ResultWriterFailed")] {
            let map = map_state("EXPRESS", pass(), fields);
            let execution = start(&server.api, &format!("{name}-{error}"), map, json!([1])).await;
            assert_eq!(server.api.closed(&execution).await["error"], format!("States.{error}"));
        }
    }
    assert_eq!(fs::read_dir(deployment.folder().join("private")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_redrive_gets_past_a_damaged_file_and_a_failed_writer() {
    let deployment = deployment(Store::Sqlite).await;
    bind_bucket(&deployment, "n\n1\n\"2\n");
    deployment.write("files/out", "a file, where a folder is needed");
    let server = deployment.start(&[]).await;
    let api = &server.api;
    let fields =
        json!({"ItemReader": csv_reader("rows.csv"), "ResultWriter": writer("out", "COMPACT", "JSONL")});
    let execution = start(api, "mended", map_state("EXPRESS", work(), fields), json!({})).await;
    let cause = "Cannot read s3://files/rows.csv: the quote that opens on line 3 is never closed.";
    let closed = api.closed(&execution).await;
    assert_eq!([&closed["error"], &closed["cause"]], ["States.ItemReaderFailed", cause]);

    deployment.write("files/rows.csv", "n\n1\n2\n");
    api.call("RedriveExecution", json!({"executionArn": execution})).await;
    assert_eq!(api.closed(&execution).await["error"], "States.ResultWriterFailed");

    fs::remove_file(deployment.folder().join("files/out")).unwrap();
    api.call("RedriveExecution", json!({"executionArn": execution})).await;
    let key = text(&output_of(&api.closed(&execution).await)["ResultWriterDetails"]["Key"]);
    let succeeded = exported(&deployment, &read_json(&deployment, &key), "SUCCEEDED");
    assert_eq!((each(&succeeded, "n"), deployment.functions.call_count()), (json!(["1", "2"]), 2));
}

#[tokio::test]
async fn test_state_reads_its_data_as_the_reader_would() {
    let (_deployment, server) = crate::serving(Store::Sqlite, &[]).await;
    let fields =
        json!({"ItemReader": csv_reader("rows.csv"), "ItemSelector": {"n.$": "$$.Map.Item.Value.n"}});
    let request = |data: &str| {
        json!({
            "definition": map_state("EXPRESS", pass(), fields.clone()).to_string(),
            "inspectionLevel": "DEBUG", "mock": {"result": "[1, 2]"}, "stateConfiguration": {"mapItemReaderData": data},
        })
    };
    let tested = server.api.call("TestState", request("m,n\na,b\nc,d\n")).await;
    assert_eq!(tested["inspectionData"]["afterItemSelector"], r#"[{"n":"b"},{"n":"d"}]"#, "{tested}");
    assert_eq!(server.api.refusal("TestState", request("n\n\"")).await, "ValidationException");
    let saved = server.api.call("TestState", request("m;n\na;b\nc;d\n")).await;
    assert_eq!(saved["inspectionData"], tested["inspectionData"]);
    assert_eq!(server.api.refusal("TestState", request("Report\nm,n\na,b\n")).await, "ValidationException");
}

#[tokio::test]
async fn a_spreadsheet_is_read_rightly_or_fails_before_any_child_starts() {
    let deployment = deployment(Store::Sqlite).await;
    bind_bucket(&deployment, "sep=;\r\nn;price\r\n1;2,50\r\n");
    deployment.write("files/titled.csv", "Prices,\nn,price\n1,2.50\n");
    let server = deployment.start(&[]).await;
    let outcome = async |name: &str| {
        let map = map_state("EXPRESS", work(), json!({"ItemReader": csv_reader(&format!("{name}.csv"))}));
        server.api.closed(&start(&server.api, name, map, json!({})).await).await
    };
    let titled = outcome("titled").await;
    assert_eq!((&titled["error"], deployment.functions.call_count()), (&json!("States.ItemReaderFailed"), 0));
    assert!(text(&titled["cause"]).contains("s3://files/titled.csv: line 1 has one cell"), "{titled}");
    assert_eq!(output_of(&outcome("rows").await), json!([{"n": "1", "price": "2,50"}]));
}

#[tokio::test]
async fn a_bad_binding_is_refused_at_the_start() {
    let deployment = deployment(Store::Sqlite).await;
    deployment.write("stepwell.toml", "[buckets.files]\nurl = 'ftp://files'");
    run(deployment.node(&[])).await.assert_fails_saying(&["[buckets.files]", "file:///FOLDER"]);
}

/// The results are large enough for a multipart upload, and are read back through a binding.
#[tokio::test]
async fn sources_and_results_can_be_on_s3() {
    let deployment = deployment(Store::Sqlite).await;
    deployment.write("stepwell.toml", "[buckets.results]\nurl = 's3://files/out'");
    let moto = Moto::start(&deployment).await;
    let server = moto.start_server(&deployment, &[]).await;
    let api = &server.api;
    let rows = |range: std::ops::Range<u32>| range.fold("n\n".to_owned(), |text, n| format!("{text}{n}\n"));
    moto.put_s3("files", String::new()).await;
    moto.put_s3("files/in/", String::new()).await;
    moto.put_s3("files/in/a%20b%2Bż%25.csv", rows(0..10)).await;
    moto.put_s3("files/in/b.csv", rows(10..30)).await;
    let map = async |name: &str, fields: Value| {
        let input = json!({"padding": "x".repeat(200_000)});
        api.closed(&start(api, name, map_state("EXPRESS", pass(), fields), input).await).await
    };
    let listing = |bucket: &str, prefix: &str, config: Value| json!({"Resource": "arn:aws:states:::s3:listObjectsV2", "Parameters": {"Bucket": bucket, "Prefix": prefix}, "ReaderConfig": config});
    let flattened = |input_type: &str| json!({"InputType": input_type, "Transformation": "LOAD_AND_FLATTEN"});

    let listed = output_of(&map("list", json!({"ItemReader": listing("files", "in", json!({}))})).await);
    assert_eq!(each(listed.as_array().unwrap(), "Key"), json!(["in/", "in/a b+ż%.csv", "in/b.csv"]));
    assert!(listed[1]["LastModified"].as_i64() > Some(1_700_000_000) && listed[1]["Etag"] != "", "{listed}");

    let fields = json!({
        "ItemReader": listing("files", "in/", flattened("CSV")),
        "ItemSelector": {"n.$": "$$.Map.Item.Value.n", "padding.$": "$.padding"},
        "ResultWriter": writer("out", "COMPACT", "JSONL"),
    });
    let key = text(&output_of(&map("write", fields).await)["ResultWriterDetails"]["Key"]);
    let prefix = key.strip_prefix("out/").unwrap().replace("manifest.json", "SUCCEEDED");
    let fields = json!({"ItemReader": listing("results", &prefix, flattened("JSONL")), "ItemSelector": {"n.$": "$$.Map.Item.Value.n"}});
    let expected: Value = (0..30).map(|n| json!({"n": n.to_string()})).collect();
    assert_eq!(output_of(&map("read", fields).await), expected);

    let mut owned = csv_reader("in/b.csv");
    owned["Parameters"]["ExpectedBucketOwner"] = "123456789012".into();
    assert_eq!(output_of(&map("owned", json!({"ItemReader": owned})).await)[0]["n"], "10");

    let missing = map("missing", json!({"ItemReader": csv_reader("none.csv")})).await;
    assert_eq!(missing["error"], "States.ItemReaderFailed");
    assert!(text(&missing["cause"]).contains("s3://files/none.csv"), "{missing}");
}
