//! Registries in git repositories.

use std::process::Command;

use harness_test_support::{Outcome, Scratch};

use super::{Key, assert_not_written, basic, command, private_server, with_stdin};
use crate::fixtures::{assert_has, bare_home};
use crate::packages::{answer, assert_refused, clone_of, named, sh};

fn git(scratch: &Scratch, line: &str) -> String {
    let mut git = Command::new("git");
    git.args(["-C", "tools.git"]).args(line.split(' ')).current_dir(&scratch.root);
    Outcome::of(git.env("HOME", &scratch.root)).ok()
}

/// Returns a home beside an empty repository, and its address.
fn with_repository() -> (Scratch, String) {
    let scratch = bare_home();
    scratch.write(
        "../.gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n[core]\nautocrlf = true\n",
    );
    std::fs::create_dir(scratch.root.join("tools.git")).unwrap();
    git(&scratch, "init --quiet --bare --initial-branch main");
    let address = format!("git+file://{}/tools.git", scratch.root.display());
    (scratch, address)
}

fn publish(scratch: &Scratch, version: &str, flags: &str) -> Outcome {
    sh(scratch, &format!("publish {} --registry {flags}", named(scratch, "notes", version, "")))
}

#[test]
fn publishing_commits_and_a_pin_follows_the_repository() {
    let (scratch, address) = with_repository();
    let key = Key::new(&scratch, "release", "ed25519");
    let signed = format!("{address} --sign {}", key.path);
    publish(&scratch, "1.0.0", &signed).ok();
    publish(&scratch, "1.0.0", &signed).says("Already published").ok();
    publish(&scratch, "1.0.0+again", &signed)
        .fails(&format!("{address}/index.toml: notes 1.0.0 is already"));
    sh(&scratch, &format!("pin notes --registry {address} --yes")).ok();
    assert_has(scratch.text("harness.lock"), &format!("registry+{address}"));

    git(&scratch, "branch stable");
    publish(&scratch, "1.1.0", &signed).ok();
    sh(&scratch, &format!("yank notes@1.0.0 --registry {address} --reason Slow.")).ok();
    assert_eq!(
        git(&scratch, "log --format=%s"),
        "Yank notes 1.0.0\nPublish notes 1.1.0\nPublish notes 1.0.0\n"
    );
    let clone = clone_of(&scratch);
    sh(&clone, "install --locked --yes").says("was yanked (Slow.)").ok();
    sh(&scratch, "update").ok();
    assert_eq!([answer(&clone, "notes"), answer(&scratch, "notes")], ["1.0.0", "1.1.0"]);

    let found = sh(&scratch, &format!("search notes --json --registry {address}#stable")).json();
    assert_eq!(found[0]["version"], "1.0.0");
    assert_refused(
        &scratch,
        &format!("search --registry {address}#none"),
        "couldn't find remote ref",
    );
    assert_refused(
        &scratch,
        &format!("search --registry {address}2"),
        "does not appear to be a git",
    );
    sh(&scratch, "pin notes@1.1.0 --offline").says("The stored copy of its index is used").ok();
}

#[test]
fn a_private_repository_gets_the_login_of_its_host() {
    let (scratch, address) = with_repository();
    publish(&scratch, "1.0.0", &address).ok();
    git(&scratch, "update-server-info");
    let server = private_server(&scratch.root, &[&basic("oauth2:the-dummy-token")]);
    let url = format!("http://{}/tools.git", server.address());
    let install = format!("install notes --yes --registry {url}");
    assert_refused(&scratch, &install, "with no credential")
        .says(&format!("harness login git+{url}"));

    let login = |token: &str| with_stdin(&mut command(&scratch, &format!("login {url}")), token);
    login("a-wrong-token").fails("the token that you gave, which is wrong");
    login("the-dummy-token").ok();
    // The user's own settings in the environment still hold.
    let settings = [
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "http.userAgent"),
        ("GIT_CONFIG_VALUE_0", "our-git"),
    ];
    Outcome::of(command(&scratch, &install).envs(settings)).ok();
    assert_eq!(server.last_request().headers["user-agent"], "our-git");
    assert_eq!(answer(&scratch, "notes"), "1.0.0");
    assert_not_written(&scratch, "the-dummy-token");
}
