use stepwell_json::{DEPTH_MAX, Payload, TooBig, Value, parse, to_text};

#[test]
fn key_order_large_numbers_and_odd_text_survive_a_round_trip() {
    let text =
        r#"{"z":1,"a":[123456789012345678901234567890,-9007199254740993,1e999,0.1,2.0],"é":"\u0000😀"}"#;
    assert_eq!(to_text(&parse(text).unwrap(), 1000).unwrap(), text);
}

#[test]
fn equality_ignores_key_order_and_number_form() {
    assert_eq!(parse(r#"{"a":1,"b":2.0}"#).unwrap(), parse(r#"{"b":2,"a":1}"#).unwrap());
    assert_ne!(parse("9007199254740993").unwrap(), parse("9007199254740992").unwrap());
}

#[test]
fn malformed_text_is_refused_with_its_place() {
    for text in ["", "{", "[1,]", "01", "NaN", "-Infinity", "1 2", "{'a':1}", "\"\\x\"", "-", "1."] {
        assert!(parse(text).is_err(), "{text}");
    }
    assert_eq!(parse("{\n  \"a\": ?}").unwrap_err().line, 2);
}

#[test]
fn nesting_is_limited_when_reading_and_writing() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let deepest = parse(&nested(DEPTH_MAX)).unwrap();
    assert!(parse(&nested(100_000)).unwrap_err().reason.contains("nested"));
    assert!(Payload::from_value(deepest.clone(), usize::MAX).is_ok());
    assert_eq!(Payload::from_value(vec![deepest].into(), usize::MAX), Err(TooBig::Depth));
}

#[test]
fn writing_stops_early_on_a_tree_that_shares_its_parts() {
    let enormous = (0..100).fold(Value::from("x"), |half, _| vec![half.clone(), half].into());
    assert_eq!(to_text(&enormous, 1000), Err(TooBig::Size(1000)));
}

#[test]
fn a_payload_keeps_its_text_as_given() {
    let payload = Payload::parse("{ \"a\" : 1 }").unwrap();
    assert_eq!(payload.text(), "{ \"a\" : 1 }");
    assert_eq!(Payload::restore(payload.text()).value().get("a"), Some(&Value::from(1)));
}

#[test]
fn a_result_that_wraps_the_deepest_data_is_read_and_cannot_be_passed_on() {
    let deepest = parse(&format!("{}{}", "[".repeat(DEPTH_MAX), "]".repeat(DEPTH_MAX))).unwrap();
    let result = Payload::restore(Value::object([("Output", deepest.clone())]).to_string());
    assert_eq!(result.value().get("Output"), Some(&deepest));
    assert_eq!(Payload::from_value(result.value().clone(), usize::MAX), Err(TooBig::Depth));
}
