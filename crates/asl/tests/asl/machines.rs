//! What valid definitions compile to.

use serde_json::json;
use stepwell_asl::{
    Dynamic, Flow, InputType, MachineType, ResultTransformation, StateKind, Wait, compile_state,
};

use crate::support::{FUNCTION, block, distributed_map, jsonata, machine, pass, task};

#[test]
fn links_states_and_fills_in_defaults() {
    let machine = machine(&json!({"StartAt": "Both", "TimeoutSeconds": 60, "States": {
        "Rest": {"Type": "Wait", "Timestamp": "1970-01-01T00:00:02Z", "End": true},
        "Both": {
            "Type": "Parallel", "Branches": [block("Charge", task(json!({})))], "InputPath": null, "Next": "Rest",
            "Retry": [{"ErrorEquals": ["Busy"]}], "Catch": [{"ErrorEquals": ["States.ALL"], "Next": "Rest"}]
        }
    }}));
    assert_eq!(machine.timeout_seconds, Some(60));
    assert_eq!(machine.resources().map(|resource| &resource.arn).collect::<Vec<_>>(), [FUNCTION]);

    let (both, rest) = (&machine[machine.root.start], machine.find("Rest").unwrap());
    assert_eq!((both.next, both.catchers[0].next, rest.next), (Some(rest.id), rest.id, None));
    assert!(matches!(rest.kind, StateKind::Wait(Wait::Timestamp(Dynamic::Constant(2000)))));
    assert!(
        matches!(&both.kind, StateKind::Parallel { branches } if &*machine[branches[0].start].name == "Charge")
    );
    let retrier = &both.retriers[0];
    assert_eq!((retrier.interval_seconds, retrier.max_attempts, retrier.backoff_rate), (1, 3, 2.0));
    let Flow::JsonPath(flow) = &both.flow else { panic!() };
    assert!(flow.input_path.is_none() && flow.output_path.as_ref().unwrap().is_identity());
}

#[test]
fn a_nested_state_speaks_the_machines_language() {
    let parallel = json!({"Type": "Parallel", "Branches": [block("Inner", pass(json!({})))], "End": true});
    let machine = machine(&block("Outer", jsonata(parallel)));
    assert!(matches!(machine.find("Outer").unwrap().flow, Flow::Jsonata(_)));
    assert!(matches!(machine.find("Inner").unwrap().flow, Flow::JsonPath(_)));
}

#[test]
fn models_a_distributed_map() {
    let machine = machine(&block(
        "Fan",
        distributed_map(json!({
            "Label": "fan",
            "ItemReader": {"Resource": "arn:aws:states:::s3:getObject", "Parameters": {"Bucket": "b", "Key.$": "$.key"},
                "ReaderConfig": {"InputType": "CSV", "CSVHeaderLocation": "GIVEN", "CSVHeaders": ["id"], "CSVDelimiter": "TAB"}},
            "ItemBatcher": {"MaxItemsPerBatchPath": "$.size"},
            "ResultWriter": {"WriterConfig": {"OutputType": "JSONL"}}
        })),
    ));
    let StateKind::Map(map) = &machine[machine.root.start].kind else { panic!() };
    let distributed = map.distributed.as_ref().unwrap();
    assert_eq!(
        (distributed.execution_type, distributed.label.as_deref()),
        (MachineType::Express, Some("fan"))
    );
    let reader = distributed.item_reader.as_ref().unwrap();
    assert_eq!((reader.input_type, reader.csv_delimiter), (Some(InputType::Csv), Some(b'\t')));
    assert_eq!(reader.csv_headers, Some(vec!["id".to_owned()]));
    assert!(matches!(distributed.item_batcher.as_ref().unwrap().max_items_per_batch, Some(Dynamic::Path(_))));
    let writer = distributed.result_writer.as_ref().unwrap();
    assert!(
        writer.export.is_none()
            && writer.json_lines
            && writer.transformation == ResultTransformation::Compact
    );
}

#[test]
fn lists_the_variables_that_each_state_reads() {
    let inner = jsonata(pass(json!({"Output": "{% ($local := $rate; $count($local) + $states.input) %}"})));
    let machine = machine(&block(
        "Outer",
        json!({
            "Type": "Parallel", "Branches": [block("Inner", inner), block("Quiet", pass(json!({"Result": "$text"})))],
            "InputPath": "$order.lines", "Assign": {"sum.$": "States.MathAdd($order.id, $tax)"}, "End": true
        }),
    ));
    assert_eq!(
        json!(machine.variable_references()),
        json!([["Outer", ["order", "tax"]], ["Inner", ["rate"]]])
    );
}

#[test]
fn a_lone_state_may_lead_anywhere() {
    let machine = compile_state(r#"{"Type": "Pass", "Next": "Elsewhere"}"#, "Tested", &stepwell_asl::AnyTask)
        .machine
        .unwrap();
    let state = machine.find("Tested").unwrap();
    assert_eq!((state.id, &*state.name), (machine.root.start, "Tested"));
    assert_eq!(&*machine[state.next.unwrap()].name, "Elsewhere");

    let wrong =
        compile_state(r#"{"Type": "Wait", "Seconds": -1, "End": true}"#, "Tested", &stepwell_asl::AnyTask);
    assert_eq!(wrong.diagnostics[0].location.as_deref(), Some("/States/Tested/Seconds"));
}
