//! A process's input and output streams: either two pipes or a pseudoterminal.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::{Mode, OFlags};
use rustix::pty;
use rustix::termios::{self, InputModes, OptionalActions, Winsize};

use crate::wire;

/// One side's ends of a process's streams. `output` carries both stdout and stderr.
pub(crate) struct Streams {
    pub(crate) input: File,
    pub(crate) output: File,
}

impl Streams {
    /// Opens the streams. Returns the harness's ends, which are non-blocking, and the process's.
    pub(crate) fn pair(terminal: Option<(u16, u16)>) -> io::Result<(Self, Self)> {
        let (ours, theirs) =
            terminal.map_or_else(pipes, |(columns, rows)| open_terminal(columns, rows))?;
        for end in [&ours.input, &ours.output] {
            rustix::io::ioctl_fionbio(end, true)?;
        }
        Ok((ours, theirs))
    }

    pub(crate) fn send(self, socket: &UnixStream) -> io::Result<()> {
        wire::send_descriptors(socket, &[self.input.as_fd(), self.output.as_fd()])
    }

    pub(crate) fn receive(socket: &UnixStream) -> io::Result<Self> {
        let [input, output] =
            wire::receive_descriptors(socket).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self::new(input, output))
    }

    fn new(input: impl Into<OwnedFd>, output: impl Into<OwnedFd>) -> Self {
        Self { input: input.into().into(), output: output.into().into() }
    }
}

fn pipes() -> io::Result<(Streams, Streams)> {
    let (their_input, our_input) = io::pipe()?;
    let (our_output, their_output) = io::pipe()?;
    Ok((Streams::new(our_input, our_output), Streams::new(their_input, their_output)))
}

fn open_terminal(columns: u16, rows: u16) -> io::Result<(Streams, Streams)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let ours = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;

    termios::tcsetwinsize(
        &theirs,
        Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 },
    )?;
    let mut modes = termios::tcgetattr(&theirs)?;
    // Turn flow control off, because a stray Ctrl+S would look like a hang.
    modes.input_modes.remove(InputModes::IXON);
    modes.input_modes.insert(InputModes::IUTF8);
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    Ok((Streams::new(ours.try_clone()?, ours), Streams::new(theirs.try_clone()?, theirs)))
}
