//! The limits that the kernel keeps for each process, which need no cgroup.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use crate::CommandLimits;

/// Room for the threads that the user's other programs start while a command runs.
const SPARE_THREADS: u64 = 512;

/// The rlimits of one command.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Rlimits {
    data_bytes: u64,
    threads: u64,
}

impl Rlimits {
    /// Returns `None` unless this is Linux, since other systems count differently.
    pub fn new(limits: CommandLimits) -> Option<Self> {
        // RLIMIT_NPROC may count every thread of the user's. The machine's total is an upper bound
        // that is cheap to read: "LOAD LOAD LOAD RUNNING/TOTAL PID".
        let load = std::fs::read_to_string("/proc/loadavg").ok()?;
        let running: u64 = load.split(['/', ' ']).nth(4)?.parse().ok()?;
        let threads = limits.processes.saturating_add(running + SPARE_THREADS);
        Some(Self { data_bytes: limits.memory_bytes(), threads })
    }

    /// Lowers the limits of this process. It is safe between `fork` and `exec`.
    pub fn apply(self) -> io::Result<()> {
        let at_most = |limit: Option<u64>, most: u64| Some(limit.map_or(most, |it| it.min(most)));
        // Unlike RLIMIT_AS, this ignores the address space that V8, Go and the JVM only reserve. The
        // hard limit stays, as a sanitizer maps terabytes that it never uses. The watchdog bounds
        // what a process really uses, whatever its rlimit.
        let data = getrlimit(Resource::Data);
        setrlimit(
            Resource::Data,
            Rlimit { current: at_most(data.current, self.data_bytes), ..data },
        )?;
        let Rlimit { current, maximum } = getrlimit(Resource::Nproc);
        let current = at_most(current, self.threads);
        Ok(setrlimit(Resource::Nproc, Rlimit { current, maximum: at_most(maximum, self.threads) })?)
    }
}

/// Makes this process and its descendants the first that the kernel kills when the machine runs out
/// of memory. It is safe between `fork` and `exec`.
pub fn prefer_for_oom_kill() {
    use rustix::fs::{Mode, OFlags, open};

    let flags = OFlags::WRONLY | OFlags::CLOEXEC;
    // Only Linux has this file, and an outer sandbox may keep it read-only.
    let _ = open(c"/proc/self/oom_score_adj", flags, Mode::empty())
        .and_then(|file| rustix::io::write(file, b"1000"));
}
