//! Systems other than Linux, where Seatbelt or a container confines the supervisor from outside.
//!
//! A request for one of Linux's mechanisms is an error, so no command runs without the jail that was
//! asked for. The items are documented in `linux`.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use harness_jail_namespaces::Blueprint;
use rustix::net::RecvFlags;
use rustix::process::Pid;
use tokio::sync::mpsc;

use crate::Spec;
use crate::jail::Jail;
use crate::loopback::{Servers, SocketEvent};
use crate::wire::{BrokerConfig, Ready, SupervisorConfig};

pub(crate) const DESCRIPTORS_FOLDER: &str = "/dev/fd";
pub(crate) const HAS_RLIMITS: bool = false;
pub(crate) const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

fn needs_linux<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "that needs Linux"))
}

pub(crate) fn enter_namespaces(_: &Blueprint) -> io::Result<()> {
    needs_linux()
}

pub(crate) fn restrict_this_process(
    setup: &SupervisorConfig,
    _proxy_port: Option<u16>,
) -> io::Result<Ready> {
    match setup.filter {
        Some(_) => needs_linux(),
        None => Ok(Ready { scopes_signals: true, ..Ready::default() }),
    }
}

pub(crate) fn attach_broker(_: BrokerConfig) -> io::Result<Option<OwnedFd>> {
    needs_linux()
}

pub(crate) fn start_broker(
    _session: (&Spec, &Arc<Servers>),
    _jail: &Arc<Jail>,
    _id: &str,
    _config: BrokerConfig,
    _notifier: OwnedFd,
    _proxy: Option<SocketAddr>,
    _events: mpsc::UnboundedSender<SocketEvent>,
) -> io::Result<()> {
    needs_linux()
}

pub(crate) fn creator_of(_socket: OwnedFd) -> io::Result<Pid> {
    needs_linux()
}

/// There are no subreapers here, so a process that daemonises can outlive its session.
pub(crate) fn adopt_orphans() {}

pub(crate) fn set_process_name(_: &CStr) {}

/// Returns a path to the running binary.
pub fn this_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Whether [`this_program`] holds this code, and so takes up a role when it is started.
pub fn can_start_itself() -> bool {
    let code = can_start_itself as *const ();
    let holder = image_at(code).zip(this_program().and_then(std::fs::canonicalize).ok());
    holder.is_some_and(|(holder, program)| holder == program)
}

pub(crate) fn pass_program(_file: &File, path: PathBuf) -> io::Result<PathBuf> {
    Ok(path)
}

/// Asks the dynamic loader, and returns a real path.
fn image_at(address: *const ()) -> Option<PathBuf> {
    let mut image = MaybeUninit::uninit();
    #[allow(unsafe_code, reason = "std cannot tell which file an address belongs to")]
    // SAFETY: on success the call has filled `image`, whose name lives as long as this code does.
    let name = unsafe {
        let is_found = libc::dladdr(address.cast(), image.as_mut_ptr()) != 0;
        is_found.then(|| CStr::from_ptr(image.assume_init().dli_fname))?
    };
    std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}
