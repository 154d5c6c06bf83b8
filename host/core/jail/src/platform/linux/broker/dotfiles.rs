//! Keeps a command from adding a dot file to a granted home folder, and from replacing one that is a
//! symlink. Mounts cover the other dot files, but cannot cover a name that has no file.
//!
//! The kernel reads a call's path again after this check, so a program that is written to race it can
//! win. The change detector then reports the files that matter most.

use std::ffi::{CStr, OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use libc::c_long;
use rustix::io::Errno;

#[cfg(target_arch = "aarch64")]
use super::AARCH64_RENAMEAT;
use crate::Spec;
use crate::platform::linux::notify::{Call, Reply};
use crate::platform::linux::seccomp::{Rule, has_flag};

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
    pub(crate) spec: Spec,
}

/// A path that a call names, and how the kernel will resolve it.
struct Lookup {
    path: PathBuf,
    /// The real path of the folder where it starts.
    start: PathBuf,
    /// The real path of the folder that counts as `/`.
    top: PathBuf,
    follows_last_symlink: bool,
}

impl DotfileGuard {
    pub(super) fn answer(&self, call: &Call) -> Reply {
        let calls = CALLS.iter().chain(LEGACY_CALLS).filter(|(it, _)| *it == call.number());
        let mut paths = calls.flat_map(|(_, paths)| *paths);
        let check = |at: &PathAt| Lookup::of(call, *at)?.map_or(Ok(()), |it| self.check(call, it));
        match paths.try_for_each(check) {
            Ok(()) => Reply::Proceed,
            Err(error) => Reply::Done(Err(error)),
        }
    }

    /// Resolves a path one name at a time, as the kernel would for the caller. Fails if it ends at a
    /// dot file, or if it cannot be resolved.
    fn check(&self, call: &Call, lookup: Lookup) -> io::Result<()> {
        let Lookup { path, start: mut real, top, follows_last_symlink } = lookup;
        let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut pending, mut symlinks) = (reversed(&path), 0);
        while let Some(name) = pending.pop() {
            match name.as_bytes() {
                b"/" => real.clone_from(&top),
                b".." if real != top => _ = real.pop(),
                b"." | b".." => {}
                _ => {
                    real.push(name);
                    let is_last = pending.is_empty();
                    if is_last && is_descriptor(&real) {
                        break;
                    }
                    // A dot file that exists and is no symlink has a mount, and gets the kernel's own error.
                    let Some(target) = self.read_link(call, &real).transpose() else { continue };
                    let is_new = matches!(&target, Err(it) if it.kind() == io::ErrorKind::NotFound);
                    // A granted folder has the same path in the jail as outside.
                    if is_last && self.spec.dotfiles.is_one(&real) && self.spec.leaves_out(&real) {
                        return Err(Errno::ROFS.into());
                    } else if is_last && (is_new || !follows_last_symlink) {
                        break;
                    } else if symlinks == MAX_SYMLINKS {
                        return Err(Errno::LOOP.into());
                    }
                    symlinks += 1;
                    real.pop();
                    pending.extend(reversed(&target?));
                }
            }
        }
        Ok(())
    }

    /// Returns where the real path `path` leads for the caller, or `None` if it is no symlink.
    fn read_link(&self, call: &Call, path: &Path) -> io::Result<Option<PathBuf>> {
        let inside = path.strip_prefix("/").map_err(|_| Errno::NOTDIR)?;
        if inside == Path::new("proc/self") {
            return Ok(Some(call.ids_in_jail()?.0.into()));
        } else if inside == Path::new("proc/thread-self") {
            let (process, thread) = call.ids_in_jail()?;
            return Ok(Some(format!("{process}/task/{thread}").into()));
        }
        match rustix::fs::readlinkat(&self.root, inside, Vec::new()) {
            Ok(target) => Ok(Some(OsString::from_vec(target.into_bytes()).into())),
            Err(Errno::INVAL) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// Whether a real path names an open file, as `/dev/stdout` does. Opening that adds no name.
fn is_descriptor(path: &Path) -> bool {
    path.starts_with("/proc") && path.parent().is_some_and(|folder| folder.ends_with("fd"))
}

impl Lookup {
    /// Reads a path from a call. Returns `None` if the call only opens a file that exists.
    fn of(call: &Call, at: PathAt) -> io::Result<Option<Self>> {
        let (index, folder) = match at {
            PathAt::Plain(index) => (index, libc::AT_FDCWD),
            PathAt::AfterFolder(index) => (index, call.argument(index - 1) as i32),
        };
        let mut top = PathBuf::from("/");
        if call.number() == libc::SYS_openat2 {
            let how = call.memory(2, size_of::<libc::open_how>())?;
            let ([flags, _mode, resolve], _) = how.as_chunks() else {
                return Err(Errno::FAULT.into());
            };
            if u64::from_ne_bytes(*flags) & libc::O_CREAT as u64 == 0 {
                return Ok(None);
            } else if u64::from_ne_bytes(*resolve) & libc::RESOLVE_IN_ROOT != 0 {
                top = call.folder(folder)?;
            }
        }
        let bytes = call.memory(index, libc::PATH_MAX as usize)?;
        let path = CStr::from_bytes_until_nul(&bytes).map_err(|_| Errno::NAMETOOLONG)?;
        let path = PathBuf::from(OsStr::from_bytes(path.to_bytes()));
        let start = if path.is_absolute() { top.clone() } else { call.folder(folder)? };
        let follows_last_symlink = OPENS.iter().any(|(open, _)| *open == call.number());
        Ok(Some(Self { path, start, top, follows_last_symlink }))
    }
}
