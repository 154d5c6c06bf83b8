//! What was built for an earlier release keeps working. The files in tests/fixtures never change.

use std::fs;

use harness_test_support::sha256;

use super::sh;
use crate::fixtures::{action, bare_home, checkout};

const FIRST_INTERFACE: &str = "tests/fixtures/probe-for-interface-1.0.0.tar.gz";
const SHA256: &str = "3147d3f3ed2f72a8d4515f85dc1ff3b37fafc05a3ef5d030401485ad27e1cef2";

/// It imports every function of that version, so it links only if none is gone or changed.
#[test]
fn a_package_built_against_the_first_interface_runs() {
    let scratch = bare_home();
    scratch.write("old.tar.gz", fs::read(checkout().join(FIRST_INTERFACE)).unwrap());
    assert_eq!(sh(&scratch, "install old.tar.gz --yes --json").json()["sha256"], SHA256);
    for (name, target, value, expected) in [
        ("files.create", "note.txt", "hello", "done"),
        ("files.read", "note.txt", "", "hello"),
        ("wasi.read", "/workspace/note.txt", "", "hello"),
        ("files.hash", "note.txt", "", &sha256("hello")),
        ("process.run", "cp note.txt copy.txt", "", "exited"),
        ("session.set", "key", "value", "set"),
        ("session.settings", "", "", r#"{"depth":1}"#),
    ] {
        assert_eq!(scratch.call("probe", action(name, target, value)).ok().trim(), expected);
    }
    assert_eq!(scratch.text("copy.txt"), "hello");
}

/// A lock file has the sha256 of a pinned folder, which each machine packs for itself. So a new
/// release, or a new compressor, must not change a byte.
#[test]
fn its_folder_still_packs_to_the_same_bytes() {
    let (scratch, archive) =
        (bare_home(), fs::File::open(checkout().join(FIRST_INTERFACE)).unwrap());
    tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(&scratch.project).unwrap();
    assert_eq!(sh(&scratch, "build --json").json()["sha256"], SHA256);
}

/// Release 0.1.0 locked a component with doc comments, which it did not read, and one with only a `main`.
#[test]
fn a_lock_of_bare_components_still_installs() {
    let scratch = bare_home();
    for entry in fs::read_dir(checkout().join("tests/fixtures/bare-pins-0.1")).unwrap().flatten() {
        fs::copy(entry.path(), scratch.project.join(entry.file_name())).unwrap();
    }
    for _ in 0..2 {
        sh(&scratch, "install --locked --yes").ok();
    }
    assert_eq!(sh(&scratch, "call seven").ok(), "7\n");
    assert_eq!(sh(&scratch, "call run").ok(), "It ran.\n");
}
