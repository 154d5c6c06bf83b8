//! What a teammate gets from a project's pins.

use std::fs;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use harness_test_support::{ModelServer, Response};

use super::{INDEX, command};
use crate::fixtures::{assert_has, bare_home, in_terminal};
use crate::packages::{answer, assert_refused, clone_of, named, publish, sh};

const SERVER: &str = "[settings]\nserver = { type = 'url', description = 'Where' }";

#[test]
fn one_command_and_one_consent_give_a_compiled_tool_with_its_settings() {
    let scratch = bare_home();
    let folder = named(
        &scratch,
        "notes",
        "1.0.0",
        &format!("{SERVER}\n[tools.notes]\nrequires_any = ['server']"),
    );
    sh(&scratch, &format!("publish {folder}")).ok();
    sh(&scratch, "pin notes --registry registry --yes").ok();
    let settings = "[packages.notes]\nserver = 'https://notes.example.com'\n";
    scratch.write(
        "harness.toml",
        format!("allow_net = true\n{}{settings}", scratch.text("harness.toml")),
    );

    let cold_clone = || {
        let clone = clone_of(&scratch);
        fs::remove_file(clone.home.join("cache")).unwrap();
        clone
    };
    let clone = cold_clone();
    let install = in_terminal(&mut command(&clone, "install"), "y\n")
        .says("notes 1.0.0, from registry+")
        .says("the setting notes.server")
        .says("Compiling notes 1.0.0")
        .says("not trusted it in this project: allow_net")
        .exits(0);
    assert_eq!(install.stderr.matches("[y/N]").count(), 1);
    let call = sh(&clone, "call notes").exits(0);
    assert!(call.stdout == "1.0.0\n" && !call.stderr.contains("Compiling"), "{call:#?}");

    let clone = cold_clone();
    for (flags, compiles) in
        [("--locked", false), ("--no-compile", false), ("--locked --compile", true)]
    {
        let install = sh(&clone, &format!("install --yes {flags}")).exits(0);
        assert_eq!(install.stderr.contains("Compiling"), compiles, "{flags}");
    }
}

#[test]
fn the_first_pin_leaves_out_what_is_linked_from_elsewhere() {
    let scratch = bare_home();
    sh(&scratch, &format!("install {} --link --yes", named(&scratch, "linked", "1.0.0", ""))).ok();
    fs::rename(named(&scratch, "own", "1.0.0", ""), scratch.project.join("own")).unwrap();
    sh(&scratch, "install ./own --link --yes").ok();
    sh(&scratch, "pin workspace").says("are not pinned: linked").ok();
    assert_has(scratch.text("harness.toml"), "own = { path = \"own\" }");
    assert!(!scratch.text("harness.lock").contains(scratch.root.to_str().unwrap()));
}

/// The server answers for no archive until it has been asked for all, so one at a time cannot finish.
#[test]
fn a_lock_is_fetched_all_at_once_and_one_broken_download_stores_nothing() {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    let scratch = bare_home();
    NAMES.iter().for_each(|name| _ = publish(&scratch, name, "1.0.0", "").ok());
    let (root, asked) = (scratch.root.join("registry"), Arc::new((Mutex::new(0), Condvar::new())));
    let server = ModelServer::reacting(move |request| {
        let (count, changed) = &*asked;
        if request.path.ends_with(".tar.gz") {
            *count.lock().unwrap() += 1;
            changed.notify_all();
            let patience = Duration::from_secs(20);
            let waited = changed
                .wait_timeout_while(count.lock().unwrap(), patience, |it| *it % NAMES.len() != 0);
            if waited.unwrap().1.timed_out() {
                return Response::raw(400, "");
            }
        }
        Response::raw(200, fs::read(root.join(&request.path[1..])).unwrap())
    });
    let pins: String = NAMES.map(|name| format!("{name} = '1'\n")).concat();
    scratch.write(
        "harness.toml",
        format!("registries = ['http://{}']\n[pins]\n{pins}", server.address()),
    );
    sh(&scratch, "install --yes").ok();
    assert_eq!(answer(&scratch, "d"), "1.0.0");
    sh(&clone_of(&scratch), "call a --trust").says("Installed the pinned packages").ok();

    scratch.write("../registry/c/c-1.0.0.tar.gz", "cut");
    assert_refused(
        &clone_of(&scratch),
        "install --locked --trust",
        "c-1.0.0.tar.gz has the sha256",
    );
}

/// Release 0.1 refuses a lock with a key that it does not know.
#[test]
fn a_lock_and_an_index_that_use_nothing_new_have_only_the_first_releases_keys() {
    let scratch = bare_home();
    publish(&scratch, "notes", "1.0.0", "[capabilities]\nfiles = 'read'").ok();
    sh(&scratch, "pin notes --registry ../registry --yes").ok();
    let keys = |file: &str| {
        let table: toml::Table = scratch.text(file).parse().unwrap();
        let package = table["package"][0].as_table().unwrap();
        let capabilities = package["capabilities"].as_table().unwrap();
        package.keys().chain(capabilities.keys()).cloned().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(keys("harness.lock"), "name version source sha256 capabilities files");
    assert_eq!(
        keys(INDEX),
        "name version description harness interface platforms size sha256 date tools capabilities files"
    );
}
