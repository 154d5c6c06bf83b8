//! Writing, publishing, installing and pinning packages.

mod authoring;
mod bare;
mod cases;
mod commands;
mod consent;
mod contents;
mod dependencies;
mod gc;
mod install;
mod links;
mod paths;
mod pins;
mod project_files;
mod python;
mod registries;
mod released;
mod secrets;
mod settings;
mod teams;
mod trust;
mod tutorial;
mod upgrades;
mod verbose;
mod verify;
mod web;

use std::fs;

use harness_test_support::{Outcome, Scratch, Tiny};
use serde_json::{Value, json};

use crate::fixtures::empty_home;

/// Runs a command line whose words have no spaces.
fn sh(scratch: &Scratch, line: &str) -> Outcome {
    scratch.harness(&line.split(' ').collect::<Vec<_>>())
}

/// Checks that a command fails with these words, and changes nothing in the home or the project.
#[track_caller]
fn assert_refused(scratch: &Scratch, line: &str, words: &str) -> Outcome {
    let state = || {
        let mut files = scratch.snapshot(&scratch.home);
        files.retain(|path, _| !path.ends_with("snapshot"));
        (files, scratch.snapshot(&scratch.project))
    };
    let before = state();
    let outcome = sh(scratch, line).says(words);
    assert!(matches!(outcome.code, Some(1 | 2)), "{outcome:#?}");
    assert_eq!(state(), before);
    outcome
}

/// A package folder whose one tool has the package's name, and answers with its version.
fn named(scratch: &Scratch, name: &str, version: &str, more: &str) -> String {
    let component = Tiny { tool: name, answer: version, ..Tiny::default() }.component();
    scratch.package(name, version, more, &component)
}

/// Publishes such a package to `../registry`.
fn publish(scratch: &Scratch, name: &str, version: &str, more: &str) -> Outcome {
    sh(scratch, &format!("publish {} --registry ../registry", named(scratch, name, version, more)))
}

/// A home whose settings name `../registry`, which has these packages.
fn with_registry(packages: &[(&str, &str, &str)]) -> Scratch {
    let scratch = empty_home();
    scratch.configure("registries = ['../registry']");
    packages
        .iter()
        .for_each(|(name, version, more)| _ = publish(&scratch, name, version, more).ok());
    scratch
}

/// Another user, with an empty home and a copy of the project.
fn clone_of(scratch: &Scratch) -> Scratch {
    let clone = empty_home();
    for path in scratch.snapshot(&scratch.project).keys().filter(|path| path.is_file()) {
        let name = path.strip_prefix(&scratch.project).unwrap().to_str().unwrap();
        clone.write(name, fs::read(path).unwrap());
    }
    clone
}

#[track_caller]
fn answer(scratch: &Scratch, tool: &str) -> String {
    scratch.call(tool, json!({})).ok().trim().to_owned()
}

/// What `list` says of a package, or null.
#[track_caller]
fn listed(scratch: &Scratch, name: &str) -> Value {
    let all = sh(scratch, "list --json").exits(0).json();
    all.as_array()
        .unwrap()
        .iter()
        .find(|package| package["name"] == name)
        .cloned()
        .unwrap_or_default()
}

fn replace_in(scratch: &Scratch, path: &str, old: &str, new: &str) {
    let text = scratch.text(path);
    assert!(text.contains(old), "no {old:?} in:\n{text}");
    scratch.write(path, text.replace(old, new));
}
