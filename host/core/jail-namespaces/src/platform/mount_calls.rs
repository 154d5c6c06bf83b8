//! Safe wrappers for Linux's system calls that make namespaces and mounts.
#![allow(unsafe_code, reason = "std has none of these calls")]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{c_int, c_long, c_uint, c_ulong};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::Pid;

pub(crate) const READ_ONLY: u64 = 0x1;
pub(crate) const NO_SETUID: u64 = 0x2;
pub(crate) const NO_DEVICES: u64 = 0x4;
const OPEN_TREE_CLONE: c_uint = 1;
const MOVE_MOUNT_F_EMPTY_PATH: c_uint = 0x4;
const MOVE_MOUNT_T_EMPTY_PATH: c_uint = 0x40;

pub(crate) fn unshare(namespaces: c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointer, and no caller unshares the table of descriptors.
    check(unsafe { libc::unshare(namespaces) }.into()).map(drop)
}

/// Mounts a new file system, on which setuid bits have no effect.
pub(crate) fn mount_new(kind: &CStr, at: &Path, flags: c_ulong, options: &str) -> io::Result<()> {
    let (at, options) = (c_path(at)?, CString::new(options)?);
    let flags = flags | libc::MS_NOSUID;
    // SAFETY: each pointer is to a C string that outlives the call.
    let result = unsafe {
        libc::mount(kind.as_ptr(), at.as_ptr(), kind.as_ptr(), flags, options.as_ptr().cast())
    };
    check(result.into()).map(drop)
}

/// Mounts the symlink `link` itself, and not its target, over the open file `at`.
pub(crate) fn mount_symlink(link: &Path, at: &OwnedFd) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    attach(&clone_tree(&rustix::fs::open(link, flags, Mode::empty())?)?, at)
}

/// Makes a bind mount of an open file or folder, with the mounts inside it. It is attached nowhere.
pub(crate) fn clone_tree(source: &OwnedFd) -> io::Result<OwnedFd> {
    let flags =
        OPEN_TREE_CLONE | (libc::O_CLOEXEC | libc::AT_EMPTY_PATH | libc::AT_RECURSIVE) as c_uint;
    // SAFETY: the empty path is static, and the descriptor that is returned has no other owner.
    unsafe {
        let tree = libc::syscall(libc::SYS_open_tree, source.as_raw_fd(), c"".as_ptr(), flags);
        Ok(OwnedFd::from_raw_fd(check(tree)? as RawFd))
    }
}

pub(crate) fn attach(tree: &OwnedFd, at: &OwnedFd) -> io::Result<()> {
    let (from, to, empty) = (tree.as_raw_fd(), at.as_raw_fd(), c"".as_ptr());
    let flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
    // SAFETY: both descriptors are open, and the empty path is static.
    check(unsafe { libc::syscall(libc::SYS_move_mount, from, empty, to, empty, flags) }).map(drop)
}

pub(crate) fn detach(at: &CStr) -> io::Result<()> {
    // SAFETY: the path outlives the call.
    check(unsafe { libc::umount2(at.as_ptr(), libc::MNT_DETACH) }.into()).map(drop)
}

/// Adds restrictions such as [`READ_ONLY`] to a mount.
pub(crate) fn restrict(mount: &OwnedFd, restrictions: u64, is_recursive: bool) -> io::Result<()> {
    // This is `struct mount_attr`, whose first field holds the attributes to set.
    let attributes = [restrictions, 0, 0, 0];
    let flags = libc::AT_EMPTY_PATH | if is_recursive { libc::AT_RECURSIVE } else { 0 };
    let (mount, size) = (mount.as_raw_fd(), size_of_val(&attributes));
    // SAFETY: both pointers outlive the call, and `size` is that of the attributes.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount,
            c"".as_ptr(),
            flags,
            attributes.as_ptr(),
            size,
        )
    })
    .map(drop)
}

/// Keeps the mounts that are made from now on from appearing in the host's namespace.
pub(crate) fn stop_propagation() -> io::Result<()> {
    let (none, flags) = (std::ptr::null(), libc::MS_SLAVE | libc::MS_REC);
    // SAFETY: the path is static, and with these flags the other pointers are not read.
    check(unsafe { libc::mount(none, c"/".as_ptr(), none, flags, none.cast()) }.into()).map(drop)
}

pub(crate) fn bring_loopback_up() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros are a valid `ifreq`, and the request outlives the call that reads it.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        check(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request).into()).map(drop)
    }
}

/// Returns the child's PID in the parent, and `None` in the child.
pub(crate) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: only helper processes call this, and they have one thread.
    Ok(Pid::from_raw(check(unsafe { libc::fork() }.into())? as i32))
}

/// Opens a path only to name it. Fails if a symlink is on the way, as a command may have put one.
pub(crate) fn open_exactly(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    Ok(rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// Returns a path that leads to an open file, whatever has been renamed since it was opened.
pub(crate) fn path_of(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

fn check(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
