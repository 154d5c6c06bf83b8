//! Takes over a cgroup of version 2 that was delegated to the harness, and gives it back as it was.
//!
//! A cgroup cannot both hold processes and limit its children. So the harness first moves itself into
//! a child, the leaf. It does so only if the cgroup holds nobody else's processes.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, getpid, getppid, test_kill_process};

use super::{read, write};
use crate::platform::parse_pid;
use crate::process_tree::descendants;

const LEAF: &str = "harness-host";
const CONTROLLERS: [&str; 2] = ["memory", "pids"];
const SUBTREE_CONTROL: &str = "cgroup.subtree_control";
const MEMBERS: &str = "cgroup.procs";
/// PATH is not searched, since a command may have written to a folder on it.
const SYSTEMCTL: [&str; 3] =
    ["/usr/bin/systemctl", "/bin/systemctl", "/run/current-system/sw/bin/systemctl"];
const ATTEMPTS: usize = 5;
const RETRY_DELAY: Duration = Duration::from_millis(10);

/// Returns the cgroup that the harness started in, given the one that it is in now.
pub(super) fn above_leaf(own: &Path) -> &Path {
    own.parent().filter(|_| own.ends_with(LEAF)).unwrap_or(own)
}

/// Whether the harness may manage what is beneath `cgroup`, which it can write.
pub(super) fn is_delegated(cgroup: &Path) -> bool {
    static IS_DELEGATED: OnceLock<bool> = OnceLock::new();

    *IS_DELEGATED.get_or_init(|| {
        has_controllers(cgroup, "cgroup.controllers")
            && (has_controllers(cgroup, SUBTREE_CONTROL) || are_ours(&members(cgroup)))
            && (!Path::new("/run/systemd/system").exists() || systemd_delegates(cgroup))
    })
}

/// Asks systemd about the unit that `cgroup` is named after. In a unit that is not delegated it would
/// undo the limits, or stop the harness when a command is killed.
fn systemd_delegates(cgroup: &Path) -> bool {
    // A user's own systemd runs as a service, and has its units beneath that.
    let is_users = cgroup.ancestors().skip(1).any(|it| it.extension() == Some("service".as_ref()));
    let ask = |program| {
        let mut systemctl = Command::new(program);
        systemctl.args(is_users.then_some("--user")).args(["show", "--property=Delegate", "--"]);
        systemctl.args(cgroup.file_name()).stdin(Stdio::null()).output().ok()
    };
    SYSTEMCTL.into_iter().find_map(ask).is_some_and(|it| it.stdout.trim_ascii() == b"Delegate=yes")
}

/// Whether each of the processes is this one or a descendant of it.
fn are_ours(processes: &[Pid]) -> bool {
    // This is the usual case, a terminal's shell, and needs no list of all processes.
    if getppid().is_some_and(|parent| processes.contains(&parent)) {
        return false;
    }
    let ours: Vec<_> = descendants(getpid()).iter().map(|it| it.pid).chain([getpid()]).collect();
    processes.iter().all(|pid| ours.contains(pid) || test_kill_process(*pid) == Err(Errno::SRCH))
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
    if !are_ours(&members) {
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
