//! Finds and signals all descendants of this process, including those that have daemonised.

use std::collections::HashMap;
use std::ffi::CStr;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpid, kill_process};

/// Makes this process a subreaper, so that orphaned descendants become its children.
pub(super) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// Sets the name that `ps` shows for this process.
pub(super) fn set_name(_name: &CStr) {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(_name);
}

/// Lists every descendant, each before its children.
pub(super) fn list() -> Vec<Pid> {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for (pid, parent) in list_processes() {
        children.entry(parent).or_default().push(pid);
    }
    let mut pending = children.remove(&getpid()).unwrap_or_default();
    let mut all = Vec::new();
    while let Some(pid) = pending.pop() {
        pending.extend(children.remove(&pid).unwrap_or_default());
        all.push(pid);
    }
    all
}

/// Signals every descendant. Returns whether any was signalled.
pub(super) fn signal_all(signal: Signal) -> bool {
    list().into_iter().filter(|pid| kill_process(*pid, signal).is_ok()).count() > 0
}

/// Kills descendants until none is left, since one may fork meanwhile. Another thread must reap
/// them, or this never returns.
pub(super) fn kill_all() {
    while signal_all(Signal::KILL) {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Lists the PID and parent PID of every process.
#[cfg(target_os = "linux")]
fn list_processes() -> Vec<(Pid, Pid)> {
    let with_parent = |entry: std::fs::DirEntry| {
        let pid = parse_pid(entry.file_name().to_str()?)?;
        // "PID (NAME) STATE PARENT ...", where the name may hold any bytes.
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        Some((pid, parse_pid(fields.split_whitespace().nth(1)?)?))
    };
    harness_jail_plan::files::entries("/proc".as_ref()).filter_map(with_parent).collect()
}

#[cfg(not(target_os = "linux"))]
fn list_processes() -> Vec<(Pid, Pid)> {
    let listed = std::process::Command::new("/bin/ps").args(["-axo", "pid=,ppid="]).output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    let with_parent = |line: &str| {
        let mut fields = line.split_whitespace().map(parse_pid);
        Some((fields.next()??, fields.next()??))
    };
    String::from_utf8_lossy(&listed).lines().filter_map(with_parent).collect()
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
