//! Calls as models write them that were trained in other harnesses.

use harness_test_support::{ModelServer, Outcome, Response, Scratch, sha256};
use serde_json::json;

use crate::conversations::{assert_lacks, with_tools};
use crate::fixtures::{assert_has, with_workspace};

fn patch(scratch: &Scratch, body: &str) -> Outcome {
    scratch.call("apply_patch", json!({"input": format!("*** Begin Patch\n{body}*** End Patch\n")}))
}

#[test]
fn a_read_takes_other_types_and_names() {
    let scratch = with_workspace();
    scratch.write("a", "one\ntwo\nthree\nfour\n");
    let expected =
        scratch.call("read_file", json!({"path": "a", "start_line": 2, "end_line": 3})).ok();
    for arguments in [
        json!({"path": "a", "start_line": "2", "end_line": 3.0}),
        json!({"file_path": "a", "offset": 2, "limit": 2}),
        json!({"filePath": "a", "startLine": 2.0, "limit": "2", "end_line": ""}),
    ] {
        assert_eq!(scratch.call("read_file", arguments).ok(), expected);
    }
    assert_has(
        scratch.call("read_file", json!({"path": "a", "offset": 0, "limit": 1})).ok(),
        "lines 1-1",
    );
    for (arguments, words) in [
        (json!({"path": "a", "start_line": 1, "offset": 2}), "start_line and offset disagree"),
        (json!({"path": "a", "file_path": "b"}), "path is given twice"),
        (json!({"path": "a", "start_line": "2-3"}), "start_line is not of type \"integer\""),
        (
            json!({"path": "a", "lines": 2}),
            "Use: read_file(path: string, start_line?: integer, end_line?: integer)",
        ),
    ] {
        scratch.call("read_file", arguments).fails(words);
    }
}

#[test]
fn a_command_takes_a_description_and_a_timeout_whose_unit_is_clear() {
    let scratch = with_tools();
    let run = |name: &str, value: u64| {
        scratch.call("run_command", json!({"cmd": "echo hi", "description": "Greet", name: value}))
    };
    assert_has(run("timeout", 120_000).ok(), "hi");
    run("timeout", 3000).fails("could be seconds or milliseconds");
    let slow = json!({"command": "sleep 60", "timeout_ms": 500});
    assert_has(scratch.call("run_command", slow).ok(), "stopped after 1 s");
}

#[test]
fn what_is_accepted_for_habit_is_not_advertised() {
    let scratch = with_tools();
    for command in ["tools", "prompt"] {
        let shown = scratch.harness(&[command, "--json"]).ok();
        for name in ["limit", "file_path", "timeout_ms", "output_mode"] {
            assert_lacks(&shown, &format!("\"{name}\""));
        }
    }
}

#[test]
fn a_search_takes_the_flags_of_grep() {
    let scratch = with_workspace();
    scratch.write("a.txt", "one\nFox\ntwo\nfox\n");
    scratch.write("b.md", "fox\n");
    let grep = |arguments| scratch.call("grep", arguments).ok();
    assert_eq!(
        grep(json!({"pattern": "FOX", "-i": true, "-n": true, "-B": 1, "include": "*.txt"})),
        "a.txt-1-one\na.txt:2:Fox\na.txt-3-two\na.txt:4:fox\n"
    );
    assert_eq!(
        grep(
            json!({"pattern": "fox", "case_sensitive": false, "output_mode": "files_with_matches"})
        ),
        "a.txt\nb.md\n"
    );
}

#[test]
fn the_start_of_a_hash_is_enough_and_a_stale_one_is_still_refused() {
    let scratch = with_workspace();
    scratch.write("a", "old");
    let write = |content: &str, hash: &str| {
        scratch.call("write_file", json!({"path": "a", "content": content, "expected_hash": hash}))
    };
    write("new", &sha256("old")[..7]).fails("is not a sha256, or its first 8");
    write("new", &sha256("old")[..8]).ok();
    write("lost", &sha256("old")[..8]).fails("has changed since");
    let edit = json!({"file_path": "a", "old_string": "e", "new_string": "o", "replace_all": "true", "expected_hash": sha256("new")[..8]});
    scratch.call("edit_file", edit).ok();
    write("last", &sha256("now")).ok();
    assert_eq!(scratch.text("a"), "last");
}

#[test]
fn an_edit_with_other_quotes_or_tabs_is_made_in_the_files_style() {
    let scratch = with_workspace();
    let edit = |old: &str, new: &str| {
        scratch.call("edit_file", json!({"path": "a", "old_str": old, "new_str": new}))
    };
    scratch.write("a", b"\x93kept\x94 \r\nif a {\r\n\tsay(\x93hi\x94)\r\n}\n\t \x92");
    let result = edit("    say(\"hi\")\n", "    if b {\n        say(\"ho\")\n    }\n").ok();
    assert_has(result, "differed from the file in its quotes and tabs, so the change follows");
    let edited = b"\x93kept\x94 \r\nif a {\r\n\tif b {\r\n\t\tsay(\x93ho\x94)\r\n\t}\r\n}\n\t \x92";
    assert_eq!(scratch.bytes("a"), edited);

    scratch.write("a", "“a”\n“a”\n‘b’\n");
    edit("\"a\"", "x").fails("with other quotes or tabs it stands at lines 1, 2");
    edit("'b'", "‘b’").fails("unclear what new_str is to change");
    assert_eq!(scratch.text("a"), "“a”\n“a”\n‘b’\n");
}

#[test]
fn a_begin_patch_adds_updates_moves_replaces_and_deletes() {
    let scratch = with_workspace();
    scratch.write("code.py", "def a():\r\n    return 1\r\n\r\ndef b():\r\n    return 1\r\n");
    for name in ["old.txt", "gone.txt"] {
        scratch.write(name, "text\n");
    }
    scratch.write("whole.txt", "text\r\n");
    let body = "*** Add File: docs/new file.md\n+# New\n+\n+Text.\n\
        *** Update File: code.py\n@@ def b():\n-    return 1\n+    return 2\n\
        *** Update File: old.txt\n*** Move to: moved.txt\n@@\n text\n+more\n*** End of File\n\
        *** Delete File: gone.txt\n*** Delete File: whole.txt\n*** Add File: whole.txt\n+other\n";
    assert_has(patch(&scratch, body).ok(), "Renamed old.txt to moved.txt.");
    assert_eq!(scratch.text("docs/new file.md"), "# New\n\nText.\n");
    assert_eq!(
        scratch.text("code.py"),
        "def a():\r\n    return 1\r\n\r\ndef b():\r\n    return 2\r\n"
    );
    assert_eq!(scratch.text("moved.txt"), "text\nmore\n");
    assert_eq!(scratch.text("whole.txt"), "other\r\n");
    assert!(["old.txt", "gone.txt"].iter().all(|it| !scratch.project.join(it).exists()));
}

#[test]
fn a_begin_patch_that_is_unclear_changes_nothing() {
    let scratch = with_workspace();
    scratch.write("a", "x\ny\nx\n");
    let before = scratch.snapshot(&scratch.project);
    for (section, words) in [
        ("*** Update File: a\n-x\n+z\n", "matches a at lines 1, 3"),
        ("*** Add File: a\n+z\n", "already exists"),
        ("*** Update File: missing\n@@\n+z\n", "missing"),
        ("*** Add File: ../outside\n+z\n", "outside"),
        ("*** Add File: b\nz\n", "Line 5 of the patch"),
    ] {
        patch(&scratch, &format!("*** Add File: new\n+text\n{section}"))
            .fails(words)
            .says("No file was changed");
    }
    let cut = json!({"patch": "*** Begin Patch\n*** Add File: new\n+te"});
    scratch.call("apply_patch", cut).fails("does not end with `*** End Patch`");
    assert_eq!(scratch.snapshot(&scratch.project), before);
}

#[test]
fn the_user_and_the_log_see_a_call_as_it_is_run() {
    let scratch = with_tools();
    scratch.write("notes.txt", "old");
    let calls = [
        ("run_command", json!({"description": "List the files", "cmd": "touch made"})),
        (
            "edit_file",
            json!({"old_string": "old", "new_string": "new", "file_path": "notes.txt", "replaceAll": "true"}),
        ),
    ];
    let server =
        || ModelServer::scripted([Response::calls(calls.clone()), Response::answer("Done.")]);
    scratch.run(&server(), &[]).says("✓ run_command touch made").says("✓ edit_file notes.txt").ok();
    let started = scratch.run(&server(), &["--json"]).events_of("call_started");
    let meant =
        json!({"path": "notes.txt", "old_str": "old", "new_str": "new", "replace_all": true});
    assert_eq!(started[1]["arguments"], meant);
}
