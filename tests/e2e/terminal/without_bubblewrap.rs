//! Where bubblewrap is missing, the harness builds the same jail itself.

use std::ffi::OsStr;
use std::process::Command;

use harness_test_support::Outcome;

use super::Jailed;
use crate::fixtures::assert_has;
use crate::platform::without_unshare;

/// The tests that try to get out of the jail, or that depend on how it is built.
const TESTS: [&str; 11] = [
    "terminal::reach::",
    "terminal::hidden::namespaces_mask_them",
    "terminal::git::namespaces_refuse_each_way",
    "terminal::git_copies::tracking_branches",
    "terminal::git_copies::root_leaves",
    "terminal::git::no_pager_editor_or_prompt",
    "terminal::network::the_users_unix_sockets",
    "terminal::network::there_is_none_unless",
    "terminal::package_managers::any_tools_cache_is_copy_on_write_and_private_ones_stay_shut",
    "terminal::lifetimes::a_killed_harness",
    "terminal::modes::doctor_finds_what_each_mode_enforces",
];

/// Returns a command that runs `program` on this machine as it is, but with no `bwrap` on it.
fn hiding_bubblewrap(program: impl AsRef<OsStr>) -> Command {
    let path = std::env::var_os("PATH").unwrap();
    let copies = std::env::split_paths(&path).chain(["/usr/bin".into()]);
    let mut command = Command::new("bwrap");
    command.args(["--dev-bind", "/", "/"]);
    for bwrap in copies.flat_map(|folder| folder.join("bwrap").canonicalize()) {
        command.args(["--ro-bind", "/dev/null"]).arg(bwrap);
    }
    command.arg(program);
    command
}

#[test]
fn the_escape_tests_pass() {
    let mut tests = hiding_bubblewrap(std::env::current_exe().unwrap());
    let printed = Outcome::of(tests.args(TESTS)).ok();
    TESTS.iter().for_each(|test| assert_has(&printed, &format!("test {test}")));
}

#[test]
fn where_namespaces_are_denied_too_the_notice_and_doctor_give_the_fix() {
    let jail = Jailed::new("auto");
    for usual in [jail.shell_command("true", &[]), jail.command(&["doctor"])] {
        let mut command = hiding_bubblewrap(usual.get_program());
        command.args(usual.get_args()).current_dir(&jail.project).env_clear();
        command.envs(usual.get_envs().map(|(name, value)| (name, value.unwrap())));
        let outcome = without_unshare(&mut command).exits(0);
        let printed = outcome.stdout + &outcome.stderr;
        assert_has(&printed, "(bubblewrap is not installed, and making namespaces failed: ");
        assert_has(&printed, "To get the stronger jail, run: ");
        assert_has(&printed, "apt-get install bubblewrap");
    }
}
