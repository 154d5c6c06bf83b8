//! Finds and signals all descendants of this process, including those that have daemonised.

use std::ffi::CStr;
use std::time::Duration;

use harness_jail_limits::process_tree::descendants;
use rustix::process::{Signal, getpid, kill_process};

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

/// Signals every descendant. Returns whether any was signalled.
pub(super) fn signal_all(signal: Signal) -> bool {
    descendants(getpid()).iter().filter(|it| kill_process(it.pid, signal).is_ok()).count() > 0
}

/// Kills descendants until none is left, since one may fork meanwhile. Another thread must reap
/// them, or this never returns.
pub(super) fn kill_all() {
    while signal_all(Signal::KILL) {
        std::thread::sleep(Duration::from_millis(2));
    }
}
