//! The helper processes between the harness and a command:
//!
//! ```text
//! harness ─ cleanup ─ (bubblewrap) ─ supervisor ─┬ reaper ─ command
//!                                                └ reaper ─ command
//! ```
//!
//! The cleanup process stays outside the jail and cleans up after it. The supervisor is jailed once
//! and forks a reaper for each command, which makes commands cheap to start. Each helper holds a
//! socket to the harness, so it notices at once when the harness dies, however it dies. In `ps`,
//! the three are named `jail-cleanup`, `jail-supervisor` and `jail-reaper`.
//!
//! Where bubblewrap is missing, the supervisor builds the jail itself, and its parent only waits.
//!
//! Every helper is this program, started again with its role in an environment variable. The role
//! runs before `main`, so a program built on the library needs no second binary and no hook.

mod cleanup;
mod descendants;
mod reaper;
mod supervisor;

use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use harness_jail_namespaces::Blueprint;

use crate::platform::{self, enter_namespaces};

pub(crate) const ROLE: &str = "HARNESS_JAIL_ROLE";
pub(crate) const CLEANUP: &str = "cleanup";
const SUPERVISOR: &str = "supervisor";
/// Roles that only build the simplest jail, with and without a user namespace.
pub(crate) const TRY_AS_USER: &str = "try as user";
pub(crate) const TRY_AS_ROOT: &str = "try as root";
/// The prefix of a role that only connects to the TCP address or Unix socket path after it. The
/// self-test of `harness doctor` uses it.
pub(crate) const CONNECT: &str = "dial ";

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn run_helper_role() {
        let Ok(role) = std::env::var(ROLE) else { return };
        let outcome = match (role.as_str(), role.strip_prefix(CONNECT)) {
            (CLEANUP, _) => control().and_then(cleanup::run),
            (SUPERVISOR, _) => control().and_then(supervisor::run),
            (TRY_AS_USER, _) => enter_namespaces(&Blueprint::simplest(true)),
            (TRY_AS_ROOT, _) => enter_namespaces(&Blueprint::simplest(false)),
            (_, Some(path)) if path.starts_with('/') => UnixStream::connect(path).map(drop),
            (_, Some(address)) => TcpStream::connect(address).map(drop),
            _ => return,
        };
        std::process::exit(outcome.inspect_err(|error| eprintln!("{error}")).is_err().into())
    }
}

/// Returns the socket to the harness, which arrives as stdin. Closes any other descriptor inherited
/// from the user's shell, since it would be a hole in the jail.
fn control() -> io::Result<UnixStream> {
    let names =
        fs_err::read_dir(platform::DESCRIPTORS_FOLDER)?.flatten().map(|entry| entry.file_name());
    let open: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        #[allow(unsafe_code, reason = "these descriptors have no owner")]
        // SAFETY: this process has one thread and has opened nothing, so no value holds them. The
        // listing's own is closed by now, and is passed over.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) != -1 {
                drop(OwnedFd::from_raw_fd(descriptor));
            }
        }
    }
    set_ignored(&[libc::SIGPIPE], true);
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Ignores the signals, or restores their default action. It is safe between `fork` and `exec`.
fn set_ignored(signals: &[i32], ignored: bool) {
    for signal in signals {
        #[allow(unsafe_code, reason = "std cannot ignore a signal")]
        // SAFETY: no handler is installed, so no code runs in a signal's context.
        unsafe {
            libc::signal(*signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL });
        }
    }
}
