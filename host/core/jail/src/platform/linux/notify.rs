//! Seccomp's user notifications, by which the harness answers some of a command's system calls.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use libc::{c_long, c_ulong};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::seccomp::{self, Rule};

/// The harness's end of a filter, on which the calls arrive.
#[derive(Debug)]
pub(crate) struct Notifier(Arc<OwnedFd>);

/// A system call that waits for its reply.
#[derive(Debug)]
pub(crate) struct Call {
    notifier: Arc<OwnedFd>,
    id: u64,
    thread: u32,
    number: c_long,
    arguments: [u64; 6],
}

#[derive(Debug)]
pub(crate) enum Reply {
    /// The kernel runs the call as usual. It reads the arguments again, so this must never rest on a
    /// check of them.
    Proceed,
    /// The call returns this, without running.
    Done(io::Result<i64>),
}

impl Reply {
    pub(crate) fn done(outcome: io::Result<()>) -> Self {
        Self::Done(outcome.map(|()| 0))
    }
}

/// Makes the matching calls of this process and its descendants wait for a reply, and returns the
/// descriptor for a [`Notifier`]. Fails before Linux 5.7, or if an outer sandbox does the same.
pub(crate) fn install(rules: Vec<Rule>) -> io::Result<OwnedFd> {
    let mut program = seccomp::notifying_program(rules)?;
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr().cast() };
    let install_with = |flags: c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        #[allow(unsafe_code, reason = "seccompiler cannot ask for a listener")]
        // SAFETY: the kernel copies the program, and returns a new descriptor that nothing else owns.
        unsafe {
            match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) {
                -1 => Err(io::Error::last_os_error()),
                descriptor => Ok(OwnedFd::from_raw_fd(descriptor as i32)),
            }
        }
    };
    // The first flag, of Linux 5.19, keeps a signal from restarting a call that is half answered. The
    // second changes nothing here, but proves that the kernel knows `Reply::Proceed`.
    install_with(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
        .or_else(|_| install_with(libc::SECCOMP_FILTER_FLAG_TSYNC_ESRCH))
}

impl Notifier {
    pub(crate) fn new(descriptor: OwnedFd) -> Self {
        Self(Arc::new(descriptor))
    }

    /// Waits for a call. Returns `None` once no process has the filter.
    pub(crate) fn next(&self) -> Option<Call> {
        loop {
            let mut polled = [PollFd::new(&self.0, PollFlags::IN)];
            retry_on_intr(|| poll(&mut polled, None)).ok()?;
            if !polled[0].revents().contains(PollFlags::IN) {
                return None;
            }
            let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut received = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            // This fails if the caller was interrupted meanwhile.
            if control(&self.0, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut received).is_ok() {
                return Some(Call {
                    notifier: Arc::clone(&self.0),
                    id: received.id,
                    thread: received.pid,
                    number: c_long::from(received.data.nr) & !seccomp::X32.unwrap_or(0),
                    arguments: received.data.args,
                });
            }
        }
    }
}

impl Call {
    pub(crate) fn number(&self) -> c_long {
        self.number
    }

    pub(crate) fn argument(&self, index: usize) -> u64 {
        self.arguments[index]
    }

    /// Copies up to `length` bytes from where an argument points.
    pub(crate) fn memory(&self, index: usize, length: usize) -> io::Result<Vec<u8>> {
        let memory = File::open(format!("/proc/{}/mem", self.thread))?;
        self.check_still_waiting()?;
        let mut bytes = vec![0; length];
        let copied = memory.read_at(&mut bytes, self.argument(index))?;
        bytes.truncate(copied);
        Ok(bytes)
    }

    /// Writes a result to where an argument points.
    pub(crate) fn write_memory(&self, index: usize, bytes: &[u8]) -> io::Result<()> {
        let memory = File::options().write(true).open(format!("/proc/{}/mem", self.thread))?;
        self.check_still_waiting()?;
        memory.write_all_at(bytes, self.argument(index))
    }

    pub(crate) fn process(&self) -> io::Result<Pid> {
        let process = self.proc_field("status", "Tgid:")?.parse().ok().and_then(Pid::from_raw);
        self.check_still_waiting()?;
        Ok(process.ok_or(Errno::SRCH)?)
    }

    /// Returns the ids of the caller's process and thread, as the jail's `/proc` names them.
    pub(crate) fn ids_in_jail(&self) -> io::Result<(String, String)> {
        let innermost = |field| {
            let ids = self.proc_field("status", field)?;
            io::Result::Ok(ids.split_whitespace().last().ok_or(Errno::SRCH)?.to_owned())
        };
        Ok((innermost("NStgid:")?, innermost("NSpid:")?))
    }

    /// Returns the path, as the caller sees it, of one of its descriptors or of `AT_FDCWD`.
    pub(crate) fn folder(&self, descriptor: i32) -> io::Result<PathBuf> {
        std::fs::read_link(match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread),
            number => format!("/proc/{}/fd/{number}", self.thread),
        })
    }

    /// Duplicates the file descriptor that an argument names.
    pub(crate) fn descriptor(&self, index: usize) -> io::Result<OwnedFd> {
        let process = pidfd_open(self.process()?, PidfdFlags::empty())?;
        self.check_still_waiting()?;
        Ok(pidfd_getfd(process, self.argument(index) as i32, PidfdGetfdFlags::empty())?)
    }

    /// Makes the file descriptor that an argument names refer to `file`.
    pub(crate) fn replace_descriptor(&self, index: usize, file: impl AsFd) -> io::Result<()> {
        let number = self.argument(index) as u32;
        let flags = self.proc_field(&format!("fdinfo/{number}"), "flags:")?;
        let flags = u32::from_str_radix(&flags, 8).map_err(io::Error::other)?;
        self.give(file, Some(number), flags & libc::O_CLOEXEC as u32 != 0).map(drop)
    }

    /// Gives the caller a new descriptor for `file`, and returns its number.
    pub(crate) fn add_descriptor(&self, file: impl AsFd, closes_on_exec: bool) -> io::Result<i32> {
        self.give(file, None, closes_on_exec)
    }

    fn give(&self, file: impl AsFd, number: Option<u32>, closes_on_exec: bool) -> io::Result<i32> {
        let mut request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: number.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_fd().as_raw_fd() as u32,
            newfd: number.unwrap_or(0),
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        control(&self.notifier, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request)
    }

    /// Ends the call. Nothing happens if the caller has died.
    pub(crate) fn reply(&self, reply: Reply) {
        let mut response = libc::seccomp_notif_resp { id: self.id, val: 0, error: 0, flags: 0 };
        match reply {
            Reply::Proceed => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Reply::Done(Ok(value)) => response.val = value,
            Reply::Done(Err(error)) => {
                response.error = -error.raw_os_error().unwrap_or(libc::EPERM)
            }
        }
        let _ = control(&self.notifier, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    /// Fails if the caller has died, since its id may then belong to another process.
    fn check_still_waiting(&self) -> io::Result<()> {
        control(&self.notifier, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.id }).map(drop)
    }

    /// Reads one `Name: value` line of a file about the caller.
    fn proc_field(&self, file: &str, name: &str) -> io::Result<String> {
        let bytes = std::fs::read(format!("/proc/{}/{file}", self.thread))?;
        let text = String::from_utf8_lossy(&bytes);
        let value = text.lines().find_map(|line| line.strip_prefix(name));
        Ok(value.ok_or(Errno::SRCH)?.trim().to_owned())
    }
}

/// Sends a request to a notifier. `T` must be the type that the request takes.
fn control<T>(notifier: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> io::Result<i32> {
    #[allow(unsafe_code, reason = "rustix does not wrap these requests")]
    // SAFETY: each request's number holds the size of its type, and the kernel touches no more.
    match unsafe { libc::ioctl(notifier.as_raw_fd(), request, std::ptr::from_mut(argument)) } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}
