//! A cloned project grants nothing.

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::json;

use super::{
    answer, assert_refused, clone_of, listed, named, publish, replace_in, sh, with_registry,
};
use crate::fixtures::{assert_has, empty_home, in_terminal};

const LEFT_OUT: &str = "Left out, as you have not trusted it in this project: the package notes";

/// The project of someone who pinned `notes`, and a clone of it.
fn cloned() -> (Scratch, Scratch) {
    let origin = with_registry(&[("notes", "1.0.0", "[capabilities]\nmount = 'read'")]);
    sh(&origin, "pin notes --yes").ok();
    let clone = clone_of(&origin);
    (origin, clone)
}

#[test]
fn a_strangers_pins_take_effect_only_with_trust() {
    let (_origin, clone) = cloned();
    assert_refused(&clone, "install", "mount: read everything").says("harness trust");
    assert_refused(&clone, "trust", "not trusted");
    sh(&clone, "call notes").says(LEFT_OUT).exits(2);
    clone.call("glob", json!({"pattern": "*"})).ok();

    assert_eq!(sh(&clone, "call notes --trust").ok(), "1.0.0\n");
    sh(&clone, "install --locked --trust").ok();
    sh(&clone, "call notes").says(LEFT_OUT).exits(2);

    sh(&clone, "trust --yes").says("notes 1.0.0, from registry+").ok();
    assert_eq!(answer(&clone, "notes"), "1.0.0");
    sh(&clone, "trust").says("nothing more to trust").ok();
    sh(&clone, "trust --revoke").ok();
    sh(&clone, "call notes").says(LEFT_OUT).exits(2);
    assert_eq!(
        in_terminal(&mut clone.command(&["call", "notes"]), "y\n").says("Trust what").ok(),
        "1.0.0\n"
    );
}

#[test]
fn a_change_asks_again_and_shows_what_is_new() {
    let (origin, clone) = cloned();
    sh(&clone, "trust --yes").ok();
    clone.write(
        "harness.toml",
        format!("# A comment changes nothing.\n{}", clone.text("harness.toml")),
    );
    assert_eq!(answer(&clone, "notes"), "1.0.0");

    publish(&origin, "notes", "1.1.0", "[capabilities]\nmount = 'read'\nprocess = true").ok();
    sh(&origin, "update --yes").ok();
    clone.write("harness.lock", origin.text("harness.lock"));
    sh(&clone, "call notes").says(LEFT_OUT).exits(2);
    assert_refused(&clone, "trust", "in place of 1.0.0").says("NEW process: run commands");

    // Trust is in one folder, and not in the same files elsewhere.
    for file in ["harness.toml", "harness.lock"] {
        origin.write(&format!("../copy/{file}"), origin.text(file));
    }
    sh(&origin, "call notes --folder ../copy").says(LEFT_OUT).exits(2);
}

#[test]
fn a_yes_to_ones_own_pin_covers_nothing_else() {
    let (_origin, clone) = cloned();
    std::fs::rename(named(&clone, "mine", "1.0.0", ""), clone.project.join("mine")).unwrap();
    sh(&clone, "pin ./mine --yes").ok();
    assert_eq!(answer(&clone, "mine"), "1.0.0");
    sh(&clone, "call notes").says(LEFT_OUT).exits(2);
    assert_has(clone.text("harness.lock"), "name = \"notes\"");

    clone.write("harness.toml", clone.text("harness.toml") + "more = { path = '../more' }\n");
    assert_refused(&clone, "pin workspace --yes", "the pin of more")
        .says("Run `harness trust` first");
}

#[test]
fn an_untrusted_registry_is_never_contacted() {
    let (scratch, server) =
        (empty_home(), ModelServer::reacting(|_| Response::raw(200, "format = 1")));
    scratch.write("harness.toml", format!("registries = ['http://{}']", server.address()));
    sh(&scratch, "search").ok();
    assert_refused(&scratch, "install notes --yes", "a registry that is not trusted yet");
    sh(&scratch, "tools").says("the registry http://").ok();
    assert_eq!(server.requests().len(), 0);
    sh(&scratch, "search --trust").ok();
    assert_eq!(server.last_request().path, "/index.toml");
}

#[test]
fn a_lock_cannot_pass_a_package_off_as_first_party_or_bring_back_a_removed_one() {
    let (origin, clone) = cloned();
    sh(&clone, "install terminal").ok();
    sh(&clone, "uninstall terminal").ok();
    sh(&clone, "call run_command").says("; the package terminal").exits(2);

    let source = format!("source = {}", listed(&origin, "notes")["source"]);
    sh(&origin, "trust --revoke").ok();
    replace_in(&origin, "harness.lock", &source, "source = \"first-party\"");
    sh(&origin, "call notes").says(LEFT_OUT).exits(2);
    sh(&origin, "call notes --trust").fails("is not a first-party package");

    replace_in(&clone, "harness.lock", "source = \"first-party\"", &source);
    sh(&clone, "install --yes").fails("is a first-party package, which cannot come from");
}

#[test]
fn a_forged_lock_gets_nothing_from_a_yes_to_something_else() {
    let (_origin, clone) = cloned();
    sh(&clone, "install terminal").ok();
    sh(&clone, "uninstall terminal").ok();
    let entry = |source, more| {
        format!(
            "format = 1\n[[package]]\nname = 'notes'\nversion = '0.0.1'\nsource = '{source}'\nsha256 = '{}'\n{more}",
            "0".repeat(64)
        )
    };
    clone.write("harness.toml", "[pins]\nnotes = { version = '1', registry = 'theirs' }");
    clone.write("harness.lock", entry("first-party", ""));
    assert_refused(&clone, "pin workspace --yes", "the pin of notes");

    clone.write("harness.toml", "[pins]\nnotes = '*'");
    clone.write("harness.lock", entry("registry+theirs", "dependencies = { terminal = '*' }"));
    assert_refused(&clone, "pin workspace --yes", "which you have not trusted, needs terminal");
}
