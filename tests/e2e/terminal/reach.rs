//! What a command can reach beyond the project.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use harness_test_support::Outcome;

use super::{Jailed, SECRET, failed, in_both, passed, shell, unique_seconds};
use crate::fixtures::{assert_has, spawn};
use crate::platform::risky_calls;

#[test]
fn the_kernels_riskier_doors_are_shut() {
    // Outside a jail, these arguments fail with EFAULT or EOPNOTSUPP.
    let refused =
        |call| format!("c.syscall({call}, -1, 0, 0, 0, 0) == -1 and get_errno() in (1, 38)");
    let mut checks = Vec::from(risky_calls().map(refused));
    checks.push("c.prctl(39, 0, 0, 0, 0) == 1".to_owned());
    in_both(|jail| {
        for check in &checks {
            passed(jail.sh(&format!("/usr/bin/python3 -c 'from ctypes import *; c = CDLL(None, use_errno=True); assert {check}'")));
        }
    });
}

#[test]
fn the_home_and_the_harnesss_state_can_be_neither_read_nor_written() {
    in_both(|jail| {
        jail.configure(&format!("api_key = '{SECRET}'"));
        let key = jail.write("../.ssh/id_ed25519", SECRET);
        let note = jail.write("../notes/plan.txt", SECRET);
        jail.link("link", &note);
        let (root, home) = (jail.root.display(), jail.home.display());
        for path in
            [key.display().to_string(), "../notes/plan.txt".into(), format!("{home}/config.toml")]
        {
            assert_has(jail.is_refused(&format!("cat {path}")), "--dir");
        }
        for script in [
            "cat link".to_owned(),
            "cat ~/.ssh/id_ed25519".to_owned(),
            "grep root /etc/shadow".to_owned(),
            format!("ls {home}/packages"),
            format!("ln {} hard", note.display()),
            format!("echo x >{root}/.bashrc"),
            format!("echo x >>{}", note.display()),
            format!("rm {}", note.display()),
            "touch /usr/planted".to_owned(),
            "mknod disk b 8 0".to_owned(),
            "unshare -Urm true".to_owned(),
        ] {
            jail.is_refused(&script);
        }
        assert_eq!(jail.text("../notes/plan.txt"), SECRET);
        assert!(!jail.root.join(".bashrc").exists());
    });
}

#[test]
fn the_harnesss_state_stays_shut_inside_the_project() {
    in_both(|jail| {
        jail.configure(&format!("api_key = '{SECRET}'"));
        let folder = ["--folder", jail.root.to_str().unwrap()];
        passed(jail.sh_with("echo a >project/file", &folder));
        for script in [
            "cat home/config.toml",
            "echo >home/config.toml",
            "mv home aside",
            "touch home/packages/a",
        ] {
            failed(jail.sh_with(script, &folder));
        }
    });
}

#[test]
fn no_key_is_in_a_commands_variables_or_in_reach_in_anothers() {
    in_both(|jail| {
        jail.configure("pass_env = ['WANTED']");
        let mut other = spawn(Command::new("sleep").arg(unique_seconds()).env("KEY", SECRET));
        let held = jail.write("../held", SECRET);
        let script =
            format!("env; cat /proc/*/environ /proc/self/fd/7; cat <&7; kill -0 {}", other.id());
        let harness = jail.shell_command(&script, &[]);
        // With a descriptor left open, as a user's shell may.
        let mut command = Command::new("sh");
        command
            .args(["-c", "exec \"$@\" 7<\"$0\""])
            .arg(held)
            .arg(harness.get_program())
            .args(harness.get_args());
        command.envs(harness.get_envs().map(|(name, value)| (name, value.unwrap())));
        command.envs(
            ["HARNESS_API_KEY", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY"]
                .map(|name| (name, SECRET)),
        );
        let printed = Outcome::of(command.env("WANTED", "yes").current_dir(&jail.project)).ok();
        other.kill().unwrap();
        other.wait().unwrap();
        assert_has(failed(printed), "\nWANTED=yes\n");
    });
}

#[test]
fn folders_are_writable_as_granted() {
    in_both(|jail| {
        for path in ["../open/file", "../shut/file", "inner/file"] {
            jail.write(path, "old");
        }
        let flags = ["--dir", "../open", "--dir", "../shut:ro", "--dir", "inner:ro"];
        passed(jail.sh_with("cat ../shut/file inner/file >../open/file", &flags));
        for script in ["echo >../shut/file", "echo >inner/file", "mv inner aside"] {
            failed(jail.sh_with(script, &flags));
        }
        assert_eq!(
            [jail.text("../open/file"), jail.text("../shut/file"), jail.text("inner/file")],
            ["oldold", "old", "old"]
        );
    });
}

#[test]
fn the_temp_folder_is_the_sessions_own() {
    in_both(|jail| {
        let others = tempfile::NamedTempFile::new().unwrap();
        let [_, again, other] = jail.session([
            shell("mkdir $TMPDIR/a && echo kept >$TMPDIR/a/file && ln $TMPDIR/a/file $TMPDIR"),
            shell("cat $TMPDIR/file"),
            shell(&format!("cat {}", others.path().display())),
        ]);
        assert_has(again, "\nkept");
        failed(other);
        jail.is_refused("cat $TMPDIR/file");
    });
}

#[test]
fn read_only_holds_for_commands_and_scratch_leaves_nothing() {
    in_both(|jail| {
        jail.write("file", "old");
        jail.outside("git init -q; mkdir ../open");
        let (before, flags) = (jail.snapshot(&jail.project), ["--read-only", "--dir", "../open"]);
        assert_has(
            passed(jail.sh_with("cat file && touch $TMPDIR/a && git status -s", &flags)),
            "old",
        );
        assert_has(failed(jail.sh_with("echo new >file", &flags)), "--read-only");
        for script in ["rm file", "truncate -s 0 file", "mkdir new", "touch ../open/new"] {
            failed(jail.sh_with(script, &flags));
        }

        let printed = passed(jail.sh_with("ls -A; touch made; pwd", &["--scratch"]));
        let [_, folder] = printed.lines().collect::<Vec<_>>()[..] else { panic!("{printed}") };
        assert!(!std::path::Path::new(folder).exists());
        assert_eq!(jail.snapshot(&jail.project), before);
        jail.harness(&["tools", "--scratch", "--folder", "."]).exits(2).says("Leave out one");
    });
}

#[test]
fn a_program_that_a_command_planted_is_not_run_outside() {
    let jail = Jailed::new("auto");
    jail.write(".env", SECRET);
    jail.outside("git init -q; git config core.fsmonitor 'touch ran; false'");
    for name in ["bwrap", "git"] {
        let planted = jail.write(
            &format!("bin/{name}"),
            format!("#!/bin/sh\ntouch {}/ran", jail.project.display()),
        );
        std::fs::set_permissions(planted, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}/bin:bin:/usr/bin:/bin", jail.project.display());
    passed(Outcome::of(jail.shell_command("true", &[]).env("PATH", path)).ok());
    assert!(!jail.project.join("ran").exists());
}
