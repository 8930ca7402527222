use serde_json::{Value as Json, json};
use stepwell_asl::{ChoiceRule, QueryError, StateKind, parse_timestamp};

use crate::support::{World, choice, machine};

fn holds(rule: Json, input: Json) -> Result<bool, QueryError> {
    let language = if rule.get("Condition").is_some() { "JSONata" } else { "JSONPath" };
    let machine = machine(&choice(rule, json!({"QueryLanguage": language})));
    let StateKind::Choice { rules } = &machine[machine.root.start].kind else { panic!() };
    let input = input.into();
    ChoiceRule::first_match(rules, &input, &mut World::with_input(&input)).map(|rule| rule.is_some())
}

fn test(value: &Json, operator: &str, operand: &Json) -> bool {
    holds(json!({"Variable": "$.value", operator: operand}), json!({"value": value})).unwrap()
}

#[test]
fn compares_with_a_constant_or_a_path() {
    let ascending_pairs = [
        // The emoji's first UTF-16 unit is the smaller, though its code point is the greater.
        ("String", json!("😀"), json!("\u{ff5e}")),
        ("Numeric", json!(-2), json!(1.5)),
        ("Timestamp", json!("2030-01-01T09:00:00+02:00"), json!("2030-01-01T07:00:00.0001Z")),
    ];
    for (data_type, low, high) in &ascending_pairs {
        for (relation, outcomes) in [
            ("Equals", [false, true, false]),
            ("LessThan", [true, false, false]),
            ("LessThanEquals", [true, true, false]),
            ("GreaterThan", [false, false, true]),
            ("GreaterThanEquals", [false, true, true]),
        ] {
            let operator = format!("{data_type}{relation}");
            let pairs = [(low, high), (low, low), (high, low)];
            for ((left, right), expected) in pairs.into_iter().zip(outcomes) {
                assert_eq!(test(left, &operator, right), expected, "{left} {operator} {right}");
                let rule = json!({"Variable": "$[0]", format!("{operator}Path"): "$[1]"});
                assert_eq!(holds(rule, json!([left, right])), Ok(expected), "{left} {operator}Path {right}");
            }
            assert!(!test(&json!(true), &operator, low), "{operator} of another type");
        }
    }
    assert!(test(&json!(false), "BooleanEquals", &json!(false)));
    assert!(!test(&json!(0), "BooleanEquals", &json!(false)));
}

#[test]
fn tests_types() {
    for (operator, is, is_not) in [
        ("IsNull", json!(null), json!(0)),
        ("IsString", json!(""), json!(1)),
        ("IsNumeric", json!(1.5), json!("1")),
        ("IsBoolean", json!(false), json!("true")),
        ("IsTimestamp", json!("2030-01-01T00:00:00Z"), json!("2030-01-01")),
    ] {
        for expected in [true, false] {
            assert_eq!(test(&is, operator, &json!(expected)), expected, "{operator}");
            assert_eq!(test(&is_not, operator, &json!(expected)), !expected, "{operator}");
        }
    }
}

#[test]
fn matches_patterns() {
    for (pattern, text, expected) in [
        ("*", "", true),
        ("a", "ab", false),
        ("log-*.txt", "log-1.txt.txt", true),
        ("ab*ba", "aba", false),
        ("*a*b*", "xbxaxb", true),
        ("*a*b*", "xbxa", false),
        (r"a\*", "a*", true),
        (r"a\*", "ab", false),
        (r"a\\*", r"a\b", true),
    ] {
        assert_eq!(test(&json!(text), "StringMatches", &json!(pattern)), expected, "{pattern} on {text}");
    }
    let open_escape = holds(json!({"Variable": "$", "StringMatches": "a\\"}), json!("a"));
    assert_eq!(open_escape.unwrap_err().name(), "States.Runtime");
}

#[test]
fn only_is_present_tolerates_a_missing_value() {
    let present = json!({"Variable": "$.a", "IsPresent": true});
    let is_null = json!({"Variable": "$.a", "IsNull": true});
    assert_eq!(holds(present.clone(), json!({"a": null})), Ok(true));
    assert_eq!(holds(is_null.clone(), json!({})).unwrap_err().name(), "States.Runtime");
    assert_eq!(holds(json!({"And": [present, is_null]}), json!({})), Ok(false));
    assert_eq!(holds(json!({"Or": [{"Not": present}, is_null]}), json!({})), Ok(true));
}

#[test]
fn a_null_input_cannot_be_tested_as_a_whole() {
    for operator in ["IsNull", "IsPresent", "IsString"] {
        let error = holds(json!({"Variable": "$", operator: true}), json!(null)).unwrap_err();
        assert_eq!(error.name(), "States.Runtime");
    }
}

#[test]
fn a_jsonata_condition_must_be_boolean() {
    assert_eq!(holds(json!({"Condition": false}), json!(1)), Ok(false));
    assert_eq!(holds(json!({"Condition": "{% $states.input > 0 %}"}), json!(1)), Ok(true));
    assert_eq!(
        holds(json!({"Condition": "{% $states.input %}"}), json!(1)).unwrap_err().to_string(),
        "The JSONata expression '$states.input' specified for the field 'Choices[0]/Condition' returned an \
         unexpected result type. Expected 'boolean', but was 'number' for value: 1"
    );
}

#[test]
fn timestamps_need_capitals_and_an_offset() {
    assert_eq!(parse_timestamp("1970-01-01T01:00:01.5+01:00"), Some(1500));
    for text in
        ["1970-01-01t00:00:00Z", "1970-01-01 00:00:00Z", "1970-01-01T00:00:00z", "1970-01-01T00:00:00"]
    {
        assert_eq!(parse_timestamp(text), None, "{text}");
    }
}
