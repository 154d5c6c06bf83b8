//! The processes that stand between the harness and a command:
//!
//! ```text
//! harness ─ warden ─ (bubblewrap) ─ supervisor ─┬ keeper ─ command
//!                                               └ keeper ─ command
//! ```
//!
//! The warden stays outside the jail and clears up after it. The supervisor is jailed once, and forks
//! a keeper for each command, which is why a command costs so little. Each holds a socket whose other
//! end is the harness's, so each hears at once when the harness dies, however it dies.
//!
//! They are all this program, started again with a role in its environment. The role is taken up
//! before `main`, so that a program built on the library needs no second binary and no hook.

mod family;
mod keeper;
mod supervisor;
mod warden;

use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

pub(crate) const ROLE: &str = "HARNESS_JAIL_ROLE";
pub(crate) const WARDEN: &str = "warden";
const SUPERVISOR: &str = "supervisor";
/// Followed by an address or a socket's path, which it connects to. For `doctor`.
pub(crate) const DIAL: &str = "dial ";

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn take_up_role() {
        let Ok(role) = std::env::var(ROLE) else { return };
        let outcome = match (role.as_str(), role.strip_prefix(DIAL)) {
            (WARDEN, _) => control().and_then(warden::run),
            (SUPERVISOR, _) => control().and_then(supervisor::run),
            (_, Some(path)) if path.starts_with('/') => UnixStream::connect(path).map(drop),
            (_, Some(address)) => TcpStream::connect(address).map(drop),
            _ => return,
        };
        std::process::exit(outcome.inspect_err(|error| eprintln!("{error}")).is_err().into())
    }
}

/// This very program, even if a command has since put another at its path.
pub(crate) fn this_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// The socket to the harness, which comes as standard input. Any other descriptor that came along
/// from the user's shell is closed, since it would be a hole in the jail.
fn control() -> io::Result<UnixStream> {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let names = fs_err::read_dir(folder)?.flatten().map(|entry| entry.file_name());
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

/// Safe between `fork` and `exec`.
fn set_ignored(signals: &[i32], ignored: bool) {
    for signal in signals {
        #[allow(unsafe_code, reason = "std cannot ignore a signal")]
        // SAFETY: no handler is installed, so no code runs in a signal's context.
        unsafe {
            libc::signal(*signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL });
        }
    }
}
