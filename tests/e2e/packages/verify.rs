//! `harness verify` finds damage in all that is stored, whether or not it is in use.

use std::fs;
use std::path::{Path, PathBuf};

use harness_test_support::{ModelServer, Response};
use serde_json::json;

use super::gc::{files_in, with_own_cache};
use super::python::{python_home, tool_file};
use super::{answer, named, sh};
use crate::fixtures::{assert_has, install, with_workspace};

/// Adds a byte to a file, and returns what it held.
fn damage(path: &Path) -> Vec<u8> {
    let whole = fs::read(path).unwrap();
    fs::write(path, [&whole[..], b"x"].concat()).unwrap();
    whole
}

#[test]
fn a_version_that_is_not_in_use_a_stray_folder_and_compiled_code_are_checked() {
    let scratch = with_own_cache();
    install(&scratch, &named(&scratch, "notes", "1.0.0", "")).ok();
    install(&scratch, &named(&scratch, "notes", "2.0.0", "")).ok();
    let old = sh(&scratch, "verify --json").exits(0).json()[1].take();
    assert_eq!((&old["version"], &old["kind"]), (&json!("1.0.0"), &json!("other_version")));
    let entry = PathBuf::from(old["path"].as_str().unwrap());
    for file in ["archive.tar.gz", "seal", "package/package.toml", "package/component.wasm"] {
        let whole = damage(&entry.join(file));
        let outcome = sh(&scratch, "verify").fails("notes 1.0.0").says("Delete");
        assert_has(outcome.stdout, "notes 2.0.0 ok");
        sh(&scratch, "verify notes").exits(1);
        fs::write(entry.join(file), whole).unwrap();
    }
    fs::write(entry.join("extra"), "").unwrap();
    sh(&scratch, "verify").fails("not in the archive");
    sh(&scratch, "gc").ok();
    sh(&scratch, "verify").ok();

    let stray = scratch.write("../home/packages/store/copy/file", "");
    sh(&scratch, "verify").fails("copy is no package");
    fs::remove_dir_all(stray.parent().unwrap()).unwrap();

    damage(&files_in(&scratch, "cache/compiled")[0]);
    sh(&scratch, "verify").fails("notes 2.0.0 (compiled code)");
    assert_eq!(answer(&scratch, "notes"), "2.0.0");
    sh(&scratch, "verify").ok();
}

#[test]
fn the_versions_of_drop_in_files_are_checked() {
    let scratch = python_home();
    scratch.write("../home/tools/mine.py", tool_file("mine", "1"));
    sh(&scratch, "tools").ok();
    let files = files_in(&scratch, "packages/drop-ins");
    damage(files.iter().find(|it| it.ends_with("mine.py")).unwrap());
    sh(&scratch, "verify").fails("(drop in)").says("mine.py: it was changed");
    sh(&scratch, "verify mine").fails("mine.py: it was changed");
}

#[test]
fn the_copies_for_undo_and_the_blobs_of_sessions_are_checked() {
    let scratch = with_workspace();
    let write = Response::call("write_file", json!({"path": "a.txt", "content": "a".repeat(9000)}));
    scratch.run(&ModelServer::scripted([write, Response::answer("Done.")]), &[]).ok();
    sh(&scratch, "verify").ok();
    let files = files_in(&scratch, "sessions");
    let blob = files.iter().find(|it| it.parent().unwrap().ends_with("blobs")).unwrap();
    let log = files.iter().find(|it| it.ends_with("log.jsonl")).unwrap();
    let copies = files_in(&scratch, "snapshots/objects");
    let copy = copies.iter().find(|it| fs::read(it).unwrap() == [b'a'; 9000]).unwrap();
    for (file, words) in [(blob, "The session cannot be resumed"), (copy, "but it is gone")] {
        let whole = fs::read(file).unwrap();
        fs::remove_file(file).unwrap();
        sh(&scratch, "verify").fails(words);
        fs::write(file, whole).unwrap();
    }
    let lines = fs::read_to_string(log).unwrap();
    fs::write(log, lines.replacen("\n{", "\nX", 1)).unwrap();
    sh(&scratch, "verify").fails("line 2");
    fs::write(log, lines).unwrap();

    damage(copy);
    damage(blob);
    sh(&scratch, "verify").fails("Undo cannot restore").says("harness sessions prune");
}
