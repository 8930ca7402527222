//! CSV as spreadsheets save it, read with no `CSVDelimiter`.

use serde_json::{Value, json};

use crate::support::{assert_says, gzip, of_type, read};

fn given(headers: &[&str]) -> Value {
    json!({"InputType": "CSV", "CSVHeaderLocation": "GIVEN", "CSVHeaders": headers})
}

#[tokio::test]
async fn semicolons_and_tabs_read_as_the_clean_file() {
    let expected = Ok(json!([{"item": "tea; green", "price": "1,25"}, {"item": "milk", "price": ""}]));
    let files = [
        "item;price\n\"tea; green\";1,25\nmilk;\n",
        "\u{feff}\"item\";\"price\"\r\n\"tea; green\";\"1,25\"\r\n\"milk\";\"\"\r\n",
        "item;price\r\"tea; green\";1,25;\rmilk;;",
        "item\tprice\ntea; green\t1,25\nmilk\t\n",
        "sep=;\nitem;price\n\"tea; green\";1,25\nmilk\n",
        "\u{feff}\"SEP=|\"\r\nitem|price\r\ntea; green|1,25\r\nmilk|\r\n",
        "sep=,\nitem,price\ntea; green,\"1,25\"\nmilk,\n",
    ];
    for file in files {
        assert_eq!(read(file, of_type("CSV")).await, expected, "{file:?}");
        assert_eq!(read(gzip(file), of_type("CSV")).await, expected, "{file:?}");
    }
    for file in ["\"tea; green\";1,25\nmilk;\n", "sep=\t\ntea; green\t1,25\nmilk\n"] {
        assert_eq!(read(file, given(&["item", "price"])).await, expected, "{file:?}");
    }
    let prose = read("item;price, net\ntea;1,25\n", of_type("CSV")).await;
    assert_eq!(prose, Ok(json!([{"item": "tea", "price, net": "1,25"}])));
}

#[tokio::test]
async fn rows_past_the_sample_and_longer_than_it_are_read_alike() {
    for (text, count) in [("é;".to_owned(), 20_000), ("x".repeat(100_000), 8)] {
        let rows = format!("\"{text}\";1\n").repeat(count);
        let expected = Ok(vec![json!({"a": text, "b": "1"}); count].into());
        assert!(read(format!("a;b\n{rows}"), of_type("CSV")).await == expected);
        assert!(read(&rows, given(&["a", "b"])).await == expected);
        let late = read(format!("a;b\n{rows}1;2;3\n"), of_type("CSV")).await;
        assert_says(late.map(drop), &format!("line {} has more fields", count + 2));
    }
}

#[tokio::test]
async fn a_doubt_names_its_line_and_the_setting() {
    let cases = [
        ("a|b\n1|2\n", "line 1 may be split by '|'", "PIPE"),
        ("\n\"a\"|\"b\"\n\"1\"|\"2,5\"\n", "line 2 may be split by '|'", "PIPE"),
        ("a;b\n1\n2\n3;4\n", "line 1 may be split by ';'", "SEMICOLON"),
        ("a;b;c,d\n1;2;x,y\n", "line 1 may be split by ';'", "SEMICOLON"),
        ("a;b\tc\n1;2\t3\n", "line 1 may be split by ';'", "SEMICOLON or TAB"),
        ("Report\na,b\n1,2\n", "line 1 has one cell and line 2 has more", "COMMA"),
        ("# Exported\n# By Ann\n\na,b\n1,2\n", "line 1 has one cell and line 4 has more", "COMMA"),
        ("Report,,\n,,\na,b,c\n1,2,3\n", "line 1 has one cell and line 3 has more", "COMMA"),
        (",Report,\na,b,c\n1,2,3\n", "line 1 has one cell and line 2 has more", "COMMA"),
        ("Report;\na;b\n1;2\n", "line 1 has one cell and line 2 has more", "SEMICOLON"),
        ("Sales, 2024\na;b\n1;2,5\n", "line 1 has one cell and line 2 has more", "COMMA"),
        ("Report\n\na\tb\n1\t2\n", "line 1 has one cell and line 3 has more", "COMMA"),
        ("Report\na|b|c\n1|2|3\n", "line 1 has one cell and line 2 has more", "COMMA"),
        ("Report\nid|name\n1|a\n", "line 1 has one cell and line 2 has more", "COMMA"),
        ("Report\na;b;c\n1;2\n3;4\n", "line 1 has one cell and line 2 has more", "COMMA"),
        (",Report\nid,name\n1,a\n", "line 1 has one cell and line 2 has more", "COMMA"),
        ("sep=;\nReport\na;b\n1;2\n", "line 2 has one cell and line 3 has more", "SEMICOLON"),
        ("Who,,What,\na,b,c,d\n1,2,3,4\n", "line 2 has a value in column 2", "COMMA"),
        (",\na,b\n1,2\n", "line 2 has a value in column 1", "COMMA"),
        ("a,b\n1, \"Smith, Ann\"\n", "on line 2, a space comes before an opening quote", "COMMA"),
    ];
    for (file, place, setting) in cases {
        let outcome = read(file, of_type("CSV")).await;
        assert_says(outcome.clone(), place);
        assert_says(outcome, &format!("CSVDelimiter to {setting}"));
    }
    for file in
        ["1|2\n3|4\n", "1;2;3\n", "tea;1,25\nmilk;0,9\n", "1\tDoe,John\n", "1;Doe, John\n2;Roe, Jane\n"]
    {
        assert_says(read(file, given(&["a", "b"])).await, "line 1 may be split by");
    }
    let first_only = json!({"InputType": "CSV", "MaxItems": 1});
    assert_says(read("Report\nMarch\na,b\n1,2\n", first_only).await, "looks like a title");
}

#[tokio::test]
async fn what_aws_reads_rightly_is_read_as_before() {
    let cases = [
        ("a,b\n1,x;y\n2,z|w\n", json!([{"a": "1", "b": "x;y"}, {"a": "2", "b": "z|w"}])),
        ("a,b;c\n1,x;y\n", json!([{"a": "1", "b;c": "x;y"}])),
        ("a\nx;y\nz\n", json!([{"a": "x;y"}, {"a": "z"}])),
        ("a\nauth0|1\nauth0|2\n", json!([{"a": "auth0|1"}, {"a": "auth0|2"}])),
        ("a\n\"x,y\"\n", json!([{"a": "x,y"}])),
        ("a;b\nx\n", json!([{"a;b": "x"}])),
        ("a,,\nx,,\n", json!([{"a": "x", "": ""}])),
        (",a\n0,x\n", json!([{"": "0", "a": "x"}])),
        ("H1,\n1,2,3\n", json!([{"H1": "1", "": "2"}])),
    ];
    for (file, expected) in cases {
        assert_eq!(read(file, of_type("CSV")).await, Ok(expected), "{file:?}");
    }
}

#[tokio::test]
async fn a_delimiter_or_a_single_header_asks_for_the_reading_of_aws() {
    let commas = json!({"InputType": "CSV", "CSVDelimiter": "COMMA"});
    let cases = [
        ("a;b\n1;2\n", commas.clone(), json!([{"a;b": "1;2"}])),
        ("sep=;\na;b\n", commas.clone(), json!([{"sep=;": "a;b"}])),
        ("Report\na,b\n", commas, json!([{"Report": "a"}])),
        ("sep=;\n1;2\n3|4,5\n", given(&["a"]), json!([{"a": "sep=;"}, {"a": "1;2"}, {"a": "3|4"}])),
    ];
    for (file, config, expected) in cases {
        assert_eq!(read(file, config).await, Ok(expected), "{file:?}");
    }
}
