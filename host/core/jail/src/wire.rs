//! The messages that the harness and its helper processes exchange over Unix sockets.
//!
//! A message is a length followed by JSON. Reads are unbuffered, because a socket is handed from
//! one process to the next. Paths are `OsString`s, which serde can write even if they are not
//! UTF-8.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use harness_jail_limits::JailCgroup;
use harness_jail_namespaces::{Blueprint, StagedMount};
use harness_jail_plan::files::FileId;
use harness_jail_plan::{HomeSetup, NetworkAccess, Permission};
use rustix::io::{FdFlags, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::caps::CapsRequest;

const MAX_MESSAGE_BYTES: u32 = 32 << 20;

/// The first message to a new jail, which the cleanup process reads.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct CleanupConfig {
    /// The program that the supervisor runs under, if any, with its arguments.
    pub(crate) wrapper: Vec<OsString>,
    /// The paths to hold a lease on while the jail runs.
    pub(crate) leases: Vec<OsString>,
    /// The cgroup to remove after the jail has ended. The harness may not get to create it.
    pub(crate) cgroup: Option<JailCgroup>,
    /// A command to run after the jail has ended, such as one that removes its container.
    pub(crate) last: Option<SpawnRequest>,
}

/// The second message to a new jail. The supervisor reads it, and answers with a [`Ready`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SupervisorConfig {
    /// The jail to build first, if bubblewrap has not built it.
    pub(crate) blueprint: Option<Blueprint>,
    /// Whether to send the harness the jail's root folder, once the jail is ready.
    pub(crate) shares_root: bool,
    pub(crate) filter: Option<SeccompConfig>,
    /// Landlock's rules.
    pub(crate) rules: Option<Vec<(OsString, Permission)>>,
    /// The file that must be at each path. A mismatch means that it was swapped during mounting.
    pub(crate) expected: Vec<(OsString, FileId)>,
    /// The mounts to make before the capabilities are dropped.
    pub(crate) inner_mounts: Vec<StagedMount>,
    /// Whether commands keep `CAP_DAC_OVERRIDE` after that, as root in another user's project does.
    pub(crate) overrides_file_modes: bool,
    /// The user's caches and settings to put in the jail's home.
    pub(crate) home: HomeSetup,
    /// Under Landlock, the folders in which commands may connect to Unix sockets.
    pub(crate) socket_folders: Vec<OsString>,
    /// Whether to open a listener on loopback for the proxy, and send it after the [`Ready`].
    pub(crate) listens: bool,
}

/// The facts about a jail that decide which system calls seccomp must deny.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SeccompConfig {
    pub(crate) has_namespaces: bool,
    /// The network that commands can use.
    pub(crate) exit: NetworkAccess,
}

/// The supervisor's reply once it has confined itself.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ready {
    /// Whether the kernel keeps commands from signalling processes outside.
    pub(crate) scopes_signals: bool,
    /// The path of each inner mount that was made.
    pub(crate) mounted: Vec<OsString>,
    /// Whether commands may open Unix sockets, because the kernel keeps them from the user's.
    pub(crate) has_unix_sockets: bool,
}

/// What the harness asks of a supervisor that is ready.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum SupervisorRequest {
    /// Fork a reaper. The socket to it follows.
    Spawn,
    /// Open a TCP socket in the jail's network. The reply is an optional descriptor.
    OpenSocket { is_ipv6: bool },
}

/// What a command's broker is there for.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct BrokerConfig {
    /// Whether it answers `connect` and `listen`.
    pub(crate) has_sockets: bool,
    /// Whether it is all that keeps the command off the network.
    pub(crate) is_guard: bool,
    /// Is set if it stands in for `/dev/shm`, and is true if it does for `/tmp` too.
    pub(crate) redirects_tmp: Option<bool>,
    /// Whether it keeps reserved address space from counting against an rlimit.
    pub(crate) allows_reservations: bool,
    /// Whether it refuses new dot files in the home folder.
    pub(crate) guards_dotfiles: bool,
}

/// The one command that a reaper runs. Any later messages to the reaper are signal numbers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct SpawnRequest {
    pub(crate) argv: Vec<OsString>,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) workdir: OsString,
    /// The columns and rows of the command's terminal, if it has one.
    pub(crate) terminal: Option<(u16, u16)>,
    /// Whether the reaper opens the command's streams and sends the harness its ends. Otherwise the
    /// harness opens them and sends the command's ends.
    pub(crate) opens_ends: bool,
    /// Whether a separate descriptor for stdout follows, so that the output stream has only stderr.
    pub(crate) has_own_stdout: bool,
    /// Whether the reaper adopts the command's orphans, to track what it leaves running.
    pub(crate) adopts: bool,
    pub(crate) caps: CapsRequest,
    /// If this is set, the reaper sends an optional descriptor for the broker before it starts.
    pub(crate) broker: Option<BrokerConfig>,
}

/// What a reaper reports to the harness about its command.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ReaperEvent {
    Started,
    Failed(String),
    /// The command has ended. If `alone` is set, so have all its descendants.
    Ended {
        code: Option<i32>,
        signal: Option<i32>,
        alone: bool,
    },
    /// The last of the command's descendants has ended.
    Gone,
}

impl SpawnRequest {
    /// Builds the command to spawn. Returns `None` if `argv` is empty.
    pub(crate) fn command(&self) -> Option<std::process::Command> {
        let (program, arguments) = self.argv.split_first()?;
        let mut command = std::process::Command::new(program);
        command.args(arguments).env_clear().envs(self.env.clone()).current_dir(&self.workdir);
        Some(command)
    }
}

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = u32::try_from(json.len()).ok().filter(|length| *length <= MAX_MESSAGE_BYTES);
    let length = length.ok_or(io::ErrorKind::ArgumentListTooLong)?;
    socket.write_all(&[&length.to_le_bytes()[..], &json].concat())
}

pub(crate) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length).min(MAX_MESSAGE_BYTES);
    let mut json = vec![0; length as usize];
    socket.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

/// Sends one or two file descriptors.
pub(crate) fn send_descriptors(socket: &UnixStream, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(fds));
    let byte = [IoSlice::new(&[0])];
    retry_on_intr(|| rustix::net::sendmsg(socket, &byte, &mut control, SendFlags::empty()))?;
    Ok(())
}

/// Sends whether there is a descriptor, and then the descriptor.
pub(crate) fn send_optional(socket: &UnixStream, fd: Option<impl AsFd>) -> io::Result<()> {
    send(socket, &fd.is_some())?;
    fd.into_iter().try_for_each(|fd| send_descriptors(socket, &[fd.as_fd()]))
}

pub(crate) fn receive_optional(socket: &UnixStream) -> io::Result<Option<OwnedFd>> {
    receive::<bool>(socket)?.then(|| receive_descriptor(socket)).transpose()
}

pub(crate) fn receive_descriptor(socket: &UnixStream) -> io::Result<OwnedFd> {
    let [fd] = receive_descriptors(socket).ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(fd)
}

/// Receives exactly `N` file descriptors. Returns `None` on failure, as when the peer has hung up.
pub(crate) fn receive_descriptors<const N: usize>(socket: &UnixStream) -> Option<[OwnedFd; N]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    let flags = crate::platform::RECEIVE_FLAGS;
    retry_on_intr(|| rustix::net::recvmsg(socket, &mut data, &mut control, flags)).ok()?;
    let RecvAncillaryMessage::ScmRights(fds) = control.drain().next()? else { return None };
    let fds: [OwnedFd; N] = fds.collect::<Vec<_>>().try_into().ok()?;
    fds.iter().try_for_each(|fd| rustix::io::fcntl_setfd(fd, FdFlags::CLOEXEC)).ok()?;
    Some(fds)
}
