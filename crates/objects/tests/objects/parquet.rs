//! The files were written by PyArrow. Those named for a compression have two row groups each, and
//! `gzip.parquet` has version 2 pages.

use serde_json::{Value, json};

use crate::support::{Site, assert_says, of_type, read};

const SNAPPY: &[u8] = include_bytes!("../files/snappy.parquet");

#[tokio::test]
async fn rows_become_objects_under_each_compression() {
    let expected = json!([
        {"id": 1, "name": "tea", "price": 1.25, "weight": 0.1, "tags": ["a", "b"], "size": {"cm": 4},
         "day": "2024-02-29", "at": "2024-02-29T12:00:00.500Z", "raw": "/wA="},
        {"id": 2, "name": null, "price": null, "weight": 0.0, "tags": [], "size": null,
         "day": null, "at": null, "raw": null},
        {"id": 3, "name": "żur", "price": -0.05, "weight": null, "tags": null, "size": {"cm": null},
         "day": null, "at": null, "raw": null},
    ]);
    for file in [SNAPPY, include_bytes!("../files/gzip.parquet"), include_bytes!("../files/zstd.parquet")] {
        assert_eq!(read(file, of_type("PARQUET")).await.as_ref(), Ok(&expected));
    }
}

#[tokio::test]
async fn what_is_cut_short_or_too_large_is_refused() {
    let with_footer =
        |footer: &[u8]| [b"PAR1", footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    // A list of 5,000 fields in Thrift: the root, groups of one member each, and an integer.
    let groups = b"\x35\x00\x18\x01g\x15\x02\x00".repeat(4998);
    let deep =
        [b"\x15\x02\x19\xfc\x88\x27\x48\x01r\x15\x02\x00", &groups[..], b"\x15\x02\x25\x00\x18\x01x\x00\x00"]
            .concat();
    let cases = [
        (with_footer(&deep), "nested more than 64 levels"),
        (SNAPPY[..SNAPPY.len() - 1].to_vec(), "does not end as an unencrypted Parquet file does"),
        (Vec::new(), "does not end as an unencrypted Parquet file does"),
        (b"PAR1\xff\xff\xff\x7fPAR1".to_vec(), "its footer is damaged"),
        (with_footer(b"\x15\x02\x19\xfc\xff\xff\x3f"), "more than 5,000 fields"),
        (include_bytes!("../files/huge-page.parquet").to_vec(), "or a page than 64 MB"),
    ];
    for (file, phrase) in cases {
        assert_says(read(file, of_type("PARQUET")).await, phrase);
    }
}

/// Parquet has no checksum by default, so a changed byte may also be just another value.
#[tokio::test]
async fn a_changed_byte_never_ends_the_reader_without_a_message() {
    for position in (0..SNAPPY.len()).step_by(7) {
        let mut file = SNAPPY.to_vec();
        file[position] ^= 0x7f;
        if let Err(message) = read(file, of_type("PARQUET")).await {
            assert!(message.starts_with("Cannot read s3://data/file: "), "{position}: {message}");
        }
    }
}

/// Both have pages of a few values each. The second has version 2 pages, and delta encodings.
#[tokio::test]
async fn lists_and_maps_are_put_together_across_pages() {
    let row = |id: usize| {
        let cells = |length: usize| (length != 2).then(|| Vec::from_iter(0..length));
        let line = |at| json!({"sku": format!("sku-{id}-{at}"), "notes": (at != 1).then(|| vec!["n"; at])});
        json!({
            "id": id,
            "grid": (!id.is_multiple_of(5)).then(|| Vec::from_iter((0..id % 5 - 1 + id % 3).map(cells))),
            "lines": Vec::from_iter((0..id % 4).map(line)),
            "prices": Value::from_iter((0..id % 3).map(|at| (format!("k{at}"), json!((at != 1).then_some(at))))),
            "long": Vec::from_iter(0..if id % 10 == 9 { id * 20 } else { 0 }),
        })
    };
    for file in
        [&include_bytes!("../files/nested-1.parquet")[..], include_bytes!("../files/nested-2.parquet")]
    {
        assert_eq!(read(file, of_type("PARQUET")).await, Ok((0..30).map(row).collect()));
    }
}

/// In each, the first row is small. The second has 3 million numbers, a text of 9 MB, or 2,000 texts of
/// 100 KB that are stored once: in a dictionary, or as each other's prefix.
#[tokio::test]
async fn a_vast_row_is_refused_however_it_is_stored() {
    let files: [&[u8]; 4] = [
        include_bytes!("../files/vast-list.parquet"),
        include_bytes!("../files/vast-text.parquet"),
        include_bytes!("../files/vast-dictionary.parquet"),
        include_bytes!("../files/vast-prefixes.parquet"),
    ];
    for file in files {
        assert_says(read(file, of_type("PARQUET")).await.map(drop), "row 2 is larger than 8 MB");
    }
}

#[tokio::test]
async fn a_count_inside_a_page_is_not_believed() {
    let mut file = include_bytes!("../files/lengths.parquet").to_vec();
    assert_eq!(read(&file, of_type("PARQUET")).await, Ok(vec![json!({"v": "abc"}); 3].into()));
    // After the size of a block and its number of parts come the count of lengths, and the first.
    let count = file.windows(5).position(|bytes| bytes == b"\x80\x01\x04\x03\x06").unwrap() + 3;
    file[count..count + 7].copy_from_slice(b"\xff\xff\xff\xff\xff\x7f\x06");
    assert_says(read(&file, of_type("PARQUET")).await, "a page is damaged");
}

#[tokio::test]
async fn what_json_has_no_room_for_is_not_lost() {
    let site = Site::new();
    site.write("file", include_bytes!("../files/extremes.parquet"));
    let items = site.items(json!({"Key": "file"}), of_type("PARQUET")).await.unwrap();
    assert_eq!(
        items[0].value.to_string(),
        r#"{"ratio":"Infinity","small":"-Infinity","money":12345678901234567.89,"day":2147483647,"at":"9999-12-31T01:02:03.456789Z"}"#
    );
}
