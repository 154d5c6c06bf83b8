//! Packages that need others.

use serde_json::json;

use super::{answer, assert_refused, listed, publish, sh, with_registry};
use crate::fixtures::assert_has;

fn needs(range: &str) -> String {
    format!("[dependencies]\nlib = '{range}'\n")
}

#[test]
fn dependencies_come_along_in_one_question_and_move_only_when_they_must() {
    let reads = "[capabilities]\nmount = 'read'";
    let scratch = with_registry(&[
        ("lib", "0.81.1", reads),
        ("lib", "2.0.0", reads),
        ("app", "1.0.0", &needs(">=0.81.1,<2")),
    ]);
    assert_refused(&scratch, "install app", "Install app 1.0.0, lib 0.81.1?")
        .says("mount: read everything");
    sh(&scratch, "install app --yes").says("Installed lib 0.81.1.").ok();

    publish(&scratch, "lib", "1.5.0", reads).ok();
    publish(&scratch, "app", "1.1.0", &needs(">=0.81.1,<2")).ok();
    sh(&scratch, "install app").ok();
    assert_eq!([answer(&scratch, "app"), answer(&scratch, "lib")], ["1.1.0", "0.81.1"]);
    publish(&scratch, "app", "1.2.0", &needs("^2")).ok();
    sh(&scratch, "update app").says("Moved lib from 0.81.1 to 2.0.0.").ok();

    sh(&scratch, "uninstall lib").says("app needs lib").ok();
    sh(&scratch, "tools").says("app needs lib ^2, which is not in use").ok();
    sh(&scratch, "install terminal").ok();
    assert_eq!(listed(&scratch, "lib"), json!(null));
}

#[test]
fn a_conflict_explains_itself() {
    for (command, by) in [("install", "you installed"), ("pin", "the project pins")] {
        let scratch = with_registry(&[
            ("lib", "1.0.0", ""),
            ("lib", "2.0.0", ""),
            ("old", "1.0.0", &needs("^1")),
            ("new", "1.0.0", &needs("^2")),
            ("new", "1.1.0", &needs("^2")),
            ("lost", "1.0.0", "[dependencies]\nnowhere = '1'"),
        ]);
        sh(&scratch, &format!("{command} old --yes")).ok();
        assert_refused(&scratch, &format!("{command} new --yes"), "no set of versions fits")
            .says(&format!("{by} old *\n"))
            .says("old 1.0.0 needs lib ^1\n")
            .says("new 1.0.0 to 1.1.0 needs lib ^2\n");
        assert_refused(&scratch, &format!("{command} lib@2 --yes"), "old 1.0.0 needs lib ^1");
        assert_refused(
            &scratch,
            &format!("{command} lost --yes"),
            "lost 1.0.0 needs nowhere ^1, which no registry has",
        );
    }
}

#[test]
fn a_lock_has_the_dependencies_for_as_long_as_a_pin_needs_them() {
    let scratch = with_registry(&[("lib", "1.0.0", ""), ("app", "1.0.0", &needs("^1"))]);
    sh(&scratch, "pin app --yes").ok();
    assert!(!scratch.text("harness.toml").contains("lib"));
    assert_has(scratch.text("harness.lock"), "name = \"lib\"");
    assert_eq!(answer(&scratch, "lib"), "1.0.0");
    assert_refused(&scratch, "unpin lib", "`lib` is not pinned");
    sh(&scratch, "unpin app").says("Removed lib.").ok();
    sh(&scratch, "call lib").exits(2);
}

#[test]
fn a_dependency_is_taken_from_its_dependents_registry_first() {
    let scratch = with_registry(&[("lib", "1.0.0", ""), ("app", "1.0.0", &needs("*"))]);
    let rival = super::named(&scratch, "lib", "99.0.0", "");
    sh(&scratch, &format!("publish {rival} --registry ../public")).ok();
    scratch.configure("registries = ['../public', '../registry']");
    sh(&scratch, "install app --yes").ok();
    sh(&scratch, "update --yes").ok();
    assert_eq!(answer(&scratch, "lib"), "1.0.0");
}

#[test]
fn a_dependency_has_no_range_of_the_users_and_a_removed_one_is_asked_for() {
    let scratch = with_registry(&[
        ("lib", "1.0.0", ""),
        ("lib", "2.0.0-rc.1", ""),
        ("app", "1.0.0", &needs("^2.0.0-rc")),
    ]);
    sh(&scratch, "install app --yes").ok();
    sh(&scratch, "install terminal").ok();
    sh(&scratch, "uninstall terminal").ok();
    publish(&scratch, "app", "1.1.0", &(needs("^1") + "terminal = '*'")).ok();
    assert_refused(&scratch, "update", "Install terminal").says("process: run commands");
    sh(&scratch, "update --yes").says("Moved lib from 2.0.0-rc.1 to 1.0.0.").ok();
}

#[test]
fn an_update_keeps_to_each_packages_own_registry_unless_it_is_named() {
    let scratch = with_registry(&[("lib", "1.0.0", "")]);
    sh(&scratch, "install lib --yes").ok();
    sh(
        &scratch,
        &format!("publish {} --registry ../other", super::named(&scratch, "lib", "0.5.0", "")),
    )
    .ok();
    sh(&scratch, "update --registry ../other --yes").says("nothing to update").ok();
    sh(&scratch, "update lib --registry ../other --yes").says("Moved lib from 1.0.0 to 0.5.0").ok();
}
