//! What the harness and its helpers say to each other, over Unix sockets.
//!
//! A message is its length and then JSON, and is read with no buffer, since a socket passes from one
//! process to the next. Paths are `OsString`s, which serde can write when they are not UTF-8.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::plan::{Identity, Loan, Reach};

const MAX_MESSAGE_BYTES: u32 = 32 << 20;

/// For the warden.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Watch {
    /// The program that the supervisor runs under, if any, with its arguments.
    pub(crate) wrapper: Vec<OsString>,
    /// Paths to lease while the jail stands.
    pub(crate) leases: Vec<OsString>,
    /// To run once it has ended.
    pub(crate) last: Option<Order>,
}

/// For the supervisor, which answers with a [`Ready`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) filter: Option<Filter>,
    /// Landlock's rules.
    pub(crate) rules: Option<Vec<(OsString, Reach)>>,
    /// What must be found at these paths, or one was swapped while it was being mounted.
    pub(crate) expected: Vec<(OsString, Identity)>,
    pub(crate) loans: Vec<Loan>,
    /// Whether to listen on loopback, and send that socket after the answer.
    pub(crate) listens: bool,
}

/// What is left for seccomp to deny.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Filter {
    pub(crate) has_namespaces: bool,
    pub(crate) exit: Exit,
}

/// A jail's way out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Exit {
    None,
    Host,
    /// A listener on the jail's loopback, which the harness serves.
    Proxy,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ready {
    /// Whether the kernel keeps commands from signalling processes outside.
    pub(crate) scopes_signals: bool,
}

/// For a keeper: the one command that it runs. Then come the numbers of signals.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) argv: Vec<OsString>,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) workdir: OsString,
    /// Columns and rows.
    pub(crate) terminal: Option<(u16, u16)>,
    /// Whether the keeper opens the command's input and output and sends the other ends, or gets them.
    pub(crate) opens_ends: bool,
    /// Whether a descriptor for stdout follows those, so that the output has only stderr.
    pub(crate) has_own_stdout: bool,
    /// Whether what the command leaves running is kept track of.
    pub(crate) adopts: bool,
}

/// From a keeper.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum News {
    Started,
    Failed(String),
    /// The command has ended; if `alone`, so has all that it started.
    Ended {
        code: Option<i32>,
        signal: Option<i32>,
        alone: bool,
    },
    /// So now has all that it started.
    Gone,
}

impl Order {
    /// `None` if it names no program.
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

/// One or two.
pub(crate) fn send_descriptors(socket: &UnixStream, ends: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(ends));
    let byte = [IoSlice::new(&[0])];
    retry_on_intr(|| rustix::net::sendmsg(socket, &byte, &mut control, SendFlags::empty()))?;
    Ok(())
}

/// `None` once the other side has hung up.
pub(crate) fn receive_descriptors<const N: usize>(socket: &UnixStream) -> Option<[OwnedFd; N]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    retry_on_intr(|| rustix::net::recvmsg(socket, &mut data, &mut control, flags)).ok()?;
    let RecvAncillaryMessage::ScmRights(ends) = control.drain().next()? else { return None };
    let ends: [OwnedFd; N] = ends.collect::<Vec<_>>().try_into().ok()?;
    ends.iter().try_for_each(|end| rustix::io::fcntl_setfd(end, FdFlags::CLOEXEC)).ok()?;
    Some(ends)
}
