use std::sync::Arc;

use serde_json::json;
use stepwell_asl::QueryErrorKind;
use stepwell_json::Value;

use crate::support::{World, evaluate, jsonata, pass};

fn world() -> World {
    World::with_input(&json!({"n": 2, "list": [1]}).into())
}

#[test]
fn a_payload_template_evaluates_suffixed_keys_at_any_depth() {
    let parameters = json!({
        "z.$": "$.n", "plain": "{% 1 %}",
        "deep": [{"run.$": "$$.Execution.Name"}, {"sum.$": "States.MathAdd($.n, $order.id)"}, "$.n"]
    });
    assert_eq!(
        evaluate(pass(json!({"Parameters": parameters})), &mut world()).unwrap().to_string(),
        r#"{"plain":"{% 1 %}","deep":[{"run":"run-1"},{"sum":9},"$.n"],"z":2}"#
    );
}

#[test]
fn computed_keys_come_last_in_the_order_of_a_java_hash_map() {
    // A letter's hash is its code, so `a` and `q` share one of 16 buckets, but not one of 32.
    for (written, listed) in [("zma", "azm"), ("qbap", "pqab"), ("pqabcdefghijk", "abcdefghijkpq")] {
        let members = written.chars().map(|key| (format!("{key}.$"), json!("$.n")));
        let parameters: serde_json::Value = members.chain([("_".to_owned(), json!(0))]).collect();
        let output = evaluate(pass(json!({"Parameters": parameters})), &mut world()).unwrap();
        let keys: String = output.as_object().unwrap().keys().map(|key| &**key).collect();
        assert_eq!(keys, format!("_{listed}"));
    }
}

#[test]
fn parameters_may_be_an_array_or_a_scalar() {
    for (parameters, expected) in [(json!([{"n.$": "$.n"}, 1]), json!([{"n": 2}, 1])), (json!(7), json!(7))] {
        assert_eq!(evaluate(pass(json!({"Parameters": parameters})), &mut world()), Ok(expected.into()));
    }
}

#[test]
fn a_payload_template_shares_its_input_and_leaves_the_context_unbuilt() {
    let mut world = world();
    let output = evaluate(pass(json!({"Parameters": {"list.$": "$.list"}})), &mut world).unwrap();
    let (Some(Value::Array(before)), Some(Value::Array(after))) =
        (world.input.get("list"), output.get("list"))
    else {
        panic!("{output}");
    };
    assert!(Arc::ptr_eq(before, after));
    assert_eq!(world.context_reads, 0);
}

#[test]
fn a_miss_names_the_field_and_shows_the_input() {
    let error = evaluate(pass(json!({"Parameters": {"a": {"b.$": "$.gone"}}})), &mut world()).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"The JSONPath '$.gone' specified for the field 'b.$' could not be found in the input '{"n":2,"list":[1]}'"#
    );
}

#[test]
fn jsonata_is_evaluated_only_between_delimiters() {
    let output = json!({"a.$": "$.n", "b": ["{% $states.input.n + $order.id %}", " {% 1 %} "]});
    assert_eq!(
        evaluate(jsonata(pass(json!({"Output": output}))), &mut world()),
        Ok(json!({"a.$": "$.n", "b": [9, " {% 1 %} "]}).into())
    );
}

#[test]
fn a_jsonata_failure_names_its_expression_and_field() {
    for (expression, ending) in [
        ("$states.input.gone", "returned nothing (undefined)."),
        ("function() { 1 }", "returned an unsupported result type."),
        ("'a' + 1", "threw an error during evaluation. T2001: "),
    ] {
        let state = jsonata(pass(json!({"Output": {"a": [0, format!("{{% {expression} %}}")]}})));
        let error = evaluate(state, &mut world()).unwrap_err();
        assert_eq!(error.kind, QueryErrorKind::Evaluation { location: "Output/a[1]".into() });
        let expected =
            format!("The JSONata expression '{expression}' specified for the field 'Output/a[1]' {ending}");
        assert!(error.cause.starts_with(&expected), "{error}");
    }
}
