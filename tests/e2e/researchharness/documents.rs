//! Notebooks, legacy encodings and PDFs, through the file tools.

use serde_json::json;

use super::results;
use crate::fixtures::{assert_has, build, empty_home, install};

#[test]
fn notes_on_a_document_name_only_tools_and_parameters_that_the_model_has() {
    let scratch = empty_home();
    for folder in ["packages/workspace", "packages/researchharness"] {
        install(&scratch, build(folder).to_str().unwrap()).ok();
    }
    let cell = json!({"cell_type": "markdown", "metadata": {}, "source": "old"});
    let notebook = json!({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4});
    scratch.write("a.ipynb", notebook.to_string());
    scratch.write("latin", b"new caf\xE9\n");
    scratch.write("paper", b"%PDF-1.7\n\0");
    let [_, cells, latin, found, paper] = results(
        &scratch,
        [
            ("Edit", json!({"path": "a.ipynb", "patch": "@@ -2 +2 @@\n-old\n+new\n"})),
            ("Read", json!({"path": "a.ipynb"})),
            ("Read", json!({"path": "latin"})),
            ("Grep", json!({"pattern": "new"})),
            ("Read", json!({"path": "paper"})),
        ],
        &[],
    );
    assert_has(cells, "Change a source with Edit.\ncontent:\n[cell 1: markdown]\nnew");
    assert_has(latin, "note: Read as windows-1252.\ncontent:\nnew café");
    assert_has(&found, "match_count: 2\n");
    assert_has(&found, "trimmed: a.ipynb.\n");
    assert_has(&found, "results:\na.ipynb:2: new\nlatin:1: new café");
    assert_has(paper, "use ReadPDF");
}
