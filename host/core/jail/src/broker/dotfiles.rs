//! Keeps a command from adding a dot file to a granted home folder, and from replacing one that is a
//! symlink. Mounts cover the other dot files, but cannot cover a name that has no file.
//!
//! The kernel reads a call's path again after this check, so a program that is written to race it can
//! win. The change detector then reports the files that matter most.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use harness_fs::Dotfiles;
use libc::c_long;
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::confine::notify::{Call, Reply};
use crate::confine::seccomp::{Rule, has_flag};

const MAX_SYMLINKS: usize = 40;

/// Where a call has a path among its arguments.
#[derive(Clone, Copy)]
enum PathAt {
    /// It is relative to the working directory.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "no call is that old"))]
    Plain(usize),
    /// It is relative to the descriptor in the argument before it.
    AfterFolder(usize),
}

/// The calls that add or remove a name, each with those names.
const CALLS: &[(c_long, &[PathAt])] = &[
    (libc::SYS_openat, &[PathAt::AfterFolder(1)]),
    (libc::SYS_openat2, &[PathAt::AfterFolder(1)]),
    (libc::SYS_mkdirat, &[PathAt::AfterFolder(1)]),
    (libc::SYS_mknodat, &[PathAt::AfterFolder(1)]),
    (libc::SYS_unlinkat, &[PathAt::AfterFolder(1)]),
    (libc::SYS_symlinkat, &[PathAt::AfterFolder(2)]),
    (libc::SYS_linkat, &[PathAt::AfterFolder(3)]),
    (libc::SYS_renameat2, &[PathAt::AfterFolder(1), PathAt::AfterFolder(3)]),
    #[cfg(target_arch = "aarch64")]
    (AARCH64_RENAMEAT, &[PathAt::AfterFolder(1), PathAt::AfterFolder(3)]),
];
/// The `libc` crate does not name this call on every target.
#[cfg(target_arch = "aarch64")]
const AARCH64_RENAMEAT: c_long = 38;
#[cfg(target_arch = "x86_64")]
const LEGACY_CALLS: &[(c_long, &[PathAt])] = &[
    (libc::SYS_open, &[PathAt::Plain(0)]),
    (libc::SYS_creat, &[PathAt::Plain(0)]),
    (libc::SYS_mkdir, &[PathAt::Plain(0)]),
    (libc::SYS_mknod, &[PathAt::Plain(0)]),
    (libc::SYS_unlink, &[PathAt::Plain(0)]),
    (libc::SYS_symlink, &[PathAt::Plain(1)]),
    (libc::SYS_link, &[PathAt::Plain(1)]),
    (libc::SYS_rename, &[PathAt::Plain(0), PathAt::Plain(1)]),
    (libc::SYS_renameat, &[PathAt::AfterFolder(1), PathAt::AfterFolder(3)]),
];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY_CALLS: &[(c_long, &[PathAt])] = &[];

/// The calls that follow a symlink at the end of their path, each with the argument that has `O_CREAT`,
/// if a filter can see that.
const OPENS: &[(c_long, Option<u8>)] = &[
    (libc::SYS_openat, Some(2)),
    (libc::SYS_openat2, None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Some(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, None),
];

pub(super) fn rules() -> impl Iterator<Item = Rule> {
    CALLS.iter().chain(LEGACY_CALLS).map(|(call, _)| {
        let flags_at = OPENS.iter().find(|(open, _)| open == call).and_then(|(_, at)| *at);
        (*call, Vec::from_iter(flags_at.map(|at| has_flag(at, libc::O_CREAT))))
    })
}

pub(crate) struct DotfileGuard {
    /// The folder that commands see as `/`.
    pub(crate) root: OwnedFd,
    pub(crate) dotfiles: Dotfiles,
}

impl DotfileGuard {
    pub(super) fn answer(&self, call: &Call) -> Reply {
        let calls = CALLS.iter().chain(LEGACY_CALLS).filter(|(it, _)| *it == call.number());
        let follows_symlink = OPENS.iter().any(|(open, _)| *open == call.number());
        let mut paths = calls.flat_map(|(_, paths)| *paths);
        match paths.try_for_each(|at| self.check(absolute_path(call, *at)?, follows_symlink)) {
            Ok(()) => Reply::Proceed,
            Err(error) => Reply::Done(Err(error)),
        }
    }

    fn check(&self, mut path: PathBuf, follows_symlink: bool) -> io::Result<()> {
        for _ in 0..MAX_SYMLINKS {
            let Some((parent, name)) = path.parent().zip(path.file_name()) else { break };
            let flags = OFlags::PATH | OFlags::CLOEXEC;
            let parent = match rustix::fs::openat2(
                &self.root,
                parent,
                flags,
                Mode::empty(),
                ResolveFlags::IN_ROOT,
            ) {
                Ok(parent) => parent,
                // Only the command itself can follow `/proc/self`, as `/dev/stdout` needs.
                Err(_) if !name.as_bytes().starts_with(b".") => break,
                Err(error) => return Err(error.into()),
            };
            // A granted folder has the same path in the jail as outside.
            let real_parent = std::fs::read_link(format!("/proc/self/fd/{}", parent.as_raw_fd()))?;
            let target = rustix::fs::readlinkat(&parent, name, Vec::new());
            // A file that exists and is no symlink has a mount, and gets the kernel's own error.
            if !matches!(target, Err(Errno::INVAL)) && self.dotfiles.is_one(&real_parent.join(name))
            {
                return Err(Errno::ROFS.into());
            }
            let Some(target) = target.ok().filter(|_| follows_symlink) else { break };
            path = real_parent.join(std::ffi::OsString::from_vec(target.into_bytes()));
        }
        Ok(())
    }
}

/// Reads a path from a call, and makes it absolute within the jail.
fn absolute_path(call: &Call, at: PathAt) -> io::Result<PathBuf> {
    let (index, folder) = match at {
        PathAt::Plain(index) => (index, libc::AT_FDCWD),
        PathAt::AfterFolder(index) => (index, call.argument(index - 1) as i32),
    };
    let bytes = call.memory(index, libc::PATH_MAX as usize)?;
    let path = CStr::from_bytes_until_nul(&bytes).map_err(|_| Errno::NAMETOOLONG)?;
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    Ok(if path.is_absolute() { path.to_owned() } else { call.folder(folder)?.join(path) })
}
