//! Notices when a command has passed a limit, so that all of it can be stopped and the limit named.
//!
//! It runs in the harness, where a command cannot suspend it.

use std::time::{Duration, Instant};

use rustix::process::Pid;

use crate::process_tree::{Process, descendants};
use crate::{CommandCgroup, CommandLimits, Excess};

const MIN_INTERVAL: Duration = Duration::from_millis(100);
const MAX_INTERVAL: Duration = Duration::from_secs(1);
/// How fast a command is assumed to grow at worst. One that is far from its limits is measured less
/// often, as that reads a file for each process of the machine.
const BYTES_PER_MILLISECOND: u64 = 16 << 20;
const PROCESSES_PER_MILLISECOND: u64 = 16;

#[derive(Debug)]
pub struct Watchdog {
    limits: CommandLimits,
    watched: Watched,
    /// When to check next. It is `None` once an excess has been found.
    next_check: Option<Instant>,
}

#[derive(Debug)]
enum Watched {
    /// The kernel enforces the limits, and counts each time that it does.
    Cgroup(CommandCgroup),
    /// The descendants of this process must be measured.
    Tree(Pid),
}

impl Watchdog {
    pub fn of_cgroup(cgroup: CommandCgroup, limits: CommandLimits) -> Self {
        Self::new(Watched::Cgroup(cgroup), limits)
    }

    /// Watches the descendants of `parent`, which must adopt their orphans.
    pub fn of_descendants(parent: Pid, limits: CommandLimits) -> Self {
        Self::new(Watched::Tree(parent), limits)
    }

    fn new(watched: Watched, limits: CommandLimits) -> Self {
        Self { limits, watched, next_check: Some(Instant::now() + MIN_INTERVAL) }
    }

    /// Whether the kernel enforces the limits on the command as a whole.
    pub fn has_cgroup(&self) -> bool {
        matches!(self.watched, Watched::Cgroup(_))
    }

    pub fn next_check(&self) -> Option<Instant> {
        self.next_check
    }

    /// Checks the command if that is due, or if it `has_ended` and a cgroup may know why. An excess is
    /// returned only once, and the caller must then kill the command.
    pub fn check(&mut self, has_ended: bool) -> Option<Excess> {
        if self.next_check? > Instant::now() && !(has_ended && self.has_cgroup()) {
            return None;
        }
        let outcome = match &self.watched {
            Watched::Cgroup(cgroup) => match cgroup.excess(self.limits) {
                Some(excess) => {
                    cgroup.forbid_forks();
                    Err(excess)
                }
                None => Ok(2 * MIN_INTERVAL),
            },
            Watched::Tree(parent) => measure(&descendants(*parent), self.limits),
        };
        self.next_check = outcome.ok().map(|interval| Instant::now() + interval);
        outcome.err()
    }
}

/// Returns how long the processes may go unmeasured, or the limit that they have passed.
fn measure(processes: &[Process], limits: CommandLimits) -> Result<Duration, Excess> {
    let threads = processes.iter().map(|process| process.threads).sum();
    let spare_threads = limits
        .processes
        .checked_sub(threads)
        .ok_or(Excess::Processes { most: limits.processes })?;
    let mut bytes = processes.iter().map(|process| process.resident_bytes).sum();
    if bytes > limits.ram_bytes() {
        // The exact measure, which includes swap, is slow to take, and a process can refuse it.
        bytes = processes.iter().map(|it| own_bytes(it.pid).unwrap_or(it.resident_bytes)).sum();
    }
    let spare_bytes = limits
        .memory_bytes()
        .checked_sub(bytes)
        .ok_or(Excess::Memory { mib: limits.memory_mib() })?;
    let safe = (spare_bytes / BYTES_PER_MILLISECOND).min(spare_threads / PROCESSES_PER_MILLISECOND);
    Ok(Duration::from_millis(safe).clamp(MIN_INTERVAL, MAX_INTERVAL))
}

/// Returns a process's share of the memory that the kernel cannot free by dropping cached files.
fn own_bytes(pid: Pid) -> Option<u64> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    let kib = |field| {
        let value = text.lines().find_map(|line| line.strip_prefix(field))?;
        value.split_whitespace().next()?.parse::<u64>().ok()
    };
    Some((kib("Pss_Anon:")? + kib("Pss_Shmem:")? + kib("SwapPss:")?) << 10)
}
