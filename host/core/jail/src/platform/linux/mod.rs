//! Linux's namespaces, Landlock and seccomp, and its ways to manage processes.

mod broker;
mod landlock;
mod notify;
mod program;
mod restrict;
mod seccomp;

use std::ffi::CStr;
use std::io;
use std::os::fd::OwnedFd;

pub(crate) use harness_jail_namespaces::platform::built_in::enter as enter_namespaces;
use rustix::net::RecvFlags;
use rustix::process::{Pid, getpid};

pub(crate) use self::broker::{attach as attach_broker, start_broker};
pub(crate) use self::program::pass_program;
pub use self::program::{can_start_itself, this_program};
pub(crate) use self::restrict::restrict_this_process;

/// The folder that lists a process's own file descriptors.
pub(crate) const DESCRIPTORS_FOLDER: &str = "/proc/self/fd";
/// Whether rlimits cap a command that has no cgroup.
pub(crate) const HAS_RLIMITS: bool = true;
/// The flags for receiving file descriptors over a socket.
pub(crate) const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;

/// Makes this process a subreaper, so that orphaned descendants become its children.
pub(crate) fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// Sets the name that `ps` shows for this process.
pub(crate) fn set_process_name(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

/// Returns the process that created a pair of sockets.
pub(crate) fn creator_of(socket: OwnedFd) -> io::Result<Pid> {
    Ok(rustix::net::sockopt::socket_peercred(socket)?.pid)
}
