//! The caps on a command's memory and processes. Each hog stops by itself at a small, fixed size.
//!
//! Root usually has a cgroup to use and an ordinary user has not, so under root both mechanisms run.

use std::path::PathBuf;

use harness_test_support::Outcome;

use super::user::User;
use super::{
    Jailed, LANDLOCK, NAMESPACES, eventually, failed, in_both, is_sleeping, passed, shell,
    unique_seconds,
};
use crate::fixtures::{BINARY, assert_has, spawn};

const TIGHT: &str = "max_command_memory_mib = 96\nmax_command_processes = 10";
const MEMORY: &str = "96 MiB of memory (max_command_memory_mib)";

fn hold(mib: u32) -> String {
    format!("/usr/bin/python3 -c \"import time; a = b'a' * ({mib} << 20); time.sleep(60)\"")
}

fn for_each_user(test: impl Fn(&User)) {
    for uid in User::ids() {
        for mode in [NAMESPACES, LANDLOCK] {
            test(&User::new(mode, uid, &[], |jail| jail.configure(TIGHT)));
        }
    }
}

/// The cgroups that the harness with this PID has made.
fn cgroups_of(harness: u32) -> Vec<PathBuf> {
    let own = std::fs::read_to_string("/proc/self/cgroup").unwrap();
    let folders = own.lines().map(|line| line.split_once(':').unwrap().1.replacen(':', "", 1));
    let inside = folders.flat_map(|it| std::fs::read_dir(format!("/sys/fs/cgroup/{it}"))).flatten();
    let paths = inside.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_string_lossy().contains(&format!("-{harness}-"))).collect()
}

#[test]
fn a_command_is_killed_at_its_limits_and_the_next_one_runs() {
    in_both(|jail| {
        jail.configure(TIGHT);
        let [memory, processes, within] = jail.session([
            shell(&format!("{0} & {0}", hold(60))),
            shell("for i in $(seq 12); do sleep 60 & done; wait"),
            shell("for i in $(seq 5); do sleep 0.3 & done; wait"),
        ]);
        assert_has(failed(memory), MEMORY);
        assert_has(failed(processes), "more than 10 processes (max_command_processes)");
        assert_eq!(within.trim(), "p3 exited, exit code 0");
    });
}

#[test]
fn the_caps_hold_for_every_user_and_a_command_cannot_lift_them() {
    let lift = "ulimit -d unlimited; ulimit -u unlimited; \
                for f in /sys/fs/cgroup/{.,memory,pids}/{tasks,cgroup.procs}; do (echo 0 >$f); done";
    let threads = "/usr/bin/python3 -c \"import threading as t, time; t.stack_size(1 << 18); \
                   [t.Thread(target=time.sleep, args=[60]).start() for _ in range(20)]\"";
    // It maps far more than the cap, and uses none of it, as a sanitizer does.
    let reserve =
        "/usr/bin/python3 -c \"import mmap; mmap.mmap(-1, 1 << 36, mmap.MAP_PRIVATE | 0x4000)\"";
    for_each_user(|user| {
        assert_has(failed(user.sh(&hold(200), &[])), MEMORY);
        assert_has(
            failed(user.sh(&format!("{{ {lift}; }} 2>/dev/null; {}", hold(200)), &[])),
            MEMORY,
        );
        assert_has(failed(user.sh(threads, &[])), "(max_command_processes)");
        assert_has(
            passed(user.sh(&format!("{reserve} && cat /proc/self/oom_score_adj"), &[])),
            "\n1000",
        );
    });
}

#[test]
fn the_defaults_leave_most_of_the_machine_and_a_project_cannot_raise_them() {
    let jail = Jailed::new(NAMESPACES);
    let limits = || jail.harness(&["doctor", "--json"]).json()["jail"]["limits"].take();
    let total_mib: u64 = jail
        .outside(
            "awk '/(Mem|Swap)Total/ { sum += int($2 / 1024) } END { print sum }' /proc/meminfo",
        )
        .trim()
        .parse()
        .unwrap();
    let defaults = limits();
    // The cgroup that the tests run in may allow less.
    let memory_mib = defaults["memory_mib"].as_u64().unwrap();
    assert!((1024..=total_mib * 3 / 4).contains(&memory_mib), "{memory_mib} of {total_mib}");
    assert_eq!(defaults["processes"], 8192);
    let seen = jail.passes("ulimit -d; cat /proc/self/cgroup");
    match defaults["mechanism"].as_str().unwrap() {
        "rlimits" => assert_has(seen, &format!("\n{}\n", memory_mib * 1024)),
        _ => assert_has(seen, "/p1\n"),
    }
    jail.write("harness.toml", "max_command_memory_mib = 4000000000");
    assert_eq!(limits(), defaults);
    jail.write("harness.toml", "max_command_memory_mib = 512");
    assert_eq!(limits()["memory_mib"], 512);
}

#[test]
fn the_default_stays_within_the_cgroup_that_the_harness_runs_in() {
    // One harness runs another as its command, and so gives it a cgroup if it can.
    let jail = Jailed::new("off");
    let outer = jail.harness(&["doctor", "--json"]).json()["jail"]["limits"].take();
    jail.write("harness.toml", "max_command_memory_mib = 300");
    let script = format!("cd .. && {BINARY} config | grep max_command_memory_mib");
    let expected = match outer["mechanism"].as_str().unwrap() {
        "rlimits" => outer["memory_mib"].to_string(),
        _ => "300".to_owned(),
    };
    assert_has(jail.passes(&script), &format!(" {expected}"));
}

#[test]
fn shared_memory_is_bounded_and_no_other_mount_in_memory_can_be_written() {
    let jail = Jailed::new(NAMESPACES);
    jail.configure(TIGHT);
    jail.write("../.cargo/config.toml", "");
    let full = jail.is_refused("head -c 30M /dev/zero >/dev/shm/a");
    assert_has(full, "/dev/shm holds 24 MiB");
    // The tests' own folder may be in memory too.
    let writable = "findmnt -rn -t tmpfs -O rw -o TARGET,FSROOT | awk '$2 == \"/\" { print $1 }'";
    assert_eq!(jail.passes(writable), "p1 exited, exit code 0\n/dev/shm\n");
}

#[test]
fn no_cgroup_is_left_after_a_kill() {
    let (jail, seconds) = (Jailed::new(NAMESPACES), unique_seconds());
    let report = Outcome::of(&mut jail.command(&["doctor", "--json"])).json();
    let mut harness = spawn(&mut jail.shell_command(&format!("sleep {seconds} | cat"), &[]));
    eventually("the command ran", || is_sleeping(&seconds));
    let has_cgroups = report["jail"]["limits"]["mechanism"] != "rlimits";
    assert_eq!(!cgroups_of(harness.id()).is_empty(), has_cgroups);
    harness.kill().unwrap();
    harness.wait().unwrap();
    eventually("all was gone", || cgroups_of(harness.id()).is_empty() && !is_sleeping(&seconds));
}
