//! Seeing what an update would bring, and holding back releases that are too new.

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use super::{INDEX, command};
use crate::fixtures::{assert_has, bare_home};
use crate::packages::{answer, assert_refused, clone_of, named, publish, replace_in, sh};

const CHANGELOG: &str = "# Changelog\r\n\r\n## [2.0.0] - 2026-03-01\r\nRewritten.\r\n\r\n\
                         ## v1.1.0\r\n### Added\r\nSyncs \u{1b}[31mnotes.\r\n\r\n## 1.0.0\r\nThe first.\r\n";

/// Has `notes@1` in use at 1.0.0, by `verb`, and two newer versions in the registry.
fn behind(verb: &str) -> Scratch {
    let scratch = bare_home();
    scratch.configure("registries = ['../registry']");
    publish(&scratch, "notes", "1.0.0", "").ok();
    sh(&scratch, &format!("{verb} notes@1 --yes")).ok();
    for (version, more) in [("1.1.0", "hosts = ['sync.example.com']"), ("2.0.0", "process = true")]
    {
        let folder = named(&scratch, "notes", version, &format!("[capabilities]\n{more}"));
        scratch.write(&format!("{folder}/CHANGELOG.md"), CHANGELOG);
        sh(&scratch, &format!("publish {folder} --registry ../registry")).ok();
    }
    scratch
}

#[test]
fn outdated_and_a_dry_run_show_new_capabilities_and_the_changelog_and_change_nothing() {
    for verb in ["install", "pin"] {
        let scratch = behind(verb);
        scratch
            .harness(&[
                "yank",
                "notes@1.0.0",
                "--registry",
                "../registry",
                "--reason",
                "It loses notes.",
            ])
            .ok();
        let before = (scratch.snapshot(&scratch.home), scratch.snapshot(&scratch.project));
        assert_eq!(
            sh(&scratch, "update --dry-run").says("notes 1.0.0 was yanked (It loses notes.)").ok(),
            "Would move notes from 1.0.0 to 1.1.0.\n  NEW hosts: send web requests to sync.example.com\n  \
             | ## v1.1.0\n  | ### Added\n  | Syncs \\u{1b}[31mnotes.\n"
        );
        let outdated = sh(&scratch, "outdated").ok();
        for words in [
            "notes    1.0.0    1.1.0   2.0.0",
            "It loses notes.",
            "NEW process",
            "| Rewritten.",
            "| ## v1.1.0",
        ] {
            assert_has(&outdated, words);
        }
        assert!(!outdated.contains("The first."));
        let found = sh(&scratch, "outdated --json").json();
        assert_eq!(
            (&found[0]["new_capabilities"], &found[0]["yanked"]),
            (&json!({"process": true}), &json!("It loses notes."))
        );
        assert_eq!(sh(&scratch, "update --dry-run --json").json()[0]["version"], "1.1.0");
        assert_eq!((scratch.snapshot(&scratch.home), scratch.snapshot(&scratch.project)), before);

        assert_has(sh(&scratch, "info notes").ok(), "was yanked (It loses notes.)");
        sh(&scratch, &format!("{verb} notes@2 --yes")).ok();
        sh(&scratch, "outdated").says("Every package is at its newest version").ok();
        std::fs::remove_file(scratch.project.join(INDEX)).unwrap();
        sh(&scratch, "outdated").fails("index.toml: there is no such file");
    }
}

#[test]
fn a_yank_reaches_a_project_that_has_the_version_already() {
    let scratch = behind("pin");
    scratch
        .harness(&["yank", "notes@1.0.0", "--registry", "../registry", "--reason", "Two\nlines"])
        .ok();
    sh(&scratch, "install").says("notes 1.0.0 was yanked (Two lines)").ok();
    sh(&scratch, "yank notes@1.0.0 --registry ../registry --undo").ok();
    assert!(!scratch.text(INDEX).contains("yank"));
    sh(&clone_of(&scratch), "outdated").fails("you have not trusted 1 package");
}

#[test]
fn a_release_is_chosen_only_once_it_is_old_enough() {
    let scratch = behind("pin");
    scratch.configure("registries = ['../registry']\nmin_release_age_days = 7");
    sh(&scratch, "update --yes").says("is too new until").says("asks for 7 days").ok();
    assert_refused(&scratch, "pin notes@2 --yes", "notes 2.0.0 is too new until");
    sh(&scratch, "pin workspace").ok();
    let clone = clone_of(&scratch);
    clone.configure("min_release_age_days = 7");
    sh(&clone, "install --locked --yes").ok();

    // A project may lengthen the wait, and shorten it only with the user's trust.
    scratch.write(
        "harness.toml",
        format!("min_release_age_days = 0\n{}", scratch.text("harness.toml")),
    );
    assert_refused(&scratch, "pin notes@2 --yes", "too new");
    let index = scratch.text(INDEX);
    let today = index.lines().find(|line| line.starts_with("date")).unwrap();
    scratch.write(INDEX, index.replacen(today, "date = \"2020-01-01\"", 2));
    sh(&scratch, "update --yes").ok();
    assert_eq!(answer(&scratch, "notes"), "1.1.0");
    replace_in(&scratch, INDEX, today, "");
    assert_refused(&scratch, "pin notes@2 --yes", "has no date");
    Outcome::of(command(&scratch, "pin notes@2 --yes").env("HARNESS_MIN_RELEASE_AGE_DAYS", "0"))
        .ok();
}
