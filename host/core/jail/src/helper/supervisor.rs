//! The supervisor process, which confines itself once and then forks a reaper for each command.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use harness_jail_plan::files::FileId;
use socket2::{Domain, Socket, Type};

use super::reaper;
use crate::platform;
use crate::wire::{self, SupervisorConfig, SupervisorRequest};

pub(super) fn run(control: UnixStream) -> io::Result<()> {
    platform::set_process_name(c"jail-supervisor");
    let setup: SupervisorConfig = wire::receive(&control)?;
    setup.blueprint.iter().try_for_each(platform::enter_namespaces)?;
    for (path, file_id) in &setup.expected {
        if FileId::at(Path::new(path)) != Some(*file_id) {
            let path = path.display();
            return Err(io::Error::other(format!("{path} was replaced while the jail was built")));
        }
    }
    let listener =
        setup.listens.then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).transpose()?;
    let proxy_port =
        listener.as_ref().map(TcpListener::local_addr).transpose()?.map(|it| it.port());
    let ready = platform::restrict_this_process(&setup, proxy_port)?;
    // This must come after confinement, since commands can plant symlinks in their caches.
    setup.home.apply(&ready.mounted);
    // With SIGCHLD ignored, the kernel leaves no zombies of this process's children.
    super::set_ignored(&[libc::SIGCHLD], true);
    super::set_ignored(&reaper::STOPPING_SIGNALS, true);
    wire::send(&control, &ready)?;
    if setup.shares_root {
        wire::send_descriptors(&control, &[std::fs::File::open("/")?.as_fd()])?;
    }
    listener.into_iter().try_for_each(|it| wire::send_descriptors(&control, &[it.as_fd()]))?;

    while let Ok(request) = wire::receive(&control) {
        if let SupervisorRequest::OpenSocket { is_ipv6 } = request {
            let domain = if is_ipv6 { Domain::IPV6 } else { Domain::IPV4 };
            wire::send_optional(&control, Socket::new(domain, Type::STREAM, None).ok())?;
            continue;
        }
        let Some([channel]) = wire::receive_descriptors(&control) else { break };
        let channel = UnixStream::from(channel);
        #[allow(unsafe_code, reason = "a fork with no exec keeps a command's start short")]
        // SAFETY: this process has one thread, so the child may do anything.
        match unsafe { libc::fork() } {
            0 => {
                drop(control);
                return reaper::run(channel);
            }
            // If the fork failed, the harness finds the channel closed.
            _ => drop(channel),
        }
    }
    Ok(())
}
