use serde_json::{Value, json};

use crate::{chain, chain_named, codes, pass, task, warnings, with};

fn reading(path: &str) -> Value {
    pass(json!({"Parameters": {"read.$": path}}))
}

fn invoke(fields: Value) -> Value {
    with(
        task(json!({"Resource": "arn:aws:states:::lambda:invoke", "Parameters": {"FunctionName": "work"}})),
        fields,
    )
}

fn known() -> Value {
    pass(json!({"Result": {"order": {"id": 1}, "items": [{"sku": "a"}]}}))
}

#[test]
fn a_warning_names_the_state_that_lost_the_data_and_the_fix() {
    let [warning] = warnings(&chain(&[known(), invoke(json!({})), pass(json!({})), reading("$.order.id")]))
        .try_into()
        .unwrap();
    assert_eq!(
        (warning.code, warning.location.as_deref()),
        ("PATH_NEVER_MATCHES", Some("/States/S3/Parameters/read.$"))
    );
    assert!(warning.message.contains("state 'S1' has no ResultPath"), "{}", warning.message);
    assert!(warning.help.unwrap().contains("give state 'S1' a ResultPath"));
}

#[test]
fn shapes_are_followed_through_each_kind_of_state() {
    let map = |path| json!({"Type": "Map", "MaxConcurrency": 1, "ItemsPath": "$.items", "ItemProcessor": chain_named("I", &[reading(path)])});
    let parallel = json!({"Type": "Parallel", "Branches": [chain_named("B", &[pass(json!({}))])]});
    let caught = |result_path: Value| {
        json!({"Type": "Parallel", "Branches": [chain_named("B", &[task(json!({}))])], "Next": "S3",
               "Catch": [{"ErrorEquals": ["States.ALL"], "ResultPath": result_path, "Next": "S2"}]})
    };
    let jsonata = |output: &str| pass(json!({"QueryLanguage": "JSONata", "Output": output}));
    let cases = [
        (vec![invoke(json!({"ResultPath": "$.reply"})), reading("$.order.id")], false),
        (vec![invoke(json!({"ResultPath": null})), reading("$.reply")], true),
        (vec![invoke(json!({})), reading("$.Payload.anything")], false),
        (vec![task(json!({})), reading("$.order.id")], false),
        (vec![task(json!({"ResultSelector": {"a.$": "$.a"}})), reading("$.b")], true),
        (vec![pass(json!({"OutputPath": "$.order"})), reading("$.order")], true),
        (vec![map("$.sku")], false),
        (vec![map("$.order")], true),
        (vec![parallel.clone(), reading("$[0].order")], false),
        (vec![parallel, reading("$.order")], true),
        (vec![caught(json!("$.error")), reading("$.order"), pass(json!({}))], false),
        (vec![caught(json!("$")), reading("$.order"), pass(json!({}))], true),
        (vec![jsonata("{% $states.input.order.id %}")], false),
        (vec![jsonata("{% $states.input.ordr %}")], true),
        (vec![jsonata("{% $exists($states.input.ordr) %}")], false),
    ];
    for (states, is_lost) in cases {
        let definition = chain(&[vec![known()], states].concat());
        assert_eq!(codes(&definition), ["PATH_NEVER_MATCHES"][..is_lost.into()], "{definition}");
    }
}

#[test]
fn one_route_that_has_the_data_is_enough() {
    let choice = json!({"Type": "Choice", "Choices": [{"Variable": "$.skip", "IsPresent": true, "Next": "S2"}], "Default": "S1"});
    assert_eq!(codes(&chain(&[choice, pass(json!({"Result": {}})), reading("$.order")])), [""; 0]);
}

#[test]
fn a_variable_must_be_assigned_earlier_and_in_scope() {
    let assigning = || pass(json!({"Assign": {"total": 1}}));
    let branch = |state| json!({"Type": "Parallel", "Branches": [chain_named("B", &[state])]});
    let cases = [
        (vec![assigning(), reading("$total")], false),
        (vec![assigning(), branch(reading("$total"))], false),
        (vec![reading("$total"), assigning()], true),
        (vec![with(assigning(), reading("$total"))], true),
        (vec![branch(assigning()), pass(json!({"InputPath": "$total"}))], true),
        (vec![assigning(), pass(json!({"QueryLanguage": "JSONata", "Output": "{% $totl + 1 %}"}))], true),
    ];
    for (states, is_unassigned) in cases {
        assert_eq!(codes(&chain(&states)), ["UNASSIGNED_VARIABLE"][..is_unassigned.into()], "{states:?}");
    }
}
