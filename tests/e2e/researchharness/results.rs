//! Each tool's parameters, and the shape of its result.

use serde_json::json;

use super::{calling, results, site_for, with_researchharness};
use crate::fixtures::{assert_has, picture};
use crate::pdf::writer::Pdf;

/// The parameters of ResearchHarness 0.0.52. A `*` marks a tool that only reads.
const SIGNATURES: [&str; 17] = [
    "*Read path start_line? end_line? max_chars?",
    "*ReadPDF path max_chars? max_image_paths?",
    "*ReadImage path",
    "Write path content overwrite?",
    "Edit path patch",
    "*Glob pattern path? include_dirs? max_results?",
    "*Grep pattern path? glob? case_sensitive? max_results? max_chars?",
    "Bash command timeout? workdir? max_output_chars?",
    "TerminalStart cwd? shell? rows? cols?",
    "TerminalWrite session_id input append_newline? yield_time_ms? max_output_chars?",
    "*TerminalRead session_id yield_time_ms? max_output_chars?",
    "TerminalInterrupt session_id max_output_chars?",
    "TerminalKill session_id force?",
    "*WebSearch query",
    "*ScholarSearch query",
    "*WebFetch url start_line? end_line? max_chars?",
    "AskUser question context?",
];

fn body<'a>(result: &'a str, heading: &str) -> &'a str {
    result.split_once(&format!("\n{heading}:\n")).unwrap_or_else(|| panic!("{result}")).1
}

#[test]
fn the_tools_have_researchharnesss_parameters() {
    let listed = with_researchharness().harness(&["tools", "--json"]).json();
    let tools = listed.as_array().unwrap().iter().filter(|it| it["package"] == "researchharness");
    let signature = |tool: &serde_json::Value| {
        let schema = &tool["parameters"];
        let is_required = |name| schema["required"].as_array().is_some_and(|it| it.contains(&name));
        let parameters = schema["properties"].as_object().unwrap().keys();
        let parameters =
            parameters.map(|it| format!(" {it}{}", if is_required(json!(it)) { "" } else { "?" }));
        let mark = if tool["read_only"] == true { "*" } else { "" };
        format!("{mark}{}{}", tool["name"].as_str().unwrap(), parameters.collect::<String>())
    };
    let mut signatures: Vec<_> = tools.map(signature).collect();
    let mut expected = SIGNATURES;
    signatures.sort();
    expected.sort_unstable();
    assert_eq!(signatures, expected);
}

#[test]
fn files_are_read_written_and_edited() {
    let scratch = with_researchharness();
    scratch.write("binary", [0, 1, 2]);
    scratch.write("other", "kept\n");
    let path = "new/it's.txt";
    let two_files = "@@ -1 +1 @@\n-one\n+1\n--- a/other\n+++ b/other\n@@ -1 +1 @@\n-kept\n+lost\n";
    let [created, refused, replaced, edited, strayed, range, cut, _, missing] = results(
        &scratch,
        [
            ("Write", json!({"path": path, "content": "old"})),
            ("Write", json!({"path": path, "content": "lost"})),
            ("Write", json!({"path": path, "content": "one\ntwo\nthree\n", "overwrite": true})),
            ("Edit", json!({"path": path, "patch": "--- x\n+++ x\n@@ -9 +9 @@ f\n-two\n+\t2\n"})),
            ("Edit", json!({"path": path, "patch": two_files})),
            ("Read", json!({"path": path, "start_line": 2, "end_line": 2})),
            ("Read", json!({"path": path, "max_chars": 5})),
            ("Write", json!({"path": "binary", "content": "text", "overwrite": true})),
            ("Read", json!({"path": "gone"})),
        ],
        &[],
    );
    assert_eq!(created, "[Write] Created new/it's.txt with 1 line.");
    assert_has(refused, "[Write] new/it's.txt already exists. To replace it, set overwrite");
    assert_has(replaced, "[Write] Replaced");
    assert_eq!(edited, "[Edit] Patched new/it's.txt; applied_hunks: 1");
    assert_has(strayed, "starts another file");
    let fields = "source_type: text\nstart_line: 2\nend_line: 2\ntotal_lines: 3\ntruncated: false";
    assert_eq!(range, format!("path: {path}\n{fields}\ncontent:\n\t2"));
    assert_has(cut, "true\nnote: Cut at 5 characters. Go on with start_line 2.\ncontent:\none\n\t");
    assert_has(missing, "[Read] gone");
    let texts = [path, "binary", "other"].map(|it| scratch.text(it));
    assert_eq!(texts, ["one\n\t2\nthree\n", "text", "kept\n"]);
}

#[test]
fn patterns_are_read_as_pathlib_reads_them() {
    let scratch = with_researchharness();
    for path in ["a.md", "src/b.md", "src/deep/c.md", "src/deep/er/d.txt", "out/e.md"] {
        scratch.write(path, "A Needle\nneedle\n");
    }
    scratch.write(".gitignore", "out/\n");
    scratch.link("alias", "src");
    let [top, all, folders, linked, first, any_case, exact, named, cut] = results(
        &scratch,
        [
            ("Glob", json!({"pattern": "*.md"})),
            ("Glob", json!({"pattern": "**/*.md"})),
            (
                "Glob",
                json!({"pattern": "**/[de]e*/", "path": scratch.project, "include_dirs": true}),
            ),
            ("Glob", json!({"pattern": "*", "path": "alias", "include_dirs": true})),
            ("Glob", json!({"pattern": "**/*.md", "max_results": 1})),
            ("Grep", json!({"pattern": "needle", "path": "src", "glob": "*.md"})),
            ("Grep", json!({"pattern": "Needle", "case_sensitive": true, "max_results": 2})),
            ("Grep", json!({"pattern": "^n", "path": "a.md", "glob": "*.py"})),
            ("Grep", json!({"pattern": "needle", "path": "a.md", "max_chars": 20})),
        ],
        &[],
    );
    assert_eq!(body(&top, "results"), "a.md");
    assert_eq!(body(&all, "results"), "a.md\nsrc/b.md\nsrc/deep/c.md");
    assert_has(all, "match_count: 3\ntruncated: false\nnote: Skipped files or folders: 1 ignored");
    assert_eq!(body(&folders, "results"), "src/deep");
    assert_eq!(body(&linked, "results"), "src/b.md\nsrc/deep");
    assert_has(first, "match_count: 1\ntruncated: true");
    assert_eq!(body(&any_case, "results"), "src/b.md:1: A Needle\nsrc/b.md:2: needle");
    assert_eq!(body(&exact, "results"), "a.md:1: A Needle\nsrc/b.md:1: A Needle");
    assert_has(exact, "truncated: true");
    assert_eq!(body(&named, "results"), "a.md:2: needle");
    assert_has(cut, "match_count: 1\ntruncated: true\nnote: Matches that do not fit: 1.");
}

#[test]
fn a_picture_reaches_the_model_and_a_pdf_lists_its_figures() {
    let scratch = with_researchharness();
    picture(&scratch, "red.png");
    scratch.write("paper.pdf", Pdf::with_figure().bytes());
    let model = calling([
        ("ReadPDF", json!({"path": "paper.pdf", "max_chars": 4})),
        ("ReadImage", json!({"path": "red.png"})),
    ]);
    scratch.run(&model, &["--tools", "ReadPDF,ReadImage"]).ok();
    let request = model.last_request();
    let [pdf, image] = request.results().try_into().unwrap();
    assert_has(&pdf, "truncated: true\nimage_count: 1\nimage_paths_listed: 1\n");
    assert!(image::open(body(&pdf, "image_paths").lines().next().unwrap()).is_ok());
    assert_eq!(body(&pdf, "content").lines().nth(1).unwrap().len(), 4);
    assert!(body(&pdf, "content").starts_with("<untrusted_"), "{pdf}");
    assert_has(image, "format: PNG\nmime_type: image/png\nwidth: 40\nheight: 30\n");
    assert_has(request.messages().pop().unwrap().to_string(), "data:image/png;base64,");
}

#[test]
fn bash_reports_its_exit_code_its_timeout_and_what_was_cut() {
    let scratch = with_researchharness();
    scratch.write("sub/file", "inside\n");
    let [failed, late, long] = results(
        &scratch,
        [
            ("Bash", json!({"command": "cat file; echo bad >&2; exit 3", "workdir": "sub"})),
            ("Bash", json!({"command": "sleep 60", "timeout": 1})),
            ("Bash", json!({"command": "seq 1000", "max_output_chars": 8})),
        ],
        &[],
    );
    assert_eq!(failed, "exit_code: 3\nstdout:\ninside\nbad");
    assert!(late.starts_with("[Bash] TimeoutError"), "{late}");
    assert_has(late, "Raise timeout, or use TerminalStart.");
    assert_has(&long, "stdout:\n1\n2\n\n[output truncated: 3884 characters");
    let (path, tail) = long.split_once("All of it is in ").unwrap().1.split_once("]\n").unwrap();
    assert_eq!((std::fs::read_to_string(path).unwrap().lines().count(), tail), (1000, "1000"));
}

#[test]
fn a_terminal_has_its_size_and_keeps_what_was_not_read() {
    let scratch = with_researchharness();
    scratch.write("sub/file", "");
    let typing = |input: &str| {
        ("TerminalWrite", json!({"session_id": "p1", "input": input, "yield_time_ms": 0}))
    };
    let once_there = |file: &str| {
        ("Bash", json!({"command": format!("until [ -e sub/{file} ]; do sleep 0.05; done")}))
    };
    let [started, .., start, rest, _, _, _, _, _, killed, no_shell] = results(
        &scratch,
        [
            ("TerminalStart", json!({"cwd": "sub", "rows": 11, "cols": 77})),
            (
                "TerminalWrite",
                json!({"session_id": "p1", "input": "until [ -e ", "append_newline": false, "yield_time_ms": 0}),
            ),
            typing("go ]; do sleep 0.05; done; stty size; touch sized"),
            ("Write", json!({"path": "sub/go", "content": ""})),
            once_there("sized"),
            ("TerminalRead", json!({"session_id": "p1", "max_output_chars": 2})),
            ("TerminalRead", json!({"session_id": "p1", "yield_time_ms": 0})),
            typing("sh -c 'touch asleep; exec sleep 600'"),
            once_there("asleep"),
            ("TerminalInterrupt", json!({"session_id": "p1"})),
            typing("touch awake"),
            once_there("awake"),
            ("TerminalKill", json!({"session_id": "p1", "force": true})),
            ("TerminalStart", json!({"shell": "-c"})),
        ],
        &[],
    );
    assert_has(started, "session_id: p1\ncwd: sub\nshell: bash\nalive: true\nreturncode: None");
    assert_has(&start, "truncated: true\n");
    assert_eq!([body(&start, "output"), body(&rest, "output")].concat().trim(), "11 77");
    assert!(scratch.project.join("sub/awake").exists());
    assert_has(killed, "alive: false\nreturncode: 137\n");
    assert_has(no_shell, "[TerminalStart] The shell \"-c\" starts with a dash.");
}

#[test]
fn a_page_is_read_by_its_lines_and_stays_in_its_frame() {
    let scratch = with_researchharness();
    let site = site_for(&scratch);
    let url = format!("http://{}/", site.address());
    let [range, cut] = results(
        &scratch,
        [
            ("WebFetch", json!({"url": url, "start_line": 2, "end_line": 2})),
            ("WebFetch", json!({"url": url, "max_chars": 5})),
        ],
        &["--allow-host", site.address()],
    );
    assert_has(&range, "source_type: web\nstart_line: 2\nend_line: 2\ntotal_lines: 3\n");
    assert_has(&range, "returned_chars: 3\ntruncated: false\n");
    assert_has(body(&range, "content"), ">\ntwo\n</untrusted_");
    assert_has(cut, "truncated: true\nnote: Lines 1-1 of 3. Go on with start_line 2.\n");
}
