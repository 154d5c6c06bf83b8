//! Takes over a cgroup of version 2 that was delegated to the harness, and gives it back as it was.
//!
//! A cgroup cannot both hold processes and limit its children. So the harness first moves itself into
//! a child, the leaf. It does so only if the cgroup holds nobody else's processes.

use std::io;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, getpid};

use super::{read, write};
use crate::process_tree::{descendants, parse_pid};

const LEAF: &str = "harness-host";
const CONTROLLERS: [&str; 2] = ["memory", "pids"];
const SUBTREE_CONTROL: &str = "cgroup.subtree_control";
const MEMBERS: &str = "cgroup.procs";
const ATTEMPTS: usize = 5;
const RETRY_DELAY: Duration = Duration::from_millis(10);

/// Returns the cgroup that the harness started in, given the one that it is in now.
pub(super) fn above_leaf(own: &Path) -> &Path {
    own.parent().filter(|_| own.ends_with(LEAF)).unwrap_or(own)
}

/// Whether the harness may manage what is beneath `cgroup`. Systemd marks the units for which it
/// allows that. In any other it would undo the limits, or stop the harness when a command is killed.
pub(super) fn is_delegated(cgroup: &Path) -> bool {
    let is_marked = |name| rustix::fs::getxattr(cgroup, name, &mut [0_u8; 8]).is_ok();
    has_controllers(cgroup, "cgroup.controllers")
        && (["user.delegate", "trusted.delegate"].into_iter().any(is_marked)
            || !Path::new("/run/systemd/system").exists())
}

/// Creates a cgroup whose children can be limited.
pub(super) fn create_with_controllers(cgroup: &Path) -> io::Result<()> {
    let parent = cgroup.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let create = || {
        if !has_controllers(parent, SUBTREE_CONTROL) {
            move_into_leaf(parent)?;
            switch_controllers(parent, '+')?;
        }
        fs_err::create_dir_all(cgroup)?;
        switch_controllers(cgroup, '+')
    };
    // A process may start meanwhile, or another jail may end and restore the parent.
    for _ in 1..ATTEMPTS {
        match create() {
            Err(error) if error.kind() != io::ErrorKind::PermissionDenied => {
                std::thread::sleep(RETRY_DELAY);
            }
            outcome => return outcome,
        }
    }
    create()
}

/// Undoes the move into the leaf. The kernel refuses the first step while any jail has its cgroup.
pub(super) fn restore(cgroup: &Path) {
    let leaf = cgroup.join(LEAF);
    if leaf.exists() && switch_controllers(cgroup, '-').is_ok() {
        move_all(&members(&leaf), cgroup);
        let _ = std::fs::remove_dir(leaf);
    }
}

fn move_into_leaf(cgroup: &Path) -> io::Result<()> {
    let members = members(cgroup);
    let ours: Vec<_> = descendants(getpid()).iter().map(|it| it.pid).chain([getpid()]).collect();
    let is_foreign = |pid: &Pid| !ours.contains(pid) && Path::new(&format!("/proc/{pid}")).exists();
    if members.iter().any(is_foreign) {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "other programs share the cgroup",
        ));
    }
    let leaf = cgroup.join(LEAF);
    fs_err::create_dir_all(&leaf)?;
    move_all(&members, &leaf);
    Ok(())
}

fn move_all(processes: &[Pid], cgroup: &Path) {
    // A process may have ended since it was listed.
    processes.iter().for_each(|pid| _ = write(cgroup, MEMBERS, pid));
}

fn members(cgroup: &Path) -> Vec<Pid> {
    read(cgroup, MEMBERS).lines().filter_map(parse_pid).collect()
}

fn has_controllers(cgroup: &Path, file: &str) -> bool {
    let listed = read(cgroup, file);
    CONTROLLERS.iter().all(|wanted| listed.split_whitespace().any(|name| name == *wanted))
}

fn switch_controllers(cgroup: &Path, sign: char) -> io::Result<()> {
    write(cgroup, SUBTREE_CONTROL, CONTROLLERS.map(|name| format!("{sign}{name}")).join(" "))
}
