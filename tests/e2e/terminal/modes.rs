//! How a jail is picked, and what `doctor` says of each.

use harness_test_support::Outcome;

use super::{Jailed, LANDLOCK, NAMESPACES, SECRET, failed};
use crate::fixtures::assert_has;
use crate::platform::{without_namespaces, without_unshare};

/// The mode, and the rules that it does not enforce.
#[track_caller]
pub fn doctor(jail: &Jailed, flags: &[&str]) -> (String, Vec<String>) {
    let report = jail.harness(&[&["doctor", "--json"], flags].concat()).exits(0).json();
    let checks = report["jail"]["checks"].as_array().unwrap();
    assert!(
        checks.len() == 8 && checks.iter().all(|check| check["enforced"] == check["promised"]),
        "{report}"
    );
    let open = checks.iter().filter(|check| check["enforced"] == false);
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    (text(&report["jail"]["mode"]), open.map(|check| text(&check["name"])).collect())
}

#[test]
fn doctor_finds_what_each_mode_enforces() {
    let jail = Jailed::new("auto");
    assert_eq!(doctor(&jail, &[]), (NAMESPACES.into(), vec![]));
    assert_eq!(doctor(&jail, &["--allow-net"]).1, ["network"]);
    assert_eq!(doctor(&jail, &["--sandbox", LANDLOCK]).1, ["hidden_files", "git_hooks"]);
    assert_eq!(doctor(&jail, &["--sandbox", "off"]).1.len(), 8);
    let printed = jail.harness(&["doctor", "--sandbox", LANDLOCK]).ok();
    for words in ["terminal 0.2.0, 6 tools", "Jail: landlock", "not enforced  hidden files"] {
        assert_has(&printed, words);
    }
}

#[test]
fn doctor_names_a_damaged_package() {
    let jail = Jailed::new("auto");
    let stored = jail.snapshot(&jail.home.join("packages"));
    let component = stored.keys().find(|path| path.ends_with("component.wasm")).unwrap();
    std::fs::remove_file(component).unwrap();
    let report = jail.harness(&["doctor", "--json"]).exits(1).json();
    let problems: Vec<_> = report["packages"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["problem"].as_str())
        .collect();
    assert!(problems.len() == 1 && problems[0].contains("Install the package again"), "{report}");
}

#[test]
fn where_namespaces_are_denied_landlock_is_used_and_named() {
    let jail = Jailed::new("auto");
    jail.write("../outside", SECRET);
    let outcome = without_namespaces(&mut jail.shell_command("cat ../outside", &[]), true);
    failed(outcome.says("under Landlock, as namespaces cannot be used (bwrap: ").ok());
    without_namespaces(&mut jail.shell_command("true", &["--sandbox", NAMESPACES]), true)
        .fails("could not start");
}

/// Ubuntu's AppArmor profile for bubblewrap has this effect.
#[test]
fn where_the_supervisor_cannot_mount_gits_config_is_read_only_and_the_user_is_told() {
    let jail = Jailed::new("auto");
    jail.outside("git init -q");
    let mut command = jail.shell_command("test -e /dev/.staging || git config user.name A", &[]);
    let outcome = without_unshare(&mut command);
    assert_has(failed(outcome.says("git's config is read-only").ok()), "git's hooks and settings");
}

#[test]
fn with_no_jail_commands_are_refused_and_the_choices_named() {
    let jail = Jailed::new("auto");
    let refused = without_namespaces(&mut jail.shell_command("touch ran", &[]), false);
    refused.fails("no jail works here").says("--sandbox container").says("--sandbox off");
    assert!(!jail.project.join("ran").exists());
    assert_has(
        without_namespaces(&mut jail.command(&["doctor"]), false).exits(1).stdout,
        "no jail works here",
    );

    let unjailed =
        without_namespaces(&mut jail.shell_command("touch ran", &["--sandbox", "off"]), false);
    unjailed.exits(0).says("no jail (--sandbox off)");
    assert!(jail.project.join("ran").exists());
    Outcome::of(&mut jail.shell_command("rm ran", &["--sandbox", "off", "--read-only"]))
        .fails("--read-only");
}

#[test]
fn bad_settings_name_their_place() {
    let jail = Jailed::new("auto");
    jail.harness(&["doctor", "--sandbox", "container"]).exits(2).says("--container-image");
    jail.harness(&["doctor", "--sandbox", "off", "--container-image", "a"])
        .exits(2)
        .says("only for");
    for (config, words) in [
        ("sandbox = 'none'", "landlock"),
        ("max_processes = 0", "`max_processes` in"),
        ("pass_env = ['A=1']", "`pass_env` in"),
    ] {
        jail.scratch.configure(config);
        jail.harness(&["doctor"]).exits(2).says(words);
    }
}
