use harness_test_support::{Outcome, Scratch, sha256};
use serde_json::{Value, json};

use super::{NOTEBOOK, code_cell, notebook_of, with_notebook};
use crate::fixtures::assert_has;

fn edit(scratch: &Scratch, old: &str, new: &str) -> Outcome {
    scratch.call("edit_file", json!({"path": "a.ipynb", "old_str": old, "new_str": new}))
}

fn edit_notebook(scratch: &Scratch, mut arguments: Value) -> Outcome {
    arguments["path"] = "a.ipynb".into();
    scratch.call("edit_notebook", arguments)
}

fn patch(hunk: &str) -> Value {
    json!({"patch": format!("*** Begin Patch\n*** Update File: a.ipynb\n@@\n{hunk}\n*** End Patch\n")})
}

fn cells(scratch: &Scratch) -> Value {
    serde_json::from_str::<Value>(&scratch.text("a.ipynb")).unwrap()["cells"].take()
}

#[test]
fn every_tool_edits_a_source_as_it_was_shown_and_changes_no_other_byte() {
    let scratch = with_notebook("");
    let (old, new) =
        ("data\"\nprint(\"total\", 7)\n", "data\"\n\tlog('\\n')\nprint(\"total\", 7)\n");
    let edited = NOTEBOOK.replace("    \"print", "    \"\\tlog('\\\\n')\\n\",\n    \"print");
    let styles: [fn(&str) -> String; 3] = [
        str::to_owned,
        |text| format!("\u{FEFF}{}", text.trim_end().replace('\n', "\r\n")),
        |text| text.lines().map(str::trim).collect(),
    ];
    for style in styles {
        for (tool, arguments) in [
            ("edit_file", json!({"path": "a.ipynb", "old_str": old, "new_str": new})),
            ("apply_patch", patch("+\tlog('\\n')\n print(\"total\", 7)")),
            (
                "str_replace_editor",
                json!({"command": "str_replace", "path": "a.ipynb", "old_str": old, "new_str": new}),
            ),
            (
                "str_replace_editor",
                json!({"command": "insert", "path": "a.ipynb", "insert_line": 5, "new_str": "\tlog('\\n')"}),
            ),
        ] {
            scratch.write("a.ipynb", style(NOTEBOOK));
            assert_has(scratch.call(tool, arguments).ok(), "outputs of cell 2 are from before");
            assert_eq!(scratch.text("a.ipynb"), style(&edited), "{tool}");
        }
    }
}

#[test]
fn old_str_is_looked_for_in_the_sources_first() {
    let scratch = with_notebook(NOTEBOOK);
    assert_has(edit(&scratch, "total", "sum").ok(), "1 change at line 6.");
    edit(&scratch, "# Sales", "# \"Q1\"\n\nText").ok();
    let expected = NOTEBOOK.replace(r#"\"total"#, r#"\"sum"#).replace("Sales", r#"\"Q1\"\n\nText"#);
    assert_eq!(scratch.text("a.ipynb"), expected);

    edit(&scratch, "# ", "").fails("stands 2 times in a.ipynb, at lines 2, 6");
    edit(&scratch, "Text\n[cell 2", "").fails("within one cell's source");
    edit(&scratch, "print(\"sum\", 8)", "").fails("nearest match is at line 8");
    let all = json!({"path": "a.ipynb", "old_str": "# ", "new_str": "## ", "replace_all": true});
    scratch.call("edit_file", all).ok();
    assert_eq!(scratch.text("a.ipynb"), expected.replace("# ", "## ").replace(r"\u00e9", "é"));
}

#[test]
fn a_source_with_crlf_keeps_it() {
    let scratch = with_notebook(&notebook_of(&[code_cell("a\r\nb", &[])]));
    edit(&scratch, "a\nb", "a\nb\nc").ok();
    assert_eq!(cells(&scratch)[0]["source"], "a\r\nb\r\nc");
}

#[test]
fn the_json_can_still_be_edited() {
    let scratch = with_notebook(NOTEBOOK);
    assert_has(edit(&scratch, r#"\"total\", 7"#, r#"\"sum\", 8"#).ok(), "the notebook's JSON");
    scratch
        .call("apply_patch", patch("-   \"execution_count\": 3,\n+   \"execution_count\": 4,"))
        .ok();
    let raw = json!({"path": "a.ipynb", "old_str": "Sales", "new_str": r"a\nb", "raw": true});
    scratch.call("edit_file", raw).ok();
    let expected = NOTEBOOK.replace(r#"\"total\", 7"#, r#"\"sum\", 8"#).replace(": 3,", ": 4,");
    assert_eq!(scratch.text("a.ipynb"), expected.replace("Sales", r"a\nb"));
}

#[test]
fn no_tool_breaks_a_notebook() {
    let scratch = with_notebook(NOTEBOOK);
    let replace = |old, new| json!({"path": "a.ipynb", "old_str": old, "new_str": new});
    let readd =
        "*** Begin Patch\n*** Delete File: a.ipynb\n*** Add File: a.ipynb\n+{}\n*** End Patch";
    for (tool, arguments, cause) in [
        ("edit_file", replace("\"load\",", "\"load\""), "it is not valid JSON"),
        ("edit_file", replace("\"load\"", "\"title\""), "cell 2 repeats the id"),
        (
            "edit_file",
            replace("\"code\"", "\"markdown\""),
            "cell 2 may not have \"execution_count\"",
        ),
        ("apply_patch", patch("-     \"name\": \"stdout\","), "cell 2 has an output that lacks"),
        ("apply_patch", json!({"patch": readd}), "its \"nbformat\" is not 4"),
        (
            "write_file",
            json!({"path": "a.ipynb", "content": "[cell 1: code]", "expected_hash": sha256(NOTEBOOK)}),
            "it is not valid JSON",
        ),
        (
            "str_replace_editor",
            json!({"command": "str_replace", "path": "a.ipynb", "old_str": "\"nbformat\": 4,"}),
            "its \"nbformat\" is not 4",
        ),
    ] {
        scratch.call(tool, arguments).fails(&format!("would break the notebook a.ipynb: {cause}"));
    }
    scratch.call("apply_patch", patch("-[stdout]\n-total 7")).fails("within one cell's source");
    assert_eq!(scratch.text("a.ipynb"), NOTEBOOK);
}

#[test]
fn a_broken_notebook_can_be_written_and_repaired() {
    let scratch = with_notebook(&NOTEBOOK.replace("{},", "{}"));
    assert_has(edit(&scratch, "{}\n   \"source", "{},\n   \"source").ok(), "not a valid notebook");
    edit(&scratch, "{}\n", "{},\n").ok();
    assert_eq!(scratch.text("a.ipynb"), NOTEBOOK);
    let created = scratch.call("write_file", json!({"path": "b.ipynb", "content": "{"}));
    assert_has(created.ok(), "It is not a valid notebook");
}

#[test]
fn a_cell_is_inserted_in_the_files_layout_and_deleted_without_a_trace() {
    let scratch = with_notebook(NOTEBOOK);
    let added = format!(
        "  {{\n   \"cell_type\": \"code\",\n   \"execution_count\": null,\n   \"id\": \"{}\",\n   \"metadata\": {{}},\n   \
         \"outputs\": [],\n   \"source\": [\n    \"a\\n\",\n    \"b\"\n   ]\n  }}",
        &sha256(NOTEBOOK)[..8]
    );
    for cell in 1..=3 {
        edit_notebook(&scratch, json!({"action": "insert", "cell": cell, "source": "a\nb"})).ok();
        assert_has(scratch.text("a.ipynb"), &added);
        assert_eq!(cells(&scratch)[cell - 1]["source"], json!(["a\n", "b"]));
        edit_notebook(&scratch, json!({"action": "delete", "cell": cell})).ok();
        assert_eq!(scratch.text("a.ipynb"), NOTEBOOK);
    }
    edit_notebook(&scratch, json!({"action": "delete", "cell": 3})).fails("has 2 cells");
    edit_notebook(&scratch, json!({"action": "insert", "cell": 1})).fails("needs source");
    let stale = json!({"action": "delete", "cell": 1, "expected_hash": sha256("")});
    edit_notebook(&scratch, stale).fails("has changed since");
}

#[test]
fn a_cell_gets_no_id_before_nbformat_4_5() {
    let scratch = with_notebook(&notebook_of(&[]));
    let insert = json!({"action": "insert", "cell": 1, "source": "", "cell_type": "raw"});
    edit_notebook(&scratch, insert).ok();
    assert_eq!(cells(&scratch), json!([{"cell_type": "raw", "metadata": {}, "source": []}]));
    edit_notebook(&scratch, json!({"action": "delete", "cell": 1})).ok();
    assert_eq!(scratch.text("a.ipynb"), notebook_of(&[]));
}

#[test]
fn a_replaced_cell_keeps_its_id_and_loses_its_outputs() {
    let scratch = with_notebook(NOTEBOOK);
    let replace =
        json!({"action": "replace", "cell": 2, "source": "Text", "cell_type": "markdown"});
    assert_has(edit_notebook(&scratch, replace).ok(), "Its outputs were removed");
    edit_notebook(&scratch, json!({"action": "replace", "cell": 1, "cell_type": "code"})).ok();
    let mut code = code_cell("# Sales", &[]);
    code["id"] = "title".into();
    let markdown =
        json!({"cell_type": "markdown", "id": "load", "metadata": {}, "source": ["Text"]});
    assert_eq!(cells(&scratch), json!([code, markdown]));
}

#[test]
fn a_heading_is_not_written_into_a_source() {
    let scratch = with_notebook(NOTEBOOK);
    edit(&scratch, "# Sales", "# Sales\n[cell 2: markdown]\nText").fails("use edit_notebook");
    scratch.call("apply_patch", patch(" # Sales\n+[cell 2: code]\n+x")).fails("use edit_notebook");
    assert_eq!(scratch.text("a.ipynb"), NOTEBOOK);
}

#[test]
fn new_str_with_json_escapes_is_not_silently_taken_for_source() {
    let scratch = with_notebook(NOTEBOOK);
    edit(&scratch, "# Sales", "a\\n\",\n    \"b").fails("looks like the notebook's JSON");
    assert_has(edit(&scratch, "path = ", "x = 1\\n\",\n    \"path = ").ok(), "new_str is JSON");
    assert_eq!(cells(&scratch)[1]["source"][1], "x = 1\n");
    assert_has(edit(&scratch, "x = 1", r"x = '\n'").ok(), "written as they are");
    edit(&scratch, "# Sales", r#"["a\n", "b"]"#).ok();
    assert_eq!(cells(&scratch)[0]["source"], r#"["a\n", "b"]"#);
}
