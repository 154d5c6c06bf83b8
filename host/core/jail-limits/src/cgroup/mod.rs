//! Gives each command a cgroup, beneath the one that the harness is in:
//!
//! ```text
//! the harness's own cgroup ─ harness-NAMESPACE-PID-N (a jail) ─┬ p1 (a command)
//!                                                              └ p2
//! ```
//!
//! No limit of an existing cgroup is changed, and no process leaves the harness's own.

mod delegation;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::platform::parse_pid;
use crate::{CommandLimits, Excess, own_cgroup};

/// The most that `pids.max` accepts.
const MAX_PIDS: u64 = 1 << 22;

/// The folders of one cgroup. Version 1 has a separate tree for each controller.
#[derive(Debug, Clone, Serialize, Deserialize)]
enum Folders {
    V1 { memory: OsString, pids: OsString },
    V2(OsString),
}

/// The cgroup that holds those of one jail's commands.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JailCgroup(Folders);

/// The cgroup of one command. Dropping it removes it, if its processes have ended.
#[derive(Debug)]
pub struct CommandCgroup(Folders);

impl Folders {
    /// Finds the cgroup that this process is in.
    fn own() -> Option<Self> {
        Some(match own_cgroup::folder("memory").zip(own_cgroup::folder("pids")) {
            Some((memory, pids)) => Self::V1 { memory: memory.into(), pids: pids.into() },
            None => Self::V2(delegation::above_leaf(&own_cgroup::folder("")?).into()),
        })
    }

    fn child(&self, name: &str) -> Self {
        let inside = |folder| Path::new(folder).join(name).into();
        match self {
            Self::V1 { memory, pids } => Self::V1 { memory: inside(memory), pids: inside(pids) },
            Self::V2(folder) => Self::V2(inside(folder)),
        }
    }

    fn all(&self) -> Vec<&Path> {
        match self {
            Self::V1 { memory, pids } => vec![memory.as_ref(), pids.as_ref()],
            Self::V2(folder) => vec![folder.as_ref()],
        }
    }

    fn pids(&self) -> &Path {
        let (Self::V1 { pids: folder, .. } | Self::V2(folder)) = self;
        folder.as_ref()
    }
}

impl JailCgroup {
    /// Chooses the name of a new jail's cgroup, so that whoever is to remove it can be told first.
    /// Returns `None` if no cgroup is delegated to the harness.
    pub fn choose() -> Option<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);

        let own = Folders::own()?;
        let is_writable =
            |it: &&Path| rustix::fs::access(*it, rustix::fs::Access::WRITE_OK).is_ok();
        if !own.all().iter().all(is_writable)
            || matches!(&own, Folders::V2(folder) if !delegation::is_delegated(folder.as_ref()))
        {
            return None;
        }
        // A PID means something only in its namespace.
        let prefix = format!("harness-{}-", std::fs::metadata("/proc/self/ns/pid").ok()?.ino());
        own.all().into_iter().for_each(|folder| remove_abandoned(folder, &prefix));
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        Some(Self(own.child(&format!("{prefix}{}-{number}", std::process::id()))))
    }

    pub fn create(&self) -> io::Result<()> {
        match &self.0 {
            Folders::V1 { .. } => self.0.all().into_iter().try_for_each(fs_err::create_dir),
            Folders::V2(folder) => delegation::create_with_controllers(folder.as_ref()),
        }
    }

    /// Removes it with all that is beneath it. Its processes must have ended.
    pub fn remove(&self) {
        self.0.all().into_iter().for_each(remove_tree);
        if let Folders::V2(folder) = &self.0 {
            Path::new(folder).parent().into_iter().for_each(delegation::restore);
        }
    }

    /// The version of cgroups, which is 1 or 2.
    pub fn version(&self) -> u8 {
        if matches!(self.0, Folders::V1 { .. }) { 1 } else { 2 }
    }

    /// Creates the cgroup of the command `id`. Also returns the files by which it can [`join`] that.
    pub fn add_command(
        &self,
        id: &str,
        limits: CommandLimits,
    ) -> io::Result<(CommandCgroup, Vec<OwnedFd>)> {
        let cgroup = CommandCgroup(self.0.child(id));
        let folders = &cgroup.0;
        folders.all().into_iter().try_for_each(fs_err::create_dir)?;
        write(folders.pids(), "pids.max", limits.processes.min(MAX_PIDS))?;
        // A kernel without swap lacks the files that limit it.
        let members = match folders {
            Folders::V1 { memory, .. } => {
                write(memory, "memory.limit_in_bytes", limits.ram_bytes())?;
                let _ = write(memory, "memory.memsw.limit_in_bytes", limits.memory_bytes());
                // This moves one thread, which spares the kernel a slow lock on all processes.
                "tasks"
            }
            Folders::V2(folder) => {
                write(folder, "memory.max", limits.ram_bytes())?;
                write(folder, "memory.oom.group", 1)?;
                let _ =
                    write(folder, "memory.swap.max", limits.memory_bytes() - limits.ram_bytes());
                "cgroup.procs"
            }
        };
        let open = |folder: &Path| Ok(open_to_write(folder, members)?.into_file().into());
        let files = folders.all().into_iter().map(open).collect::<io::Result<_>>()?;
        Ok((cgroup, files))
    }
}

/// Moves this process, which must have one thread, into a command's cgroup. It is safe between `fork`
/// and `exec`.
pub fn join(files: &[OwnedFd]) -> io::Result<()> {
    Ok(files.iter().try_for_each(|file| rustix::io::write(file, b"0").map(drop))?)
}

impl CommandCgroup {
    /// Returns the limit that the kernel has enforced, if any.
    pub(crate) fn excess(&self, limits: CommandLimits) -> Option<Excess> {
        let (folder, events) = match &self.0 {
            Folders::V1 { memory, .. } => (memory, "memory.oom_control"),
            Folders::V2(folder) => (folder, "memory.events"),
        };
        if read_number(folder, events, "oom_kill ") == 0 {
            let was_refused = read_number(self.0.pids(), "pids.events", "max ") > 0;
            return was_refused.then_some(Excess::Processes { most: limits.processes });
        }
        let reached_limit = match &self.0 {
            Folders::V1 { .. } => {
                read_number(folder, "memory.failcnt", "") > 0
                    || read_number(folder, "memory.memsw.failcnt", "") > 0
                    || read_number(folder, "memory.memsw.max_usage_in_bytes", "")
                        >= limits.memory_bytes()
            }
            Folders::V2(_) => read_number(folder, events, "oom ") > 0,
        };
        Some(if reached_limit {
            Excess::Memory { mib: limits.memory_mib() }
        } else {
            Excess::MachineMemory
        })
    }

    /// Keeps a fork bomb from replacing its processes as fast as they are killed.
    pub(crate) fn forbid_forks(&self) {
        let _ = write(self.0.pids(), "pids.max", 0);
    }
}

impl Drop for CommandCgroup {
    fn drop(&mut self) {
        // One that is still in use goes with its jail's.
        self.0.all().into_iter().for_each(|folder| _ = std::fs::remove_dir(folder));
    }
}

/// Removes the cgroups of a harness that was killed together with its cleanup process.
fn remove_abandoned(parent: &Path, prefix: &str) {
    for folder in subfolders(parent) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let owner = name.strip_prefix(prefix).and_then(|rest| parse_pid(rest.split('-').next()?));
        if owner.is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(Errno::SRCH)) {
            remove_tree(&folder);
        }
    }
}

/// The kernel refuses to remove a cgroup that has processes, so this cannot harm one that is in use.
fn remove_tree(folder: &Path) {
    subfolders(folder).for_each(|inner| remove_tree(&inner));
    let _ = std::fs::remove_dir(folder);
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir())).map(|entry| entry.path())
}

fn open_to_write(folder: &Path, file: &str) -> io::Result<fs_err::File> {
    fs_err::OpenOptions::new().write(true).open(folder.join(file))
}

fn write(folder: impl AsRef<Path>, file: &str, value: impl ToString) -> io::Result<()> {
    open_to_write(folder.as_ref(), file)?.write_all(value.to_string().as_bytes())
}

/// Returns the text of a cgroup's file, which is empty if there is none.
fn read(folder: impl AsRef<Path>, file: &str) -> String {
    std::fs::read_to_string(folder.as_ref().join(file)).unwrap_or_default()
}

/// Returns the number on the line that starts with `key`, or 0 if there is none.
fn read_number(folder: impl AsRef<Path>, file: &str, key: &str) -> u64 {
    read(folder, file).lines().find_map(|line| line.strip_prefix(key)?.parse().ok()).unwrap_or(0)
}
