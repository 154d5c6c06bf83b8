//! Safe wrappers for Linux's system calls that make namespaces and mounts.
#![allow(unsafe_code, reason = "std has none of these calls")]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{c_int, c_long, c_uint, c_ulong};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

const OPEN_TREE_CLONE: c_uint = 1;
const MOVE_MOUNT_F_EMPTY_PATH: c_uint = 0x4;
const MOVE_MOUNT_T_EMPTY_PATH: c_uint = 0x40;

pub(super) fn unshare(namespaces: c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointer, and no caller unshares the table of descriptors.
    check(unsafe { libc::unshare(namespaces) }.into()).map(drop)
}

/// Mounts a new file system, on which devices and setuid bits have no effect.
pub(super) fn mount_new(kind: &CStr, at: &Path, flags: c_ulong, options: &str) -> io::Result<()> {
    let (at, options) = (c_path(at)?, CString::new(options)?);
    let flags = flags | libc::MS_NOSUID | libc::MS_NODEV;
    // SAFETY: each pointer is to a C string that outlives the call.
    let result = unsafe {
        libc::mount(kind.as_ptr(), at.as_ptr(), kind.as_ptr(), flags, options.as_ptr().cast())
    };
    check(result.into()).map(drop)
}

/// Mounts the symlink `link` itself, and not its target, over the open file `at`.
pub(super) fn mount_symlink(link: &Path, at: &OwnedFd) -> io::Result<()> {
    let link = c_path(link)?;
    let flags = OPEN_TREE_CLONE | (libc::O_CLOEXEC | libc::AT_SYMLINK_NOFOLLOW) as c_uint;
    // SAFETY: the path outlives the call, and the descriptor that it returns has no other owner.
    let tree = unsafe {
        let tree = libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, link.as_ptr(), flags);
        OwnedFd::from_raw_fd(check(tree)? as RawFd)
    };
    let (from, to, empty) = (tree.as_raw_fd(), at.as_raw_fd(), c"".as_ptr());
    let flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
    // SAFETY: both descriptors are open, and the empty path is static.
    check(unsafe { libc::syscall(libc::SYS_move_mount, from, empty, to, empty, flags) }).map(drop)
}

/// Opens a path only to name it. Fails if a symlink is on the way, as a command may have put one.
pub(super) fn open_exactly(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    Ok(rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// Returns a path that leads to an open file, whatever has been renamed since it was opened.
pub(super) fn path_of(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

fn check(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
