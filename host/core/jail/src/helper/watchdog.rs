//! Ends a command whose processes together pass its limits on memory or on their number.
//!
//! An ordinary user has no cgroup to set limits with, and a ulimit counts one process or the whole
//! user. So the reaper measures, several times a second.

use std::time::Duration;

use harness_jail_plan::CommandLimits;
use rustix::process::Pid;

use super::descendants;

const INTERVAL: Duration = Duration::from_millis(100);

/// Blocks until a limit is passed, and returns the note for the model.
pub(super) fn wait_for_excess(CommandLimits { memory_mib, processes }: CommandLimits) -> String {
    loop {
        std::thread::sleep(INTERVAL);
        let all = descendants::list();
        let exceeds = |file, field, mib: u64| {
            all.iter().filter_map(|pid| read_kib(*pid, file, field)).sum::<u64>() > mib << 10
        };
        if let Some(most) = processes.filter(|most| all.len() > *most) {
            return format!(
                "It was killed, as it had more than {most} processes (max_command_processes)."
            );
        }
        // The second measure counts shared memory only once, but is slow to take.
        if let Some(mib) = memory_mib
            && exceeds("status", "VmRSS:", mib)
            && exceeds("smaps_rollup", "Pss:", mib)
        {
            return format!(
                "It was killed, as it used more than {mib} MiB of memory (max_command_memory_mib)."
            );
        }
    }
}

fn read_kib(pid: Pid, file: &str, field: &str) -> Option<u64> {
    let bytes = std::fs::read(format!("/proc/{pid}/{file}")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    text.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?.parse().ok()
}
