use harness_test_support::sha256;
use serde_json::json;

use super::utf16;
use crate::fixtures::{assert_has, make_fifo, with_workspace};

#[test]
fn a_read_gives_numbered_lines_and_the_whole_files_hash() {
    let (scratch, content) = (with_workspace(), "one\ntwo\n\nfour");
    scratch.write("a.txt", content);
    let read = |range| scratch.call("read_file", range);
    let hash = sha256(content);
    assert_eq!(
        read(json!({"path": "a.txt"})).ok(),
        format!("a.txt: lines 1-4 of 4, sha256 {hash}\n1\tone\n2\ttwo\n3\t\n4\tfour\n")
    );
    assert_eq!(
        read(json!({"path": "a.txt", "start_line": 2, "end_line": 2})).ok(),
        format!("a.txt: lines 2-2 of 4, sha256 {hash}\n2\ttwo\n")
    );
    assert_has(
        read(json!({"path": "a.txt", "start_line": 4, "end_line": 99})).ok(),
        "lines 4-4 of 4",
    );
    read(json!({"path": "a.txt", "start_line": 9})).fails("has only 4 lines");
    read(json!({"path": "a.txt", "start_line": 3, "end_line": 2})).fails("before its start");
    read(json!({"path": "a.txt", "start_line": 0}))
        .fails("start_line is less than the minimum of 1");

    scratch.write("empty", "");
    assert_eq!(
        read(json!({"path": "empty"})).ok(),
        format!("empty: empty, sha256 {}\n", sha256(""))
    );
}

#[test]
fn no_bom_or_cr_is_shown_in_any_encoding() {
    let scratch = with_workspace();
    for bytes in ["\u{FEFF}café\r\nx\r\n".as_bytes(), &utf16("café\r\nx\r\n"), b"caf\xE9\nx\n"] {
        scratch.write("a", bytes);
        assert_has(
            scratch.call("read_file", json!({"path": "a"})).ok(),
            &format!("{}\n1\tcafé\n2\tx\n", sha256(bytes)),
        );
    }
}

#[test]
fn a_huge_file_is_read_by_range_and_a_cut_is_said() {
    let scratch = with_workspace();
    scratch.write("log", format!("{}last\n", format!("{}\n", "x".repeat(999)).repeat(30_000)));
    assert_has(
        scratch.call("read_file", json!({"path": "log", "start_line": 30_001})).ok(),
        "\n30001\tlast\n",
    );
    let whole = scratch.call("read_file", json!({"path": "log"})).ok();
    assert_has(
        whole.lines().last().unwrap(),
        "[Cut at 8 MiB, perhaps inside the last line. Go on with start_line 8",
    );
}

#[test]
fn what_is_no_text_file_is_refused_at_once() {
    let scratch = with_workspace();
    scratch.write("folder/binary", b"\x7fELF\0\0");
    make_fifo(&scratch.project.join("fifo"));
    for (path, words) in [
        ("folder", "is a folder"),
        ("folder/binary", "is not a text file"),
        ("fifo", "is a FIFO"),
        ("none", "none does not exist"),
    ] {
        scratch.call("read_file", json!({"path": path})).fails(words);
    }
    for (tool, arguments) in [
        ("grep", json!({"pattern": "x", "path": "fifo"})),
        ("write_file", json!({"path": "fifo", "content": ""})),
        ("edit_file", json!({"path": "fifo", "old_str": "a", "new_str": "b"})),
        ("read_image", json!({"path": "fifo"})),
    ] {
        scratch.call(tool, arguments).fails("is a FIFO");
    }
    scratch
        .harness(&["call", "read_file", r#"{"path": "/dev/zero"}"#, "--dir", "/dev:ro"])
        .fails("is a device");
}

#[test]
fn a_name_in_another_unicode_form_is_suggested_unless_the_exact_one_exists() {
    let (scratch, composed, decomposed) = (
        with_workspace(),
        "r\u{E9}sum\u{E9}/caf\u{E9}.txt",
        "re\u{301}sume\u{301}/cafe\u{301}.txt",
    );
    scratch.write(decomposed, "decomposed");
    scratch
        .call("read_file", json!({"path": composed}))
        .fails(&format!("Did you mean {decomposed}?"));
    scratch
        .call("write_file", json!({"path": composed, "content": ""}))
        .fails("only in Unicode form");

    scratch.write(composed, "composed");
    assert_has(scratch.call("read_file", json!({"path": composed})).ok(), "1\tcomposed");
}
