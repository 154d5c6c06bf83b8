//! All that a process started, however it detached itself.

use std::collections::HashMap;
use std::ffi::CStr;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpid, kill_process};

/// Makes this process the parent of its descendants' orphans, so that none leaves the family.
pub(super) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// What `ps` calls this process.
pub(super) fn set_name(_name: &CStr) {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(_name);
}

/// Returns whether there was any to signal.
pub(super) fn signal_all(signal: Signal) -> bool {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for (pid, parent) in living() {
        children.entry(parent).or_default().push(pid);
    }
    let (mut family, mut reached) = (children.remove(&getpid()).unwrap_or_default(), false);
    while let Some(pid) = family.pop() {
        family.extend(children.remove(&pid).unwrap_or_default());
        reached |= kill_process(pid, signal).is_ok();
    }
    reached
}

/// Again and again, since one may fork meanwhile. Another thread must reap them.
pub(super) fn kill_all() {
    while signal_all(Signal::KILL) {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Each process, with its parent.
#[cfg(target_os = "linux")]
fn living() -> Vec<(Pid, Pid)> {
    let with_parent = |entry: std::fs::DirEntry| {
        let pid = parse_pid(entry.file_name().to_str()?)?;
        // "PID (NAME) STATE PARENT ...", where the name may hold any bytes.
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        Some((pid, parse_pid(fields.split_whitespace().nth(1)?)?))
    };
    crate::plan::entries("/proc".as_ref()).filter_map(with_parent).collect()
}

#[cfg(not(target_os = "linux"))]
fn living() -> Vec<(Pid, Pid)> {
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
