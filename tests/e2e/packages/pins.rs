//! A project's pins and its lock.

use std::fs;

use harness_test_support::{Outcome, Tiny, sha256};
use serde_json::json;

use super::{
    answer, assert_refused, clone_of, listed, named, publish, replace_in, sh, with_registry,
};
use crate::fixtures::{assert_has, empty_home, spawn};

const ARCHIVE: &str = "../registry/notes/notes-1.0.0.tar.gz";

#[test]
fn a_pinned_project_keeps_its_version_beside_one_that_moves_on() {
    let scratch = with_registry(&[("notes", "1.0.0", "")]);
    sh(&scratch, "pin notes@^1 --yes").says("Pinned notes 1.0.0.").ok();
    let lock = scratch.text("harness.lock");
    publish(&scratch, "notes", "1.1.0", "").ok();
    publish(&scratch, "notes", "2.0.0", "").ok();

    scratch.write("../other/README", "");
    sh(&scratch, "pin notes --yes --folder ../other").ok();
    sh(&scratch, "install notes --yes").says("this project has pins").ok();
    sh(&scratch, "install").ok();
    sh(&scratch, "pin notes").ok();
    assert_eq!(
        (answer(&scratch, "notes"), scratch.text("harness.lock")),
        ("1.0.0".to_owned(), lock)
    );
    assert_eq!(sh(&scratch, "call notes --folder ../other").ok(), "2.0.0\n");

    sh(&scratch, "update").says("notes 2.0.0 is newer, but the project pins notes ^1").ok();
    assert_eq!(answer(&scratch, "notes"), "1.1.0");
    // What a project has locked outlives an uninstall, with no need of the registry.
    fs::remove_dir_all(scratch.root.join("registry")).unwrap();
    sh(&scratch, "uninstall notes").ok();
    assert_eq!(sh(&scratch, "call notes --folder ../other").ok(), "2.0.0\n");
}

#[test]
fn a_second_home_gets_identical_bytes_and_refuses_changed_ones() {
    let scratch = with_registry(&[("notes", "1.0.0", "[capabilities]\nfiles = 'read'")]);
    sh(&scratch, "pin notes --yes").ok();
    publish(&scratch, "notes", "1.1.0", "").ok();
    let (bytes, clone) = (scratch.bytes(ARCHIVE), clone_of(&scratch));
    sh(&clone, "install --locked --yes").says("Installed notes 1.0.0.").ok();
    assert_eq!(sh(&clone, "list --json").json(), sh(&scratch, "list --json").json());
    assert_eq!(
        clone.bytes(&format!("../home/packages/store/{}/archive.tar.gz", sha256(&bytes))),
        bytes
    );
    assert_eq!(clone.text("harness.lock"), scratch.text("harness.lock"));

    // The registry's owner replaces the version, and mends the index to match.
    fs::remove_dir_all(scratch.root.join("registry")).unwrap();
    publish(&scratch, "notes", "1.0.0", "license = 'MIT'\n[capabilities]\nfiles = 'read'").ok();
    let clone = clone_of(&scratch);
    sh(&clone, "trust --yes").ok();
    let words = format!(
        "has the sha256 {}, but harness.lock lists {}",
        sha256(scratch.bytes(ARCHIVE)),
        sha256(&bytes)
    );
    assert_refused(&clone, "install --yes", &words);
    assert_refused(&clone, "call notes", &words);
    assert_refused(&scratch, "update --yes", "A published version must never change");

    clone.write("../mirror/notes/notes-1.0.0.tar.gz", bytes);
    assert_eq!(sh(&clone, "call notes --registry ../mirror").ok(), "1.0.0\n");
}

#[test]
fn the_first_pin_keeps_what_was_in_use_and_then_only_pins_count() {
    let scratch =
        with_registry(&[("notes", "1.0.0", ""), ("todo", "1.0.0", ""), ("later", "1.0.0", "")]);
    sh(&scratch, "install notes --yes").ok();
    sh(&scratch, "install terminal").ok();
    sh(&scratch, "uninstall terminal").ok();
    sh(&scratch, &format!("install {} --yes", named(&scratch, "mine", "1.0.0", ""))).ok();
    publish(&scratch, "notes", "1.1.0", "").ok();

    sh(&scratch, "pin todo --yes")
        .says("Pin todo 1.0.0?")
        .says("which other machines may not have")
        .ok();
    sh(&scratch, "install later --yes").ok();
    let pinned = ["notes", "todo", "mine", "workspace", "terminal", "later"]
        .map(|name| listed(&scratch, name)["pinned"] == true);
    assert_eq!(pinned, [true, true, true, true, false, false]);
    assert_eq!(answer(&scratch, "notes"), "1.0.0");
    sh(&scratch, "call later").exits(2);

    let pins: toml::Table = scratch.text("harness.toml").parse().unwrap();
    pins["pins"]
        .as_table()
        .unwrap()
        .keys()
        .for_each(|name| _ = sh(&scratch, &format!("unpin {name}")).ok());
    assert!(!scratch.project.join("harness.lock").exists());
    assert_eq!(answer(&scratch, "later"), "1.0.0");
}

#[test]
fn locked_refuses_any_drift_and_a_plain_install_mends_it() {
    let scratch =
        with_registry(&[("notes", "1.0.0", ""), ("notes", "2.0.0", ""), ("todo", "1.0.0", "")]);
    assert_refused(&scratch, "install --locked", "has no harness.lock");
    sh(&scratch, "pin notes@1 --yes").ok();
    let (pins, lock) = (scratch.text("harness.toml"), scratch.text("harness.lock"));
    for (changed, words) in [
        (pins.replace("^1", "^2"), "notes is pinned to ^2 from"),
        (pins.clone() + "todo = '1'\n", "todo is pinned, but not locked"),
        (pins.replace("notes =", "# notes ="), "notes 1.0.0 is locked, but not in harness.toml"),
    ] {
        scratch.write("harness.toml", &changed);
        assert_refused(&scratch, "install --locked --yes", words).exits(1);
        assert_refused(&scratch, "tools", "Run `harness install`");
        sh(&scratch, "install --yes").ok();
        sh(&scratch, "install --locked").ok();
        assert_eq!(scratch.text("harness.toml"), changed);
        scratch.write("harness.lock", &lock);
    }
    scratch.write("harness.toml", pins);
    replace_in(
        &scratch,
        "harness.lock",
        "name = \"notes\"",
        "name = \"notes\"\ncapabilities = { process = true }",
    );
    sh(&scratch, "install --locked --yes")
        .fails("capabilities differ from what harness.lock lists");
    sh(&scratch, "call notes").fails("capabilities differ");
}

#[test]
fn a_package_in_the_projects_own_tree_is_pinned_by_its_bytes() {
    let scratch = empty_home();
    let outside = named(&scratch, "local", "1.0.0", "");
    assert_refused(&scratch, &format!("pin {outside} --yes"), "is outside the project");
    fs::rename(outside, scratch.project.join("tool")).unwrap();
    sh(&scratch, "pin tool --yes").ok();
    assert_has(scratch.text("harness.lock"), "source = \"path+tool\"");
    let clone = clone_of(&scratch);
    replace_in(&clone, "tool/package.toml", "\n", "\r\n");
    sh(&clone, "install --locked --yes").ok();
    assert_eq!(listed(&clone, "local")["sha256"], listed(&scratch, "local")["sha256"]);

    scratch.write(
        "tool/c.wasm",
        Tiny { tool: "local", answer: "rebuilt", ..Tiny::default() }.component(),
    );
    assert_eq!(answer(&scratch, "local"), "1.0.0");
    assert_refused(&scratch, "install --locked", "tool has changed");
    sh(&scratch, "install").says("local 1.0.0 stays as it was locked").ok();
    sh(&clone_of(&scratch), "install --yes").fails("run `harness update local`");
    sh(&scratch, "update local").ok();
    assert_eq!(answer(&scratch, "local"), "rebuilt");
}

#[test]
fn a_yanked_version_is_not_chosen_but_a_lock_keeps_it() {
    let scratch = with_registry(&[("notes", "1.0.0", ""), ("notes", "1.1.0", "")]);
    sh(&scratch, "pin notes --yes").ok();
    sh(&scratch, "yank notes@1.1.0 --registry ../registry").ok();
    let clone = clone_of(&scratch);
    sh(&clone, "install --locked --yes").says("notes 1.1.0 was yanked").ok();
    assert_eq!(answer(&clone, "notes"), "1.1.0");

    assert_refused(&scratch, "install notes@1.1.0 --yes", "notes 1.1.0 was yanked")
        .says("These would fit: 1.0.0");
    sh(&scratch, "update").says("notes 1.1.0 was yanked\nMoved notes from 1.1.0 to 1.0.0.").ok();
    sh(&scratch, "yank notes@1.0.0 --registry ../registry").ok();
    sh(&scratch, "update").says("was yanked, and no other version fits").ok();
    let restored = sh(&scratch, "yank notes@1.1.0 --registry ../registry --undo --json").json();
    assert_eq!(restored, json!({"release": "notes@1.1.0", "yanked": false}));
    assert_eq!(sh(&scratch, "update --json").json()[0]["version"], json!("1.1.0"));
    assert_refused(
        &scratch,
        "yank notes@3.0.0 --registry ../registry",
        "it does not list notes 3.0.0",
    );
}

#[test]
fn pins_that_race_all_land() {
    let names = ["one", "two", "three"];
    let scratch = with_registry(&names.map(|name| (name, "1.0.0", "")));
    for pin in names.map(|name| spawn(&mut scratch.command(&["pin", name, "--yes"]))) {
        Outcome::from(pin.wait_with_output().unwrap()).ok();
    }
    assert_eq!(names.map(|name| answer(&scratch, name)), ["1.0.0"; 3]);
}

#[test]
fn a_lock_is_never_passed_over_in_silence() {
    let scratch =
        with_registry(&[("lib", "1.0.0", ""), ("app", "1.0.0", "[dependencies]\nlib = '1'")]);
    fs::rename(named(&scratch, "lib", "1.0.0", ""), scratch.project.join("own")).unwrap();
    sh(&scratch, "pin ./own --yes").ok();
    sh(&scratch, "pin app --yes").ok();
    sh(&scratch, "tools --folder own").says("do not apply in a folder beneath it").ok();
    replace_in(&scratch, "harness.toml", "lib =", "# lib =");
    assert_refused(
        &scratch,
        "install --locked --yes",
        "lib 1.0.0 is locked, but not in harness.toml",
    );
    scratch.write("harness.toml", "[prefer]");
    assert_refused(&scratch, "tools", "harness.lock does not match");
}

#[test]
fn a_registry_that_moved_is_a_mirror_until_its_packages_are_pinned_again() {
    let scratch = with_registry(&[("notes", "1.0.0", "")]);
    sh(&scratch, "pin notes --yes").ok();
    fs::rename(scratch.root.join("registry"), scratch.project.join("moved")).unwrap();
    sh(&clone_of(&scratch), "install --yes").fails("If notes has moved");
    scratch
        .write("harness.toml", format!("registries = ['moved']\n{}", scratch.text("harness.toml")));
    sh(&clone_of(&scratch), "install --locked --yes").ok();
    sh(&scratch, "update --yes").says("notes stays as it is").ok();
    sh(&scratch, "pin notes --registry moved --yes").ok();
    assert_has(scratch.text("harness.lock"), "source = \"registry+moved\"");
}
