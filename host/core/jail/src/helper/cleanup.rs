//! The cleanup process, which starts the supervisor. When the supervisor or the harness ends, it
//! kills what is left of the jail and releases the jail's temporary files.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use harness_jail_limits::{JailCgroup, prefer_for_oom_kill};
use harness_jail_plan::Lease;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, WaitOptions, wait};

use super::{ROLE, SUPERVISOR, descendants};
use crate::platform;
use crate::wire::{self, CleanupConfig};

pub(super) fn run(control: UnixStream) -> io::Result<()> {
    // Start a new session, so that a signal to the harness's group or terminal misses this process.
    rustix::process::setsid()?;
    platform::set_process_name(c"jail-cleanup");
    platform::adopt_orphans();
    super::set_ignored(&[libc::SIGCHLD], false);
    let config: CleanupConfig = wire::receive(&control)?;
    let leases = config.leases.iter().map(|path| Lease::take(path.as_ref()));
    let _leases = leases.collect::<io::Result<Vec<_>>>()?;

    let supervisor = start_supervisor(config.wrapper)?;
    let (ended, on_end) = io::pipe()?;
    let wait_thread = std::thread::spawn(move || {
        let mut on_end = Some(on_end);
        loop {
            match wait(WaitOptions::empty()) {
                Ok(Some((pid, _))) if pid == supervisor => drop(on_end.take()),
                Ok(_) | Err(Errno::INTR) => {}
                Err(_) => return,
            }
        }
    });
    // The supervisor reads this socket, so wait only for a hangup on it.
    let mut either = [PollFd::new(&control, PollFlags::HUP), PollFd::new(&ended, PollFlags::IN)];
    let _ = retry_on_intr(|| poll(&mut either, None));

    descendants::kill_all();
    let _ = wait_thread.join();
    config.cgroup.iter().for_each(JailCgroup::remove);
    if let Some(mut last) = config.last.and_then(|request| request.command()) {
        last.stdin(Stdio::null()).stderr(Stdio::null()).status()?;
    }
    Ok(())
}

fn start_supervisor(wrapper: Vec<OsString>) -> io::Result<Pid> {
    let this = platform::this_program()?;
    // Under bubblewrap this binary has no path, so it is passed as an open file descriptor.
    let file = std::fs::File::open(&this)?;
    let program = if wrapper.is_empty() { this } else { platform::pass_program(&file, this)? };
    let argv = [wrapper, vec![program.into()]].concat();
    let mut supervisor = Command::new(&argv[0]);
    supervisor.args(&argv[1..]).env(ROLE, SUPERVISOR);
    #[allow(unsafe_code, reason = "std cannot set a child's score for the OOM killer")]
    // SAFETY: this makes only system calls that are safe after a fork.
    unsafe {
        supervisor.pre_exec(|| {
            prefer_for_oom_kill();
            Ok(())
        });
    }
    Ok(Pid::from_child(&supervisor.spawn()?))
}
