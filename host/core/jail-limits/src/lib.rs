//! Caps the memory and the processes of a command, together with all that it starts.
//!
//! Where a cgroup is delegated to the harness, each command gets a [`CommandCgroup`] beneath it, and
//! the kernel enforces both caps. Elsewhere [`Rlimits`] stop a single process, and a [`Watchdog`]
//! adds up the whole tree. Internal to `harness`: this API may change in any release.

mod allowance;
mod cgroup;
mod own_cgroup;
mod platform;
pub mod process_tree;
mod rlimits;
mod watchdog;

use std::fmt;

pub use cgroup::{CommandCgroup, JailCgroup, join};
pub use rlimits::{Rlimits, prefer_for_oom_kill};
pub use watchdog::Watchdog;

use self::allowance::ALLOWANCE;

/// The limits on one command, with all that it starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CommandLimits {
    /// The memory that the user has chosen. Without it, the machine decides.
    pub chosen_memory_mib: Option<u64>,
    /// The most processes. The kernel counts each thread as one, so this does too.
    pub processes: u64,
}

/// Why a command must be stopped. It displays as a note for the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Excess {
    Memory {
        mib: u64,
    },
    Processes {
        most: u64,
    },
    /// The kernel killed one of its processes, though the command was within its own limit.
    MachineMemory,
}

impl CommandLimits {
    /// The most memory, in RAM and swap together.
    pub fn memory_mib(self) -> u64 {
        self.chosen_memory_mib.unwrap_or_else(|| ALLOWANCE.total_mib())
    }

    /// The part of that which may be in RAM.
    pub fn ram_mib(self) -> u64 {
        self.memory_mib() - ALLOWANCE.swap_within(self.memory_mib())
    }

    /// The size of `/dev/shm`. By default, a full one and a command at its limit still fit the machine.
    pub fn shared_memory_mib(self) -> u64 {
        self.memory_mib() / 4
    }

    fn memory_bytes(self) -> u64 {
        self.memory_mib() << 20
    }

    fn ram_bytes(self) -> u64 {
        self.ram_mib() << 20
    }
}

impl Default for CommandLimits {
    fn default() -> Self {
        Self { chosen_memory_mib: None, processes: 8192 }
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory { mib } => write!(
                formatter,
                "It needed more than {mib} MiB of memory (max_command_memory_mib), so what still ran was killed. Use less, as with fewer parallel jobs, or ask the user to raise that setting."
            ),
            Self::Processes { most } => write!(
                formatter,
                "It needed more than {} (max_command_processes), so what still ran was killed. Each thread counts as one. Start fewer, or ask the user to raise that setting.", harness_base::pluralize(most, "process")
            ),
            Self::MachineMemory => formatter.write_str(
                "The machine ran out of memory before the command reached its own limit (max_command_memory_mib), so what still ran was killed.",
            ),
        }
    }
}

/// Rustix's `page_size` will not do: before Linux 6.4 it reads a file that the jail's helpers cannot.
fn sysconf(name: libc::c_int) -> u64 {
    #[allow(unsafe_code, reason = "std cannot tell the size of a page or of the memory")]
    // SAFETY: the call takes no pointer.
    unsafe { libc::sysconf(name) }.unsigned_abs()
}
