use harness_test_support::{Outcome, Scratch};
use serde_json::{Value, json};

use super::in_one_session;
use crate::fixtures::{assert_has, with_workspace};

/// Calls the editor, always in the same session.
fn editor(scratch: &Scratch) -> impl Fn(Value) -> Outcome {
    let call = in_one_session(scratch);
    move |arguments| call("str_replace_editor", arguments)
}

#[test]
fn each_edit_can_be_undone_back_to_nothing() {
    let scratch = with_workspace();
    let editor = editor(&scratch);
    let edits = [
        (json!({"command": "create", "path": "a", "file_text": "one\r\ntwo"}), "one\r\ntwo"),
        (
            json!({"command": "str_replace", "path": "./a", "old_str": "one", "new_str": "1"}),
            "1\r\ntwo",
        ),
        (
            json!({"command": "insert", "path": "a", "insert_line": 0, "new_str": "top"}),
            "top\r\n1\r\ntwo",
        ),
        (
            json!({"command": "insert", "path": "a", "insert_line": 3, "insert_text": "end"}),
            "top\r\n1\r\ntwo\r\nend",
        ),
        (json!({"command": "str_replace", "path": "a", "old_str": "1\n"}), "top\r\ntwo\r\nend"),
    ];
    for (edit, after) in &edits {
        editor(edit.clone()).ok();
        assert_eq!(scratch.text("a"), *after);
    }
    for (_, after) in edits.iter().rev() {
        assert_eq!(scratch.text("a"), *after);
        editor(json!({"command": "undo_edit", "path": "a"})).ok();
    }
    assert!(!scratch.project.join("a").exists());
}

#[test]
fn it_views_a_range_or_two_levels_of_a_folder() {
    let scratch = with_workspace();
    scratch.write("src/a", "1\n2\n3\n");
    scratch.write("src/deep/b", "");
    let editor = editor(&scratch);
    assert_has(
        editor(json!({"command": "view", "path": "src/a", "view_range": [2, -1]})).ok(),
        "\n2\t2\n3\t3\n",
    );
    assert_eq!(
        editor(json!({"command": "view", "path": "."})).ok(),
        "., two levels deep:\nsrc/\nsrc/a\nsrc/deep/\n"
    );
    editor(json!({"command": "view", "path": "src/a", "view_range": [0, 1]}))
        .fails("counts lines from 1");
}

#[test]
fn it_loses_no_work() {
    let scratch = with_workspace();
    let editor = editor(&scratch);
    scratch.write("a", "one\n");
    editor(json!({"command": "create", "path": "a", "file_text": ""})).fails("does not overwrite");
    editor(json!({"command": "insert", "path": "a", "insert_line": 2, "new_str": ""}))
        .fails("from 0 to 1");
    editor(json!({"command": "str_replace", "path": "a"})).fails("needs old_str");
    editor(json!({"command": "undo_edit", "path": "a"})).fails("no edit of a to undo");

    editor(json!({"command": "str_replace", "path": "a", "old_str": "one", "new_str": "two"})).ok();
    scratch.write("a", "the user's own\n");
    editor(json!({"command": "undo_edit", "path": "a"})).fails("undoing would lose that");
    assert_eq!(scratch.text("a"), "the user's own\n");
}
