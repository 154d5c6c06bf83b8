//! Finds the cgroup that this process is in, and the limits on its memory.

use std::path::{Path, PathBuf};

const MOUNT_POINT: &str = "/sys/fs/cgroup";

/// The limits on the harness's own cgroup and those above it. One that is not set is `u64::MAX`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct OuterLimits {
    pub(crate) ram_mib: u64,
    pub(crate) swap_mib: u64,
    /// The limit on both together.
    pub(crate) total_mib: u64,
}

/// Returns its folder in the tree of a controller of version 1, or with `""` in that of version 2.
pub(crate) fn folder(controller: &str) -> Option<PathBuf> {
    // Each line has the form "ID:CONTROLLERS:PATH".
    let lines = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let path = lines
        .lines()
        .find_map(|line| line.split_once(':')?.1.strip_prefix(controller)?.strip_prefix(":/"));
    Some(Path::new(MOUNT_POINT).join(controller).join(path.filter(|it| !it.starts_with(".."))?))
}

pub(crate) fn outer_limits() -> OuterLimits {
    let own = folder("memory").or_else(|| folder("")).unwrap_or_else(|| MOUNT_POINT.into());
    let read_mib =
        |file: PathBuf| Some(std::fs::read_to_string(file).ok()?.trim().parse::<u64>().ok()? >> 20);
    // In a container, the tree may be mounted from its own cgroup down, so only the top exists.
    let lowest = |names: &[&str]| {
        let folders = own.ancestors().filter(|folder| folder.starts_with(MOUNT_POINT));
        let files = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        files.filter_map(read_mib).min().unwrap_or(u64::MAX)
    };
    OuterLimits {
        ram_mib: lowest(&["memory.max", "memory.limit_in_bytes"]),
        swap_mib: lowest(&["memory.swap.max"]),
        total_mib: lowest(&["memory.memsw.limit_in_bytes"]),
    }
}
