//! Asking for paths, agreeing to them, and taking them back.

use std::fs;

use serde_json::json;

use super::{asking_for, narrow, sh, with_docs};
use crate::fixtures::{PROBE, action, assert_has, bare_home, with_probe};
use crate::packages::{assert_refused, clone_of, named, publish, with_registry};

fn reading(paths: &str) -> String {
    asking_for(&format!("files = 'read'\n{paths}"))
}

#[test]
fn an_update_asks_for_more_paths_and_not_for_fewer() {
    for start in ["install", "pin"] {
        let scratch = with_registry(&[("notes", "1.0.0", &reading("paths = ['docs/', 'a.md']"))]);
        assert_refused(&scratch, &format!("{start} notes"), "read files in a.md and docs/,");
        sh(&scratch, &format!("{start} notes --yes")).ok();

        publish(&scratch, "notes", "1.1.0", &reading("paths = ['docs/api']")).ok();
        sh(&scratch, "update").says("Moved notes from 1.0.0 to 1.1.0.").ok();
        assert_has(sh(&scratch, "grants notes").ok(), "files=read paths=docs/api\n");

        publish(&scratch, "notes", "1.2.0", &reading("paths = ['src']")).ok();
        assert_refused(&scratch, "update", "NEW files: read files in src,")
            .says("no longer: paths outside src");
        publish(&scratch, "notes", "1.3.0", &reading("")).ok();
        assert_refused(&scratch, "update", "NEW files: read files in the granted folders");
    }
}

#[test]
fn a_narrowing_only_shrinks_and_with_no_path_in_common_leaves_no_file() {
    let scratch = with_docs(with_probe(&reading("paths = ['docs/', 'README.md']")));
    let reads = |path| scratch.call("probe", action("files.read", path, ""));
    assert_refused(&scratch, "grants narrow probe paths=src", "paths=src is more than it has");
    assert_refused(&scratch, "grants revoke probe paths=docs/api", "is not one of its paths");
    sh(&scratch, "grants revoke probe paths=./docs").ok();
    let grant = sh(&scratch, "grants probe --json").json();
    assert_eq!(grant[0]["capabilities"], json!({"files": "read", "paths": ["README.md"]}));
    assert_eq!((&grant[0]["withheld"], &grant[0]["narrowed_by"]), (&json!({}), &json!(["user"])));

    let wasm = fs::read(&*PROBE).unwrap();
    let next = scratch.package("probe", "0.2.0", &reading("paths = ['docs/']"), &wasm);
    sh(&scratch, &format!("install {next} --yes")).says("you took every path from probe").ok();
    for path in ["README.md", "docs/guide.md", "notes.txt"] {
        reads(path).fails("limited to no path").says("`harness grants reset probe`");
    }
    sh(&scratch, "grants reset probe").ok();
    reads("docs/guide.md").ok();

    // Release 0.1 knows no `paths`, and must still read this file.
    sh(&scratch, "grants revoke probe").ok();
    narrow(&scratch, "workspace files=read");
    let stored = scratch.text("../home/packages/grants.toml");
    assert!(!stored.split_once("[narrowed").unwrap().1.contains("paths"), "{stored}");
}

#[test]
fn a_component_with_no_manifest_gets_its_paths_from_grant_also_in_a_clone() {
    let scratch = bare_home();
    scratch.write("probe.wasm", fs::read(&*PROBE).unwrap());
    assert_refused(
        &scratch,
        "pin probe.wasm --grant paths=docs/ --yes",
        "grants nothing by itself",
    );
    sh(&scratch, "pin probe.wasm --grant files=read --grant paths=docs/ --yes").ok();
    assert_has(scratch.text("harness.toml"), r#"grant = ["files=read", "paths=docs/"]"#);

    let clone = with_docs(clone_of(&scratch));
    sh(&clone, "install --locked --yes").ok();
    clone.call("probe", action("files.read", "docs/guide.md", "")).ok();
    clone.call("probe", action("files.read", "notes.txt", "")).fails("limited to docs/.");
}

#[test]
fn a_bad_path_is_named_with_its_fix() {
    let scratch = with_docs(with_probe(&asking_for("files = 'read'")));
    for (path, cause) in [
        ("/etc", "is absolute"),
        ("~/notes", "is absolute"),
        ("docs/../src", "has `..`"),
        ("docs/*.md", "is a glob"),
        ("docs\\api", "has a backslash"),
        ("a\nb", "has a control character"),
        ("a\u{202E}b", "an invisible one"),
        ("", "is empty"),
        ("docs,src", "give one path"),
    ] {
        assert_refused(&scratch, &format!("grants narrow probe paths={path}"), cause);
    }
    for (manifest, cause) in [
        (reading("paths = ['../src']"), "package.toml, line 9: the path \"../src\" has `..`"),
        (reading("paths = []"), "`paths` is empty"),
        (asking_for("data = true\npaths = ['docs']"), "grants nothing by itself"),
        (reading("paths = ['docs']").replace(">=0.2", ">=0.1"), "needs harness = \">=0.2\""),
    ] {
        let folder = named(&scratch, "notes", "1.0.0", &manifest);
        assert_refused(&scratch, &format!("install {folder} --yes"), cause);
    }
    sh(&scratch, "grants narrow probe paths=dosc/ paths=to-docs")
        .says("dosc/ does not exist in this project")
        .says("to-docs goes through a symlink")
        .ok();
}
