//! A keeper: the parent of one command and of all its orphans. So it can signal every one of them,
//! and knows when the last is gone.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, wait};

use super::family;
use crate::ends::Ends;
use crate::wire::{self, News, Order};

/// Helpers ignore these, so that a command's broad `pkill` does not end its jail.
pub(super) const STOPPING_SIGNALS: [i32; 4] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

pub(super) fn run(channel: UnixStream) -> io::Result<()> {
    family::set_name(c"jail-keeper");
    super::set_ignored(&[libc::SIGCHLD], false);
    let order: Order = wire::receive(&channel)?;
    if order.adopts {
        family::adopt_orphans();
    }
    let ends = if order.opens_ends {
        let (other, ends) = Ends::pair(order.terminal)?;
        other.send(&channel)?;
        ends
    } else {
        Ends::receive(&channel)?
    };
    let stdout = match order.has_own_stdout {
        true => wire::receive_descriptors(&channel)
            .map(|[it]| it)
            .ok_or(io::ErrorKind::UnexpectedEof)?,
        false => ends.output.try_clone()?.into(),
    };
    let command = match start(&order, ends, stdout) {
        Ok(command) => command,
        Err(error) => return wire::send(&channel, &News::Failed(error.to_string())),
    };
    let orders = channel.try_clone()?;
    std::thread::Builder::new().spawn(move || obey(&orders))?;

    // With the harness gone there is no one to tell, but still a family to reap.
    let tell = |news| _ = wire::send(&channel, &news);
    tell(News::Started);
    while let Ok(Some((pid, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
        if pid == command {
            let (code, signal) = (status.exit_status(), status.terminating_signal());
            tell(News::Ended { code, signal, alone: is_alone() });
        }
    }
    tell(News::Gone);
    Ok(())
}

fn start(order: &Order, Ends { input, output }: Ends, stdout: OwnedFd) -> io::Result<Pid> {
    let mut command = order.command().ok_or(io::ErrorKind::InvalidInput)?;
    if !Path::new(&order.workdir).is_dir() {
        return Err(io::Error::other("the jail cannot see its working folder"));
    }
    command.stdin(input).stdout(stdout).stderr(output);
    let terminal = order.terminal.is_some();
    let detach = move || {
        super::set_ignored(&STOPPING_SIGNALS, false);
        rustix::process::setsid()?;
        if terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        Ok(())
    };
    #[allow(unsafe_code, reason = "std cannot give a child a session and a terminal")]
    // SAFETY: `detach` makes only system calls that are safe after a fork.
    unsafe {
        command.pre_exec(detach);
    }
    Ok(Pid::from_child(&command.spawn()?))
}

/// Passes signals on. From a KILL, or from the harness's death, it kills until the keeper ends.
fn obey(orders: &UnixStream) {
    while let Some(signal) = wire::receive(orders).ok().and_then(Signal::from_named_raw)
        && signal != Signal::KILL
    {
        family::signal_all(signal);
    }
    loop {
        family::kill_all();
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Reaps those that have ended, and tells whether that was all.
fn is_alone() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            other => return matches!(other, Err(Errno::CHILD)),
        }
    }
}
