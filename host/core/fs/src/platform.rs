//! What differs between operating systems.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

/// Returns a path that leads to an open folder, wherever that is moved.
#[cfg(not(target_os = "macos"))]
pub(crate) fn path_of(folder: &OwnedFd) -> PathBuf {
    use std::os::fd::AsRawFd;

    format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
}

/// Returns the path that an open folder has now. If it has none, the path is empty, and opens nothing.
#[cfg(target_os = "macos")]
pub(crate) fn path_of(folder: &OwnedFd) -> PathBuf {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;

    OsString::from_vec(rustix::fs::getpath(folder).unwrap_or_default().into_bytes()).into()
}
