use std::collections::BTreeSet;

use serde_json::json;
use stepwell_asl::{Intrinsic, QueryError};
use stepwell_json::Value;

use crate::support::World;

fn call_in(text: &str, world: &mut World) -> Result<Value, QueryError> {
    let input = json!({
        "list": [3, 1, 3.0, 2, 1], "left": {"a": {"x": 1}, "b": [true, null]}, "right": {"a": {"y": 2}},
        "pairs": [{"p": 1, "q": 2}, {"q": 2, "p": 1}], "template": "<{}>", "long": "x".repeat(10_001)
    });
    Intrinsic::parse(text).unwrap_or_else(|| panic!("{text}")).evaluate(&input.into(), world)
}

fn call(text: &str) -> Result<Value, QueryError> {
    call_in(text, &mut World::default())
}

#[test]
fn computes() {
    for (text, expected) in [
        ("States.Array()", json!([])),
        (r"States.Array( 'a,\'b\\' , -1.5,true, null, $order.id )", json!(["a,'b\\", -1.5, true, null, 7])),
        ("States.ArrayContains($.pairs, $.pairs[1])", json!(true)),
        ("States.ArrayContains($.list, '3')", json!(false)),
        ("States.ArrayGetItem($.list, 3)", json!(2)),
        ("States.ArrayGetItem($.list, 5)", json!(null)),
        ("States.ArrayContains(States.Array(1.0), 1)", json!(true)),
        ("States.ArrayLength($.list[?(@ > 1)])", json!(3)),
        ("States.ArrayPartition($.list, 2.6)", json!([[3, 1, 3], [2, 1]])),
        ("States.ArrayRange(5, -1, -3)", json!([5, 2, -1])),
        ("States.ArrayRange(5, 1, 1)", json!([])),
        ("States.ArrayLength(States.ArrayRange(1, 1000, 1))", json!(1000)),
        ("States.ArrayRange(9223372036854775807, 9223372036854775807, 9)", json!([i64::MAX])),
        ("States.ArrayUnique($.list)", json!([3, 1, 3.0, 2])),
        ("States.ArrayUnique($.pairs)", json!([{"p": 1, "q": 2}])),
        ("States.Base64Encode('né')", json!("bsOp")),
        ("States.Base64Decode('YQ==')", json!("a")),
        ("States.Base64Decode('bsOp\r\nYQ')", json!("néa")),
        ("States.Base64Decode('%%%')", json!("")),
        ("States.Base64Decode('Y!R')", json!("a")),
        (
            "States.Format('{} {} {} {} {}', 1.0, -0.0, 1e21, 0.001, 100000000000000000000)",
            json!("1.0 -0.0 1.0E21 0.001 100000000000000000000"),
        ),
        (
            "States.JsonToString(States.Array(9999999.0, 12345678.5, -0.00025))",
            json!("[9999999.0,1.23456785E7,-2.5E-4]"),
        ),
        (r#"States.JsonToString(States.Array('"'))"#, json!(r#"["\""]"#)),
        ("States.MathRandom(0, 1000, 7)", json!(236)),
        ("States.MathRandom(5, 15, 42)", json!(5)),
        ("States.MathRandom(0, 16, 42)", json!(11)),
        (r"States.Format('\{\} {} {}', '{}', 2)", json!("{} {} 2")),
        ("States.Format($.template, $.left)", json!("<{a={x=1}, b=[true, null]}>")),
        ("States.Hash('abc', 'MD5')", json!("900150983cd24fb0d6963f7d28e17f72")),
        ("States.Hash('abc', 'SHA-1')", json!("a9993e364706816aba3e25717850c26c9cd0d89d")),
        ("States.JsonMerge($.left, $.right, false)", json!({"a": {"y": 2}, "b": [true, null]})),
        ("States.JsonToString($.left)", json!(r#"{"a":{"x":1},"b":[true,null]}"#)),
        ("States.MathAdd(4.5, -7.5)", json!(-2)),
        ("States.StringSplit('-a+b--é', '+-')", json!(["a", "b", "é"])),
        (r#"States.StringToJson('{"k": [1]}')"#, json!({"k": [1]})),
        ("States.StringToJson('  ')", json!(null)),
    ] {
        assert_eq!(call(text), Ok(expected.into()), "{text}");
    }
    for (algorithm, start) in [("SHA-256", "ba7816bf"), ("SHA-384", "cb00753f"), ("SHA-512", "ddaf35a1")] {
        let digest = call(&format!("States.Hash('abc', '{algorithm}')")).unwrap();
        assert!(digest.as_str().unwrap().starts_with(start), "{algorithm}");
    }
}

#[test]
fn bad_arguments_are_runtime_errors() {
    for (text, reason) in [
        ("States.ArrayLength()", "it cannot take 0 arguments"),
        ("States.ArrayLength('a')", "argument 1 must be an array, but its type is string"),
        ("States.ArrayLength($.gone)", "The JsonPath argument for the field '$.gone' could not be found"),
        ("States.ArrayGetItem($.list, -1)", "negative"),
        ("States.ArrayPartition($.list, 0)", "must be positive"),
        ("States.ArrayRange(0, 1000, 1)", "more than 1000"),
        ("States.ArrayRange(0, 1, 0)", "must not be zero"),
        ("States.Base64Decode('Y')", "not Base64"),
        ("States.Base64Encode($.long)", "longer than 10000"),
        ("States.Format('{} {}', 1)", "does not match"),
        ("States.Hash('a', 'sha1')", "algorithm"),
        ("States.JsonMerge($.left, $.right, true)", "must be false"),
        ("States.MathAdd(2147483648, 0)", "32 bits"),
        ("States.MathAdd(2147483647, 1)", "32 bits"),
        ("States.MathRandom(3, 3)", "less than"),
        ("States.StringToJson('{')", "not JSON"),
    ] {
        let error = call(text).unwrap_err();
        assert_eq!(error.name(), "States.Runtime");
        assert!(error.cause.contains(text) && error.cause.contains(reason), "{error}");
    }
}

#[test]
fn refuses_malformed_calls() {
    let nested = |depth| format!("{}{}", "States.Array(".repeat(depth), ")".repeat(depth));
    assert!(Intrinsic::parse(&nested(11)).is_some());
    for text in [
        "States.Nope()",
        "States.UUID",
        "States.UUID() x",
        "States.Array(1,)",
        "States.Array(word)",
        "States.Array('open)",
        r"States.Array('\n')",
        r#"States.Array("a")"#,
        &nested(12),
    ] {
        assert!(Intrinsic::parse(text).is_none(), "{text}");
    }
}

#[test]
fn randomness_comes_from_the_environment_or_a_seed() {
    let world = &mut World::default();
    let mut draws =
        |text| -> BTreeSet<_> { (0..60).map(|_| call_in(text, world).unwrap().to_string()).collect() };
    assert_eq!(draws("States.MathRandom(-1, 2)"), ["-1", "0", "1"].map(String::from).into());
    assert_eq!(draws("States.MathRandom(0, 1000000, 42)").len(), 1);
    let ids = draws("States.UUID()");
    assert_eq!(ids.len(), 60);
    assert!(ids.iter().all(|id| uuid::Uuid::parse_str(id.trim_matches('"')).unwrap().get_version_num() == 4));
}
