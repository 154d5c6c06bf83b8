//! The reaper process, which is the parent of one command and of all its orphans. It can therefore
//! signal every one of them, and knows when the last has exited.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, wait};

use super::descendants;
use crate::platform;
use crate::streams::Streams;
use crate::wire::{self, ReaperEvent, SpawnRequest};

/// Helpers ignore these, so that a command's broad `pkill` does not end its jail.
pub(super) const STOPPING_SIGNALS: [i32; 4] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

pub(super) fn run(channel: UnixStream) -> io::Result<()> {
    platform::set_process_name(c"jail-reaper");
    super::set_ignored(&[libc::SIGCHLD], false);
    let request: SpawnRequest = wire::receive(&channel)?;
    if request.adopts {
        platform::adopt_orphans();
    }
    let streams = if request.opens_ends {
        let (other, streams) = Streams::pair(request.terminal)?;
        other.send(&channel)?;
        streams
    } else {
        Streams::receive(&channel)?
    };
    let stdout = match request.has_own_stdout {
        true => wire::receive_descriptor(&channel)?,
        false => streams.output.try_clone()?.into(),
    };
    let take_on_caps = request.caps.receive(&channel)?;
    if let Some(config) = request.broker {
        wire::send_optional(&channel, platform::attach_broker(config)?)?;
    }
    let command = match start(&request, streams, stdout, take_on_caps) {
        Ok(command) => command,
        Err(error) => return wire::send(&channel, &ReaperEvent::Failed(error.to_string())),
    };
    let signals = channel.try_clone()?;
    std::thread::Builder::new().spawn(move || forward_signals(&signals))?;

    // Ignore send errors: even if the harness is gone, the descendants must be reaped.
    let report = |event| _ = wire::send(&channel, &event);
    report(ReaperEvent::Started);
    while let Ok(Some((pid, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
        if pid == command {
            let (code, signal) = (status.exit_status(), status.terminating_signal());
            report(ReaperEvent::Ended { code, signal, alone: reap_exited() });
        }
    }
    report(ReaperEvent::Gone);
    Ok(())
}

fn start(
    request: &SpawnRequest,
    Streams { input, output }: Streams,
    stdout: OwnedFd,
    take_on_caps: impl Fn() -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<Pid> {
    let mut command = request.command().ok_or(io::ErrorKind::InvalidInput)?;
    if !Path::new(&request.workdir).is_dir() {
        return Err(io::Error::other("the jail cannot see its working folder"));
    }
    command.stdin(input).stdout(stdout).stderr(output);
    let terminal = request.terminal.is_some();
    let detach = move || {
        super::set_ignored(&STOPPING_SIGNALS, false);
        rustix::process::setsid()?;
        if terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        take_on_caps()
    };
    #[allow(unsafe_code, reason = "std cannot give a child a session and a terminal")]
    // SAFETY: `detach` makes only system calls that are safe after a fork.
    unsafe {
        command.pre_exec(detach);
    }
    Ok(Pid::from_child(&command.spawn()?))
}

/// Forwards the harness's signals to all descendants. After a KILL, or once the harness has died,
/// it keeps killing them until the reaper exits.
fn forward_signals(signals: &UnixStream) {
    while let Some(signal) = wire::receive(signals).ok().and_then(Signal::from_named_raw)
        && signal != Signal::KILL
    {
        descendants::signal_all(signal);
    }
    loop {
        descendants::kill_all();
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Reaps the children that have exited, and returns whether none is left.
fn reap_exited() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            other => return matches!(other, Err(Errno::CHILD)),
        }
    }
}
