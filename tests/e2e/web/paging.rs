//! Reading a long page a part at a time.

use serde_json::json;

use super::{Site, content, typed};
use crate::fixtures::assert_has;

#[test]
fn a_range_of_lines_says_how_to_go_on() {
    let site = Site::numbered([typed("text/plain", "one\ntwo\nthree\nfour\n")]);
    let fetch = |arguments| site.fetch_with("/0", arguments);
    let middle = fetch(json!({"start_line": 2, "end_line": 3})).ok();
    assert_eq!(content(&middle), "two\nthree");
    assert_has(middle, "[Lines 2-3 of 4. Go on with start_line 4.]");
    assert_eq!(content(&fetch(json!({"max_chars": 10})).ok()), "one\ntwo");

    let cut = fetch(json!({"start_line": 3, "max_chars": 2})).ok();
    assert_eq!(content(&cut), "th");
    assert_has(cut, "start_line 3 and a max_chars of 6 or more");
    fetch(json!({"start_line": 5})).fails("ends at line 4");
    fetch(json!({"start_line": 3, "end_line": 2})).fails("before its start");
    assert_eq!(site.server.requests().len(), 1);
}

#[test]
fn all_of_one_very_long_line_can_be_reached() {
    let line: String = (0..12_000).map(|number| format!("{number}é")).collect();
    let site = Site::numbered([typed("text/plain", line.clone())]);
    let (mut read, mut next) = (String::new(), Some(1));
    while let Some(start_line) = next {
        let result = site.fetch_with("/0", json!({"start_line": start_line})).ok();
        assert!(result.chars().count() < 30_000);
        read.push_str(content(&result));
        let advice = result.split_once("Go on with start_line ");
        next = advice.map(|(_, rest)| rest.split('.').next().unwrap().parse::<usize>().unwrap());
    }
    assert_eq!(read, line);
}
