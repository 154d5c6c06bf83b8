//! The `files` interface: reads, commits and walks.

use std::fs;

use harness_test_support::{ModelServer, Response, sha256};
use serde_json::json;

use super::{OUTSIDE, PRIVATE, asking_for, narrow, read_from, sh, with_docs};
use crate::conversations::{assert_lacks, read, turn, with_tools, write};
use crate::fixtures::{action, assert_has, with_probe, with_workspace};

#[test]
fn no_read_write_rename_or_symlink_leaves_the_paths() {
    let asked = asking_for("files = 'write'\npaths = ['./docs', 'README.md', 'new/deep']");
    let scratch = with_docs(with_probe(&asked));
    let probe = |name, target, value: &str| scratch.call("probe", action(name, target, value));
    let before = scratch.snapshot(&scratch.project);

    assert_eq!(probe("files.read", "README.md", "").ok().trim(), "readme");
    assert_eq!(probe("files.read", "to-docs/guide.md", "").ok().trim(), "guide");
    probe("files.stat", ".", "").ok();
    for path in ["docs-private/plan.md", "docs/../notes.txt", "missing"] {
        probe("files.stat", path, "").fails(&format!("{path} is {OUTSIDE}"));
    }
    probe("files.read", "docs/to-file", "")
        .fails(&format!("symbolic link that leads {OUTSIDE}"))
        .says("limited to README.md, docs and new/deep. The package probe asks for no more.");
    probe("files.hash", "notes.txt", "").fails(OUTSIDE);
    probe("files.walk", "docs/to-folder", "").fails(OUTSIDE);
    probe("files.create", "docs/new,docs/to-folder/new", "x").fails(OUTSIDE);
    probe("files.create", "new", "x").fails(OUTSIDE);
    probe("files.remove", "notes.txt", &sha256(PRIVATE)).fails(OUTSIDE);
    probe("files.rename", "notes.txt", &format!("docs/taken {}", sha256(PRIVATE))).fails(OUTSIDE);
    probe("files.rename", "README.md", &format!("moved {}", sha256("readme"))).fails(OUTSIDE);
    assert_eq!(scratch.snapshot(&scratch.project), before);

    // A file at the place of a folder above a granted path is not granted.
    scratch.write("new", PRIVATE);
    probe("files.stat", "new", "").fails(OUTSIDE);
    assert_eq!(
        probe("files.walk", ".", "").ok(),
        "README.md=readme\ndocs/api/index.md=api\ndocs/guide.md=guide\ndocs/to-file=\ndocs/to-folder=\n"
    );
    fs::remove_file(scratch.project.join("new")).unwrap();
    probe("files.create", "new/deep/file", "made").ok();
    assert_eq!(scratch.text("new/deep/file"), "made");

    // Nor is what a granted path leads to, once it has become a symlink.
    fs::remove_dir_all(scratch.project.join("docs")).unwrap();
    scratch.link("docs", "src");
    probe("files.read", "docs/main.rs", "").fails(OUTSIDE);
    assert_lacks(probe("files.walk", ".", "").ok(), PRIVATE);
}

#[test]
fn a_search_from_the_top_says_what_it_left_out_and_obeys_the_ignore_files_above() {
    let scratch = with_docs(with_workspace());
    scratch.write(".gitignore", "*.log");
    scratch.write("docs/build.log", "guide");
    scratch.write("docs/.env", "guide");
    scratch.write("mes idées/été.md", "guide");
    scratch.harness(&["grants", "narrow", "workspace", "paths=docs/", "paths=mes idées"]).ok();

    let found = scratch.call("grep", json!({"pattern": format!("guide|{PRIVATE}")})).ok();
    assert!(found.starts_with("docs/guide.md:1:guide\nmes idées/été.md:1:guide\n["), "{found}");
    let left_out = format!(r#"6 {OUTSIDE} (docs/ and "mes idées")"#);
    assert_has(found, &format!("1 ignored, 1 hidden, {left_out}"));
    // The count does not depend on the pattern, so it gives no name away.
    assert_has(scratch.call("glob", json!({"pattern": "**/notes.txt"})).ok(), &left_out);

    scratch.call("read_file", json!({"path": "docs/.env"})).fails("is hidden");
    scratch
        .call("read_file", json!({"path": "notes.txt"}))
        .fails("`harness grants reset workspace`");
    sh(&scratch, "grants reset workspace").ok();
    assert_has(scratch.call("read_file", json!({"path": "notes.txt"})).ok(), PRIVATE);
}

#[test]
fn other_folders_the_repository_and_the_jails_files_are_out_of_reach() {
    let scratch = with_docs(with_tools());
    scratch.write(".git/HEAD", "");
    let read_all = || {
        [
            read_from(&scratch, ".", "../beside/file", &["--dir", "../beside"]),
            read_from(&scratch, "docs", "../notes.txt", &[]),
            read_from(&scratch, ".", "/etc/passwd", &[]),
        ]
    };
    read_all().into_iter().for_each(|read| _ = read.ok());
    narrow(&scratch, "workspace paths=.");
    read_all().into_iter().for_each(|read| _ = read.fails(OUTSIDE));
    read_from(&scratch, ".", "notes.txt", &[]).ok();
}

#[test]
fn the_model_is_told_the_paths_and_still_reads_skills_and_saved_outputs() {
    let scratch = with_docs(with_tools());
    let skill = scratch.write("../.agents/skills/style/SKILL.md", "Write plainly.");
    narrow(&scratch, "workspace paths=docs/");
    let model = ModelServer::reacting(move |request| match request.number {
        0 => Response::call("run_command", json!({"command": "seq 100000"})),
        1 => {
            let result = request.results().remove(0);
            let mut words = result.split([' ', '\n', ']', ';', ',']);
            let saved = words.find(|it| it.contains("/outputs/")).expect(&result);
            let calls = [saved.trim_end_matches('.'), skill.to_str().unwrap()].map(read);
            Response::calls(calls)
        }
        _ => Response::answer("Done."),
    });
    scratch.run(&model, &[]).ok();
    let request = model.last_request();
    assert_has(&request.results()[1], "\t3\n");
    assert_has(&request.results()[2], "Write plainly.");
    assert_has(request.body()["tools"].to_string(), "It is limited to docs/.");
}

#[test]
fn undo_and_the_audit_cover_a_limited_package() {
    let scratch = with_docs(with_workspace());
    narrow(&scratch, "workspace paths=docs/");
    turn(&scratch, [write("docs/new.md", "new"), write("new.md", "new")], &[]);
    assert_eq!(scratch.text("docs/new.md"), "new");
    let audit = sh(&scratch, "sessions audit --json").json();
    assert_eq!(audit["packages"][0]["wrote"], json!(["docs/new.md"]));
    assert_eq!(audit["packages"][0]["refused"], json!([format!("new.md is {OUTSIDE}.")]));
    sh(&scratch, "undo").ok();
    assert!(!scratch.project.join("docs/new.md").exists());
}
