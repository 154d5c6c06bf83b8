//! Finds the binary that is started again as a helper.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Returns a path to the running binary. It stays valid even if a command has replaced the binary on
/// disk.
pub fn this_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Whether [`this_program`] holds this code, and so takes up a role when it is started. It does not if
/// it is the dynamic loader, or a program that has loaded the harness as a shared library.
pub fn can_start_itself() -> bool {
    let code = can_start_itself as *const ();
    let holder = file_mapped_at(code.addr()).zip(std::env::current_exe().ok());
    holder.is_some_and(|(holder, program)| holder == program)
}

/// Lets a wrapper such as bubblewrap inherit the open binary, and returns the path by which it runs it.
pub(crate) fn pass_program(file: &File, _path: PathBuf) -> io::Result<PathBuf> {
    rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty())?;
    Ok(format!("/proc/self/fd/{}", file.as_raw_fd()).into())
}

/// Reads the kernel's list, which has lines of the form "START-END MODE OFFSET DEVICE INODE PATH".
fn file_mapped_at(address: usize) -> Option<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    maps.split(|byte| *byte == b'\n').find_map(|line| {
        let (fields, path) = line.split_at(line.iter().position(|byte| *byte == b'/')?);
        let mut bounds = str::from_utf8(fields).ok()?.split(['-', ' ']);
        let mut bound = || usize::from_str_radix(bounds.next()?, 16).ok();
        (bound()?..bound()?).contains(&address).then(|| OsStr::from_bytes(path).into())
    })
}
