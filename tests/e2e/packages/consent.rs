//! What the user is asked, and what they can take back.

use serde_json::json;

use super::{answer, assert_refused, listed, named, publish, sh, with_registry};
use crate::fixtures::{action, assert_has, empty_home, in_terminal, versioned, with_probe};

const READS: &str = "[capabilities]\nfiles = 'read'\ndata = true\n";
const WANTS_MORE: &str = "[capabilities]\nfiles = 'read'\nhosts = ['api.example.com']\n\
    secrets.token = { env = ['NOTES_TOKEN'], host = 'api.example.com', header = 'X-Key' }\n";

#[test]
fn an_update_asks_only_if_it_wants_more_and_shows_the_difference() {
    for start in ["install", "pin"] {
        let scratch = with_registry(&[("notes", "1.0.0", READS)]);
        assert_refused(
            &scratch,
            &format!("{start} notes"),
            "files: read files in the granted folders",
        )
        .says("pass --yes");
        sh(&scratch, &format!("{start} notes --yes")).ok();

        publish(&scratch, "notes", "1.1.0", READS).ok();
        sh(&scratch, "update").says("Moved notes from 1.0.0 to 1.1.0.").ok();

        publish(&scratch, "notes", "1.2.0", WANTS_MORE).ok();
        assert_refused(&scratch, "update", "in place of 1.1.0")
            .says("NEW hosts: send web requests to api.example.com")
            .says("NEW secrets: have the value of NOTES_TOKEN sent to api.example.com")
            .says("as before, files: read")
            .says("no longer: data");
        assert_eq!(answer(&scratch, "notes"), "1.1.0");
        sh(&scratch, "update notes --yes").ok();
        assert_eq!(answer(&scratch, "notes"), "1.2.0");
    }
}

#[test]
fn the_same_name_from_another_place_asks_again() {
    let scratch = with_registry(&[("notes", "1.0.0", READS)]);
    sh(&scratch, "install notes --yes").ok();
    let folder = named(&scratch, "notes", "1.0.1", READS);
    assert_refused(&scratch, &format!("install {folder}"), "in place of 1.0.0 from registry+");
}

#[test]
fn in_a_terminal_the_user_answers() {
    let scratch = with_registry(&[("notes", "1.0.0", READS)]);
    let install = |answer| in_terminal(&mut scratch.command(&["install", "notes"]), answer);
    install("\n").says("Install notes 1.0.0?").says("[y/N]").exits(1);
    assert_eq!(listed(&scratch, "notes"), json!(null));
    install("y\n").ok();
    assert_eq!(answer(&scratch, "notes"), "1.0.0");
}

#[test]
fn a_grant_is_listed_narrowed_revoked_and_reset() {
    let scratch = with_probe("[capabilities]\nfiles = 'write'\nmount = 'read'\n");
    let granted = || scratch.call("probe", action("session.granted", "", "")).ok();
    assert_has(sh(&scratch, "grants").ok(), "files=write mount=read");

    assert_has(
        sh(&scratch, "grants narrow probe files=read").ok(),
        "files=read mount=read  (withheld: files=write)",
    );
    scratch.call("probe", action("files.create", "a", "")).exits(1);
    assert_refused(&scratch, "grants narrow probe files=write", "files=write is more than it has");
    assert_refused(&scratch, "grants revoke probe process", "it does not have process");
    assert_refused(&scratch, "grants revoke prob", "`prob` is not installed");

    sh(&scratch, "grants revoke probe mount").ok();
    assert_eq!(granted(), "files:read\n");
    let grant = &sh(&scratch, "grants revoke probe --json").json()[0];
    assert_eq!(
        (&grant["capabilities"], &grant["withheld"]),
        (&json!({}), &json!({"files": "write", "mount": "read"}))
    );
    assert_eq!(granted(), "\n");
    sh(&scratch, "grants reset probe").ok();
    scratch.call("probe", action("files.create", "a", "")).ok();
}

#[test]
fn neither_an_install_nor_a_pin_gets_around_a_narrowing() {
    let scratch = empty_home();
    sh(&scratch, "install workspace").ok();
    sh(&scratch, "grants narrow workspace files=read").ok();
    sh(&scratch, "uninstall workspace").ok();
    for command in ["install workspace", "pin workspace"] {
        sh(&scratch, command).says("you took files=write from workspace").ok();
        scratch.call("write_file", json!({"path": "a", "content": ""})).exits(1);
        assert_eq!(listed(&scratch, "workspace")["capabilities"], json!({"files": "read"}));
    }
}

#[test]
fn two_packages_with_one_tool_name_are_an_error_unless_settings_choose() {
    let scratch = empty_home();
    let clash = "both one and two have a tool named version";
    sh(&scratch, &format!("install {} --yes", versioned(&scratch, "one", "1.0.0", ""))).ok();
    sh(&scratch, &format!("install {} --yes", versioned(&scratch, "two", "2.0.0", "")))
        .says(clash)
        .ok();
    sh(&scratch, "call version").exits(2).says(clash).says("[prefer]");
    sh(&scratch, &format!("install {} --yes", versioned(&scratch, "wide", "3.0.0", ""))).ok();
    sh(&scratch, "call version").exits(2).says(clash).says("both two and wide have");

    scratch.configure("[prefer]\nversion = 'two'");
    assert_eq!(answer(&scratch, "version"), "2.0.0");
    assert_has(sh(&scratch, "tools").ok(), "gives way to that of two");
    scratch.write("harness.toml", "[prefer]\nversion = 'one'");
    assert_eq!(answer(&scratch, "version"), "2.0.0");
    assert_eq!(sh(&scratch, "call version --trust").ok(), "1.0.0\n");
}
