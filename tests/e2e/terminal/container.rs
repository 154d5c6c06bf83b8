//! The container mode, on Podman, with an image made from busybox.

use std::os::unix::fs::PermissionsExt;

use harness_test_support::Outcome;
use serde_json::json;

use super::lifetimes::{find, stubborn};
use super::modes::doctor;
use super::{
    Jailed, SECRET, eventually, failed, first_output, is_sleeping, passed, shell, unique_seconds,
};
use crate::fixtures::{assert_has, spawn};
use crate::podman::{self, IMAGE, containers};

fn in_container(label: &str) -> Jailed {
    let jail = Jailed::new("container");
    podman::configure(
        &jail,
        label,
        &format!("sandbox = 'container'\ncontainer_image = '{}'", *IMAGE),
    );
    jail
}

#[test]
fn commands_share_one_container_with_the_project_in_it() {
    let seconds = unique_seconds();
    let jail = in_container(&seconds);
    jail.write(".env", SECRET);
    jail.write("../outside", SECRET);
    let [made, kept, secrets, timed_out, _, _, typed, cancelled, left] = jail.session([
        ("run_command", json!({"command": "echo $A >made; touch /installed; echo 1; echo 2 >&2; exit 3", "env": {"A": "a b"}})),
        shell("test -e /installed && ! test -e /usr/bin/bash"),
        shell("cat .env ../outside"),
        ("run_command", json!({"command": stubborn(&seconds), "timeout_seconds": 3})),
        ("start_process", json!({})),
first_output("p5"),
        ("write_input", json!({"id": "p5", "input": format!("printf $((6 * 7)); sleep {seconds}\n"), "wait_ms": 60_000})),
        ("cancel_process", json!({"id": "p5"})),
        find(&seconds),
    ]);
    assert_eq!(made, "p1 exited, exit code 3\n1\n2");
    assert_eq!(jail.text("made"), "a b\n");
    passed(kept);
    failed(secrets);
    assert_has(timed_out, "p4 timeout");
    assert_has(format!("{typed}{cancelled}"), "\n42");
    assert_has(cancelled, "p5 cancelled");
    assert_eq!(left, "p6 exited, exit code 0\n0");
    assert_eq!(containers(&seconds), 0);
    failed(jail.sh_with("touch new", &["--read-only"]));
}

#[test]
fn it_enforces_all_that_namespaces_do() {
    let jail = in_container("doctor");
    assert_eq!(doctor(&jail, &[]), ("container".into(), vec![]));
    assert_eq!(doctor(&jail, &["--allow-net"]).1, ["network"]);
    let missing = ["--container-image", "localhost/no-such-image"];
    jail.configure("container_engine = 'podman'\ncontainer_args = ['--pull=never']");
    Outcome::of(&mut jail.shell_command("true", &missing))
        .fails("a container of localhost/no-such-image could not start");
}

#[test]
fn dockers_client_gets_the_flags_that_suit_its_server() {
    let jail = Jailed::new("container");
    // This client prints how it was asked to run a container, which then fails to start.
    let flags = |server: &str, security: &str| {
        let script = format!(
            "#!/bin/sh\ncase $1 in\nversion) printf 'Client:\\n Version: 28\\n\\nServer: {server}\\n' ;;\n\
             info) echo '[name=seccomp {security}]' ;;\nrun) echo \"$@\" >&2; exit 1 ;;\nesac"
        );
        let client = jail.write("../bin/docker", script);
        std::fs::set_permissions(&client, PermissionsExt::from_mode(0o755)).unwrap();
        jail.configure(&format!("container_engine = {client:?}\ncontainer_image = 'image'"));
        Outcome::of(&mut jail.shell_command("true", &[])).fails("--cap-drop ALL").stderr
    };
    assert_has(flags("Docker Engine", "name=rootless"), "--user=0:0");
    assert!(!flags("Docker Engine", "").contains("--user=0:0"));
    let on_podman = flags("Podman Engine", "name=rootless");
    assert!(on_podman.contains("--user=0:0") && on_podman.contains("--ulimit"), "{on_podman}");
    assert!(!on_podman.contains("--http-proxy"), "{on_podman}");
}

#[test]
fn the_container_is_removed_after_a_kill() {
    let seconds = unique_seconds();
    let jail = in_container(&seconds);
    let mut harness = spawn(&mut jail.shell_command(&format!("sleep {seconds} | cat"), &[]));
    eventually("the command ran", || is_sleeping(&seconds));
    assert_eq!(containers(&seconds), 1);
    harness.kill().unwrap();
    harness.wait().unwrap();
    eventually("the container was gone", || containers(&seconds) == 0 && !is_sleeping(&seconds));
}

#[test]
fn what_a_command_left_in_it_is_named_and_can_be_cancelled() {
    let seconds = unique_seconds();
    let [started, before, _, after] = in_container(&seconds).session([
        shell(&format!("sleep {seconds} & echo started")),
        find(&seconds),
        ("cancel_process", json!({"id": "p1"})),
        find(&seconds),
    ]);
    assert_has(passed(started), "started\n[It left processes running.");
    assert!(before.ends_with("\n1") && after.ends_with("\n0"), "{before} {after}");
}

#[test]
fn it_has_the_limits_and_hides_the_dot_files_of_a_granted_home() {
    let jail = in_container("limits");
    jail.write("../.kube/config", SECRET);
    let mut command = jail.shell_command(
        "cat .kube/config; df -m /dev/shm; head -c 200m /dev/zero | tail",
        &["--folder", ".."],
    );
    let outcome = Outcome::of(command.env("HARNESS_MAX_COMMAND_MEMORY_MIB", "64"));
    let result = failed(outcome.says("commands can add new dot files").ok());
    assert_has(&result, " 16 ");
    assert_has(result, "64 MiB of memory (max_command_memory_mib)");
}
