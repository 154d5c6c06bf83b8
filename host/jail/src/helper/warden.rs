//! The warden: starts the supervisor, and when that or the harness ends, leaves nothing behind.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, WaitOptions, wait};

use super::{ROLE, SUPERVISOR, family};
use crate::lease::Lease;
use crate::wire::{self, Watch};

pub(super) fn run(control: UnixStream) -> io::Result<()> {
    // A signal to the harness's group or terminal must not end the one that clears up.
    rustix::process::setsid()?;
    family::set_name(c"jail-warden");
    family::adopt_orphans();
    super::set_ignored(&[libc::SIGCHLD], false);
    let watch: Watch = wire::receive(&control)?;
    let leases = watch.leases.iter().map(|path| Lease::take(path.as_ref()));
    let _leases = leases.collect::<io::Result<Vec<_>>>()?;

    let supervisor = start_supervisor(watch.wrapper)?;
    let (ended, on_end) = io::pipe()?;
    let reaper = std::thread::spawn(move || {
        let mut on_end = Some(on_end);
        loop {
            match wait(WaitOptions::empty()) {
                Ok(Some((pid, _))) if pid == supervisor => drop(on_end.take()),
                Ok(_) | Err(Errno::INTR) => {}
                Err(_) => return,
            }
        }
    });
    // The socket is the supervisor's to read, so only its hanging up is waited for.
    let mut either = [PollFd::new(&control, PollFlags::HUP), PollFd::new(&ended, PollFlags::IN)];
    let _ = retry_on_intr(|| poll(&mut either, None));

    family::kill_all();
    let _ = reaper.join();
    if let Some(mut last) = watch.last.and_then(|order| order.command()) {
        last.stdin(Stdio::null()).stderr(Stdio::null()).status()?;
    }
    Ok(())
}

fn start_supervisor(wrapper: Vec<OsString>) -> io::Result<Pid> {
    let this = super::this_program()?;
    // Under bubblewrap this program has no path, so it goes along as an open file.
    let file = std::fs::File::open(&this)?;
    let program = if cfg!(target_os = "linux") && !wrapper.is_empty() {
        rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?;
        format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file)).into()
    } else {
        this.into_os_string()
    };
    let argv = [wrapper, vec![program]].concat();
    Ok(Pid::from_child(&Command::new(&argv[0]).args(&argv[1..]).env(ROLE, SUPERVISOR).spawn()?))
}
