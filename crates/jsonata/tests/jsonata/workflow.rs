use std::sync::Arc;

use stepwell_json::Value;
use stepwell_jsonata::Budget;

use crate::{Workflow, check};

#[test]
fn states_and_variables() {
    check(
        r#"
        $states.input.text & $states.context.State.Name ==> "helloS"
        [$states.input.list, $states.input[text = "hello"].list[0]] ==> [5,5]
        $keys($states) ==> ["input","context"]
        $states.result ==> undefined
        ($states := {"input": 1}; $states.input) ==> 1
        [$count, $count([1])] ==> [7,1]
        [$, $$, name] ==> []
        "#,
    );
}

#[test]
fn numbers_keep_their_digits() {
    check(
        r#"
        [$long, $longer, 9007199254740995, $max([1, $long])] ==> [9007199254740993,123456789012345678901234567890,9007199254740995,9007199254740993]
        [$long = 9007199254740992, $long > 9007199254740992, $longer > 1.2e29, $longer < 1.3e29] ==> [false,true,true,true]
        $string($long) ==> "9007199254740993"
        [$string($power(2, 63)), $string(-4e20)] ==> ["9223372036854776000","-400000000000000000000"]
        [1.5 * 2, 1e3, 1e20] ==> [3,1000,100000000000000000000]
        $parse("1e999") + 1 ==> D1001
        "#,
    );
}

#[test]
fn a_large_input_is_shared_and_costs_nothing() {
    let large = Arc::new(vec![Value::Null; 500_000]);
    let mut workflow = Workflow::new();
    workflow.states = Value::object([("input", Value::object([("large", Value::Array(large.clone()))]))]);
    let result =
        workflow.evaluate("{'all': $states.input.large, 'last': $states.input.large[-1]}", Budget::QUICK);
    let result = result.unwrap().unwrap();
    assert!(matches!(result.get("all"), Some(Value::Array(items)) if Arc::ptr_eq(items, &large)));
    assert_eq!(workflow.states_asked, ["input"]);
}

#[test]
fn errors_are_worded_as_on_aws() {
    let error = |text| Workflow::new().evaluate(text, Budget::QUICK).unwrap_err();
    assert_eq!(error("$unknown(1)").to_string(), "T1006: Attempted to invoke a non-function");
    assert_eq!(error("$error('out of stock')").to_string(), "D3137: out of stock");
    assert!(error("{'nested': [$sum]}").is_unsupported_result());
    assert!(!error("1 + 'a'").is_over_budget());
}
