//! Signing packages, and requiring that they are signed.

use std::fs;

use harness_test_support::{Outcome, Scratch};

use super::{INDEX, Key, command};
use crate::fixtures::{assert_has, bare_home};
use crate::packages::{answer, assert_refused, clone_of, listed, named, publish, replace_in, sh};

const ARCHIVE: &str = "../registry/notes/notes-1.0.0.tar.gz";
const SIGNATURE: &str = "../registry/notes/notes-1.0.0.tar.gz.sig";
const REGISTRIES: &str = "registries = ['../registry']\n";

fn publish_signed(scratch: &Scratch, version: &str, key: &Key) -> Outcome {
    let folder = named(scratch, "notes", version, "");
    sh(scratch, &format!("publish {folder} --registry ../registry --sign {}", key.path))
}

/// Returns a home whose registry has `notes`, the key that signed it, and another.
fn signed() -> (Scratch, Key, Key) {
    let scratch = bare_home();
    scratch.configure(REGISTRIES);
    let (key, other) =
        (Key::new(&scratch, "release", "ed25519"), Key::new(&scratch, "other", "ecdsa"));
    publish_signed(&scratch, "1.0.0", &key).ok();
    (scratch, key, other)
}

#[test]
fn ssh_keygen_accepts_the_signature_and_an_old_version_can_gain_one() {
    let (scratch, key, other) = signed();
    key.verify(&scratch.project.join(ARCHIVE)).exits(0);
    other.verify(&scratch.project.join(ARCHIVE)).exits(255);

    publish(&scratch, "notes", "2.0.0", "").ok();
    sh(&scratch, "install notes --yes").ok();
    let rsa = Key::new(&scratch, "rsa", "rsa");
    publish_signed(&scratch, "2.0.0", &rsa).ok();
    sh(&scratch, "update").says("Replaced notes 2.0.0").ok();
    assert_has(scratch.text("../home/packages/installed.toml"), &rsa.fingerprint);
    assert_has(sh(&scratch, "info notes").ok(), &format!("signed by {}", key.fingerprint));

    let before = scratch.snapshot(&scratch.root.join("registry"));
    publish_signed(&scratch, "1.0.0", &other)
        .fails(&format!("already published, signed by {}", key.fingerprint));
    scratch.write("../broken", "no key");
    for (path, words) in [("../missing", "there is no key at"), ("../broken", "could not sign")] {
        let key = Key { path: path.to_owned(), public: String::new(), fingerprint: String::new() };
        publish_signed(&scratch, "3.0.0", &key).says(words);
    }
    assert_eq!(scratch.snapshot(&scratch.root.join("registry")), before);
}

#[test]
fn a_bad_missing_or_foreign_signature_is_refused_with_or_without_a_lock() {
    let (scratch, key, other) = signed();
    sh(&scratch, "pin notes --yes").ok();
    let (bytes, good, clone) =
        (scratch.bytes(ARCHIVE), scratch.text(SIGNATURE), clone_of(&scratch));
    let install = format!("install notes --yes --registry {}/registry", scratch.root.display());
    for (signature, words) in [
        (Some(key.sign(b"other bytes", "harness")), "its signature is bad".to_owned()),
        (Some(key.sign(&bytes, "git")), "its signature is bad".to_owned()),
        (Some(good[..100].to_owned()), "its signature is bad".to_owned()),
        (Some(other.sign(&bytes, "harness")), format!("is signed by {}, but", other.fingerprint)),
        (None, "has no signature, but".to_owned()),
    ] {
        match signature {
            Some(signature) => _ = scratch.write(SIGNATURE, signature),
            None => fs::remove_file(scratch.project.join(SIGNATURE)).unwrap(),
        }
        assert_refused(&clone, "install --locked --trust", &words);
        assert_refused(&clone, &install, &words);
    }
    // A lock cannot claim a signer for bytes that are stored already.
    sh(&clone, &format!("install {}/{ARCHIVE} --yes", scratch.project.display())).ok();
    sh(&clone, "call notes --trust").fails("has no signature");

    scratch.write(SIGNATURE, good.replace('\n', "\r\n"));
    let without_ssh_keygen = |line| Outcome::of(command(&clone, line).env("PATH", "/nowhere"));
    without_ssh_keygen("install --locked --trust").fails("ssh-keygen cannot be started");
    sh(&clone, "install --locked --yes").ok();
    // A start checks no signature again.
    assert_eq!(without_ssh_keygen("call notes").ok(), "1.0.0\n");
}

#[test]
fn a_mirror_without_the_signature_is_passed_over_and_a_dry_run_checks_new_dependencies() {
    let (scratch, key, _) = signed();
    sh(&scratch, "pin notes --yes").ok();
    let clone = clone_of(&scratch);
    clone.write("../mirror/notes/notes-1.0.0.tar.gz", scratch.bytes(ARCHIVE));
    sh(&clone, "install --locked --yes --registry ../mirror").says("a mirror is passed over").ok();

    let sign = |folder| {
        sh(&scratch, &format!("publish {folder} --registry ../registry --sign {}", key.path))
    };
    sign(named(&scratch, "extra", "1.0.0", "")).ok();
    sign(named(&scratch, "notes", "1.1.0", "[dependencies]\nextra = '1'")).ok();
    scratch.write("../registry/extra/extra-1.0.0.tar.gz.sig", "bad");
    assert_has(sh(&scratch, "update --dry-run").ok(), "Would add extra 1.0.0.\n  REFUSED");
}

#[test]
fn a_changed_or_missing_signer_stops_an_update_until_it_is_accepted() {
    for start in ["install notes --yes", "pin notes --yes"] {
        let (scratch, key, other) = signed();
        sh(&scratch, start).ok();
        publish_signed(&scratch, "1.1.0", &other).ok();
        let accept = format!("--accept-signer {}", other.fingerprint);
        assert_refused(
            &scratch,
            "update --yes",
            &format!("notes 1.0.0 was signed by {}", key.fingerprint),
        )
        .says(&accept);
        assert_has(sh(&scratch, "update --dry-run").ok(), "REFUSED notes 1.1.0 is signed by");
        assert_refused(&scratch, "update --accept-signer none", &accept);
        sh(&scratch, &format!("update {accept}")).ok();

        publish(&scratch, "notes", "1.2.0", "").ok();
        assert_refused(&scratch, "update --yes", "notes 1.2.0 is not signed");
        assert_eq!(answer(&scratch, "notes"), "1.1.0");
        sh(&scratch, "update --accept-signer none").ok();
        assert_eq!(answer(&scratch, "notes"), "1.2.0");
    }
}

#[test]
fn signers_of_the_user_and_of_the_project_must_both_be_met() {
    let (scratch, key, other) = signed();
    publish(&scratch, "todo", "1.0.0", "").ok();
    let require = |rules: String| scratch.configure(&format!("{REGISTRIES}[signers]\n{rules}"));
    require(format!("'../registry' = ['{}', '{}']", other.fingerprint, key.public));
    assert_refused(
        &scratch,
        "install todo --yes",
        "todo 1.0.0: it is not signed, but [signers] in",
    );
    sh(&scratch, "install workspace").ok();
    assert_has(sh(&scratch, "config").ok(), &key.fingerprint);

    require(format!("notes = 'me@example.com namespaces=\"harness\" {}'", key.public));
    sh(&scratch, "install todo --yes").ok();
    assert_refused(&scratch, &format!("install {ARCHIVE} --yes"), "A path has no signature");
    scratch.write("harness.toml", format!("[signers]\nnotes = '{}'", other.public));
    assert_refused(&scratch, "pin notes --yes", "harness.toml requires");
    scratch.write("harness.toml", "");
    sh(&scratch, "pin notes --yes").ok();

    require(format!("'*' = '{}'", key.fingerprint));
    sh(&scratch, "call todo").says("todo is left out: it is not signed");
    assert_refused(&scratch, "install", "todo 1.0.0: it is not signed");
    assert_eq!(answer(&scratch, "notes"), "1.0.0");
    sh(&scratch, "unpin todo").ok();

    replace_in(&scratch, "harness.lock", &format!("signer = \"{}\"\n", key.fingerprint), "");
    assert_refused(&scratch, "install --locked --trust", "notes 1.0.0: it is not signed");
    replace_in(&scratch, INDEX, &key.fingerprint, "SHA256:short");
    assert_refused(&scratch, "info notes@9 --registry ../registry", "a signer is the line");
    assert!(listed(&scratch, "todo").is_null());
}

#[test]
fn a_mistake_in_signers_is_an_error_and_never_a_rule_that_requires_nothing() {
    let (scratch, key, _) = signed();
    for (rule, words) in [
        (format!("'tools.example.com' = '{}'", key.public), "Start a URL with its scheme"),
        ("notes = []".to_owned(), "at least one key"),
        ("notes = '~/.ssh/id_ed25519.pub'".to_owned(), "the line in an SSH key's .pub file"),
        (
            format!("notes = '''{}'''", scratch.text(&key.path)),
            "the line in an SSH key's .pub file",
        ),
    ] {
        scratch.configure(&format!("[signers]\n{rule}"));
        let outcome = assert_refused(&scratch, "list", words).says("config.toml, line");
        assert!(!outcome.stderr.contains("PRIVATE"));
    }
}
