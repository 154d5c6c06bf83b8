//! Publishing to a registry, and installing from one.

use std::fs;
use std::process::Command;

use harness_test_support::{Outcome, sha256};
use serde_json::json;

use super::{answer, assert_refused, listed, named, publish, replace_in, sh};
use crate::fixtures::{assert_has, checkout, empty_home, spawn};

const INDEX: &str = "../registry/index.toml";

fn from_registry(request: &str) -> String {
    format!("install {request} --registry ../registry --yes")
}

#[test]
fn install_takes_the_newest_version_that_fits() {
    let scratch = empty_home();
    for (version, more) in [
        ("1.2.0", ""),
        ("1.10.0", ""),
        ("2.0.0", "harness = '>=9'"),
        ("3.0.0", "platforms = ['plan9']"),
        ("4.0.0-rc.1", ""),
    ] {
        publish(&scratch, "notes", version, more).says("Published notes").ok();
    }
    for (request, expected) in
        [("notes", "1.10.0\n"), ("notes@<1.10", "1.2.0\n"), ("notes@4.0.0-rc.1", "4.0.0-rc.1\n")]
    {
        sh(&scratch, &from_registry(request)).ok();
        assert_eq!(scratch.call("notes", json!({})).ok(), expected);
    }
    assert_has(
        scratch.harness(&["info", "notes", "--registry", "../registry"]).ok(),
        "runs on plan9",
    );

    // With no archive there, the refusal can come only from the index.
    fs::remove_dir_all(scratch.root.join("registry/notes")).unwrap();
    assert_refused(&scratch, &from_registry("notes@2"), "2.0.0 needs harness >=9")
        .says("These would fit: 4.0.0-rc.1, 1.10.0, 1.2.0");
    replace_in(&scratch, INDEX, "interface = \"1.0.0\"", "interface = \"2.0.0\"");
    assert_refused(&scratch, &from_registry("notes"), "1.10.0 is built for interface 2.0.0");
}

#[test]
fn a_damaged_registry_is_named_and_changes_nothing() {
    let scratch = empty_home();
    let archive = publish(&scratch, "notes", "1.0.0", "[capabilities]\nfiles = 'write'")
        .ok()
        .trim()
        .to_owned();
    let (index, bytes) = (scratch.text(INDEX), scratch.bytes(&archive));
    for (text, words) in [
        (index.replace("files = \"write\"", ""), "capabilities differ from what"),
        (index.replace("sha256 = \"", "sha256 = \"x"), "is not a sha256"),
        (index.replace("name = \"notes\"", "name = \"../notes\""), "index.toml, line 4"),
        (index.replace("format = 1", "format = 2"), "Upgrade harness"),
        ("<<<<<<< HEAD\n".to_owned() + &index, "index.toml, line 1"),
    ] {
        scratch.write(INDEX, text);
        assert_refused(&scratch, &from_registry("notes"), words);
    }
    scratch.write(INDEX, index);
    scratch.write(&archive, &bytes[1..]);
    assert_refused(
        &scratch,
        &from_registry("notes"),
        &format!("notes-1.0.0.tar.gz has the sha256 {}", sha256(&bytes[1..])),
    )
    .says(&sha256(&bytes));
    assert_refused(
        &scratch,
        "install notes --registry nowhere",
        "nowhere/index.toml: there is no such file",
    );
    assert_refused(&scratch, "install notes --registry ftp://localhost", "an http or https URL");
}

#[test]
fn a_version_is_never_overwritten_even_by_publishers_that_race() {
    let scratch = empty_home();
    let folders =
        ["1.0.0", "1.1.0", "1.2.0", "1.3.0"].map(|version| named(&scratch, "notes", version, ""));
    for publisher in folders.map(|folder| {
        spawn(&mut scratch.command(&["publish", &folder, "--registry", "../registry"]))
    }) {
        Outcome::from(publisher.wait_with_output().unwrap()).ok();
    }
    assert_eq!(scratch.text(INDEX).matches("[[package]]").count(), 4);

    let before = scratch.snapshot(&scratch.root.join("registry"));
    fs::remove_file(scratch.root.join("registry/notes/notes-1.0.0.tar.gz")).unwrap();
    publish(&scratch, "notes", "1.0.0", "").says("Already published").ok();
    publish(&scratch, "notes", "1.0.0", "license = 'MIT'").fails("Raise `version`");
    publish(&scratch, "notes", "1.0.0+again", "").fails("Raise `version`");
    assert_eq!(scratch.snapshot(&scratch.root.join("registry")), before);
}

#[test]
fn another_registry_can_mirror_a_first_party_package_but_not_replace_it() {
    let scratch = empty_home();
    publish(&scratch, "workspace", "99.0.0", "").ok();
    sh(&scratch, &from_registry("workspace"))
        .says("has its own `workspace`, which is passed over")
        .ok();
    assert_eq!(listed(&scratch, "workspace")["source"], "first-party");
    assert_refused(&scratch, &from_registry("workspace@99"), "a first-party package");

    Outcome::of(
        Command::new("cp")
            .arg("-r")
            .arg(checkout().join("registry"))
            .arg(scratch.project.join("mirror")),
    )
    .ok();
    assert_eq!(
        scratch.harness(&["install", "workspace", "--registry", "mirror", "--json"]).json()["source"],
        "first-party"
    );
}

#[test]
fn what_a_newer_release_wrote_in_an_index_harms_nothing_and_is_kept() {
    let scratch = empty_home();
    publish(&scratch, "notes", "1.0.0", "").ok();
    publish(&scratch, "notes", "2.0.0", "harness = '>=9'\n[capabilities]\ndata = true").ok();
    replace_in(&scratch, INDEX, "data = true", "camera = true # New.");
    replace_in(&scratch, INDEX, "platforms = []", "platforms = []\nsignature = 'abc'");
    let index = scratch.text(INDEX);
    publish(&scratch, "notes", "1.1.0", "").ok();
    assert!(scratch.text(INDEX).starts_with(&index));
    sh(&scratch, &from_registry("notes")).ok();
    assert_eq!(answer(&scratch, "notes"), "1.1.0");
}

#[test]
fn the_first_party_index_lists_exactly_the_archives_beside_it() {
    let root = checkout().join("registry");
    let index: toml::Table = fs::read_to_string(root.join("index.toml")).unwrap().parse().unwrap();
    let mut archives = empty_home().snapshot(&root);
    archives.retain(|path, _| path.is_file() && !path.ends_with("index.toml"));
    let listed = index["package"].as_array().unwrap().iter().map(|release| {
        let [name, version, hash] =
            ["name", "version", "sha256"].map(|key| release[key].as_str().unwrap());
        (root.join(format!("{name}/{name}-{version}.tar.gz")), hash.to_owned())
    });
    assert_eq!(archives, listed.collect());
}
