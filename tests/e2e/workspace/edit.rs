use std::process::Command;

use harness_test_support::{Outcome, Scratch, sha256};
use serde_json::json;

use super::{mode, set_mode, utf16};
use crate::fixtures::{BINARY, assert_has, spawn, with_workspace};

fn edit(scratch: &Scratch, path: &str, old: &str, new: &str) -> Outcome {
    scratch.call("edit_file", json!({"path": path, "old_str": old, "new_str": new}))
}

#[test]
fn an_edit_changes_only_the_bytes_that_it_names() {
    let scratch = with_workspace();
    let cases: [(&[u8], _, _, &[u8]); 6] = [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nnew\nB", b"a\r\nnew\r\nB\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd", "b\nc\n", "B\nC\n", b"a\r\nB\nC\r\nd"),
        (b"\xEF\xBB\xBFfirst\n", "first", "1st", b"\xEF\xBB\xBF1st\n"),
        (&utf16("é = 1\r\nb\r\n"), "é = 1\n", "é = 🦀\n", &utf16("é = 🦀\r\nb\r\n")),
        (b"caf\xE9\nx = 1\n", "x = 1", "x = 2", b"caf\xE9\nx = 2\n"),
        (b"", "", "start\n", b"start\n"),
    ];
    for (before, old, new, after) in cases {
        scratch.write("a", before);
        assert_has(edit(&scratch, "a", old, new).ok(), &sha256(after));
        assert_eq!(scratch.bytes("a"), after);
    }
    assert_eq!(scratch.snapshot(&scratch.project).len(), 1);
}

#[test]
fn an_edit_that_is_not_clear_says_why_and_changes_nothing() {
    let (scratch, content) =
        (with_workspace(), "fn main() {\n\tlet total = 1;\n\tprint(total);\n}\naaa\n");
    scratch.write("a", content);
    edit(&scratch, "a", "total", "total").fails("are equal");
    edit(&scratch, "a", "", "x").fails("old_str is empty");
    edit(&scratch, "a", "total", "sum").fails("stands 2 times in a, at lines 2, 3");
    edit(&scratch, "a", "aa", "b").fails("stands 2 times in a, at line 5");
    edit(&scratch, "a", "let total = 2;", "")
        .fails("nearest match is at line 2:\n  2\t\tlet total = 1;");
    edit(&scratch, "a", "    let total = 1;\n        print(total);", "")
        .fails("at line 2, which differs only in white space");
    edit(&scratch, "a", "zzz", "").fails("Nothing in the file is like it");
    scratch
        .call(
            "edit_file",
            json!({"path": "a", "old_str": "main", "new_str": "x", "expected_hash": sha256("old")}),
        )
        .fails("has changed since");
    assert_eq!(scratch.text("a"), content);

    assert_has(
        scratch
            .call(
                "edit_file",
                json!({"path": "a", "old_str": "total", "new_str": "sum", "replace_all": true}),
            )
            .ok(),
        "2 changes",
    );
    assert_eq!(scratch.text("a"), content.replace("total", "sum"));
}

#[test]
fn replacing_a_file_needs_its_current_hash() {
    let scratch = with_workspace();
    let write = |content, hash: Option<String>| {
        scratch.call(
            "write_file",
            json!({"path": "new/deep/a", "content": content, "expected_hash": hash}),
        )
    };
    write("zero", Some(sha256(""))).fails("does not exist");
    assert_has(write("one", None).ok(), &sha256("one"));
    write("two", None).fails("already exists");
    write("two", Some(sha256("stale"))).fails("has changed since it was read");
    write("two", Some("abc".into())).fails("not a sha256");
    assert_eq!(scratch.text("new/deep/a"), "one");
    write("two", Some(sha256("one"))).ok();
    assert_eq!(scratch.text("new/deep/a"), "two");
}

#[test]
fn of_many_writers_with_one_hash_exactly_one_wins() {
    let scratch = with_workspace();
    scratch.write("a", "start");
    let write = |writer: usize| {
        json!({"path": "a", "content": writer.to_string(), "expected_hash": sha256("start")})
            .to_string()
    };
    let writers: Vec<_> = (0..8)
        .map(|writer| spawn(&mut scratch.command(&["call", "write_file", &write(writer)])))
        .collect();
    let won: Vec<_> = writers
        .into_iter()
        .map(|writer| writer.wait_with_output().unwrap().status.success())
        .collect();
    assert_eq!(won.iter().filter(|won| **won).count(), 1);
    assert!(won[scratch.text("a").parse::<usize>().unwrap()]);
}

#[test]
fn a_replaced_file_keeps_its_encoding_and_line_endings() {
    let scratch = with_workspace();
    let cases: [(&[u8], _, &[u8], _); 6] = [
        (b"a\r\n", "a\n", b"a\n", "no longer in CRLF"),
        (b"\xC3\xBC \xE9", "ü é!", b"\xC3\xBC \xE9!", "Replaced"),
        (&utf16("a\r\n"), "é\n", &utf16("é\r\n"), "still in UTF-16 and CRLF"),
        (b"\xEF\xBB\xBFa\n", "b\n", b"\xEF\xBB\xBFb\n", "still in UTF-8 with a BOM"),
        (b"caf\xE9\n", "café!\n", b"caf\xE9!\n", "still in windows-1252"),
        (b"caf\xE9\n", "café\n", "café\n".as_bytes(), "no longer in windows-1252"),
    ];
    for (before, content, after, words) in cases {
        scratch.write("a", before);
        assert_has(
            scratch
                .call(
                    "write_file",
                    json!({"path": "a", "content": content, "expected_hash": sha256(before)}),
                )
                .ok(),
            words,
        );
        assert_eq!(scratch.bytes("a"), after);
    }
}

#[test]
fn new_content_loses_the_set_id_bits() {
    let scratch = with_workspace();
    let path = scratch.write("a", "one");
    set_mode(&scratch, "a", 0o6755);
    edit(&scratch, "a", "one", "two").ok();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o7777, 0o755);
}

#[test]
fn a_mode_is_kept_and_a_new_file_gets_the_umasks() {
    let scratch = with_workspace();
    for kept in [0o755, 0o600] {
        scratch.write("a", "one");
        set_mode(&scratch, "a", kept);
        edit(&scratch, "a", "one", "two").ok();
        scratch
            .call(
                "write_file",
                json!({"path": "a", "content": "three", "expected_hash": sha256("two")}),
            )
            .ok();
        assert_eq!(mode(&scratch, "a"), kept);
    }
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        r#"umask 027 && exec "$0" call write_file '{"path": "d/new", "content": ""}'"#,
        BINARY,
    ]);
    Outcome::of(shell.current_dir(&scratch.project).env("HARNESS_HOME", &scratch.home)).ok();
    assert_eq!((mode(&scratch, "d"), mode(&scratch, "d/new")), (0o750, 0o640));
}

#[test]
fn an_edit_through_a_link_changes_the_target_and_keeps_the_link() {
    let scratch = with_workspace();
    let target = scratch.write("real/a", "0");
    scratch.link("relative", "real/a");
    scratch.link("absolute", &target);
    scratch.link("folder", "real");
    for (round, path) in ["relative", "absolute", "folder/a"].into_iter().enumerate() {
        edit(&scratch, path, &round.to_string(), &(round + 1).to_string()).ok();
    }
    assert_eq!(scratch.text("real/a"), "3");
    assert!(
        ["relative", "absolute", "folder"]
            .iter()
            .all(|link| scratch.project.join(link).is_symlink())
    );
}
