//! A real OCI registry with a password, shared with `oras`.

use std::fs;

use harness_test_support::{Outcome, Scratch, sha256};
use serde_json::json;

use super::docker_registry::{DockerRegistry, PASSWORD};
use super::{Key, assert_not_written, command, with_stdin};
use crate::fixtures::{assert_has, bare_home, versioned};
use crate::packages::bare::COMPONENT;
use crate::packages::{answer, assert_refused, clone_of, listed, named, sh};

const WASM_CONFIG: &str = "--config config.json:application/vnd.wasm.config.v0+json";

fn logged_in() -> (Scratch, DockerRegistry) {
    let (scratch, registry) = (bare_home(), DockerRegistry::start());
    registry.log_in(&scratch);
    (scratch, registry)
}

/// Builds a package, and returns its archive's path.
fn built(scratch: &Scratch, version: &str, more: &str) -> String {
    sh(scratch, &format!("build {}", named(scratch, "notes", version, more))).ok().trim().to_owned()
}

fn teammate(scratch: &Scratch, registry: &DockerRegistry) -> Scratch {
    let clone = clone_of(scratch);
    registry.log_in(&clone);
    clone
}

#[test]
fn a_signed_package_is_published_pinned_and_installed_with_a_password() {
    let (scratch, registry) = (bare_home(), DockerRegistry::start());
    let (address, key) = (&registry.address, Key::new(&scratch, "release", "ed25519"));
    let archive = built(&scratch, "1.0.0", "[capabilities]\nfiles = 'read'");
    let publish = format!("publish {archive} --registry {address} --sign {}", key.path);
    sh(&scratch, &publish).fails("with no credential").says(&format!("harness login {address}"));
    let mut login = command(&scratch, &format!("login {address} -u ci"));
    with_stdin(&mut login, "not the password")
        .fails("401 Unauthorized to the password that you gave")
        .says("Check --username and the password");
    assert!(!scratch.home.join("keys.toml").exists());
    assert_refused(&scratch, &publish.replace("oci://", ""), "Start it with oci://");

    registry.log_in(&scratch);
    assert_eq!(
        sh(&scratch, &publish).says(&key.fingerprint).ok().trim(),
        format!("{address}/notes:1.0.0")
    );
    sh(&scratch, &publish).says("Already published").ok();
    let other = built(&scratch, "1.0.0+again", "");
    sh(&scratch, &format!("publish {other} --registry {address}")).fails("with other content");

    scratch.write("harness.toml", format!("[signers]\n'{address}' = '{}'\n", key.public));
    let pin = format!("pin notes --registry {address}");
    assert_refused(&scratch, &pin, "files: read files")
        .says(&format!("signed by {}", key.fingerprint));
    sh(&scratch, &format!("{pin} --yes")).ok();
    let digest = sha256(scratch.bytes(&archive));
    for recorded in [&digest, &key.fingerprint, &format!("registry+{address}")] {
        assert_has(scratch.text("harness.lock"), recorded);
    }

    let clone = clone_of(&scratch);
    let denied = assert_refused(&clone, "install --locked --trust", "with no credential");
    assert!(!denied.stderr.contains("moved"));
    let variable = format!("{}=ci:{PASSWORD}", registry.host);
    let mut install = command(&clone, "install --yes");
    let outcome =
        Outcome::of(install.env("HARNESS_REGISTRY_AUTH", variable).env("HARNESS_LOG", "trace"));
    assert!(!outcome.exits(0).stderr.contains(PASSWORD));
    assert_eq!(answer(&clone, "notes"), "1.0.0");
    [&scratch, &clone].into_iter().for_each(|it| assert_not_written(it, PASSWORD));

    registry.oras(&scratch, "pull REPO/notes:1.0.0 --output pulled");
    let pulled = scratch.project.join("pulled/notes-1.0.0.tar.gz");
    assert_eq!(sha256(fs::read(&pulled).unwrap()), digest);
    key.verify(&pulled).exits(0);
    assert_has(sh(&scratch, &format!("search notes --registry {address}")).ok(), "A test");
}

#[test]
fn an_update_checks_host_ranges_consent_and_yanks() {
    let (scratch, registry) = logged_in();
    let at = format!("--registry {}", registry.address);
    let publish = |version, more| {
        sh(&scratch, &format!("publish {} {at}", built(&scratch, version, more))).ok()
    };
    publish("1.0.0", "");
    sh(&scratch, &format!("pin notes {at} --yes")).ok();
    publish("1.1.0+b7", "[capabilities]\nprocess = true");
    publish("2.0.0", "harness = '>=9'");
    registry.oras(&scratch, "push REPO/notes:3.0.0 harness.toml");

    assert_refused(&scratch, "update", "NEW process")
        .says("2.0.0 is newer, but it needs harness >=9");
    sh(&scratch, "update --yes").says("notes:3.0.0 is passed over").ok();
    assert_eq!(answer(&scratch, "notes"), "1.1.0+b7");

    sh(&scratch, &format!("yank notes@1.1.0+b7 {at} --reason Leaks.")).ok();
    let clone = teammate(&scratch, &registry);
    sh(&clone, "install --locked --yes").says("notes 1.1.0+b7 was yanked (Leaks.)").ok();
    sh(&scratch, &format!("yank notes@1.1.0+b7 {at} --undo")).ok();
    sh(&scratch, "update").says("nothing to update").ok();
    sh(&scratch, &format!("yank notes@7.0.0 {at}")).fails("the registry does not have it");
    assert_refused(&scratch, &format!("pin todo {at}"), "there is no package named `todo`");

    drop(registry);
    sh(&scratch, "update --offline").says("The stored copy of its index is used").ok();
}

#[test]
fn a_tampered_or_re_signed_archive_is_refused() {
    let (scratch, registry) = logged_in();
    let at = format!("--registry {}", registry.address);
    let (key, other) =
        (Key::new(&scratch, "release", "ed25519"), Key::new(&scratch, "other", "ed25519"));
    let archive = built(&scratch, "1.0.0", "");
    sh(&scratch, &format!("publish {archive} {at} --sign {}", key.path)).ok();
    sh(&scratch, &format!("publish {archive} {at} --sign {}", other.path))
        .fails("already published, signed by");
    sh(&scratch, &format!("pin notes {at} --yes")).ok();
    let (bytes, clone) = (scratch.bytes(&archive), teammate(&scratch, &registry));

    let mut changed = bytes.clone();
    changed[100] ^= 1;
    fs::write(registry.blob(&sha256(&bytes)), &changed).unwrap();
    assert_refused(
        &clone,
        "install --locked --trust",
        &format!("has the sha256 {}", sha256(&changed)),
    );
    fs::write(registry.blob(&sha256(&bytes)), &bytes).unwrap();

    let push = |bytes: &[u8], signature: String| {
        scratch.write("n.tar.gz", bytes);
        scratch.write("n.tar.gz.sig", signature);
        registry.oras(&scratch, "push REPO/notes:1.0.0 n.tar.gz n.tar.gz.sig");
    };
    push(&bytes, other.sign(&bytes, "harness"));
    assert_refused(
        &clone,
        "install --locked --trust",
        &format!("is signed by {}", other.fingerprint),
    );
    assert_refused(
        &scratch,
        "update --yes",
        &format!("but notes 1.0.0 was signed by {}", key.fingerprint),
    );

    let forged = scratch.bytes(&built(&scratch, "1.0.0", "license = 'MIT'"));
    push(&forged, key.sign(&bytes, "harness"));
    assert_refused(&clone, "install --locked --trust", "its tag has moved");
    assert_refused(&clone, &format!("install notes {at} --yes"), "its signature is bad");
    assert_eq!(answer(&scratch, "notes"), "1.0.0");
}

#[test]
fn an_archive_from_oras_installs_and_a_moved_tag_changes_nothing() {
    let (scratch, registry) = logged_in();
    let push = |tag: &str, version, more| {
        scratch.write("n.tar.gz", scratch.bytes(&built(&scratch, version, more)));
        let pushed = registry.oras(&scratch, &format!("push REPO/notes:{tag} n.tar.gz"));
        pushed.split("Digest: ").nth(1).unwrap().trim().to_owned()
    };
    push("v1.0.0", "1.0.0", "");
    let notes = format!("{}/notes", registry.address);
    sh(&scratch, &format!("pin {notes} --yes")).ok();
    let first = listed(&scratch, "notes")["sha256"].clone();

    let moved = push("v1.0.0", "1.0.0", "license = 'MIT'");
    for line in ["update --yes".to_owned(), format!("pin {notes}:v1.0.0 --yes")] {
        assert_refused(&scratch, &line, "the tag of notes 1.0.0 in oci://")
            .says(&format!("{notes}@{moved}"));
    }
    sh(&scratch, "outdated").says("has moved").ok();
    let clone = teammate(&scratch, &registry);
    sh(&clone, "install --locked --yes").says("has moved").says("The locked one is used").ok();
    assert_eq!(listed(&clone, "notes")["sha256"], first);

    sh(&scratch, &format!("pin {notes}@{moved} --yes")).says("Replaced notes 1.0.0").ok();
    assert_eq!(listed(&scratch, "notes")["sha256"], sha256(scratch.bytes("n.tar.gz")));
    push("2.0.0", "1.5.0", "");
    for (reference, words) in [
        (":2.0.0", "the tag holds notes 1.5.0"),
        (":9.0.0", "the registry does not have it"),
        ("@sha256:abc", "64 hexadecimal digits"),
        (" --grant mount=read", "--grant is for a bare component"),
    ] {
        assert_refused(&clone, &format!("install --yes {notes}{reference}"), words);
    }
}

#[test]
fn a_bare_component_installs_with_a_grant_and_the_login_of_oras() {
    let (scratch, registry) = (bare_home(), DockerRegistry::start());
    registry.oras(&scratch, &format!("login {}", registry.host));
    scratch.write("config.json", r#"{"architecture": "wasm", "os": "wasip2"}"#);
    scratch.write("c.wasm", &*COMPONENT);
    scratch.write("note.txt", "hello");
    let push = |tag: &str| {
        registry.oras(&scratch, &format!("push REPO/{tag} {WASM_CONFIG} c.wasm:application/wasm"))
    };
    let read = |it: &Scratch| it.call("read-text", json!({"path": "note.txt"})).ok();
    push("kitchen:0.3.0");

    let pin = format!("pin kitchen --registry {} --grant mount=read", registry.address);
    assert_refused(&scratch, &pin, "mount: read everything");
    sh(&scratch, &format!("{pin} --yes")).says("Pinned kitchen 0.3.0").ok();
    assert_has(
        scratch.text("harness.lock"),
        &format!("component_sha256 = \"{}\"", sha256(&*COMPONENT)),
    );
    sh(&scratch, "update").says("nothing to update").ok();
    push("kitchen:0.4.0");
    sh(&scratch, "update").says("Moved kitchen from 0.3.0 to 0.4.0").ok();
    assert_has(sh(&scratch, "info kitchen@0.3").ok(), "read-text");

    let clone = teammate(&scratch, &registry);
    sh(&clone, "install --locked --yes").ok();
    assert_eq!([read(&scratch), read(&clone)], ["hello\n"; 2]);

    let push_latest = |version| {
        scratch.write(
            "c.wasm",
            scratch.bytes(&format!("{}/c.wasm", versioned(&scratch, "x", version, ""))),
        );
        push("rolling:latest");
    };
    push_latest("1.0.0");
    sh(&scratch, &format!("pin {}/rolling:latest --yes", registry.address))
        .says("rolling 0.0.0")
        .ok();
    push_latest("2.0.0");
    sh(&scratch, "update").says("rolling stays as it is, since the tag of").ok();
    assert_refused(&scratch, "update rolling", "name their digest");
    assert_eq!(answer(&scratch, "version"), "1.0.0");
}
