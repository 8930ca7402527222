use serde_json::json;
use stepwell_asl::{Path, QueryError, ReferencePath};
use stepwell_json::Value;

use crate::support::World;

fn select(path: &str) -> Result<Value, QueryError> {
    let shop = json!({
        "limit": 5, "none": null, "gift-wrap": 1, "a b": 2, "a.b": 3, "it's": 4, "größe": 5, "a\\\"": 6,
        "grid": [[1, 2], [3]], "links": [{"id": 1, "to": "/shop"}, {"id": 2, "to": "/shop/tea"}],
        "owner": {"name": "Ada", "town": "Leeds"},
        "items": [{"name": "tea", "price": 3}, {"name": "jam", "price": 5, "sale": false}, {"name": "ham", "price": 9}]
    });
    Path::parse(path).unwrap_or_else(|| panic!("{path}")).select(&shop.into(), &mut World::default())
}

#[test]
fn selects() {
    for (path, expected) in [
        ("$.owner.name", json!("Ada")),
        ("$.none", json!(null)),
        ("$.gift-wrap", json!(1)),
        ("$['a b']", json!(2)),
        ("$.[ \"a b\" ]", json!(2)),
        (r"$.a\.b", json!(3)),
        (r"$['it\'s']", json!(4)),
        ("$.größe", json!(5)),
        (r#"$['a\"']"#, json!(6)),
        ("$.items[-1].name", json!("ham")),
        ("$.items[(@.length-1)].name", json!("ham")),
        ("$.grid[( @.length - 2 )]", json!([1, 2])),
        ("$.links[?(@.to==/shop/tea)].id", json!([2])),
        ("$.items[0,2,7].price", json!([3, 9])),
        ("$.items[1:].price", json!([5, 9])),
        ("$.items[:1].price", json!([3])),
        ("$.items[-9:-1].price", json!([3, 5])),
        ("$.items[2:1]", json!([])),
        ("$.items[*].sale", json!([false])),
        ("$.owner.*", json!(["Ada", "Leeds"])),
        ("$.grid[*][*]", json!([1, 2, 3])),
        ("$.gone.deeper[*].x", json!([])),
        ("$..name", json!(["Ada", "tea", "jam", "ham"])),
        ("$.grid..*", json!([[1, 2], [3], 1, 2, 3])),
        ("$..[?(@.price > 5)].name", json!(["ham"])),
        ("$..['name','sale']", json!([{"name": "jam", "sale": false}])),
        ("$.owner['town','age']", json!({"town": "Leeds"})),
        ("$.items[:2]['price', 'sale']", json!([{"price": 3}, {"price": 5, "sale": false}])),
        ("$['owner','none'].name", json!(["Ada"])),
        ("$.items.length()", json!(3)),
        ("$$.Execution.Name", json!("run-1")),
        ("$order.lines[1]", json!("jam")),
    ] {
        assert_eq!(select(path), Ok(expected.into()), "{path}");
    }
}

#[test]
fn filters() {
    for (filter, names) in [
        ("@.price>=5", json!(["jam", "ham"])),
        ("@.price < $.limit", json!(["tea"])),
        ("@.name == 'jam'", json!(["jam"])),
        ("@.name==jam", json!(["jam"])),
        ("@.price == '9'", json!(["ham"])),
        ("@.name > 'i'", json!(["tea", "jam"])),
        ("@.name > 1", json!([])),
        ("@.sale", json!(["jam"])),
        ("!@.sale", json!(["tea", "ham"])),
        ("@.sale != false", json!(["tea", "ham"])),
        ("@.price == 3 || @.price > 3 && @.sale", json!(["tea", "jam"])),
        ("(@.price == 3 || @.price > 3) && !(@.sale)", json!(["tea", "ham"])),
        ("@.name in ['tea', 'ham']", json!(["tea", "ham"])),
        ("@.price nin [3, 9]", json!(["jam"])),
    ] {
        assert_eq!(select(&format!("$.items[?({filter})].name")), Ok(names.into()), "{filter}");
    }
    assert_eq!(select("$.owner[?(@.town)].name"), Ok(json!(["Ada"]).into()));
    assert_eq!(select("$.grid[0][?(@ > 1)]"), Ok(json!([2]).into()));
}

#[test]
fn a_definite_path_that_misses_is_a_runtime_error() {
    for (path, reason) in [
        ("$.owner.age", "No results for path: $['owner']['age']"),
        ("$.items[3]", "No results for path: $['items'][3]"),
        ("$.gone.age", "Missing property in path $['gone']"),
        ("$unset.a", "The variable is not defined"),
    ] {
        assert_eq!(select(path), Err(QueryError::runtime(format!("Invalid path '{path}' : {reason}"))));
    }
}

#[test]
fn refuses_malformed_paths() {
    for path in [
        "",
        "a",
        ".a",
        "$.",
        "$..",
        "$...a",
        "$.a b",
        "$[",
        "$[]",
        "$[a]",
        "$['a]",
        "$[1.5]",
        "$[:]",
        "$1",
        "$$$",
        "$.a.sum()",
        "$.a.length().b",
        "$[(@.length)]",
        "$[(@.length-0)]",
        "$[?()]",
        "$[?(1)]",
        "$[?(@.a ==)]",
        "$[?(@.a]",
        "$[99999999999999999999]",
    ] {
        assert!(Path::parse(path).is_none(), "{path}");
    }
    for path in ["$$.a", "$order", "$.a[*]", "$..a", "$.a[1:]", "$['a','b']", "$[?(@.a)]", "$[(@.length-1)]"]
    {
        assert!(ReferencePath::parse(path).is_none(), "{path}");
    }
}

#[test]
fn a_result_path_inserts_into_a_copy() {
    let text = r#"{"a":{"b":1},"list":[1,2]}"#;
    let input = stepwell_json::parse(text).unwrap();
    let insert = |path| ReferencePath::parse(path).unwrap().insert(&input, "R".into());
    for (path, expected) in [
        ("$", r#""R""#),
        ("$.a", r#"{"a":"R","list":[1,2]}"#),
        ("$.a.x.y", r#"{"a":{"b":1,"x":{"y":"R"}},"list":[1,2]}"#),
        ("$.list[1]", r#"{"a":{"b":1},"list":[1,"R"]}"#),
    ] {
        assert_eq!(insert(path).unwrap().to_string(), expected);
    }
    for path in ["$.a.b.c", "$.list.x", "$.list[2]", "$[0]"] {
        assert_eq!(insert(path).unwrap_err().name(), "States.ReferencePathConflict", "{path}");
    }
    assert_eq!(input.to_string(), text);
}
