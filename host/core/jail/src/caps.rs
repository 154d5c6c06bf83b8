//! Chooses how a command's limits on memory and processes are enforced, and sets that up on both sides
//! of the jail.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use harness_jail_limits::{CommandCgroup, CommandLimits, JailCgroup, Rlimits, Watchdog};
use serde::{Deserialize, Serialize};

use crate::platform::creator_of;
use crate::wire;

/// The harness's side of one command's caps.
pub(crate) enum Caps {
    /// The command joins the cgroup by these files.
    Cgroup(CommandCgroup, Vec<OwnedFd>),
    Rlimits(Rlimits),
    /// A container's engine enforces them, or the system has no means to.
    None,
}

/// What a reaper is told about its command's caps.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) enum CapsRequest {
    /// This many descriptors follow.
    Cgroup(usize),
    /// The reaper answers with a socket, from which the harness learns its PID outside the jail.
    Rlimits(Rlimits),
    #[default]
    None,
}

impl Caps {
    pub(crate) fn new(cgroup: Option<&JailCgroup>, id: &str, limits: CommandLimits) -> Self {
        match cgroup.and_then(|jail| jail.add_command(id, limits).ok()) {
            Some((cgroup, files)) => Self::Cgroup(cgroup, files),
            None => Rlimits::new(limits).map_or(Self::None, Self::Rlimits),
        }
    }

    pub(crate) fn request(&self) -> CapsRequest {
        match self {
            Self::Cgroup(_, files) => CapsRequest::Cgroup(files.len()),
            Self::Rlimits(rlimits) => CapsRequest::Rlimits(*rlimits),
            Self::None => CapsRequest::None,
        }
    }

    /// Does the harness's part of [`CapsRequest::receive`].
    pub(crate) fn hand_over(
        self,
        reaper: &UnixStream,
        limits: CommandLimits,
    ) -> io::Result<Option<Watchdog>> {
        Ok(match self {
            Self::Cgroup(cgroup, files) => {
                files.iter().try_for_each(|it| wire::send_descriptors(reaper, &[it.as_fd()]))?;
                Some(Watchdog::of_cgroup(cgroup, limits))
            }
            Self::Rlimits(_) => Some(Watchdog::of_descendants(
                creator_of(wire::receive_descriptor(reaper)?)?,
                limits,
            )),
            Self::None => None,
        })
    }
}

impl CapsRequest {
    /// Returns the function by which the command takes on its caps, between `fork` and `exec`.
    pub(crate) fn receive(
        self,
        harness: &UnixStream,
    ) -> io::Result<impl Fn() -> io::Result<()> + Send + Sync + use<>> {
        let mut files = Vec::new();
        match self {
            Self::Cgroup(count) => {
                for _ in 0..count {
                    files.push(wire::receive_descriptor(harness)?);
                }
            }
            Self::Rlimits(_) => wire::send_descriptors(harness, &[UnixStream::pair()?.0.as_fd()])?,
            Self::None => {}
        }
        Ok(move || match self {
            Self::Rlimits(rlimits) => rlimits.apply(),
            _ => harness_jail_limits::join(&files),
        })
    }
}
