//! The supervisor: confines itself once, then forks a keeper for each command.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::{family, keeper};
use crate::plan::Identity;
use crate::wire::{self, Setup};

pub(super) fn run(control: UnixStream) -> io::Result<()> {
    family::set_name(c"jail-supervisor");
    let setup: Setup = wire::receive(&control)?;
    for (path, identity) in &setup.expected {
        if Identity::at(Path::new(path)) != Some(*identity) {
            let path = path.display();
            return Err(io::Error::other(format!("{path} was replaced while the jail was built")));
        }
    }
    let listener =
        setup.listens.then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).transpose()?;
    let proxy_port =
        listener.as_ref().map(TcpListener::local_addr).transpose()?.map(|it| it.port());
    let ready = crate::confine::this_process(&setup, proxy_port)?;
    // Only now, since commands can plant links in their caches.
    setup.loans.iter().for_each(crate::plan::Loan::make);
    // The kernel then reaps the keepers.
    super::set_ignored(&[libc::SIGCHLD], true);
    super::set_ignored(&keeper::STOPPING_SIGNALS, true);
    wire::send(&control, &ready)?;
    listener.into_iter().try_for_each(|it| wire::send_descriptors(&control, &[it.as_fd()]))?;

    while let Some([channel]) = wire::receive_descriptors(&control) {
        let channel = UnixStream::from(channel);
        #[allow(unsafe_code, reason = "a fork with no exec keeps a command's start short")]
        // SAFETY: this process has one thread, so the child may do anything.
        match unsafe { libc::fork() } {
            0 => {
                drop(control);
                return keeper::run(channel);
            }
            // If the fork failed, the harness finds the channel closed.
            _ => drop(channel),
        }
    }
    Ok(())
}
