use crate::support::*;

const READER: &str = "ItemReader: {Resource: 'arn:aws:states:::s3:getObject', Arguments: {Bucket: b, Key: k},
    ReaderConfig: {InputType: JSON, MaxItems: 3}},";

fn of_each_kind(fields: &str) -> [String; 2] {
    ["STANDARD", "EXPRESS"].map(|kind| map(fields, &format!("Mode: DISTRIBUTED, ExecutionType: {kind}")))
}

#[test]
fn children_run_for_real_within_the_concurrency() {
    for map in of_each_kind("MaxConcurrency: 2, ItemSelector: '{% $states.context.Map.Item.Value * 10 %}',") {
        passes(
            &map,
            "input: [1, 2, 3], mocks: {Work: [{item: 0, return: x, after: 1s}, {echo: true, after: 1m}]},
            expect: {output: [x, 20, 30], elapsed: 61s, path: [A]}",
        );
        passes(&map, "input: [], expect: {output: []}");
    }
}

#[test]
fn a_readers_items_are_mocked_limited_and_batched() {
    for map in of_each_kind(&format!("{READER} ItemBatcher: {{MaxItemsPerBatch: 2}},")) {
        passes(
            &map,
            "mocks: {A: {items: [a, b, c, d]}, Work: {echo: true}},
            expect: {output: [{Items: [a, b]}, {Items: [c]}], states: {A: {arguments: {Bucket: b, Key: k}}}}",
        );
        passes(
            &map,
            "mocks: {A: {throw: States.ItemReaderFailed}}, expect: {error: States.ItemReaderFailed}",
        );
        passes(&map, "mocks: {A: {children: [{return: 1}, {return: 2}]}}, expect: {output: [1, 2]}");
        fails(&map, "mocks: {}", "Add `A: { items: [] }` under `mocks`");
    }
}

#[test]
fn failures_are_tolerated_up_to_the_threshold() {
    for map in of_each_kind("ToleratedFailureCount: 1, MaxConcurrency: 1,") {
        passes(
            &map,
            "input: [a, b], mocks: {Work: [{item: 0, throw: Bad}, {echo: true}]},
            expect: {outputContains: [{Status: FAILED, Error: Bad, Input: '\"a\"'}, b]}",
        );
        passes(
            &map,
            "input: [a, b, c], mocks: {Work: {throw: Bad}},
            expect: {error: States.ExceedToleratedFailureThreshold, states: {Work: {calls: 2}}}",
        );
    }
}

#[test]
fn a_redrive_runs_only_the_children_that_did_not_succeed() {
    for map in of_each_kind("MaxConcurrency: 1,") {
        passes(&map, "input: [a, b, c], redrives: 1, mocks: {Work: [{item: 1, throw: Bad}, {item: 1, return: B}, {echo: true}]},
            expect: {output: [a, B, c], states: {Work: {calls: 4}}}");
    }
}

#[test]
fn an_express_child_has_five_minutes() {
    let [standard, express] = of_each_kind("");
    let test = "input: [a], mocks: {Work: {echo: true, after: 1h}}";
    passes(&standard, test);
    passes(
        &express,
        &format!("{test}, expect: {{error: States.ExceedToleratedFailureThreshold, elapsed: 5m}}"),
    );
}

#[test]
fn a_failed_run_stops_standard_children_and_waits_for_express_ones() {
    let [standard, express] = of_each_kind("");
    let test = "input: [a, b], mocks: {Work: [{item: 0, throw: Bad, after: 1s}, {echo: true, after: 1m}]},
        expect: {error: States.ExceedToleratedFailureThreshold";
    passes(&standard, &format!("{test}, elapsed: 1s}}"));
    passes(&express, &format!("{test}, elapsed: 1m}}"));
}

#[test]
fn a_redrive_after_a_stop_runs_again_only_the_children_that_were_stopped() {
    let [standard, express] = of_each_kind("MaxConcurrency: 1,");
    let test = "input: [a, b, c], stop: {after: 90s}, redrives: 1, mocks: {Work: {echo: true, after: 1m}},
        expect: {output: [a, b, c]";
    passes(&standard, &format!("{test}, elapsed: 210s, states: {{Work: {{calls: 4}}}}}}"));
    passes(&express, &format!("{test}, elapsed: 3m, states: {{Work: {{calls: 3}}}}}}"));
}

#[test]
fn each_attempt_takes_its_own_reply() {
    for map in of_each_kind("") {
        for first in ["{throw: Bad, after: 1s}", "{children: [{throw: Bad}], after: 1s}"] {
            passes(
                &map,
                &format!(
                    "input: [a], redrives: 1, mocks: {{A: [{first}, {{run: true, after: 2s}}], Work: {{echo: true}}}},
                    expect: {{output: [a], elapsed: 3s}}"
                ),
            );
        }
        passes(
            &map,
            "input: [a, b], redrives: 2, expect: {output: [A, b], elapsed: 2s, states: {Work: {calls: 3}}},
            mocks: {A: [{run: true}, {throw: Bad}, {run: true, after: 1s}],
                Work: [{item: 0, throw: Bad, after: 1s}, {item: 0, return: A}, {echo: true}]}",
        );
        passes(
            &map,
            "input: [a], redrives: 1, mocks: {A: [{run: true}, {children: [{return: 1}, {return: 2}]}], Work: {throw: Bad}},
            expect: {output: [1, 2]}",
        );
    }
}

#[test]
fn a_run_of_several_pages_keeps_its_order() {
    let fields =
        "Items: '{% [1..2500] %}', MaxConcurrency: 1200, Output: '{% $states.result = [1..2500] %}',";
    for map in of_each_kind(fields) {
        passes(&map, "mocks: {Work: {echo: true, after: 1s}}, expect: {output: true, elapsed: 3s}");
    }
}

#[test]
fn a_writer_gives_the_manifests_place() {
    let fields = r"ResultWriter: {Resource: 'arn:aws:states:::s3:putObject', Arguments: {Bucket: b, Prefix: out/}},
        Output: '{% $states.result.ResultWriterDetails.[Bucket, $replace(Key, /[-0-9a-f]{36}/, ''RUN'')] %}',";
    for map in of_each_kind(fields) {
        passes(
            &map,
            "input: [a], redrives: 1, mocks: {Work: [{throw: Bad}, {echo: true}]},
            expect: {output: [b, out/RUN/Redrive-1/manifest.json]}",
        );
    }
}
