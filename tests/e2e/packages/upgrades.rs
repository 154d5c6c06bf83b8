//! First-party packages follow the program, unless they are pinned.

use harness_test_support::Scratch;

use super::{listed, publish, replace_in, sh};
use crate::conversations::assert_lacks;
use crate::fixtures::{assert_has, bare_home, checkout};

const INSTALLED: &str = "../home/packages/installed.toml";

/// A home with `terminal` and `web` as release 0.1.0 installed them: its archives, with no range.
fn released_home() -> Scratch {
    let scratch = bare_home();
    for name in ["terminal", "web"] {
        sh(&scratch, &format!("install {name}@=0.1.0 --yes")).ok();
        replace_in(&scratch, INSTALLED, "range = \"=0.1.0\"\n", "");
    }
    scratch
}

#[test]
fn they_follow_with_one_line_and_a_narrowing_stays() {
    let scratch = released_home();
    sh(&scratch, "grants narrow web hosts=example.com").ok();
    let first = sh(&scratch, "tools").exits(0);
    assert_eq!(
        first.stderr,
        "Updated with harness: terminal 0.1.0 to 0.2.0, web 0.1.0 to 0.2.0.\n"
    );
    assert_eq!(sh(&scratch, "tools").stderr, "");
    assert_eq!(listed(&scratch, "terminal")["version"], "0.2.0");
    assert_has(sh(&scratch, "grants web").ok(), "0.2.0  hosts=example.com ");
    assert!(listed(&scratch, "workspace").is_null());
    sh(&scratch, "verify").ok();
}

#[test]
fn one_that_now_needs_an_interpreter_gets_it() {
    let scratch = super::python::python_home();
    sh(&scratch, "install python@=0.1.0 --yes --offline").says("but you asked for python").ok();
    replace_in(&scratch, INSTALLED, "range = \"=0.1.0\"\n", "");
    let called = sh(&scratch, r#"call run_python {"code":"6*7"}"#).says("python 0.1.0 to 0.2.0");
    assert_eq!(called.ok(), "42\n");
    assert_eq!(listed(&scratch, "python-runtime")["version"], "0.2.0");
}

#[test]
fn a_pin_stays() {
    let scratch = released_home();
    sh(&scratch, "pin terminal@=0.1.0 --yes").ok();
    let lock = scratch.text("harness.lock");
    scratch.write("../other/file", "");
    sh(&scratch, "tools --folder ../other").says("terminal 0.1.0 to 0.2.0").ok();
    assert_lacks(sh(&scratch, "tools").exits(0).stderr, "Updated");
    assert_eq!(listed(&scratch, "terminal")["version"], "0.1.0");
    assert_eq!(scratch.text("harness.lock"), lock);
}

#[test]
fn a_version_that_the_user_chose_or_another_package_needs_stays() {
    let by_range = |scratch: &Scratch| sh(scratch, "install terminal@0.1");
    let by_path = |scratch: &Scratch| {
        let archive = checkout().join("registry/terminal/terminal-0.1.0.tar.gz");
        scratch.harness(&["install", archive.to_str().unwrap(), "--yes"])
    };
    let by_need = |scratch: &Scratch| {
        publish(scratch, "notes", "1.0.0", "[dependencies]\nterminal = '0.1'").ok();
        sh(scratch, "install notes --registry ../registry --yes")
    };
    for hold in [by_range, by_path, by_need] {
        let scratch = released_home();
        hold(&scratch).ok();
        sh(&scratch, "tools").says("Updated with harness: web 0.1.0 to 0.2.0.").ok();
        assert_eq!(listed(&scratch, "terminal")["version"], "0.1.0");
    }
}

#[test]
fn a_newer_one_stays_after_a_downgrade() {
    let scratch = released_home();
    replace_in(&scratch, INSTALLED, "version = \"0.1.0\"", "version = \"9.0.0\"");
    assert_lacks(sh(&scratch, "tools").exits(0).stderr, "Updated");
}

#[test]
fn what_the_old_version_was_not_granted_the_new_one_is_not() {
    let scratch = released_home();
    replace_in(&scratch, "../home/packages/grants.toml", "process = true", "");
    sh(&scratch, "tools").says("terminal 0.1.0 to 0.2.0").ok();
    assert_has(sh(&scratch, "grants terminal").ok(), "withheld: process");
}
