use std::collections::BTreeSet;
use std::process::Command;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use super::utf16;
use crate::fixtures::{assert_has, checkout, make_fifo, with_workspace};

fn project(files: &[(&str, &str)]) -> Scratch {
    let scratch = with_workspace();
    files.iter().for_each(|(path, content)| _ = scratch.write(path, content));
    scratch
}

#[test]
fn grep_gives_sorted_matches_with_context_and_says_where_it_stopped() {
    let scratch =
        project(&[("b.rs", "1\n2\nNeedle\n4\n5\n6\nneedle\n"), ("a/c.py", "needle\r\nafter\r\n")]);
    let grep = |arguments| scratch.call("grep", arguments).ok();
    assert_eq!(grep(json!({"pattern": "needle$"})), "a/c.py:1:needle\nb.rs:7:needle\n");
    assert_eq!(
        grep(json!({"pattern": "needle", "glob": "*.{rs,c}", "ignore_case": true})),
        "b.rs:3:Needle\nb.rs:7:needle\n"
    );
    assert_eq!(grep(json!({"pattern": "needle", "glob": "!a"})), "b.rs:7:needle\n");
    assert_eq!(grep(json!({"pattern": "N", "path": "b.rs"})), "b.rs:3:Needle\n");
    assert_eq!(
        grep(json!({"pattern": "eedle", "context": 1, "max_results": 2})),
        "a/c.py:1:needle\na/c.py-2-after\n--\nb.rs-2-2\nb.rs:3:Needle\nb.rs-4-4\n\
         [Stopped at 2 matches; there are more. Narrow the search, or raise max_results.]\n"
    );
    assert_eq!(grep(json!({"pattern": "needle", "max_results": 2})).lines().count(), 2);
    scratch.call("grep", json!({"pattern": "f("})).fails("The pattern is not valid");
    scratch.call("grep", json!({"pattern": "x", "glob": "{a"})).fails("The glob is malformed");
}

#[test]
fn grep_reads_every_encoding_and_says_what_it_skipped() {
    let scratch =
        project(&[("bom", "\u{FEFF}needle\n"), ("binary", "needle\0"), (".env", "needle")]);
    scratch.write("utf16", utf16("x\r\nneedle é\r\n"));
    scratch.write("latin", b"needle caf\xE9\n");
    scratch.link("link", "bom");
    make_fifo(&scratch.project.join(".gitignore"));
    // The second has no literal, so the host cannot sift for it.
    for pattern in ["^needle", r"^\w{6}"] {
        let found = scratch.call("grep", json!({"pattern": pattern})).ok();
        assert!(
            found.starts_with("bom:1:needle\nlatin:1:needle café\nutf16:2:needle é\n[Searched as windows-1252: latin.]\n[Skipped"),
            "{found}"
        );
        ["1 binary", "1 hidden", "1 linked", "1 special"]
            .into_iter()
            .for_each(|count| assert_has(&found, count));
    }
}

#[test]
fn a_match_in_a_huge_line_comes_as_a_piece_with_a_note() {
    let scratch = project(&[(
        "min.js",
        &format!("{}needle{}", "é".repeat(1_500_000), "y".repeat(2_000_000)),
    )]);
    let found = scratch.call("grep", json!({"pattern": "needle"})).ok();
    assert!(
        found.len() < 700 && found.starts_with("min.js:1:…éé") && found.contains("éneedley"),
        "{found}"
    );
    assert_has(found, "y…\n[1 long line cut to 500 bytes");
}

#[test]
fn ignored_files_are_skipped_unless_named_and_that_is_said() {
    let scratch = project(&[
        (".gitignore", "\u{FEFF}build/\r\n/dist/*\r\n*.log\r\n!keep.log\r\n"),
        (".git/info/exclude", "private\n"),
        (".git/config", "needle"),
        (".github/ci.yml", "needle"),
        ("build/deep/a.log", "needle hay"),
        ("dist/b", "needle hay"),
        ("venv/.gitignore", "*"),
        ("venv/c", "needle hay"),
        ("private", "needle hay"),
        ("src/keep.log", "needle"),
        ("src/other.log", "needle hay"),
    ]);
    let grep = |pattern, path| scratch.call("grep", json!({"pattern": pattern, "path": path})).ok();
    assert!(
        grep("needle", ".").starts_with(".github/ci.yml:1:needle\nsrc/keep.log:1:needle\n[Skipped")
    );
    assert_eq!(
        grep("hay", "src"),
        "No matches.\n[Skipped files or folders: 1 ignored. To search what .gitignore covers, name it as path.]\n"
    );
    for (path, file) in [
        ("build", "build/deep/a.log"),
        ("build/deep", "build/deep/a.log"),
        ("dist", "dist/b"),
        ("venv", "venv/c"),
        ("private", "private"),
    ] {
        assert_eq!(grep("hay", path), format!("{file}:1:needle hay\n"));
    }
}

#[test]
fn glob_matches_names_at_any_depth_and_paths_from_the_folder() {
    let scratch =
        project(&[("a.rs", ""), ("src/b.rs", ""), ("src/ui/c.ts", ""), ("src/ui/d.js", "")]);
    let glob = |arguments| scratch.call("glob", arguments).ok();
    assert_eq!(glob(json!({"pattern": "*.rs"})), "a.rs\nsrc/b.rs\n");
    assert_eq!(glob(json!({"pattern": "./*"})), "a.rs\n");
    assert_eq!(glob(json!({"pattern": "src/**/*.{js,ts}"})), "src/ui/c.ts\nsrc/ui/d.js\n");
    assert_eq!(glob(json!({"pattern": "ui/*.ts", "path": "src"})), "src/ui/c.ts\n");
    assert_eq!(glob(json!({"pattern": "src/*", "path": "src"})), "src/b.rs\n");
    assert_eq!(
        glob(json!({"pattern": format!("{}/src/*.rs", scratch.project.display())})),
        "src/b.rs\n"
    );
    assert_eq!(glob(json!({"pattern": "*.go"})), "No files match.\n");
    assert_has(
        glob(json!({"pattern": "**", "max_results": 3})),
        "src/ui/c.ts\n[Stopped at 3 files",
    );
    scratch.call("glob", json!({"pattern": "*", "path": "a.rs"})).fails("not a folder");
}

#[test]
fn grep_finds_what_ripgrep_finds() {
    let scratch = with_workspace();
    Outcome::of(Command::new("cp").arg("-r").arg(checkout().join("host")).arg(&scratch.project))
        .ok();
    // Lines that lie across the host's pieces, and more of them than one batch holds.
    scratch.write(
        "large",
        (0..300_000)
            .map(|line| format!("Self {line} fn f{line}() {}\n", "-".repeat(line % 23)))
            .collect::<String>(),
    );
    for pattern in [
        "fn f\\d*777\\(",
        "(?i)self 29999",
        "^use (std|serde)",
        r"[A-Z]{3}\w{14}",
        r"\s-{22}$",
        "Self .*0000 ",
    ] {
        let ours = scratch.call("grep", json!({"pattern": pattern, "max_results": 100_000})).ok();
        let theirs = Outcome::of(
            Command::new("rg")
                .args(["--no-config", "-n", pattern, "host", "large"])
                .current_dir(&scratch.project),
        )
        .ok();
        assert!(ours.lines().collect::<BTreeSet<_>>() == theirs.lines().collect(), "{pattern}");
    }
}

#[test]
fn folders_that_a_glob_spells_out_are_entered() {
    let scratch = project(&[
        (".gitignore", "*\n!*/\n!*.*\nvendor/\n"),
        ("app/[id]/page.tsx", "x"),
        ("app/vendor/a.js", "x"),
        ("tests/b.js", "x"),
    ]);
    scratch.link("linked", "tests");
    let first =
        |tool, arguments| scratch.call(tool, arguments).ok().lines().next().unwrap().to_owned();
    assert_eq!(first("glob", json!({"pattern": "app/[id]/page.tsx"})), "app/[id]/page.tsx");
    assert_eq!(first("glob", json!({"pattern": "linked/*.js"})), "tests/b.js");
    assert_eq!(first("glob", json!({"pattern": "tests/", "path": "./tests"})), "tests/b.js");
    assert_eq!(first("glob", json!({"pattern": "app/vendor/*.js"})), "app/vendor/a.js");
    assert_eq!(first("glob", json!({"pattern": "*.js", "path": "app"})), "No files match.");
    assert_eq!(first("grep", json!({"pattern": "^x", "glob": "!app/"})), "tests/b.js:1:x");
    scratch.call("glob", json!({"pattern": "../*"})).fails("outside the granted folders");

    scratch.write("odd.log", "\0\nx\n");
    assert_eq!(first("grep", json!({"pattern": "x", "path": "odd.log"})), "odd.log:2:x");
}
