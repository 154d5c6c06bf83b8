//! `install --link`, and `new`.

use std::fs;

use harness_test_support::Tiny;
use serde_json::json;

use super::{answer, assert_refused, listed, replace_in, sh};
use crate::fixtures::{assert_has, bare_home, versioned};

#[test]
fn a_link_follows_rebuilds_but_never_gains_rights() {
    let scratch = bare_home();
    let folder = versioned(&scratch, "notes", "1.0.0", "[capabilities]\nfiles = 'read'\n");
    let (component, manifest) = (format!("{folder}/c.wasm"), format!("{folder}/package.toml"));
    sh(&scratch, &format!("install {folder} --link --yes"))
        .says("link: whatever is built there")
        .ok();
    for build in ["second", "the third", "and the fourth"] {
        scratch.write(&component, Tiny { answer: build, ..Tiny::default() }.component());
        assert_eq!(answer(&scratch, "version"), build);
    }
    assert_eq!(fs::read_dir(scratch.home.join("packages/store")).unwrap().count(), 2);

    replace_in(&scratch, &manifest, "files = 'read'", "files = 'write'\nprocess = true");
    sh(&scratch, "tools")
        .says("notes asks for files=write process, which you have not granted")
        .ok();
    assert_eq!(listed(&scratch, "notes")["capabilities"], json!({"files": "read"}));
    assert_refused(&scratch, &format!("install {folder} --link"), "NEW process");
    sh(&scratch, &format!("install {folder} --link --yes")).ok();
    assert_eq!(
        listed(&scratch, "notes")["capabilities"],
        json!({"files": "write", "process": true})
    );
}

#[test]
fn a_broken_link_keeps_its_last_build() {
    let scratch = bare_home();
    let folder = versioned(&scratch, "notes", "1.0.0", "");
    sh(&scratch, &format!("install {folder} --link --yes")).ok();
    let stays = |words| {
        let outcome =
            sh(&scratch, "call version").says("notes stays at its last build").says(words);
        assert_eq!(outcome.ok(), "1.0.0\n");
    };
    replace_in(&scratch, &format!("{folder}/package.toml"), "'notes'", "'workspace'");
    stays("it is now named workspace");
    scratch.write(&format!("{folder}/c.wasm"), "half");
    stays("it is not a WebAssembly component");
    fs::remove_dir_all(&folder).unwrap();
    stays("there is no such file");
}

#[test]
fn new_overwrites_nothing_and_checks_the_name() {
    let scratch = bare_home();
    sh(&scratch, "new tools/my-tool --lang python").says("harness test tools/my-tool").ok();
    assert_has(scratch.text("tools/my-tool/package.toml"), "name = \"my-tool\"");
    assert_refused(&scratch, "new tools/my-tool --lang c", "already exists");
    assert_refused(&scratch, "new MyTool --lang c", "is not a package name");
    assert_refused(&scratch, "new other --lang cobol", "rust, python, python-compiled, js, c, go");
}
