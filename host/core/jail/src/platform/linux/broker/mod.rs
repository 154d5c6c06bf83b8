//! The broker, a thread of the harness that answers some of one command's system calls.
//!
//! With namespaces it only helps, but for refusing new dot files in a granted home folder. Under
//! Landlock it makes up for the missing namespaces, and is the guard of the network.

mod dotfiles;
mod reservations;
mod setup;
mod sockets;
mod temp_files;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

pub(crate) use self::dotfiles::DotfileGuard;
pub(crate) use self::setup::start_broker;
pub(crate) use self::sockets::SocketBroker;
use self::temp_files::TempFiles;
use crate::platform::linux::notify::{self, Notifier, Reply};
use crate::platform::linux::seccomp;
use crate::wire::BrokerConfig;

/// On aarch64, glibc's `rename` makes this call, which the `libc` crate does not name on every target.
#[cfg(target_arch = "aarch64")]
const AARCH64_RENAMEAT: libc::c_long = 38;

/// Hands the calls of this process and its descendants to a broker, and returns the descriptor that
/// the broker needs. Returns `None` if the kernel refuses; a command that the broker was to guard then
/// gets no internet socket at all.
pub(crate) fn attach(config: BrokerConfig) -> io::Result<Option<OwnedFd>> {
    let mut rules = Vec::from_iter(config.allows_reservations.then(reservations::rule));
    if config.has_sockets {
        rules.extend([libc::SYS_connect, libc::SYS_listen].map(|call| (call, Vec::new())));
    }
    if config.guards_dotfiles {
        rules.extend(dotfiles::rules());
    }
    rules.extend(config.redirects_tmp.into_iter().flat_map(temp_files::rules));
    let notifier = notify::install(rules).ok();
    if notifier.is_none() && config.is_guard {
        seccomp::deny_internet()?;
    }
    Ok(notifier)
}

/// Answers calls on a new thread, until the command and its descendants have ended.
fn start(
    notifier: OwnedFd,
    sockets: SocketBroker,
    temp_files: Option<TempFiles>,
    dotfiles: Option<DotfileGuard>,
) -> io::Result<()> {
    let notifier = Notifier::new(notifier);
    let sockets = Arc::new(sockets);
    let answer_all = move || {
        while let Some(call) = notifier.next() {
            match call.number() {
                libc::SYS_connect => sockets.connect(call),
                libc::SYS_listen => call.reply(sockets.listen(&call)),
                libc::SYS_mmap => call.reply(reservations::answer(&call)),
                _ => call.reply(match (&temp_files, &dotfiles) {
                    (Some(temp_files), _) => temp_files.answer(&call),
                    (_, Some(dotfiles)) => dotfiles.answer(&call),
                    (None, None) => Reply::Proceed,
                }),
            }
        }
        sockets.servers.remove_all_of(&sockets.process);
    };
    std::thread::Builder::new().spawn(answer_all).map(drop)
}
