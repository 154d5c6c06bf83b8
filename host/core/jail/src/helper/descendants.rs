//! Finds and signals all descendants of this process, including those that have daemonised.

use std::time::Duration;

use harness_jail_limits::process_tree::descendants;
use rustix::process::{Signal, getpid, kill_process};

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
